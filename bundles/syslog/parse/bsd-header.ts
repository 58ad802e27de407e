// RFC 3164 describes a habit rather than a grammar, so a word is taken as host or tag only if it looks like one.
import { isIPv6 } from 'node:net';
import { severityLevel } from 'keelson/event';
import { CAPITALS, CLOSE_BRACKET, COLON, DIGITS, DOT, HYPHEN, OPEN_BRACKET, PERCENT, SPACE, STAR } from '../ascii.js';
import { TAB, byteClass, isDigit, skip, skipSpaces } from '../ascii.js';
import type { Header } from './header.js';
import type { MessageBlock } from '../input/message-block.js';
import { NO_MATCH, type Timestamps } from './timestamps.js';

const ALPHANUMERIC = byteClass(/[A-Za-z\d]/);
const HOST_BYTES = byteClass(/[\w.-]/);
const IPV6_BYTES = byteClass(/[\da-fA-F:.]/);
const TAG_FIRST_BYTES = byteClass(/[\w/.(-]/);
const TAG_BYTES = byteClass(/[\w./()@+-]/);
const NAME_BYTES = byteClass(/[\w./()@+&' \x80-\xff-]/);
const MAX_HOST_BYTES = 255;
const MAX_TAG_BYTES = 128;
const MAX_NAME_BYTES = 48;
const TIME_JOINT_AT = 10;

/**
 * Reads `TIMESTAMP HOST TAG[PID]: ` and its dialects. Without a timestamp there is no header. `sure` says that a
 * priority came first; without one, a line that starts with a numeric date is most likely an application's own.
 */
export function readBsdHeader(
  block: MessageBlock,
  start: number,
  end: number,
  sure: boolean,
  times: Timestamps,
  header: Header,
): void {
  const { bytes, view } = block;
  let at = sure ? skipSpaces(bytes, start) : start;
  const numeric = isDigit(bytes[at]) && (sure || bytes[at + TIME_JOINT_AT] !== SPACE) ? times.numeric(at) : NO_MATCH;
  let timeEnd = numeric === NO_MATCH ? times.worded(at) : numeric;
  if (timeEnd === NO_MATCH && sure) timeEnd = readCiscoPreamble(bytes, at, times, header);
  const colon = timeEnd !== NO_MATCH && bytes[timeEnd] === COLON;
  if (timeEnd === NO_MATCH || (!colon && bytes[timeEnd] !== SPACE)) return header.reset(start);
  header.time = times.micros;

  at = skipSpaces(bytes, timeEnd + 1);
  if (!colon && header.hostStart < 0) at = readHost(bytes, at, header);
  header.textStart = readTag(bytes, at, header);
  if (
    header.textStart === at &&
    header.hostStart >= 0 &&
    mayHoldBracket(view, at, Math.min(at + MAX_NAME_BYTES + 1, end))
  )
    header.textStart = readTagWithBlanks(bytes, at, header);
  const tagged = header.textStart > at;
  if (!sure && (numeric === NO_MATCH ? header.hostStart < 0 && !tagged : header.hostStart < 0 || !tagged)) {
    header.reset(start);
  }
}

/** Before the time, Cisco devices put up to two counters and a name, each with a colon, and a mark of a doubtful clock. */
function readCiscoPreamble(bytes: Buffer, start: number, times: Timestamps, header: Header): number {
  let at = start;
  for (let labels = 0; labels <= 3; labels++) {
    const timeStart = bytes[at] === STAR || bytes[at] === DOT ? at + 1 : at;
    const timeEnd = isDigit(bytes[timeStart]) ? times.numeric(timeStart) : NO_MATCH;
    const end = timeEnd === NO_MATCH ? times.worded(timeStart) : timeEnd;
    // `backup: Mar 14 09:26:53 done` is a program that quotes a date.
    if (end !== NO_MATCH)
      return header.hostStart < 0 || header.sequenceStart >= 0 || bytes[end] === COLON ? end : NO_MATCH;
    const labelEnd = skip(bytes, at, HOST_BYTES);
    if (bytes[labelEnd] !== COLON) return NO_MATCH;
    if (skip(bytes, at, DIGITS) < labelEnd) {
      if (header.hostStart >= 0) return NO_MATCH;
      [header.hostStart, header.hostEnd] = [at, labelEnd];
    } else if (labelEnd > at && header.sequenceStart < 0) {
      [header.sequenceStart, header.sequenceEnd] = [at, labelEnd];
    }
    at = skipSpaces(bytes, labelEnd + 1);
  }
  return NO_MATCH;
}

/** Returns where the rest begins. */
function readHost(bytes: Buffer, start: number, header: Header): number {
  let end = ALPHANUMERIC[bytes[start]] === 1 ? skip(bytes, start, HOST_BYTES) : start;
  if (bytes[end] === COLON && bytes[end + 1] !== SPACE) {
    let addressEnd = skip(bytes, start, IPV6_BYTES);
    if (bytes[addressEnd] === PERCENT) addressEnd = skip(bytes, addressEnd + 1, HOST_BYTES);
    if (bytes[addressEnd] === SPACE && isIPv6(bytes.toString('latin1', start, addressEnd))) end = addressEnd;
  }
  if (bytes[start] === HYPHEN && bytes[start + 1] === SPACE) return start + 2;
  const ciscoName = bytes[end] === COLON && bytes[end + 1] === SPACE && bytes[end + 2] === PERCENT;
  if (end === start || end - start > MAX_HOST_BYTES || (bytes[end] !== SPACE && bytes[end] !== TAB && !ciscoName))
    return start;
  if (skip(bytes, start, DIGITS) === end || isSeverityWord(bytes, start, end)) return start;
  header.hostStart = start;
  header.hostEnd = end;
  if (ciscoName) return end + 2;
  return bytes[end + 1] === COLON && bytes[end + 2] === SPACE ? end + 3 : end + 1;
}

/** `app: `, `app[pid]:` or `app[pid] `. Returns where the text begins. */
function readTag(bytes: Buffer, start: number, header: Header): number {
  if (TAG_FIRST_BYTES[bytes[start]] === 0) return start;
  const nameEnd = skip(bytes, start, TAG_BYTES);
  const bracketed = bytes[nameEnd] === OPEN_BRACKET;
  const processEnd = bracketed ? skip(bytes, nameEnd + 1, TAG_BYTES) : nameEnd;
  if (nameEnd - start > MAX_TAG_BYTES || (bracketed && bytes[processEnd] !== CLOSE_BRACKET)) return start;
  const end = bracketed ? processEnd + 1 : nameEnd;
  const colon = bytes[end] === COLON;
  const numbered = bracketed && isDigit(bytes[nameEnd + 1]);
  if (colon ? !bracketed && bytes[end + 1] > SPACE : !numbered || bytes[end] !== SPACE) return start;
  if (!bracketed && (isSeverityWord(bytes, start, nameEnd) || skip(bytes, start, DIGITS) === nameEnd)) return start;
  header.appStart = start;
  header.appEnd = nameEnd;
  if (processEnd > nameEnd + 1) {
    header.processStart = nameEnd + 1;
    header.processEnd = processEnd;
  }
  return colon && bytes[end + 1] === SPACE ? end + 2 : end + 1;
}

/** Tests four bytes at once for a `[`, since most lines without a tag have none. It may look three bytes past `end`. */
function mayHoldBracket(view: DataView, start: number, end: number): boolean {
  for (let at = start; at < end; at += 4) {
    const word = view.getInt32(at, true) ^ 0x5b5b5b5b;
    // The subtraction borrows into the high bit of a byte that is now 0.
    if (((word - 0x01010101) & ~word & 0x80808080) !== 0) return true;
  }
  return false;
}

/** `My App[pid]:`, as desktops write it. Only the number and the colon tell it from the start of a sentence. */
function readTagWithBlanks(bytes: Buffer, start: number, header: Header): number {
  let nameEnd = start;
  while (nameEnd - start < MAX_NAME_BYTES && NAME_BYTES[bytes[nameEnd]] === 1) nameEnd++;
  if (bytes[nameEnd] !== OPEN_BRACKET || nameEnd === start || bytes[start] === SPACE || bytes[nameEnd - 1] === SPACE)
    return start;
  const processEnd = skip(bytes, nameEnd + 1, DIGITS);
  if (processEnd === nameEnd + 1 || bytes[processEnd] !== CLOSE_BRACKET || bytes[processEnd + 1] !== COLON)
    return start;
  const firstEnd = skip(bytes, start, TAG_BYTES);
  if (isSeverityWord(bytes, start, firstEnd)) return start;
  header.appStart = start;
  header.appEnd = nameEnd;
  header.appHasBlanks = true;
  header.processStart = nameEnd + 1;
  header.processEnd = processEnd;
  return bytes[processEnd + 2] === SPACE ? processEnd + 3 : processEnd + 2;
}

function isSeverityWord(bytes: Buffer, start: number, end: number): boolean {
  return skip(bytes, start, CAPITALS) === end && severityLevel(bytes.toString('latin1', start, end)) !== undefined;
}
