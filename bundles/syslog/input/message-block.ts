import { isAscii, isUtf8 } from 'node:buffer';
import { Charset } from 'keelson/codec';
import { viewOf, doubled } from 'keelson/records';
import { CR, HYPHEN, LF, NUL } from '../ascii.js';
import type { FramingMode, MessageSink } from './framer.js';
import { lastWholeCharacter } from '../utf8.js';

/** Passing a batch on costs as much as some hundred messages do, so under load it holds thousands. */
export const FULL_BYTES = 1400 * 1024;
const FULL_ROWS = 8192;
/** Zeros after the last message, so that a scanner may look ahead without leaving the buffer. */
const PADDING = 32;
const LONGEST_LINE_END = 3;

/** Every block starts with a hyphen, for the fields that a message leaves out. */
export const NIL_START = 0;
export const NIL_END = 1;

/** Messages from any number of senders, in one buffer of valid UTF-8. A line feed follows each of them. */
export interface MessageBlock {
  bytes: Buffer;
  view: DataView;
  length: number;
  /** The start and the end of each message. */
  bounds: Int32Array;
  /** For each message, the start and the end of its sender's address. */
  senders: Int32Array;
  truncated: number[];
  escaped: number[];
  /** No message holds a line feed, a carriage return or a NUL. */
  oneLineEach: boolean;
}

/** Neighbouring messages of one chunk, which are copied in one go. */
interface Run {
  source: Buffer;
  start: number;
  end: number;
  /** What turns an offset in the source into one in the block. */
  shift: number;
}

/** Gathers messages into a block, and cuts those that are too long. */
export class BlockGatherer implements MessageSink {
  readonly holdBytes: number;
  private runs: Run[] = [];
  private run: Run | undefined;
  private bounds = new Int32Array(2 * FULL_ROWS);
  private senders = new Int32Array(2 * FULL_ROWS);
  private length = 0;
  private truncated: number[] = [];
  /** Where each sender's address lies in the block. */
  private readonly addresses = new Map<string, number>();
  private sender: string | undefined;
  private senderAt = 0;
  private size = NIL_END;
  private allAreLines = true;

  constructor(
    readonly framing: FramingMode,
    private readonly maxBytes: number,
    private readonly charset = new Charset(),
    private readonly fullBytes = FULL_BYTES,
  ) {
    this.holdBytes = maxBytes + LONGEST_LINE_END + 1;
  }

  get isEmpty(): boolean {
    return this.length === 0;
  }

  get isFull(): boolean {
    return this.size >= this.fullBytes || this.length >= FULL_ROWS;
  }

  add(source: Buffer, start: number, end: number, sender: string, cut: boolean, isLine = false): void {
    this.allAreLines &&= isLine;
    if (end > start && source[end - 1] === NUL) end--;
    if (end > start && source[end - 1] === LF) end--;
    if (end > start && source[end - 1] === CR) end--;
    if (end === start) return;
    if (cut || end - start > this.maxBytes) {
      end = lastWholeCharacter(source, start, Math.min(end, start + this.maxBytes));
      this.truncated.push(this.length);
    }
    this.place(source, start, end, sender);
  }

  addLines(source: Buffer, start: number, lineFeeds: Int32Array, count: number, sender: string): void {
    for (let line = 0; line < count; line++) {
      const before = this.length;
      const lineStart = line === 0 ? start : lineFeeds[line - 1] + 1;
      this.add(source, lineStart, lineFeeds[line] + 1, sender, false, this.framing === 'auto');
      if (this.length > before) line = this.extendRun(this.run!, lineFeeds, line, count);
    }
  }

  /** The block's `bounds` and `senders` are good until the next message is added. */
  take(): MessageBlock {
    const block = this.assemble();
    return this.needsConverting(block.bytes) ? this.converted(block) : block;
  }

