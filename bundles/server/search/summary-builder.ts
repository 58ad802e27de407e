// A block's summary: for each field that has few values, a dictionary of them and a code for each row. It is made in one
// pass over the JSON's bytes, since parsing every event would add a third to the cost of storing.
import { asBuffer, viewOf } from 'keelson/records';
import { Dictionary, areEqual } from './dictionary.js';

/**
 * A field whose different values take more, such as an ID or a message, gets no column; an address in each row fits. A
 * summary takes an eighth of a block at most, and the smallest columns come first.
 */
const STORED: Room = { dictionaryBytes: 128 * 1024, summaryBytes: 512 * 1024 };
const MAX_COLUMNS = 128;
const MAX_NAMES = 1024;
const MAX_NAMES_IN_MAP = 256;
const MAX_NAME_BYTES = 256;
/** A map that lies deeper is one value, as a list is. */
const MAX_DEPTH = 4;

const [QUOTE, COMMA, COLON, BACKSLASH] = Buffer.from('",:\\');
const [OPEN_MAP, CLOSE_MAP, OPEN_LIST, CLOSE_LIST] = Buffer.from('{}[]');

/** Which fields the events of a block have, as dotted paths. It is stored as JSON. */
export interface FieldNames {
  columns: string[];
  maps: string[];
  /** Nothing is known of these, nor of what lies within them. */
  unknown: string[];
  /** False if the events may have any other field. */
  isComplete: boolean;
}

/**
 * The values as JSON, one a line, and for each row the number of its line from 1, or 0 if it lacks the field. A code is one
 * byte, or two with the low one first. Without codes, all rows have line 1.
 */
export interface FieldColumn {
  dictionary: Uint8Array;
  codes: Uint8Array;
}

interface Room {
  dictionaryBytes: number;
  summaryBytes: number;
}

class ColumnBuilder {
  private readonly dictionary: Dictionary;
  private readonly codes: Uint16Array;

  constructor(rows: number, maxBytes: number) {
    this.dictionary = new Dictionary(maxBytes);
    this.codes = new Uint16Array(rows);
  }

  /** False if it has too many values. */
  put(row: number, text: DataView, start: number, end: number): boolean {
    return (this.codes[row] = this.dictionary.codeOf(text, start, end)) !== 0;
  }

  finish(): FieldColumn {
    const { codes } = this;
    const { size, lines: dictionary } = this.dictionary;
    if (size === 1 && !codes.includes(0)) return { dictionary, codes: new Uint8Array() };
    return { dictionary, codes: size < 256 ? new Uint8Array(codes) : new Uint8Array(codes.buffer) };
  }
}

class Field {
  /** By their keys, once it has been a map. */
  members: Map<string, Field> | undefined;
  /** What came first in it, and what came after it, the last time. Rows mostly repeat their keys. */
  first: Field | undefined;
  next: Field | undefined;
  column: ColumnBuilder | undefined;
  isUnknown = false;

  constructor(
    readonly name: string,
    /** With its quotes and colon. */
    readonly key: DataView,
    readonly keyBytes = key.byteLength,
  ) {}
}

export class SummaryBuilder {
  private readonly root = new Field('', new DataView(new ArrayBuffer(0)));
  private readonly fields: Field[] = [];
  private row = 0;
  private text: Buffer = Buffer.alloc(0);
  private view: DataView = this.root.key;

  /** `skipped` has the fields that are not worth a try, and gains those that turn out to have too many values. */
  constructor(
    private readonly rows: number,
    private readonly skipped: { has(name: string): boolean; add?(name: string): void } = new Set(),
    private readonly room = STORED,
  ) {}

  /** Takes the next events, end to end. */
  add(events: Uint8Array): void {
    [this.text, this.view] = [asBuffer(events), viewOf(events)];
    try {
      for (let at = 0; at < events.length && !this.root.isUnknown; this.row++) at = this.readMap(this.root, at, 1);
    } catch {
      // Someone has edited an event, so that it is no longer JSON as the server writes it.
      this.root.isUnknown = true;
    }
  }

