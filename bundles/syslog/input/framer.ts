import { HeldBytes, HoldingRoom } from 'keelson/net';
import { GREATER, LESS, LF, NUL, SPACE, ZERO, isDigit } from '../ascii.js';

/** `auto` takes byte counts, and messages that end in LF, CRLF or NUL, in any mix. */
export type FramingMode = 'auto' | 'newline' | 'octet';

export interface MessageSink {
  readonly framing: FramingMode;
  /** How much of one message is worth holding. */
  readonly holdBytes: number;
  /**
   * A message with its line end, if it has one. `cut` says that some of it is missing, and `isLine` that no line feed
   * or NUL comes before its end.
   */
  add(source: Buffer, start: number, end: number, sender: string, cut: boolean, isLine?: boolean): void;
  /** So many whole lines, which follow each other from `start` on, and the position of the line feed of each. */
  addLines(source: Buffer, start: number, lineFeeds: Int32Array, count: number, sender: string): void;
}

const MAX_COUNT_DIGITS = 9;
const NO_BYTES: Buffer = Buffer.alloc(0);
const lineFeeds = new Int32Array(256);

/** The states of `remaining` that are no number of bytes. */
const BETWEEN_MESSAGES = -1;
const IN_LINE = -2;
const UNDECIDED = -1;

/** Finds the messages in one stream (RFC 6587), wherever its chunks were cut. */
export class Framer {
  private remaining = BETWEEN_MESSAGES;
  /** The last few bytes, while they may yet turn out to be a count. */
  private undecided = NO_BYTES;
  private readonly held: HeldBytes;
  private cut = false;

  constructor(
    private readonly sender: string,
    room = new HoldingRoom(),
  ) {
    this.held = new HeldBytes(room);
  }

  feed(received: Buffer, sink: MessageSink): void {
    const chunk = this.undecided.length > 0 ? Buffer.concat([this.undecided, received]) : received;
    this.undecided = NO_BYTES;
    const { framing } = sink;
    let nextLf = -1;
    let nextNul = framing === 'auto' ? -1 : chunk.length;
    for (let at = 0; at < chunk.length;) {
      if (this.remaining === BETWEEN_MESSAGES) {
        const start = this.begin(chunk, at, framing);
        if (start === UNDECIDED) return void (this.undecided = Buffer.from(chunk.subarray(at)));
        at = start;
      }
      let end = at + this.remaining;
      if (this.remaining === IN_LINE) {
        if (nextLf < at) nextLf = find(chunk, LF, at);
        if (nextNul < at) nextNul = find(chunk, NUL, at);
        end = Math.min(nextLf, nextNul) + 1;
      }
      if (end > chunk.length) {
        if (this.remaining !== IN_LINE) this.remaining = end - chunk.length;
        return this.hold(chunk, at, chunk.length, sink);
      }
      const isLine = this.remaining === IN_LINE && framing === 'auto';
      if (this.held.length > 0) {
        this.hold(chunk, at, end, sink);
        this.release(sink, isLine && !this.held.bytes.includes(NUL));
      } else if (this.remaining === IN_LINE && nextLf < nextNul) {
        const count = findLines(chunk, nextLf, nextNul);
        sink.addLines(chunk, at, lineFeeds, count, this.sender);
        end = lineFeeds[count - 1] + 1;
      } else sink.add(chunk, at, end, this.sender, false, isLine);
      this.remaining = BETWEEN_MESSAGES;
      at = end;
    }
  }

  /** The stream is over, so a last line needs no line end. `broken` says that the sender had more to send. */
  end(sink: MessageSink, broken = false): void {
    this.hold(this.undecided, 0, this.undecided.length, sink);
    this.cut ||= broken || this.remaining > 0;
    if (this.held.length > 0) this.release(sink);
  }

  /** Decides how the message at `start` is framed, and returns where its text begins. */
  private begin(chunk: Buffer, start: number, framing: FramingMode): number {
    let at = start;
    let count = 0;
    if (framing !== 'newline' && chunk[at] !== ZERO) {
      const limit = Math.min(chunk.length, start + MAX_COUNT_DIGITS);
      while (at < limit && isDigit(chunk[at])) count = count * 10 + chunk[at++] - ZERO;
    }
    if (at === chunk.length) return UNDECIDED;
    // Plain lines start with numbers too, so a count is believed only where a priority follows it.
    const counted = count > 0 && chunk[at] === SPACE && (framing === 'octet' || startsWithPriority(chunk, at + 1));
    if (counted === undefined) return UNDECIDED;
    this.remaining = counted ? count : IN_LINE;
    return counted ? at + 1 : start;
  }

  private hold(chunk: Buffer, start: number, end: number, sink: MessageSink): void {
    this.cut ||= !this.held.append(chunk, start, end, sink.holdBytes);
  }

  private release(sink: MessageSink, isLine = false): void {
    sink.add(this.held.bytes, 0, this.held.length, this.sender, this.cut, isLine);
    this.held.clear();
    this.cut = false;
  }
}

/** Fills `lineFeeds` with `first` and those of the lines after it, up to one that may have a count. Returns how many. */
function findLines(chunk: Buffer, first: number, limit: number): number {
  let count = 0;
  for (let at = first; at >= 0 && at < limit; at = chunk.indexOf(LF, at + 1)) {
    lineFeeds[count++] = at;
    if (count === lineFeeds.length || at + 1 === limit || isDigit(chunk[at + 1])) break;
  }
  return count;
}

function find(chunk: Buffer, byte: number, from: number): number {
  const at = chunk.indexOf(byte, from);
  return at < 0 ? chunk.length : at;
}

/** Undefined if the chunk ends before that is known. */
function startsWithPriority(chunk: Buffer, start: number): boolean | undefined {
  for (let at = start; at < chunk.length; at++) {
    if (at > start + 1 && chunk[at] === GREATER) return true;
    if (at === start ? chunk[at] !== LESS : at > start + 3 || !isDigit(chunk[at])) return false;
  }
  return undefined;
}
