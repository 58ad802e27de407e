import { excerpt, type Scan } from 'keelson';
import type { Dialect } from './csv-dialect.js';
import { isUnitsRow, mayBeUnits, objectionToHeader, standsOut } from './csv-heading.js';
import { isValueOrAmount } from './csv-looks.js';
import { MAX_NAME_LENGTH, OpeningError, findOpening, type SampleRow } from './csv-opening.js';
import { INCOMPLETE, MALFORMED, RowSplitter } from './csv-splitter.js';
import { looseName, type DeclaredField } from './declared-type.js';
import type { CsvSettings } from './settings.js';

/** What the opening of a file says about its rows. Stored in checkpoints. */
export type Layout = {
  delimiter: string;
  /** Of each column. A column with the empty name must hold nothing. */
  names: string[];
  /** How many fields a row must have. */
  required: number;
  trims: boolean;
  /** The header as it was written, to know it again where files were joined. */
  header: string | null;
  /** The same of the row of units under it. */
  units?: string;
};

export interface CsvRules {
  settings: CsvSettings;
  dialect: Dialect;
  fields: readonly DeclaredField[] | undefined;
}

const SEPARATOR_LINE = /^"?sep=([^\r\n"]{1,4}?)"?[,;\t]*(?:\r\n?|\n)/i;

/** The layout, and where the records start. Undefined until the file has shown enough. Throws an `OpeningError`. */
export function readLayout(scan: Scan, rules: CsvRules): [Layout, number] | undefined {
  const { settings, fields } = rules;
  const [separatorLine = '', separator] = SEPARATOR_LINE.exec(scan.bytes.toString('utf8', 0, 256)) ?? [];
  const dialect = { ...rules.dialect, delimiter: separator ?? rules.dialect.delimiter };
  const start = Math.max(Buffer.byteLength(separatorLine), afterLines(scan, settings['csv.skip'] ?? 0, dialect));
  const hasHeader = settings['csv.header'] !== false;
  const opening = findOpening(scan, start, dialect, hasHeader && settings['csv.skip'] === undefined);
  if (!opening?.first) return undefined;
  const { delimiter, first, below } = opening;
  checkText(scan, first, new RowSplitter(delimiter, dialect.quote, dialect.lineBreak));
  const cells = cellsOf(first);
  const declared = fields?.map(({ name }) => name);
  const isHeader =
    hasHeader || (declared?.every((name, index) => looseName(name) === looseName(cells[index] ?? '')) ?? false);
  const units = isHeader ? unitsRow(scan, cells, below, rules) : null;
  if (units === undefined) return undefined;
  if (hasHeader && settings['csv.header'] === undefined && !fields) checkHeader(scan, first, below, dialect);
  const names = hasHeader
    ? namesFrom(cells, first, rules)
    : (declared ?? cells.map((_, index) => `column${index + 1}`));
  const mayLack = (name: string, index: number) =>
    hasHeader ? cells[index] === '' : name === '' || fields?.[index].optional;
  const isPadded =
    first.cells.length > 1 && first.cells.slice(1).every((cell, index) => cell !== cells[index + 1] || cell === '');
  const layout = {
    delimiter,
    names,
    required: settings['csv.short.rows'] ? 1 : names.findLastIndex((name, index) => !mayLack(name, index)) + 1,
    trims: settings['csv.trim'] ?? (isHeader && isPadded && first.filled > 1),
    header: isHeader && first.filled > 1 ? scan.bytes.toString('utf8', first.start, first.end) : null,
    ...(units && { units: scan.bytes.toString('utf8', units.start, units.end) }),
  };
  return [layout, isHeader ? (units ?? first).next : first.start];
}

function afterLines({ bytes, isLast }: Scan, lines: number, { lineBreak }: Dialect): number {
  const splitter = new RowSplitter(',', '', lineBreak);
  splitter.load(bytes, isLast);
  let at = 0;
  for (let left = lines; left > 0 && at < bytes.length && at !== INCOMPLETE; left--) at = splitter.skipLine(at);
  return at === INCOMPLETE ? bytes.length : at;
}

