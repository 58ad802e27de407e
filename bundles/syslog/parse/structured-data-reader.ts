import type { BatchBuilder, Value } from 'keelson';
import type { Field } from 'keelson/records';
import { BACKSLASH, CLOSE_BRACKET, DOT, EQUALS, OPEN_BRACKET, QUOTE, SPACE, byteClass, skip } from '../ascii.js';
import { OWN_PREFIX } from '../fields.js';
import { NO_MATCH } from './timestamps.js';

const NAME_BYTES = byteClass(/[!#-<>-\\^-~]/);
/**
 * @limit Syslog | Structured data | {count} parameters, with names of {bytes MAX_NAME_BYTES} | It stays in
 *   `logMessage`.
 */
const MAX_PARAMETERS = 1024;
const MAX_NAME_BYTES = 256;
const MAX_CACHED_KEYS = 4096;

/** Each parameter is noted as these seven numbers. */
const [ID_START, ID_END, NAME_START, NAME_END, VALUE_START, VALUE_END, HAS_ESCAPES, STRIDE] = [0, 1, 2, 3, 4, 5, 6, 7];

interface Key {
  /** `id.name`, as it was sent. */
  spelling: Buffer;
  field: Field;
  /** The key that came after it last time, and most likely does so again. */
  next: Key | undefined;
  /** The last message that had this key, where its first value was noted, and all its values if it had several. */
  message: number;
  noted: number;
  values: Value[] | undefined;
}

/** Turns `[id name="value"]` into the field `id.name` of `customInfo`, and a bare `[id]` into an empty `id.`. */
export class StructuredDataReader {
  private readonly notes = new Int32Array(STRIDE * MAX_PARAMETERS);
  private noted = 0;
  private readonly keys = new Map<string, Key>();
  private message = 0;
  private last: Key | undefined;

  /** Returns where the text begins. Brackets that are not structured data are text, and add no field. */
  read(bytes: Buffer, start: number, end: number, builder: BatchBuilder, row: number): number {
    this.noted = 0;
    let at = start;
    while (at !== NO_MATCH && bytes[at] === OPEN_BRACKET) at = this.element(bytes, at + 1, end);
    if (at === NO_MATCH || (at < end && bytes[at] !== SPACE)) return start;
    this.store(bytes, builder, row);
    return Math.min(at + 1, end);
  }

  private element(bytes: Buffer, idStart: number, end: number): number {
    const idEnd = skip(bytes, idStart, NAME_BYTES);
    if (idEnd === idStart || idEnd - idStart > MAX_NAME_BYTES) return NO_MATCH;
    let at = idEnd;
    if (bytes[at] === CLOSE_BRACKET) return this.note(idStart, idEnd, at, at, at, at, 0) ? at + 1 : NO_MATCH;
    while (bytes[at] === SPACE && bytes[at + 1] !== CLOSE_BRACKET) {
      const nameStart = at + 1;
      const nameEnd = skip(bytes, nameStart, NAME_BYTES);
      if (nameEnd === nameStart || nameEnd - nameStart > MAX_NAME_BYTES) return NO_MATCH;
      if (bytes[nameEnd] !== EQUALS || bytes[nameEnd + 1] !== QUOTE) return NO_MATCH;
      let escapes = 0;
      for (at = nameEnd + 2; at < end && bytes[at] !== QUOTE; at++) {
        if (bytes[at] !== BACKSLASH) continue;
        escapes = 1;
        at++;
      }
      if (at >= end || !this.note(idStart, idEnd, nameStart, nameEnd, nameEnd + 2, at++, escapes)) return NO_MATCH;
    }
    if (bytes[at] === SPACE && at > idEnd) at++;
    return bytes[at] === CLOSE_BRACKET ? at + 1 : NO_MATCH;
  }

  private note(id: number, idEnd: number, name: number, nameEnd: number, value: number, end: number, escapes: number) {
    const { notes, noted } = this;
    if (noted === notes.length) return false;
    notes[noted + ID_START] = id;
    notes[noted + ID_END] = idEnd;
    notes[noted + NAME_START] = name;
    notes[noted + NAME_END] = nameEnd;
    notes[noted + VALUE_START] = value;
    notes[noted + VALUE_END] = end;
    notes[noted + HAS_ESCAPES] = escapes;
    this.noted += STRIDE;
    return true;
  }

  private store(bytes: Buffer, builder: BatchBuilder, row: number): void {
    const { notes } = this;
    const message = ++this.message;
    if (this.keys.size > MAX_CACHED_KEYS) {
      this.keys.clear();
      this.last = undefined;
    }
    for (let note = 0; note < this.noted; note += STRIDE) {
      const key = this.keyOf(bytes, note);
      if (key.message !== message) {
        key.message = message;
        key.noted = note;
        key.values = undefined;
        builder.span(row, key.field, notes[note + VALUE_START], notes[note + VALUE_END]);
        if (notes[note + HAS_ESCAPES] === 1) builder.set(row, key.field, this.valueOf(bytes, note));
      } else if (key.values) key.values.push(this.valueOf(bytes, note));
      else builder.set(row, key.field, (key.values = [this.valueOf(bytes, key.noted), this.valueOf(bytes, note)]));
    }
  }

  /** A backslash before anything but these three stays. */
  private valueOf(bytes: Buffer, note: number): string {
    const text = bytes.toString('utf8', this.notes[note + VALUE_START], this.notes[note + VALUE_END]);
    return text.replace(/\\(["\\\]])/g, '$1');
  }

  private keyOf(bytes: Buffer, note: number): Key {
    const { last } = this;
    const key = last?.next && this.isSpelledBy(last.next, bytes, note) ? last.next : this.lookUp(bytes, note);
    if (last) last.next = key;
    return (this.last = key);
  }

  private isSpelledBy({ spelling }: Key, bytes: Buffer, note: number): boolean {
    const { notes } = this;
    const id = notes[note + ID_START];
    const idLength = notes[note + ID_END] - id;
    const name = notes[note + NAME_START] - idLength - 1;
    if (spelling.length !== notes[note + NAME_END] - name || spelling[idLength] !== DOT) return false;
    for (let at = 0; at < idLength; at++) if (spelling[at] !== bytes[id + at]) return false;
    for (let at = idLength + 1; at < spelling.length; at++) if (spelling[at] !== bytes[name + at]) return false;
    return true;
  }

  private lookUp(bytes: Buffer, note: number): Key {
    const part = (start: number) => bytes.toString('latin1', this.notes[note + start], this.notes[note + start + 1]);
    const text = `${part(ID_START)}.${part(NAME_START)}`;
    let key = this.keys.get(text);
    if (key) return key;
    // A sender must not be able to pass a parameter off as the message's own severity.
    const field: Field = ['customInfo', text.startsWith(OWN_PREFIX) ? `_${text}` : text];
    key = { spelling: Buffer.from(text), field, next: undefined, message: 0, noted: 0, values: undefined };
    this.keys.set(text, key);
    return key;
  }
}
