// Writes OTLP's messages a field at a time, in either encoding, so that no object is built for them.
import type { ByteWriter } from 'keelson';
import type { Encoding } from './messages.js';
import type { MessageField } from './protobuf.js';

export abstract class MessageWriter {
  constructor(readonly out: ByteWriter) {}

  static of(encoding: Encoding, out: ByteWriter): MessageWriter {
    return encoding === 'json' ? new JsonWriter(out) : new ProtobufWriter(out);
  }

  /** Begins a message: the value of a field, or the next item of its list. */
  abstract open(field: MessageField): void;
  abstract close(): void;
  abstract openList(field: MessageField): void;
  abstract closeList(): void;
  abstract text(field: MessageField, text: string): void;
  /** Text that lies in valid UTF-8. */
  abstract span(field: MessageField, source: DataView, start: number, end: number): void;
  abstract bytes(field: MessageField, bytes: Uint8Array): void;
  abstract id(field: MessageField, hex: string): void;
  abstract flag(field: MessageField, flag: boolean): void;
  /** An unsigned number of 32 bits. */
  abstract count(field: MessageField, count: number): void;
  abstract int64(field: MessageField, integer: number | bigint): void;
  abstract nanos(field: MessageField, nanos: bigint): void;
  abstract double(field: MessageField, double: number): void;
}

const FIXED_32 = 5;
const MAX_VARINT_BYTES = 10;

class ProtobufWriter extends MessageWriter {
  /** Where the content of each open message starts. One byte before it is kept for its length. */
  private readonly starts: number[] = [];

  open({ tag }: MessageField): void {
    this.head(tag, 0);
    this.starts.push(this.out.position);
  }

  close(): void {
    const { out } = this;
    const start = this.starts.pop()!;
    const length = out.position - start;
    // Each byte of a length holds seven bits.
    const more = length < 0x80 ? 0 : Math.floor((31 - Math.clz32(length)) / 7);
    if (more > 0) {
      out.reserve(more);
      out.bytes.copyWithin(start + more, start, out.position);
      out.position += more;
    }
    putVarint(out.bytes, start - 1, length);
  }

  openList(): void {}

  closeList(): void {}

  text(field: MessageField, text: string): void {
    this.open(field);
    this.out.text(text);
    this.close();
  }

  span({ tag }: MessageField, source: DataView, start: number, end: number): void {
    this.head(tag, end - start);
    this.out.copyText(source, start, end);
  }

  bytes({ tag }: MessageField, bytes: Uint8Array): void {
    this.head(tag, bytes.length);
    this.out.append(bytes);
  }

  id(field: MessageField, hex: string): void {
    this.bytes(field, Buffer.from(hex, 'hex'));
  }

  flag({ tag }: MessageField, flag: boolean): void {
    this.head(tag, Number(flag));
  }

  count({ tag }: MessageField, count: number): void {
    if ((tag & 7) !== FIXED_32) return this.head(tag, count);
    this.out.byte(tag);
    this.out.uint32(count);
  }

  int64({ tag }: MessageField, integer: number | bigint): void {
    if (typeof integer === 'number' && integer >>> 0 === integer) return this.head(tag, integer);
    this.out.byte(tag);
    let rest = BigInt.asUintN(64, BigInt(integer));
    for (; rest > 0x7fn; rest >>= 7n) this.out.byte(0x80 | Number(rest & 0x7fn));
    this.out.byte(Number(rest));
  }

  nanos({ tag }: MessageField, nanos: bigint): void {
    const { out } = this;
    out.byte(tag);
    out.reserve(8);
    out.view.setBigUint64(out.position, nanos, true);
    out.position += 8;
  }

  double({ tag }: MessageField, double: number): void {
    this.out.byte(tag);
    this.out.float64(double);
  }

  /** A tag, all of which fit one byte here, and a number of 32 bits. */
  private head(tag: number, number: number): void {
    const { out } = this;
    out.reserve(1 + MAX_VARINT_BYTES);
    out.bytes[out.position] = tag;
    out.position = putVarint(out.bytes, out.position + 1, number);
  }
}

function putVarint(bytes: Buffer, at: number, number: number): number {
  for (; number > 0x7f; number >>>= 7) bytes[at++] = 0x80 | (number & 0x7f);
  bytes[at] = number;
  return at + 1;
}

const COMMA = 0x2c;

/** Each value gets a comma after it, and the last of a message or a list is taken back. */
class JsonWriter extends MessageWriter {
  open(field: MessageField): void {
    this.out.text(field.isList ? '{' : `"${field.name}":{`);
  }

  close(): void {
    this.end('},');
  }

  openList({ name }: MessageField): void {
    this.out.text(`"${name}":[`);
  }

  closeList(): void {
    this.end('],');
  }

  text(field: MessageField, text: string): void {
    this.member(field, JSON.stringify(text.toWellFormed()));
  }

  span(field: MessageField, { buffer, byteOffset }: DataView, start: number, end: number): void {
    this.text(field, Buffer.from(buffer, byteOffset + start, end - start).toString());
  }

  bytes(field: MessageField, bytes: Uint8Array): void {
    this.text(field, Buffer.from(bytes).toString('base64'));
  }

  id(field: MessageField, hex: string): void {
    this.text(field, hex);
  }

  flag(field: MessageField, flag: boolean): void {
    this.member(field, String(flag));
  }

  count(field: MessageField, count: number): void {
    this.member(field, String(count));
  }

  int64(field: MessageField, integer: number | bigint): void {
    this.member(field, `"${integer}"`);
  }

  nanos(field: MessageField, nanos: bigint): void {
    this.int64(field, nanos);
  }

  double(field: MessageField, double: number): void {
    this.member(field, Number.isFinite(double) ? String(double) : `"${double}"`);
  }

  private member({ name }: MessageField, json: string): void {
    this.out.text(`"${name}":${json},`);
  }

  private end(mark: string): void {
    const { out } = this;
    if (out.bytes[out.position - 1] === COMMA) out.position--;
    out.text(mark);
  }
}