  finish(): { names: FieldNames; columns: FieldColumn[] } {
    const names: FieldNames = { columns: [], maps: [], unknown: [], isComplete: false };
    const columns: FieldColumn[] = [];
    if (this.root.isUnknown || this.row !== this.rows) return { names, columns };
    const sized = this.fields.flatMap((field) => {
      const column = field.column?.finish();
      return column ? { field, column, bytes: column.dictionary.length + column.codes.length } : [];
    });
    let total = 0;
    for (const { field, column, bytes } of sized.sort((a, b) => a.bytes - b.bytes)) {
      field.isUnknown ||= (total += bytes) > this.room.summaryBytes || columns.length === MAX_COLUMNS;
      if (field.isUnknown) continue;
      names.columns.push(field.name);
      columns.push(column);
    }
    names.maps = this.fields.filter(({ members }) => members).map(({ name }) => name);
    names.unknown = this.fields.filter(({ isUnknown }) => isUnknown).map(({ name }) => name);
    return { names: { ...names, isComplete: true }, columns };
  }

  /** Each of these takes the offset at which something starts, and gives the one after its end. */
  private readMap(map: Field, start: number, depth: number): number {
    const { text, view } = this;
    if (text[start] !== OPEN_MAP) throw new SyntaxError('a map was expected');
    map.members ??= new Map();
    if (text[start + 1] === CLOSE_MAP) return start + 2;
    let previous: Field | undefined;
    for (let at = start + 1; ; at++) {
      let field = previous ? previous.next : map.first;
      if (field && at + field.keyBytes < text.length && areEqual(field.key, 0, view, at, field.keyBytes)) {
        at += field.keyBytes;
      } else {
        if (text[at] !== QUOTE) throw new SyntaxError('a key was expected');
        const end = endOfString(view, at) + 1;
        if (text[end - 1] !== COLON) throw new SyntaxError('a colon was expected');
        field = this.memberOf(map, at, end);
        if (previous) previous.next = field;
        else map.first = field;
        at = end;
      }
      previous = field ?? previous;
      if (!field || field.isUnknown) at = endOfValue(view, at);
      else if (text[at] === OPEN_MAP && depth < MAX_DEPTH) at = this.readMap(field, at, depth + 1);
      else at = this.readValue(field, at);
      if (text[at] === CLOSE_MAP) return at + 1;
      if (text[at] !== COMMA) throw new SyntaxError('a comma was expected');
    }
  }

  private readValue(field: Field, start: number): number {
    const end = endOfValue(this.view, start);
    field.column ??= new ColumnBuilder(this.rows, this.room.dictionaryBytes);
    if (field.column.put(this.row, this.view, start, end)) return end;
    [field.column, field.isUnknown] = [undefined, true];
    this.skipped.add?.(field.name);
    return end;
  }

  private memberOf(map: Field, start: number, end: number): Field | undefined {
    const members = map.members!;
    const key = this.text.toString('utf8', start, end - 1);
    let field = members.get(key);
    if (field) return field;
    if (members.size === MAX_NAMES_IN_MAP || this.fields.length === MAX_NAMES || end - start > MAX_NAME_BYTES) {
      map.isUnknown = true;
      return undefined;
    }
    const name = (map === this.root ? '' : `${map.name}.`) + (JSON.parse(key) as string);
    members.set(key, (field = new Field(name, new DataView(new Uint8Array(this.text.subarray(start, end)).buffer))));
    field.isUnknown = this.skipped.has(name);
    this.fields.push(field);
    return field;
  }
}

/** Like `endOfString`, it throws a RangeError at the end of the text. */
function endOfValue(text: DataView, start: number): number {
  if (text.getUint8(start) === QUOTE) return endOfString(text, start);
  for (let at = start, depth = 0; ; at++) {
    const byte = text.getUint8(at);
    if (byte === QUOTE) at = endOfString(text, at) - 1;
    else if (byte === OPEN_MAP || byte === OPEN_LIST) depth++;
    else if (byte === COMMA ? depth === 0 : (byte === CLOSE_MAP || byte === CLOSE_LIST) && depth-- === 0) return at;
    else if (byte <= 0x20) throw new SyntaxError('a blank was not expected');
  }
}

function endOfString(text: DataView, start: number): number {
  const lastWord = text.byteLength - 4;
  for (let at = start + 1; ;) {
    // Skips four bytes at a time while none is a quote or a backslash.
    for (; at <= lastWord; at += 4) {
      const word = text.getInt32(at, true);
      const marks = (((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word & 0x80808080;
      if (marks === 0) continue;
      at += (31 - Math.clz32(marks & -marks)) >> 3;
      break;
    }
    const byte = text.getUint8(at);
    if (byte === QUOTE) return at + 1;
    at += byte === BACKSLASH ? 2 : 1;
  }
}
