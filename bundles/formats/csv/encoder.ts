import { Decimal, RowTemplate, toText, type Batch, type ByteWriter, type Encoder, type Value } from 'keelson';
import { Charset, excerpt, type Framing, type RejectRow } from 'keelson/codec';
import { CellStyle, Column, LEVELS } from 'keelson/records';
import { looseName } from '../declared-type.js';
import { encodeExactly, inCharset, writeExcept, type WriteRows } from '../rows.js';
import { timeWriter, type TimeWriter } from '../times.js';
import type { CsvRules } from './layout.js';

/**
 * Names that change from record to record would make a table of nothing but delimiters.
 * @limit Formats | CSV columns that are written without being listed | those of the first record, and {count} more | A
 *   record with another field starts a new file, or becomes a dead letter.
 */
const MAX_GATHERED_COLUMNS = 1000;
/** Stands in the first column of a row that has no content, which would otherwise be read as a blank line. */
const QUOTED_NOTHING: Value = [];

/** Writes the listed columns, or else those that its first batch has. */
export class CsvEncoder implements Encoder {
  /** The columns, once the header is written. */
  state: string[] | undefined;
  private readonly listed: readonly string[] | undefined;
  private readonly delimiter: string;
  private readonly lineBreak: string;
  private readonly charset: Charset;
  private readonly style: CsvStyle;
  private readonly writeTime: TimeWriter | undefined;
  private readonly writeRows: WriteRows;

  constructor(
    private readonly rules: CsvRules,
    private readonly framing: Framing,
  ) {
    const { settings, dialect, fields } = rules;
    this.state = (framing.state as string[] | null | undefined) ?? undefined;
    this.listed = settings['csv.columns'] ?? fields?.map(({ name }) => name);
    this.delimiter = dialect.delimiter ?? (settings['csv.decimal'] === 'comma' ? ';' : ',');
    this.lineBreak = framing.file ? dialect.lineBreak : framing.terminator;
    this.charset = new Charset(settings.charset);
    this.style = new CsvStyle(rules, this.delimiter, this.lineBreak);
    this.writeTime = timeWriter(settings);
    this.writeRows = inCharset(this.charset, (batch, out, rowEnds, reject) => {
      const write = (kept: Batch, ends?: Uint32Array) => this.templateFor(kept).write(out, ends);
      writeExcept(this.objectionsTo(batch), write, batch, out, rowEnds, reject);
    });
  }

  encode(batch: Batch, out: ByteWriter, rowEnds?: Uint32Array, reject?: RejectRow): void {
    if (batch.length === 0) return;
    if (!this.state) {
      this.state = [...(this.listed ?? this.namesIn(batch))];
      if (this.framing.file) out.append(encodeExactly(this.charset, this.opening(this.state)));
    }
    this.writeRows(batch, out, rowEnds, reject);
  }

  fits(batch: Batch): boolean {
    if (!this.state || this.listed || batch.length === 0) return true;
    const known = new Set(this.state);
    return this.namesIn(batch).every((name) => known.has(name));
  }

  /** The fields of a batch that can become columns. */
  private namesIn(batch: Batch): string[] {
    const canBeNamed = (name: string) =>
      (this.rules.dialect.quote !== '' || !this.style.cannotHold(name)) &&
      this.charset.decode(this.charset.encode(name)) === name;
    const firstWidth = LEVELS.reduce((sum, level) => sum + batch.levels[level].names(0).length, 0);
    return [...fieldsOf(batch).keys()].slice(0, firstWidth + MAX_GATHERED_COLUMNS).filter(canBeNamed);
  }

  private opening(names: readonly string[]): string {
    const { settings } = this.rules;
    const isUnicode = this.charset.isUtf8 ? settings['csv.format'] === 'excel' : /^(utf|ucs)/i.test(this.charset.name);
    const header = names.map((name) => this.style.cell.render(name)).join(this.delimiter) + this.lineBreak;
    return (isUnicode ? '\ufeff' : '') + (settings['csv.header'] === false ? '' : header);
  }

  private objectionsTo(batch: Batch): Map<number, string> {
    const objections = new Map<number, string>();
    const { dialect } = this.rules;
    const fields = fieldsOf(batch);
    const known = new Set(this.state?.map((name) => (this.listed ? looseName(name) : name)));
    const objectToText = (field: BatchField, isBad: (cell: Value | undefined) => boolean, reason: string) =>
      field
        .column()
        .cells()
        .forEach((cell, row) => isBad(cell) && objections.set(row, reason));
    for (const [name, field] of fields) {
      if (!known.has(this.listed ? looseName(name) : name)) {
        // A list of columns leaves the other fields out on purpose; so does a declared type.
        if (this.listed) continue;
        for (const row of field.rows()) objections.set(row, `there is no column for ${excerpt(name)}; set csv.columns`);
      } else if (dialect.quote === '') {
        objectToText(field, (cell) => this.style.cannotHold(cell), `${name} needs quotes, but csv.use.quote is false`);
      } else if (!this.framing.file && this.lineBreak !== '') {
        const splitsRecord = (cell: Value | undefined) => typeof cell === 'string' && /[\r\n\0]/.test(cell);
        objectToText(
          field,
          splitsRecord,
          `${name} holds a line break or a NUL, which the receiver would take for the record's end`,
        );
      }
    }
    if (this.state?.length === 0) {
      for (let row = 0; row < batch.length; row++)
        if (!objections.has(row)) objections.set(row, 'the record has no fields');
    }
    return objections;
  }

