import type { Batch, Scanner, Value } from 'keelson';
import type { RowScanner, Scan } from 'keelson/codec';
import type { MapName } from 'keelson/records';
import { KeyTable, type Key } from './keys.js';
import { MemberList } from './members.js';
import { CLOSE_LIST, CLOSE_MAP, COMMA, JsonSyntax, Kind, OPEN_LIST, OPEN_MAP, STOPPED, isDigit } from './syntax.js';
import { MAX_FIELDS } from '../settings.js';

/** Bounds the columns of one batch, which tiny records beside a wide one could make far larger than their text. */
const MAX_BATCH_ROWS = 8192;
/** Each repeat of one of the two maps costs a pass over the record. */
const MAX_REPEATED_MAPS = 16;

/** What comes next in the stream. Stored in checkpoints. */
type Place = 'outside' | 'element' | 'separator';

/** Checks or reshapes the records of a scan, and rejects the bad ones there. */
export type Refinement = (batch: Batch, scan: Scan) => Batch;

/** Reads objects that follow each other, on lines or not, or that are the elements of arrays. */
export class JsonScanner implements Scanner, RowScanner {
  private place: Place = 'outside';
  private readonly syntax: JsonSyntax;
  private readonly members = new MemberList();
  private readonly top: KeyTable;
  private readonly maps: Record<MapName, KeyTable>;
  /** Where the current record's members start in the list. */
  private firstMember = 0;

  constructor(
    private readonly refinements: readonly Refinement[],
    isDecimal: (field: string) => boolean,
    maxValues: number,
  ) {
    this.syntax = new JsonSyntax(maxValues);
    this.top = new KeyTable('top', isDecimal);
    this.maps = { logSource: new KeyTable('logSource', isDecimal), customInfo: new KeyTable('customInfo', isDecimal) };
  }

  get state(): Value | undefined {
    return this.place === 'outside' ? undefined : this.place;
  }

  begin(state: Value | undefined): void {
    this.place = state === 'element' || state === 'separator' ? state : 'outside';
  }

  scan(scan: Scan): Batch {
    const { syntax } = this;
    syntax.load(scan.bytes);
    while (!this.readOn(scan) && this.stepOver(scan));
    return this.finish(scan);
  }

  scanRows(scan: Scan): Batch {
    const { syntax, members } = this;
    const { bounds } = scan;
    syntax.load(scan.bytes);
    for (let row = 0; row < scan.rows; row++) {
      if (bounds[2 * row] < 0) continue;
      syntax.length = bounds[2 * row + 1];
      syntax.nestedValues = 0;
      this.firstMember = members.length;
      try {
        const start = syntax.space(bounds[2 * row]);
        if (syntax.peek(start) !== OPEN_MAP) throw syntax.expect(start, 'a record in { }');
        const end = syntax.space(this.readObject(row, start, this.top, 1));
        if (end < syntax.length) throw syntax.expect(end, 'nothing after the record');
      } catch (error) {
        if (error !== STOPPED) throw error;
        members.length = this.firstMember;
        scan.reject(row, syntax.explain(), syntax.stoppedAt);
      }
    }
    return this.finish(scan);
  }

  private finish(scan: Scan): Batch {
    this.syntax.load(scan.bytes);
    let batch = this.members.toBatch(this.syntax, scan.rows);
    for (const table of [this.top, this.maps.logSource, this.maps.customInfo]) table.trim();
    if (batch.length > 0) for (const refine of this.refinements) batch = refine(batch, scan);
    return batch;
  }

  /** False if it stopped at something wrong or incomplete. */
  private readOn(scan: Scan): boolean {
    const { syntax } = this;
    try {
      for (let at; (at = syntax.space(scan.position)) < syntax.length;) {
        if ((scan.hasMore = scan.rows >= MAX_BATCH_ROWS)) return true;
        this.firstMember = this.members.length;
        scan.position = this.readItem(scan, at);
      }
      this.firstMember = this.members.length;
      if (scan.isLast && this.place !== 'outside') throw syntax.expect(syntax.length, 'the ] that closes the array');
      scan.position = scan.isLast ? syntax.length : this.beforeBlanks(scan, syntax.length);
      return true;
    } catch (error) {
      if (error !== STOPPED) throw error;
      this.members.length = this.firstMember;
      return false;
    }
  }

