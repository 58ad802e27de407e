import { HYPHEN, OPEN_BRACKET, SPACE, ZERO } from '../ascii.js';
import { NIL_END, NIL_START, type MessageBlock } from '../input/message-block.js';
import { NO_MATCH, type Timestamps } from './timestamps.js';

/** What a scanner found in one message, as offsets into its block. One object serves all messages. */
export class Header {
  /** Microseconds since 1970, or NaN. */
  time = NaN;
  /** A start of -1 stands for a part that the message does not have. */
  hostStart = -1;
  hostEnd = -1;
  appStart = NIL_START;
  appEnd = NIL_END;
  appHasBlanks = false;
  processStart = NIL_START;
  processEnd = NIL_END;
  idStart = -1;
  idEnd = -1;
  sequenceStart = -1;
  sequenceEnd = -1;
  /** Where structured data may begin. */
  dataStart = -1;
  textStart = 0;

  /** Forgets all parts, which leaves everything from `start` on as the text. */
  reset(start: number): void {
    this.time = NaN;
    this.hostStart = this.idStart = this.sequenceStart = this.dataStart = -1;
    this.appStart = this.processStart = NIL_START;
    this.appEnd = this.processEnd = NIL_END;
    this.appHasBlanks = false;
    this.textStart = start;
  }
}

/**
 * Reads `1 TIMESTAMP HOST APP PROCID MSGID`, after the priority. False means that the message is of another kind. A
 * header that stops short keeps its host, and the rest is text.
 */
export function readRfc5424(
  block: MessageBlock,
  start: number,
  end: number,
  times: Timestamps,
  header: Header,
): boolean {
  const { bytes, view } = block;
  if (bytes[start] !== ZERO + 1 || bytes[start + 1] !== SPACE) return false;
  const timeless = bytes[start + 2] === HYPHEN;
  let timeEnd = timeless ? start + 3 : times.numeric(start + 2);
  // Meraki and a few others count seconds, and send nothing of the header after the host.
  const hostOnly = timeEnd === NO_MATCH;
  if (hostOnly) timeEnd = times.epoch(start + 2);
  if (timeEnd === NO_MATCH || bytes[timeEnd] !== SPACE) return false;

  const hostEnd = wordEnd(view, timeEnd);
  const appEnd = wordEnd(view, hostEnd);
  const processEnd = wordEnd(view, appEnd);
  const idEnd = wordEnd(view, processEnd);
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

/** The end of the word that follows the space at `space`. It tests four bytes at once for a blank or a control. */
function wordEnd(view: DataView, space: number): number {
  if (space === NO_MATCH || view.getUint8(space) !== SPACE) return NO_MATCH;
  const start = (space + 1) | 0;
  for (let at = start; ; at = (at + 4) | 0) {
    const word = view.getInt32(at, true);
    // The subtraction borrows into the high bit of each byte that is below 0x21.
    const blanks = ((word - 0x21212121) | 0) & ~word & 0x80808080;
    if (blanks === 0) continue;
    const end = (at + 3 - (Math.clz32(blanks & (0 - blanks)) >> 3)) | 0;
    return end > start ? end : NO_MATCH;
  }
}

function isNil(bytes: Buffer, start: number, end: number): boolean {
  return end === start + 1 && bytes[start] === HYPHEN;
}