  private place(source: Buffer, start: number, end: number, sender: string): void {
    if (sender !== this.sender) this.changeSender(sender);
    let { run } = this;
    // Two messages of a run have a byte between them, which becomes the line feed.
    if (run === undefined || run.source !== source || start <= run.end) {
      this.runs.push((run = this.run = { source, start, end, shift: this.size - start }));
    }
    run.end = end;
    this.size = end + run.shift + 1;
    const at = 2 * this.length++;
    if (at === this.bounds.length) [this.bounds, this.senders] = [doubled(this.bounds), doubled(this.senders)];
    this.bounds[at] = start + run.shift;
    this.bounds[at + 1] = end + run.shift;
    this.senders[at] = this.senderAt;
    this.senders[at + 1] = this.senderAt + sender.length;
  }

  /** Takes the lines after `line`, up to one that is empty or too long. Returns the last that it took. */
  private extendRun(run: Run, lineFeeds: Int32Array, line: number, count: number): number {
    const { bounds, senders, senderAt, maxBytes } = this;
    const { source, shift } = run;
    const senderEnd = senderAt + this.sender!.length;
    let at = 2 * this.length;
    for (; line + 1 < count && at < bounds.length; line++, at += 2) {
      const start = lineFeeds[line] + 1;
      const lineFeed = lineFeeds[line + 1];
      const end = source[lineFeed - 1] === CR ? lineFeed - 1 : lineFeed;
      if (end <= start || end - start > maxBytes) break;
      bounds[at] = start + shift;
      bounds[at + 1] = end + shift;
      senders[at] = senderAt;
      senders[at + 1] = senderEnd;
      run.end = end;
    }
    this.length = at >> 1;
    this.size = run.end + shift + 1;
    return line;
  }

  private assemble(): MessageBlock {
    const { length, bounds, senders, truncated, size } = this;
    const bytes = Buffer.allocUnsafe(size + PADDING).fill(0, size);
    bytes[NIL_START] = HYPHEN;
    for (const [address, at] of this.addresses) bytes.write(address, at, 'latin1');
    for (const { source, start, end, shift } of this.runs) source.copy(bytes, start + shift, start, end);
    endWithLineFeeds(bytes, bounds, length);
    const oneLineEach = this.allAreLines && !bytes.includes(CR);
    [this.runs, this.truncated, this.length, this.size, this.allAreLines] = [[], [], 0, NIL_END, true];
    this.run = this.sender = undefined;
    this.addresses.clear();
    return { bytes, view: viewOf(bytes), length, bounds, senders, truncated, escaped: [], oneLineEach };
  }

  private needsConverting(bytes: Buffer): boolean {
    return this.charset.isUtf8 ? !isUtf8(bytes) : !isAscii(bytes);
  }

  /** The same messages in UTF-8. One that is not valid in its charset has its stray bytes spelled out. */
  private converted({ bytes, length, bounds, senders, truncated }: MessageBlock): MessageBlock {
    const escaped: number[] = [];
    for (let row = 0; row < length; row++) {
      let message = bytes.subarray(bounds[2 * row], bounds[2 * row + 1]);
      if (this.needsConverting(message)) {
        const { utf8, isValid } = this.charset.read(message);
        message = utf8;
        if (!isValid) escaped.push(row);
      }
      this.place(message, 0, message.length, bytes.toString('latin1', senders[2 * row], senders[2 * row + 1]));
    }
    return { ...this.assemble(), truncated, escaped, oneLineEach: false };
  }

  private changeSender(sender: string): void {
    this.sender = sender;
    this.senderAt = this.addresses.get(sender) ?? this.size;
    if (this.senderAt < this.size) return;
    this.addresses.set(sender, this.size);
    this.size += sender.length;
    this.run = undefined;
  }
}

function endWithLineFeeds(bytes: Buffer, bounds: Int32Array, length: number): void {
  for (let row = 0; row < length; row++) bytes[bounds[2 * row + 1]] = LF;
}