  /** Deals with what stopped the reading, and tells whether it can go on. */
  private stepOver(scan: Scan): boolean {
    const { syntax } = this;
    const start = syntax.space(scan.position);
    scan.position = this.beforeBlanks(scan, start);
    if (syntax.ranOut && !scan.isLast) return false;
    const end = scan.rejectLine(syntax.explain(), scan.keepsBad ? scan.position : start, syntax.stoppedAt);
    if (end < 0) return false;
    if (start === syntax.length) this.place = 'outside';
    scan.position = Math.max(end, start);
    return true;
  }

  /** A bad line keeps its indentation, and a last CR waits for its LF. */
  private beforeBlanks({ bytes, position }: Scan, end: number): number {
    if (end > position && end === bytes.length && bytes[end - 1] === 0x0d) return end - 1;
    let at = end;
    while (at > position && (bytes[at - 1] === 0x20 || bytes[at - 1] === 0x09)) at--;
    return at;
  }

  /** A record, or one mark of the array around records. */
  private readItem(scan: Scan, at: number): number {
    const { syntax, place } = this;
    const byte = syntax.peek(at);
    if (place === 'separator') {
      // A writer that was restarted leaves its array open.
      if (byte === OPEN_MAP && scan.keepsBad) return this.enter('outside', at);
      if (byte !== COMMA && byte !== CLOSE_LIST) throw syntax.expect(at, 'a comma or ]');
      return this.enter(byte === COMMA ? 'element' : 'outside', at + 1);
    }
    if (byte === OPEN_MAP) {
      syntax.nestedValues = 0;
      const end = this.readObject(scan.rows, at, this.top, 1);
      scan.addRow(at, end);
      return place === 'outside' ? end : this.enter('separator', end);
    }
    if (place === 'outside' && byte === OPEN_LIST) {
      const first = syntax.space(at + 1);
      if (syntax.peek(first) === CLOSE_LIST) return first + 1;
      if (syntax.peek(first) === OPEN_MAP) return this.enter('element', at + 1);
      throw syntax.expect(first, 'a record in { }');
    }
    // Files that were joined keep their byte order marks.
    if (byte === 0xef && syntax.peek(at + 1) === 0xbb && syntax.peek(at + 2) === 0xbf) return at + 3;
    throw syntax.expect(at, 'a record in { }');
  }

  private enter(place: Place, at: number): number {
    this.place = place;
    return at;
  }

  private readObject(row: number, start: number, table: KeyTable, depth: number): number {
    const { syntax, members } = this;
    let at = syntax.space(start + 1);
    if (syntax.peek(at) === CLOSE_MAP) return at + 1;
    let mapsSeen = 0;
    let repeats = 0;
    for (let key = table.start; ; at = syntax.space(at + 1)) {
      if (members.length - this.firstMember >= MAX_FIELDS) {
        throw syntax.refuse(at, `the record has more than ${MAX_FIELDS} fields`);
      }
      key = table.read(syntax, at, key);
      const valueStart = syntax.colon(table.end);
      if (key.map) {
        const bit = key.map === 'logSource' ? 1 : 2;
        if (mapsSeen & bit && ++repeats > MAX_REPEATED_MAPS)
          throw syntax.refuse(at, `the record keeps repeating ${key.map}`);
        if (mapsSeen & bit) this.forget(key, key.map);
        mapsSeen |= bit;
      }
      if (key.map && syntax.peek(valueStart) === OPEN_MAP) {
        at = this.readObject(row, valueStart, this.maps[key.map], depth + 1);
      } else {
        at = key.readValue(syntax, valueStart, depth);
        const isDecimal = key.isDecimal && isDigit(syntax.bytes[at - 1]);
        members.add(row, key, isDecimal ? Kind.Decimal : syntax.kind, valueStart, at);
      }
      at = syntax.space(at);
      const byte = syntax.peek(at);
      if (byte === CLOSE_MAP) return at + 1;
      if (byte !== COMMA) throw syntax.expect(at, 'a comma or }');
    }
  }

  /** Of two members with one name, the last counts. */
  private forget(key: Key, map: MapName): void {
    this.members.remove(this.firstMember, (other) => other === key || other.level === map);
  }
}
