import {
  Charset,
  Column,
  MAP_NAMES,
  RowTemplate,
  type Batch,
  type ByteWriter,
  type Encoder,
  type Framing,
  type RejectRow,
  type Value,
  type ValueMap,
} from 'keelson';
import type { CsvRules } from './csv-layout.js';
import { CsvStyle, QUOTED_NOTHING } from './csv-style.js';
import { excerpt } from './excerpt.js';
import { encodeExactly, inCharset, writeExcept, type WriteRows } from './rows.js';
import { MAX_FIELDS } from './settings.js';
import { timeWriter, type TimeWriter } from './times.js';

const LEVELS = ['top', ...MAP_NAMES] as const;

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
    if (!this.state || this.listed) return true;
    const known = new Set(this.state);
    return this.namesIn(batch).every((name) => known.has(name));
  }

  /** The fields of a batch that can become columns. */
  private namesIn(batch: Batch): string[] {
    const canBeNamed = (name: string) =>
      (this.rules.dialect.quote !== '' || !this.style.cannotHold(name)) &&
      this.charset.decode(this.charset.encode(name)) === name;
    return [...fieldsOf(batch).keys()].filter(canBeNamed).slice(0, MAX_FIELDS);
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
    const known = new Set(this.state);
    const object = (column: Column, isBad: (cell: Value) => boolean, reason: string) =>
      column.cells().forEach((cell, row) => cell !== undefined && isBad(cell) && objections.set(row, reason));
    for (const [name, column] of fields) {
      if (!known.has(name)) {
        // A list of columns leaves the other fields out on purpose; so does a declared type.
        if (!this.listed) object(column(), () => true, `there is no column for ${excerpt(name)}; set csv.columns`);
      } else if (dialect.quote === '') {
        object(column(), (cell) => this.style.cannotHold(cell), `${name} needs quotes, but csv.use.quote is false`);
      } else if (!this.framing.file && this.lineBreak !== '') {
        const splitsRecord = (cell: Value) => typeof cell === 'string' && /[\r\n]/.test(cell);
        object(
          column(),
          splitsRecord,
          `${name} holds a line break, which the receiver would take for the record's end`,
        );
      }
    }
    if (this.state?.length === 0) {
      for (let row = 0; row < batch.length; row++)
        if (!objections.has(row)) objections.set(row, 'the record has no fields');
    }
    return objections;
  }

  private templateFor(batch: Batch): RowTemplate {
    const fields = fieldsOf(batch);
    const columns = this.state!.map((name) => {
      const column = fields.get(name)?.();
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

/** Each field that some row has, by its name in a header, with what gives its column. */
function fieldsOf(batch: Batch): Map<string, () => Column> {
  const fields = new Map<string, () => Column>();
  for (const level of LEVELS) {
    const prefix = level === 'top' ? '' : `${level}.`;
    const add = (name: string, column: () => Column) => {
      // A top-level name may be spelt like an entry of a map.
      let unique = prefix + name;
      while (fields.has(unique)) unique += '_';
      fields.set(unique, column);
    };
    for (const [name, column] of batch.columns(level))
      if (column.has(0) || column.countPresent() > 0) add(name, () => column);
    const rest = (batch.overflow(level)?.cells() ?? []) as (ValueMap | undefined)[];
    for (const name of new Set(rest.flatMap((map) => Object.keys(map ?? {})))) {
      add(name, () => batch.column(level === 'top' ? name : [level, name])!);
    }
  }
  return fields;
}