function checkText(scan: Scan, row: SampleRow, splitter: RowSplitter): void {
  const bytes = scan.bytes.subarray(row.start, row.end);
  if (bytes.includes(0)) throw new OpeningError('the row holds NUL bytes; if this is UTF-16, set charset', row.start);
  if (!scan.isText(bytes)) {
    throw new OpeningError(
      'the text is not in the expected charset; set charset to what it is, such as windows-1252',
      row.start,
    );
  }
  splitter.load(scan.bytes, scan.isLast);
  if (splitter.split(row.start, 0) === MALFORMED) throw new OpeningError(splitter.problem, splitter.problemAt);
  const isOnlyRow = row.next === row.end && splitter.lineBreak !== undefined;
  if ((isOnlyRow || !splitter.hasQuotes) && /[\r\n]/.test(bytes.toString().trim())) {
    throw new OpeningError('the first row runs over several lines; check csv.line.break', row.start);
  }
}

/** With no declared fields to compare them to, only their looks can show that these are not the names of columns. */
function checkHeader(scan: Scan, row: SampleRow, below: SampleRow[], { quote }: Dialect): void {
  const names = cellsOf(row);
  const records = below.map(cellsOf).filter((cells) => cells.join().replace(/^\ufeff/, '') !== names.join());
  const objection = objectionToHeader(names, records, quote);
  if (objection) throw new OpeningError(`${objection}, or csv.header = true if this is the header`, row.start);
  if (standsOut(names, records)) return;
  const advice = 'set csv.header = true, or false if it is a record';
  scan.warn(`the first row was taken as the header, though it looks like a record; ${advice}`);
}

/** The row under the header, if it is to be left out. Null if not, and undefined until the file has shown enough. */
function unitsRow(
  scan: Scan,
  names: string[],
  below: SampleRow[],
  { settings }: CsvRules,
): SampleRow | null | undefined {
  const units = settings['csv.units'];
  const [row, ...records] = below.map(cellsOf);
  if (units === 'keep') return null;
  if (!row) return units === 'skip' && !scan.isLast ? undefined : null;
  if (units === 'skip') return row.some(isValueOrAmount) ? null : below[0];
  if (records.length === 0 && mayBeUnits(row) && !scan.isLast) return undefined;
  // A value under no name is an error of its own, which says that a title may have been taken for the header.
  const isNamed = row.every((cell, index) => index === 0 || cell === '' || names[index]);
  if (!isNamed || !isUnitsRow(row, records)) return null;
  throw new OpeningError(
    'this looks like a row of units, not a record; set csv.units = skip or keep, or csv.skip if it is the header',
    below[0].start,
  );
}

const cellsOf = ({ cells }: SampleRow) => cells.map((cell) => cell.trim());

function namesFrom(cells: string[], row: SampleRow, { settings, fields }: CsvRules): string[] {
  if (row.cells.some(({ length }) => length > MAX_NAME_LENGTH))
    throw new OpeningError(`a name in the header has more than ${MAX_NAME_LENGTH} characters`, row.start);
  const isVouchedFor = settings['csv.header'] === true || settings['csv.skip'] !== undefined;
  const declared = new Map(fields?.map(({ name }) => [looseName(name), name]));
  const taken = new Set<string>();
  const names = cells.map((cell, index) => {
    if (cell === '' && index > 0 && !isVouchedFor) return '';
    const base = declared.get(looseName(cell)) ?? (cell || `column${index + 1}`);
    if (taken.has(base) && declared.has(looseName(cell)))
      throw new OpeningError(`the header has ${excerpt(base)} twice`, row.start);
    let name = base;
    for (let count = 2; taken.has(name); count = Math.max(count + 1, index + 1)) name = `${base}_${count}`;
    taken.add(name);
    return name;
  });
  const missing = fields?.filter(({ name, optional }) => !optional && !taken.has(name)).map(({ name }) => name) ?? [];
  if (missing.length === 0) return names;
  const hint =
    missing.length === fields?.length
      ? '; set csv.header = false if there is none, or csv.skip if it is further down'
      : '';
  throw new OpeningError(`the header lacks ${missing.join(', ')}${hint}`, row.start);
}
