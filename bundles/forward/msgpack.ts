// MessagePack, read in place. A library would build every string and map, and could not tell a size before it has all.
import { HeldBytes, ProtocolError, type HoldingRoom } from 'keelson/net';
import { viewOf } from 'keelson/records';

/** Senders write text as `str` or as `bin`, so both are `Text`. */
export const Kind = { Nil: 0, Boolean: 1, Number: 2, Text: 3, Extension: 4, List: 5, Map: 6, Invalid: 7 } as const;
export type Kind = (typeof Kind)[keyof typeof Kind];

export const TRUE = 0xc3;

// By a value's first byte: its kind, how many bytes then give its size, and what is added to that size.
const KINDS = new Uint8Array(256).fill(Kind.Invalid);
const SIZE_BYTES = new Uint8Array(256);
const SIZES = new Uint8Array(256);

function define(kind: Kind, first: number, count: number, form: (step: number) => [sizeBytes: number, size: number]) {
  for (let step = 0; step < count; step++) {
    KINDS[first + step] = kind;
    [SIZE_BYTES[first + step], SIZES[first + step]] = form(step);
  }
}
define(Kind.Number, 0x00, 128, () => [0, 0]);
define(Kind.Map, 0x80, 16, (step) => [0, step]);
define(Kind.List, 0x90, 16, (step) => [0, step]);
define(Kind.Text, 0xa0, 32, (step) => [0, step]);
define(Kind.Nil, 0xc0, 1, () => [0, 0]);
define(Kind.Boolean, 0xc2, 2, () => [0, 0]);
define(Kind.Text, 0xc4, 3, (step) => [1 << step, 0]);
define(Kind.Extension, 0xc7, 3, (step) => [1 << step, 1]);
define(Kind.Number, 0xca, 2, (step) => [0, 4 << step]);
define(Kind.Number, 0xcc, 8, (step) => [0, 1 << (step % 4)]);
define(Kind.Extension, 0xd4, 5, (step) => [0, 1 + (1 << step)]);
define(Kind.Text, 0xd9, 3, (step) => [1 << step, 0]);
define(Kind.List, 0xdc, 2, (step) => [2 << step, 0]);
define(Kind.Map, 0xde, 2, (step) => [2 << step, 0]);
define(Kind.Number, 0xe0, 32, () => [0, 0]);

/** Steps through values. A list or map is one step, and its items are the next. */
export class Cursor {
  readonly view: DataView;
  at = 0;
  /** Of the last step: its first byte, where its content starts, and how many values are in it. */
  first = 0;
  start = 0;
  items = 0;

  constructor(readonly bytes: Buffer) {
    this.view = viewOf(bytes);
  }

  get kindAhead(): Kind {
    return KINDS[this.bytes[this.at]] as Kind;
  }

  /** Whether enough bytes are there to tell the size of the next value. */
  get canStep(): boolean {
    return this.at < this.bytes.length && this.at + SIZE_BYTES[this.bytes[this.at]] < this.bytes.length;
  }

  step(): Kind {
    const { view, at } = this;
    const first = (this.first = this.bytes[at]);
    const kind = KINDS[first] as Kind;
    const sizeBytes = SIZE_BYTES[first];
    let size = SIZES[first];
    if (sizeBytes === 1) size += view.getUint8(at + 1);
    else if (sizeBytes === 2) size += view.getUint16(at + 1);
    else if (sizeBytes === 4) size += view.getUint32(at + 1);
    this.start = at + 1 + sizeBytes;
    this.items = kind === Kind.List ? size : kind === Kind.Map ? 2 * size : 0;
    this.at = kind >= Kind.List ? this.start : this.start + size;
    return kind;
  }

  /** Passes so many values with all that is in them. Returns how many are left where the bytes end. */
  pass(values: number): number {
    for (; values > 0 && this.canStep; values += this.items - 1)
      if (this.step() === Kind.Invalid) throw new ProtocolError('the bytes are no MessagePack');
    return values;
  }

  /** The next value, which must be whole, as bytes if it is text. */
  content(): Buffer | undefined {
    if (this.step() === Kind.Text) return this.bytes.subarray(this.start, this.at);
    this.pass(this.items);
    return undefined;
  }

  /** The last step's number. */
  number(): number | bigint {
    const { view, first, start } = this;
    if (start === this.at) return (first << 24) >> 24;
    if (first === 0xca) return view.getFloat32(start);
    if (first === 0xcb) return view.getFloat64(start);
    if (first === 0xcf) return view.getBigUint64(start);
    if (first === 0xd3) return view.getBigInt64(start);
    return first < 0xd0 ? this.bytes.readUIntBE(start, this.at - start) : this.bytes.readIntBE(start, this.at - start);
  }

  /** The last step's extension in microseconds, if it is Fluentd's EventTime. Otherwise NaN. */
  eventTime(): number {
    const { view, start } = this;
    if (this.at - start !== 9 || view.getUint8(start) !== 0) return NaN;
    return view.getUint32(start + 1) * 1e6 + Math.floor(view.getUint32(start + 5) / 1000);
  }
}

/** Finds the messages in one stream, wherever its chunks were cut. Each is one value. */
export class MessageSplitter {
  private readonly held: HeldBytes;
  /** How far the held message has been passed, and how many of its values are still to come. */
  private passed = 0;
  private values = 1;

  constructor(room: HoldingRoom) {
    this.held = new HeldBytes(room);
  }

  /** Gives a cursor at the start of each whole message. `check` is told the least size of each, as early as can be. */
  *feed(chunk: Buffer, check: (firstByte: number, leastBytes: number) => void): Generator<Cursor> {
    const wasHeld = this.held.length > 0;
    if (wasHeld) this.hold(chunk, 0);
    const cursor = new Cursor(wasHeld ? this.held.bytes : chunk);
    const { bytes } = cursor;
    let start = 0;
    for (cursor.at = this.passed; start < bytes.length; cursor.at = start) {
      this.values = cursor.pass(this.values);
      const end = cursor.at;
      check(bytes[start], end - start + this.values);
      this.passed = end - start;
      if (this.values > 0 || end > bytes.length) break;
      [this.passed, this.values, cursor.at] = [0, 1, start];
      yield cursor;
      start = end;
    }
    if (wasHeld && start === 0) return;
    this.held.clear();
    if (start < bytes.length) this.hold(bytes, start);
  }

  /** Whether the stream has ended in the midst of a message. */
  end(): boolean {
    const { length } = this.held;
    this.held.clear();
    return length > 0;
  }

  private hold(bytes: Buffer, start: number): void {
    if (!this.held.append(bytes, start, bytes.length))
      throw new ProtocolError('unfinished messages take all the room for them');
  }
}

type Packable = string | boolean | Buffer | readonly Packable[] | { [key: string]: Packable };

/** For the few answers of the protocol, whose lists and maps have under 16 items. */
export function pack(value: Packable): Buffer {
  if (typeof value === 'boolean') return Buffer.of(value ? TRUE : TRUE - 1);
  if (typeof value === 'string') return sized(0xdb, Buffer.from(value));
  if (Buffer.isBuffer(value)) return sized(0xc6, value);
  if (Array.isArray(value)) return Buffer.concat([Buffer.of(0x90 + value.length), ...value.map(pack)]);
  const entries = Object.entries(value);
  return Buffer.concat([Buffer.of(0x80 + entries.length), ...entries.flat().map(pack)]);
}

function sized(first: number, content: Buffer): Buffer {
  const head = Buffer.of(first, 0, 0, 0, 0);
  head.writeUInt32BE(content.length, 1);
  return Buffer.concat([head, content]);
}