  /** A listed column finds its field as a declared one finds its column, whatever the letter case. */
  private speltOtherwise(name: string, fields: Map<string, BatchField>): BatchField | undefined {
    if (!this.listed) return undefined;
    const wanted = looseName(name);
    return [...fields].find(([other]) => looseName(other) === wanted && !this.listed?.includes(other))?.[1];
  }

  private templateFor(batch: Batch): RowTemplate {
    const fields = fieldsOf(batch);
    const columns = this.state!.map((name) => {
      const column = (fields.get(name) ?? this.speltOtherwise(name, fields))?.column();
      const isDate = this.writeTime && this.rules.fields?.some((field) => field.name === name && field.type === 'date');
      return isDate ? column?.map(this.writeTime) : column;
    });
    const rows: number[] = [];
    const isEmptyAt = (row: number) => columns.every((column) => column?.isEmpty(row) ?? true);
    for (let row = 0; row < batch.length; row++)
      if ((columns[0]?.isEmpty(row) ?? true) && isEmptyAt(row)) rows.push(row);
    if (rows.length > 0) {
      columns[0] = (columns[0] ?? Column.constant(batch.length, undefined)).patch({
        rows,
        cells: rows.map(() => QUOTED_NOTHING),
      });
    }
    const template = new RowTemplate(batch.length);
    columns.forEach((column, index) => template.text(index === 0 ? '' : this.delimiter).cell(column, this.style.cell));
    return template.text(this.lineBreak);
  }
}

/** One field of a batch. Those without a column of their own are many and sparse, so they list their rows. */
interface BatchField {
  column(): Column;
  rows(): readonly number[];
}

/** Each field that some row has, by its name in a header. */
function fieldsOf(batch: Batch): Map<string, BatchField> {
  const fields = new Map<string, BatchField>();
  for (const level of LEVELS) {
    const add = (name: string, field: BatchField) => {
      // A top-level name may be spelt like an entry of a map.
      let unique = level === 'top' ? name : `${level}.${name}`;
      while (fields.has(unique)) unique += '_';
      fields.set(unique, field);
    };
    for (const [name, column] of batch.columns(level)) {
      const rows = () => Array.from({ length: batch.length }, (_, row) => row).filter((row) => column.has(row));
      if (column.has(0) || column.countPresent() > 0) add(name, { column: () => column, rows });
    }
    const rowsByName = new Map<string, number[]>();
    batch
      .overflow(level)
      ?.cells()
      .forEach((map, row) => {
        for (const name of Object.keys(map ?? {})) {
          if (!rowsByName.get(name)?.push(row)) rowsByName.set(name, [row]);
        }
      });
    for (const [name, rows] of rowsByName) {
      add(name, { column: () => batch.column(level === 'top' ? name : [level, name])!, rows: () => rows });
    }
  }
  return fields;
}

/** Spreadsheets also look past blanks, and know the full-width forms. */
const FORMULA_START = /^[\t\r]|^[\0- ]*[=+@＝＋－＠-]/u;
/** A number or a phone number can call no function and refer to no cell. */
const NUMBER_OR_PHONE = /^ *[+-](?:[\d ().,/-]*|[\d.,]+(?:e[+-]?\d+| ?%)|[\d ().-]{6,20}(?:x|ext\.?) ?\d+)$/i;

/** How one cell is written. */
class CsvStyle {
  readonly cell: CellStyle;
  private readonly quote: string;
  private readonly guards: boolean;
  /** Matches text that could be misread without quotes. */
  private readonly special: RegExp;

  constructor({ dialect, settings }: CsvRules, delimiter: string, lineBreak: string) {
    this.quote = dialect.quote;
    this.guards = settings['csv.formula.guard'];
    const marks = [delimiter, dialect.quote, lineBreak].filter((mark) => mark !== '');
    // The first character is enough: the rest of a longer mark could come from what follows the field.
    const starts = [...new Set(marks.map((mark) => mark.codePointAt(0)!))];
    this.special = new RegExp(`[\\r\\n${starts.map((code) => `\\u{${code.toString(16)}}`).join('')}]`, 'u');
    const printable = starts.filter((code) => code > 0x0d);
    const hasCommas = settings['csv.decimal'] === 'comma';
    const canCopy = !hasCommas && printable.every((code) => code < 0x80);
    const render = (value: Value) => {
      if (value === QUOTED_NOTHING) return this.quote + this.quote;
      if (value === null) return '';
      return this.render(
        hasCommas && (typeof value === 'number' || value instanceof Decimal)
          ? String(value).replace('.', ',')
          : toText(value),
      );
    };
    this.cell = new CellStyle({
      render,
      specialBelow: 0x0e,
      special: canCopy ? String.fromCodePoint(...printable) : '',
      specialFirst: this.guards ? ' =+-@＝' : ' ',
      maxBytes: canCopy ? undefined : 0,
    });
  }

  /** Without quotes, some text cannot be written. */
  cannotHold(value: Value | undefined): boolean {
    return value !== undefined && value !== null && this.special.test(toText(value));
  }

  private render(text: string): string {
    const { quote } = this;
    const inert = this.guards && FORMULA_START.test(text) && !NUMBER_OR_PHONE.test(text) ? `'${text}` : text;
    const needsQuotes = this.special.test(inert) || /^[\0- ]+$/.test(inert);
    return quote !== '' && needsQuotes ? quote + inert.split(quote).join(quote + quote) + quote : inert;
  }
}
