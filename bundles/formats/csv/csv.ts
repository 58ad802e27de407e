import { Batch, StreamDecoder, lineEnd, type Scanner, type Value } from 'keelson';
import { columnDecoderOf, type Scan } from 'keelson/codec';
import type { Codec } from '../codec.js';
import { loadDeclaredType, type DeclaredType } from '../declared-type.js';
import type { CsvSettings } from '../settings.js';
import { dialectOf, isNewline } from './dialect.js';
import { headerOfDirective, isComment } from './directives.js';
import { CsvEncoder } from './encoder.js';
import { layoutOf, readOpening, type CsvRules, type Layout, type Shape } from './layout.js';
import { OpeningError } from './opening.js';
import { INCOMPLETE, RowSplitter } from './splitter.js';
import { Table } from './table.js';

export async function loadCsv(settings: CsvSettings): Promise<Codec> {
  const type = await loadDeclaredType('csv', settings['csv.type'], settings['csv.fields'], settings);
  const rules = { settings, dialect: dialectOf(settings), fields: type.fields };
  return {
    decoder: (options) => new StreamDecoder(new CsvScanner(rules, type), settings, options),
    columnDecoder() {
      if (!type.fields) throw new Error('a text of one row has no header, so name its columns in csv.fields');
      const layout = layoutOf({ delimiter: rules.dialect.delimiter ?? ',' }, undefined, rules);
      return columnDecoderOf(new Table(layout, rules, type), settings);
    },
    encoder: (framing) => new CsvEncoder(rules, framing),
  };
}

/** Stored in checkpoints. The first release stored a whole `Layout`, which is told apart by its `names`. */
type State = (Shape | Layout) & { isAtUnits?: boolean };

/** Learns a file's layout from its opening and its `#Fields:` lines, and leaves the rows to a `Table`. */
class CsvScanner implements Scanner {
  private shape: Shape | Layout | undefined;
  private header: string | undefined;
  private table: Table | undefined;
  private isAtUnits = false;
  private hasMissedHeader = false;

  constructor(
    private readonly rules: CsvRules,
    private readonly type: DeclaredType,
  ) {}

  get state(): Value | undefined {
    return this.isAtUnits ? { ...this.shape, isAtUnits: true } : this.shape;
  }

  begin(state: Value | undefined, isAtStart: boolean, header?: string): void {
    const { isAtUnits = false, ...shape } = (state ?? {}) as State;
    this.hasMissedHeader = !state && !isAtStart && this.rules.settings['csv.header'] !== false;
    this.isAtUnits = isAtUnits && this.rules.settings['csv.units'] === 'skip';
    if (state === this.shape && header === this.header) return;
    [this.shape, this.header, this.table] = [state ? shape : undefined, header, undefined];
  }

  scan(scan: Scan): Batch {
    let table: Table | undefined;
    try {
      table = this.tableFor(scan);
    } catch (error) {
      if (!(error instanceof OpeningError)) throw error;
      this.refuse(scan, error);
    }
    if (table) this.isAtUnits = table.read(scan, this.isAtUnits);
    // A last CR waits for its LF.
    const mayBeCrLf = scan.position === scan.bytes.length && scan.bytes.at(-1) === 0x0d && !scan.isLast;
    if (mayBeCrLf && isNewline(this.rules.dialect.lineBreak))
      [scan.position, scan.lines] = [scan.position - 1, undefined];
    return table && scan.rows > 0 ? table.build(scan) : Batch.blank(scan.rows);
  }

  /** Moves to the first row. Undefined until the file has shown enough. */
  private tableFor(scan: Scan): Table | undefined {
    if (!this.shape) this.open(scan);
    if (!this.shape || (this.shape.hasDirectives && !this.readDirectives(scan, this.shape))) return undefined;
    if (scan.position === scan.bytes.length) return this.table;
    const layout = () => ('names' in this.shape! ? this.shape : layoutOf(this.shape!, this.header, this.rules));
    return (this.table ??= new Table(layout(), this.rules, this.type));
  }

  private open(scan: Scan): void {
    if (this.hasMissedHeader && scan.bytes.length > 0)
      throw new OpeningError('the header of this file could not be read');
    const opening = readOpening(scan, this.rules);
    if (!opening) return;
    [this.shape, scan.position] = [opening.shape, opening.next];
    if (opening.header) this.setHeader(scan, opening.header);
    this.isAtUnits = opening.header !== undefined && this.rules.settings['csv.units'] === 'skip';
  }

  /** Moves past the lines that start with `#`. False if no row follows them yet. */
  private readDirectives(scan: Scan, { delimiter }: Shape): boolean {
    const lines = new RowSplitter(delimiter, '', this.rules.dialect.lineBreak);
    lines.load(scan.bytes, scan.isLast);
    while (scan.position < scan.bytes.length) {
      const start = scan.position;
      const next = lines.skipLine(start);
      if (next === INCOMPLETE) return false;
      if (lines.rowEnd > start && !isComment(scan.bytes, start)) return true;
      const header = headerOfDirective(scan.bytes, start, lines.rowEnd);
      if (header) this.setHeader(scan, header);
      scan.position = next;
    }
    return false;
  }

  private setHeader(scan: Scan, [start, end]: [number, number]): void {
    const header = scan.bytes.toString('utf8', start, end);
    if (header !== this.header) [this.header, this.table] = [header, undefined];
    scan.header = [start, end];
  }

  /** Under a header that does not fit the settings each row is bad, but a later `#Fields:` line may mend that. */
  private refuse(scan: Scan, { message, at = scan.position }: OpeningError): void {
    if (!this.shape) return scan.fail(message, 0, at);
    const { bytes } = scan;
    while (scan.position < bytes.length && !(scan.hasMore = scan.rows > 0 && isComment(bytes, scan.position))) {
      const start = scan.position;
      const next = lineEnd(bytes, start) === start ? start + 1 : scan.rejectLine(message, start, start);
      if (next < 0) return;
      scan.position = next;
    }
  }
}
