// A frame is `NUMBER COMMAND LENGTH DATA` and a line feed. One without data ends after its length, which is 0.
import { HeldBytes, ProtocolError, type HoldingRoom } from 'keelson/net';
import { LF, SPACE, ZERO, isDigit } from '../ascii.js';

export const MAX_NUMBER = 999_999_999;
/** What each side says of itself when a session opens. */
export const OFFERS = 'relp_version=0\nrelp_software=keelson\ncommands=syslog';

const MAX_DIGITS = 9;
const MAX_COMMAND_BYTES = 32;
const INCOMPLETE = -1;
const NO_BYTES: Buffer = Buffer.alloc(0);

export interface FrameSink {
  /** How much of one frame's data is worth holding. */
  readonly holdBytes: number;
  /** `cut` says that the data went on past `holdBytes`. */
  onFrame(number: number, command: string, source: Buffer, start: number, end: number, cut: boolean): void;
}

export function frameOf(number: number, command: string, data = ''): Buffer {
  return Buffer.from(`${number} ${command} ${Buffer.byteLength(data)}${data && ' '}${data}\n`);
}

export function numberAfter(number: number): number {
  return number >= MAX_NUMBER ? 1 : number + 1;
}

/** Finds the frames in one stream, wherever its chunks were cut. */
export class FrameSplitter {
  private number = 0;
  private command = '';
  /** How much data is still to come, or `INCOMPLETE` before a header is. */
  private remaining = INCOMPLETE;
  private partialHeader = NO_BYTES;
  private readonly held: HeldBytes;
  private cut = false;
  /** What `readNumber` found. */
  private digits = 0;

  constructor(room: HoldingRoom) {
    this.held = new HeldBytes(room);
  }

  feed(received: Buffer, sink: FrameSink): void {
    const chunk = this.partialHeader.length > 0 ? Buffer.concat([this.partialHeader, received]) : received;
    this.partialHeader = NO_BYTES;
    for (let at = 0; at < chunk.length;) {
      if (this.remaining === INCOMPLETE) {
        const dataAt = this.readHeader(chunk, at);
        if (dataAt === INCOMPLETE) return void (this.partialHeader = Buffer.from(chunk.subarray(at)));
        at = dataAt;
      }
      const end = at + this.remaining;
      if (end >= chunk.length) {
        this.remaining = end - chunk.length;
        return this.hold(chunk, at, chunk.length, sink);
      }
      if (chunk[end] !== LF) throw new ProtocolError(`RELP frame ${this.number} does not end where its length says`);
      this.remaining = INCOMPLETE;
      if (this.held.length === 0 && end - at <= sink.holdBytes) {
        sink.onFrame(this.number, this.command, chunk, at, end, false);
      } else {
        this.hold(chunk, at, end, sink);
        sink.onFrame(this.number, this.command, this.held.bytes, 0, this.held.length, this.cut);
        this.clear();
      }
      at = end + 1;
    }
  }

  /** Forgets an unfinished frame, which its sender repeats. */
  clear(): void {
    this.held.clear();
    this.cut = false;
  }

  /** Returns where the data starts. */
  private readHeader(chunk: Buffer, start: number): number {
    let at = this.readNumber(chunk, start);
    if (at === chunk.length) return INCOMPLETE;
    if (at === start || chunk[at] !== SPACE) throw notRelp();
    const number = this.digits;

    const commandAt = ++at;
    let isSame = true;
    for (const { command } = this; isLetter(chunk[at]) && at - commandAt < MAX_COMMAND_BYTES; at++)
      isSame &&= chunk[at] === command.charCodeAt(at - commandAt);
    if (at === chunk.length) return INCOMPLETE;
    if (at === commandAt || chunk[at] !== SPACE) throw notRelp();
    if (!isSame || at - commandAt !== this.command.length) this.command = chunk.toString('latin1', commandAt, at);

    const lengthAt = at + 1;
    at = this.readNumber(chunk, lengthAt);
    if (at === chunk.length) return INCOMPLETE;
    if (at === lengthAt || (chunk[at] !== SPACE && (chunk[at] !== LF || this.digits > 0))) throw notRelp();
    this.number = number;
    this.remaining = this.digits;
    return chunk[at] === SPACE ? at + 1 : at;
  }

  private readNumber(chunk: Buffer, start: number): number {
    const limit = Math.min(chunk.length, start + MAX_DIGITS);
    let at = start;
    let number = 0;
    while (at < limit && isDigit(chunk[at])) number = number * 10 + chunk[at++] - ZERO;
    this.digits = number;
    return at;
  }

  private hold(chunk: Buffer, start: number, end: number, { holdBytes }: FrameSink): void {
    if (this.held.append(chunk, start, end, holdBytes)) return;
    if (this.held.length < holdBytes) throw new ProtocolError('unfinished messages take all the room for them');
    this.cut = true;
  }
}

function isLetter(byte: number): boolean {
  return (byte | 0x20) >= 0x61 && (byte | 0x20) <= 0x7a;
}

function notRelp(): ProtocolError {
  return new ProtocolError('the bytes are no RELP frame; do both sides have proto = relp, and is ssl right?');
}
