// What `journalctl --output=export` writes, which costs it a third of its JSON. A field is `NAME=text` and a line feed,
// or the name, a line feed, a 64-bit length, that many bytes and a line feed. An empty line ends an entry.
import { ByteWriter } from 'keelson';
import { viewOf } from 'keelson/records';

const [LF, EQUALS] = Buffer.from('\n=');
const MAX_NAME_BYTES = 64;
/** The journal's own limit, and the fields that give an entry's place. */
const MAX_FIELDS = 1024 + 16;
const REMEMBERED_NAMES = 4096;
const LENGTH_BYTES = 8;
const INCOMPLETE = -1;
/** The states of `remaining` that are no number of bytes. */
const BETWEEN_FIELDS = -1;
const IN_LINE = -2;
const NO_BYTES: Buffer = Buffer.alloc(0);

export class FieldName {
  readonly bytes: Buffer;
  /** The name that followed it last time. */
  next: FieldName | undefined = undefined;

  constructor(readonly text: string) {
    this.bytes = Buffer.from(text, 'latin1');
  }
}

/** Whole entries, as one list of fields. */
export interface Entries {
  /** The values, each with a line feed after it. They may be any bytes. */
  bytes: Buffer;
  names: FieldName[];
  /** For each field, where its value ends. It starts after the one before. */
  valueEnds: number[];
  /** For each entry, the index after its last field. */
  entryEnds: number[];
  /** The fields whose values were cut. */
  cut: number[];
}

/** Finds the entries in one stream, wherever its chunks were cut. */
export class ExportReader {
  private readonly values = new ByteWriter();
  private names: FieldName[] = [];
  private valueEnds: number[] = [];
  private entryEnds: number[] = [];
  private cut: number[] = [];
  private readonly known = new Map<string, FieldName>();
  private previous = new FieldName('');
  private partialName = NO_BYTES;
  private remaining = BETWEEN_FIELDS;
  /** How many more bytes of the current value are kept. */
  private room = 0;

  constructor(private readonly maxValueBytes: number) {}

  /** Returns the entries that these bytes complete. */
  feed(received: Buffer): Entries | undefined {
    const chunk = this.partialName.length > 0 ? Buffer.concat([this.partialName, received]) : received;
    const view = viewOf(chunk);
    this.partialName = NO_BYTES;
    for (let at = 0; at < chunk.length;) {
      if (this.remaining !== BETWEEN_FIELDS) at = this.readValue(chunk, view, at);
      else if (chunk[at] === LF) {
        if (this.fieldsOfEntry > 0) this.entryEnds.push(this.names.length);
        at++;
      } else {
        const valueAt = this.readName(chunk, at);
        if (valueAt === INCOMPLETE) this.partialName = Buffer.from(chunk.subarray(at));
        at = valueAt === INCOMPLETE ? chunk.length : valueAt;
      }
    }
    return this.entryEnds.length > 0 ? this.take() : undefined;
  }

  private get fieldsOfEntry(): number {
    return this.names.length - (this.entryEnds.length > 0 ? this.entryEnds[this.entryEnds.length - 1] : 0);
  }

  /** Returns where the value starts. */
  private readName(chunk: Buffer, start: number): number {
    const expected = this.previous.next;
    const bytes = expected?.bytes ?? NO_BYTES;
    let at = start;
    while (at - start < bytes.length && at < chunk.length && chunk[at] === bytes[at - start]) at++;
    const matched = at - start;
    while (at < chunk.length && chunk[at] !== EQUALS && chunk[at] !== LF) at++;
    if (at - start > MAX_NAME_BYTES) throw new Error(`a field's name has more than ${MAX_NAME_BYTES} bytes`);
    if (at === chunk.length || (chunk[at] === LF && at + LENGTH_BYTES >= chunk.length)) return INCOMPLETE;
    if (this.fieldsOfEntry === MAX_FIELDS) throw new Error(`an entry has more than ${MAX_FIELDS} fields`);
    const isExpected = expected && matched === bytes.length && matched === at - start;
    this.previous = this.previous.next = isExpected ? expected : this.named(chunk.toString('latin1', start, at));
    this.names.push(this.previous);
    this.room = this.maxValueBytes;
    this.remaining = chunk[at] === EQUALS ? IN_LINE : Number(chunk.readBigUInt64LE(at + 1));
    return chunk[at] === EQUALS ? at + 1 : at + 1 + LENGTH_BYTES;
  }

  private named(text: string): FieldName {
    if (this.known.size >= REMEMBERED_NAMES) this.known.clear();
    const name = this.known.get(text) ?? new FieldName(text);
    this.known.set(text, name);
    return name;
  }

  /** Returns where to go on. */
  private readValue(chunk: Buffer, view: DataView, start: number): number {
    const { values } = this;
    const isLine = this.remaining === IN_LINE;
    const found = isLine ? chunk.indexOf(LF, start) : start + this.remaining;
    const end = found < 0 ? chunk.length : Math.min(found, chunk.length);
    const kept = Math.min(end - start, this.room);
    if (isLine) values.copyText(view, start, start + kept);
    else values.append(chunk.subarray(start, start + kept));
    this.room -= kept;
    if (start + kept < end && this.cut.at(-1) !== this.valueEnds.length) this.cut.push(this.valueEnds.length);
    if (end === chunk.length) {
      if (!isLine) this.remaining -= end - start;
      return end;
    }
    if (chunk[end] !== LF) throw new Error('a field does not end where its length says');
    this.valueEnds.push(values.position);
    values.byte(LF);
    this.remaining = BETWEEN_FIELDS;
    return end + 1;
  }

  /** The fields of an unfinished entry stay. */
  private take(): Entries {
    const { names, valueEnds, entryEnds, cut } = this;
    const fields = entryEnds.at(-1)!;
    const size = valueEnds[fields - 1] + 1;
    const all = this.values.take();
    this.values.append(all.subarray(size));
    this.names = names.splice(fields);
    this.valueEnds = valueEnds.splice(fields).map((end) => end - size);
    this.cut = cut.filter((field) => field >= fields).map((field) => field - fields);
    this.entryEnds = [];
    return { bytes: all.subarray(0, size), names, valueEnds, entryEnds, cut: cut.filter((field) => field < fields) };
  }
}
