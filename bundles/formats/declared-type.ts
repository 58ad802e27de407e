import { toText } from 'keelson';
import { excerpt, type Scan } from 'keelson/codec';
import { Column, type Cell } from 'keelson/records';
import {
  Misfit,
  TYPE_NAMES,
  converterFor,
  isTypeName,
  type Converter,
  type Spelling,
  type TypeName,
} from './field-types.js';
import type { DateSettings, TextSettings } from './settings.js';
import { timeReader, type TimeReader } from './times.js';

export interface DeclaredField {
  name: string;
  type: TypeName;
  /** A file may lack it altogether. */
  optional: boolean;
}

/** What `json.type` and `json.fields`, or their CSV twins, say. Without fields, the type is dynamic. */
export interface DeclaredType {
  name: string | undefined;
  fields: readonly DeclaredField[] | undefined;
  readTime: TimeReader;
}

export async function loadDeclaredType(
  prefix: string,
  typeName: string | undefined,
  listed: readonly string[] | undefined,
  settings: DateSettings & Pick<TextSettings, 'ultra.file'>,
): Promise<DeclaredType> {
  const name = typeName?.toLowerCase() === `dynamic${prefix}` ? undefined : typeName;
  let fields = listed?.map((entry) => parseDeclaration(entry, `${prefix}.fields`));
  if (name !== undefined && !fields) {
    const path = settings['ultra.file'];
    if (!path) throw new Error(`${prefix}.type = ${name} needs its fields, in ${prefix}.fields or in ultra.file`);
    fields = await (await import('./ultra/ultra.js')).loadInternalFields(path, name);
  }
  const names = fields?.map((field) => looseName(field.name)) ?? [];
  const repeated = fields?.find((_, index) => names.indexOf(names[index]) < index);
  if (repeated) throw new Error(`${prefix}.fields has ${repeated.name} twice`);
  return { name, fields, readTime: timeReader(settings) };
}

function parseDeclaration(entry: string, key: string): DeclaredField {
  const [, name, type = 'string', mark] = /^(.*?)\s*(?::\s*([^:?]*?)\s*)?(\?)?$/s.exec(entry)!;
  const known = type.toLowerCase();
  if (name !== '' && isTypeName(known)) return { name, type: known, optional: mark !== undefined };
  throw new Error(`${key}: expected name:type in ${excerpt(entry)}, with one of ${TYPE_NAMES.join(', ')}`);
}

/** `Account ID`, `account_id` and `accountId` are one name. */
export function looseName(name: string): string {
  return name
    .normalize()
    .toLowerCase()
    .replace(/[\s_-]+/g, '');
}

/** Converts the cells of a declared field, and rejects the rows where that fails. */
export class FieldReader {
  private readonly convert: Converter;
  private readonly readTime: TimeReader;

  constructor(
    readonly field: DeclaredField,
    spelling: Spelling,
  ) {
    this.convert = converterFor(field.type, spelling);
    this.readTime = spelling.readTime;
  }

  /** `at` is where the cell stands, if that is known. */
  cell(cell: Cell, row: number, scan: Scan, at?: number): Cell {
    if (cell === undefined || cell === null) return cell;
    const converted = this.convert(cell);
    if (!(converted instanceof Misfit)) return converted;
    scan.reject(row, `${this.field.name} has a value ${converted.reason}`, at, toText(cell));
    return undefined;
  }

  column(column: Column, scan: Scan, placeOf?: (row: number) => number): Column {
    const { type } = this.field;
    if (type === 'any' || (type === 'string' && column.type === 'text')) return column;
    const cells = column.cells();
    const convert = (row: number) => this.cell(cells[row], row, scan, placeOf?.(row));
    if (type !== 'date') return Column.of(cells.map((_, row) => convert(row)));

    // Times need not be written out as text.
    const clock = scan.clocks.of(this.field.name);
    const micros = new Float64Array(cells.length).fill(NaN);
    const rows: number[] = [];
    cells.forEach((cell, row) => {
      if (cell === undefined || cell === '') return;
      const time = cell !== null && this.readTime(toText(cell).trim(), clock);
      if (typeof time === 'number') micros[row] = time;
      else rows.push(row);
    });
    return rows.length === 0 ? Column.times(micros) : Column.times(micros).patch({ rows, cells: rows.map(convert) });
  }
}
