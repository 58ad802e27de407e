import { HYPHEN, OPEN_BRACKET, SPACE, ZERO } from './ascii.js';
import type { Header } from './header.js';
import { NO_MATCH, type Timestamps } from './timestamps.js';

/**
 * Reads `1 TIMESTAMP HOST APP PROCID MSGID`, after the priority. False means that the message is of another kind. A
 * header that stops short keeps its host, and the rest is text.
 */
export function readRfc5424(bytes: Buffer, start: number, end: number, times: Timestamps, header: Header): boolean {
  if (bytes[start] !== ZERO + 1 || bytes[start + 1] !== SPACE) return false;
  const timeless = bytes[start + 2] === HYPHEN;
  let timeEnd = timeless ? start + 3 : times.numeric(start + 2);
  // Meraki and a few others count seconds, and send nothing of the header after the host.
  const hostOnly = timeEnd === NO_MATCH;
  if (hostOnly) timeEnd = times.epoch(start + 2);
  if (timeEnd === NO_MATCH || bytes[timeEnd] !== SPACE) return false;

  const hostEnd = wordEnd(bytes, timeEnd);
  const appEnd = wordEnd(bytes, hostEnd);
  const processEnd = wordEnd(bytes, appEnd);
  const idEnd = wordEnd(bytes, processEnd);
  const complete = idEnd !== NO_MATCH && (idEnd === end || bytes[idEnd] === SPACE) && !hostOnly;
  if (hostEnd === NO_MATCH || (!complete && (timeless || bytes[hostEnd] !== SPACE))) return false;

  if (!timeless) header.time = times.micros;
  if (!isNil(bytes, timeEnd + 1, hostEnd)) header.hostStart = timeEnd + 1;
  header.hostEnd = hostEnd;
  header.textStart = hostEnd + 1;
  if (!complete) return true;

  header.appStart = hostEnd + 1;
  header.appEnd = appEnd;
  header.processStart = appEnd + 1;
  header.processEnd = processEnd;
  if (!isNil(bytes, processEnd + 1, idEnd)) header.idStart = processEnd + 1;
  header.idEnd = idEnd;

  const at = Math.min(idEnd + 1, end);
  const nilData = bytes[at] === HYPHEN && (at + 1 === end || bytes[at + 1] === SPACE);
  if (bytes[at] === OPEN_BRACKET) header.dataStart = at;
  header.textStart = nilData ? Math.min(at + 2, end) : at;
  return true;
}

/** The end of the word that follows the space at `space`. */
function wordEnd(bytes: Buffer, space: number): number {
  if (space === NO_MATCH || bytes[space] !== SPACE) return NO_MATCH;
  let at = space + 1;
  while (bytes[at] > SPACE) at++;
  return at > space + 1 ? at : NO_MATCH;
}

function isNil(bytes: Buffer, start: number, end: number): boolean {
  return end === start + 1 && bytes[start] === HYPHEN;
}
