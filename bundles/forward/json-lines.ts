import { isUtf8 } from 'node:buffer';
import { ByteWriter } from 'keelson';
import { spellOutStrayBytes } from 'keelson/codec';
import { viewOf } from 'keelson/records';
import { formatTime } from 'keelson/time';
import { Kind, TRUE, type Cursor } from './msgpack.js';

/** @limit Forward | Nesting in a record | {count} levels | What is deeper is kept as base64, with a `decodingError`. */
const MAX_DEPTH = 100;
const [LF, QUOTE, COMMA, COLON, BACKSLASH] = Buffer.from('\n",:\\');
const [OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('[]{}');
const LONGEST_ESCAPE = 6;
const ESCAPES = Array.from({ length: BACKSLASH + 1 }, (_, byte) =>
  JSON.stringify(String.fromCharCode(byte)).slice(1, -1),
);

/** Rewrites records as lines of JSON, so that one decoder makes the columns of every input that takes maps. */
export class JsonLines {
  readonly out = new ByteWriter();
  private fault: string | undefined;

  /** Writes the cursor's next value, which must be whole. Returns what had to be changed in it, if anything. */
  add(cursor: Cursor): string | undefined {
    const { out } = this;
    const isMap = cursor.kindAhead === Kind.Map;
    this.fault = undefined;
    if (!isMap) out.text('{"logMessage":');
    this.value(cursor, 0);
    if (!isMap) out.byte(CLOSE_MAP);
    out.byte(LF);
    return this.fault;
  }

  private value(cursor: Cursor, depth: number): void {
    const { out } = this;
    const from = cursor.at;
    const kind = cursor.step();
    if (kind === Kind.Text) return this.text(cursor);
    if (kind === Kind.Number) return this.number(cursor.number());
    if (kind === Kind.Nil || kind === Kind.Boolean)
      return out.text(String(kind === Kind.Nil ? null : cursor.first === TRUE));
    if (kind === Kind.Extension) {
      const micros = cursor.eventTime();
      return Number.isNaN(micros) ? this.packed(cursor, from) : out.text(`"${formatTime(micros)}"`);
    }
    if (depth === MAX_DEPTH) {
      this.fault = `what nests deeper than ${MAX_DEPTH} levels is kept as MessagePack in base64`;
      return this.packed(cursor, from);
    }
    const isMap = kind === Kind.Map;
    out.byte(isMap ? OPEN_MAP : OPEN_LIST);
    for (let count = isMap ? cursor.items / 2 : cursor.items; count > 0; count--) {
      if (isMap) this.key(cursor);
      this.value(cursor, depth + 1);
      if (count > 1) out.byte(COMMA);
    }
    out.byte(isMap ? CLOSE_MAP : CLOSE_LIST);
  }

  private key(cursor: Cursor): void {
    const from = cursor.at;
    const kind = cursor.step();
    if (kind === Kind.Text) this.text(cursor);
    else if (kind === Kind.Number) this.out.text(`"${cursor.number()}"`);
    else this.packed(cursor, from);
    this.out.byte(COLON);
  }

  private number(number: number | bigint): void {
    if (typeof number === 'bigint') this.out.text(String(number));
    else if (Number.isFinite(number)) this.out.decimal(number);
    else this.out.text(`"${number}"`);
  }

  /** The last step's value, for which JSON has no form. */
  private packed(cursor: Cursor, from: number): void {
    cursor.pass(cursor.items);
    this.out.text(`"${cursor.bytes.toString('base64', from, cursor.at)}"`);
  }

  private text({ bytes, view, start, at: end }: Cursor): void {
    const { position } = this.out;
    if (this.quoted(view, start, end) || isUtf8(bytes.subarray(start, end))) return;
    const spelt = spellOutStrayBytes(bytes.subarray(start, end));
    this.out.position = position;
    this.quoted(viewOf(spelt), 0, spelt.length);
    this.fault = 'the text is not valid utf-8';
  }

  /** Returns whether the text is all ASCII. */
  private quoted(source: DataView, start: number, end: number): boolean {
    const { out } = this;
    out.reserve(end - start + 2);
    let { view, position: to } = out;
    let allBits = 0;
    view.setUint8(to++, QUOTE);
    for (let at = start; at < end;) {
      for (; at + 4 <= end; at += 4, to += 4) {
        const word = source.getInt32(at, true);
        if (needsEscape(word)) break;
        allBits |= word;
        view.setInt32(to, word, true);
      }
      if (at === end) break;
      const byte = source.getUint8(at++);
      allBits |= byte;
      if (byte >= 0x20 && byte !== QUOTE && byte !== BACKSLASH) view.setUint8(to++, byte);
      else {
        out.reserveAt(to, LONGEST_ESCAPE + end - at + 1);
        out.text(ESCAPES[byte]);
        ({ view, position: to } = out);
      }
    }
    view.setUint8(to, QUOTE);
    out.position = to + 1;
    return (allBits & 0x80808080) === 0;
  }
}

/** Whether one of four bytes is a control, a quote or a backslash: subtracting from a smaller byte sets its top bit. */
function needsEscape(word: number): boolean {
  const borrowed = (word - 0x20202020) | ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101);
  return (borrowed & ~word & 0x80808080) !== 0;
}
