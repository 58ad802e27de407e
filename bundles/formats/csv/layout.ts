import { excerpt, type Scan } from 'keelson/codec';
import type { Dialect } from './dialect.js';
import { directiveDelimiter } from './directives.js';
import { objectionToHeader, standsOut } from './heading.js';
import { MAX_NAME_LENGTH, OpeningError, findOpening, type SampleRow } from './opening.js';
import { INCOMPLETE, MALFORMED, RowSplitter } from './splitter.js';
import { looseName, type DeclaredField } from '../declared-type.js';
import type { CsvSettings } from '../settings.js';

/** What the opening of a file says about its rows, without any of its text. */
export type Shape = {
  delimiter: string;
  /** Of the first row. */
  width?: number;
  /** See directives.ts. */
  hasDirectives?: boolean;
};

/** What follows from a shape, a header and the settings. */
export type Layout = Shape & {
  /** Of each column. A column with the empty name must hold nothing. */
  names: string[];
  /** How many fields a row must have. */
  required: number;
  trims: boolean;
  /** The header as it was written, to know it again where files were joined. */
  header: string | null;
};

export interface CsvRules {
  settings: CsvSettings;
  dialect: Dialect;
  fields: readonly DeclaredField[] | undefined;
}

const SEPARATOR_LINE = /^"?sep=([^\r\n"]{1,4}?)"?[,;\t]*(?:\r\n?|\n)/i;

/** Undefined until the file has shown enough. Throws an `OpeningError`. */
export function readOpening(
  scan: Scan,
  rules: CsvRules,
): { shape: Shape; header?: [number, number]; next: number } | undefined {
  const { settings, fields } = rules;
  const [separatorLine = '', separator] = SEPARATOR_LINE.exec(scan.bytes.toString('utf8', 0, 256)) ?? [];
  const dialect = { ...rules.dialect, delimiter: separator ?? rules.dialect.delimiter };
  const start = Math.max(Buffer.byteLength(separatorLine), afterLines(scan, settings['csv.skip'] ?? 0, dialect));
  const hasHeader = settings['csv.header'] !== false;
  const directed = hasHeader ? directiveDelimiter(scan, start, dialect) : null;
  if (directed === undefined) return undefined;
  if (directed !== null) return { shape: { delimiter: directed, hasDirectives: true }, next: start };
  const opening = findOpening(scan, start, dialect, settings);
  if (!opening?.first) return undefined;
  const { delimiter, first, below } = opening;
  checkText(scan, first, new RowSplitter(delimiter, dialect.quote, dialect.lineBreak));
  const cells = cellsOf(first);
  const shape = { delimiter, width: cells.length };
  if (!hasHeader && !fields?.every(({ name }, index) => looseName(name) === looseName(cells[index] ?? '')))
    return { shape, next: first.start };
  if (settings['csv.header'] === undefined && !fields) checkHeader(scan, first, below, dialect);
  if (hasHeader) namesFrom(first.cells, rules, first.start);
  return { shape, header: [first.start, first.end], next: first.next };
}

/** Throws an `OpeningError` if the header does not fit the settings. */
export function layoutOf(shape: Shape, header: string | undefined, rules: CsvRules): Layout {
  const { settings, fields } = rules;
  const written = header === undefined ? [] : splitHeader(header, shape, rules.dialect);
  const cells = written.map((cell) => cell.trim());
  const hasHeader = header !== undefined && settings['csv.header'] !== false;
  const names = hasHeader
    ? namesFrom(written, rules)
    : (fields?.map(({ name }) => name) ??
      Array.from({ length: shape.width ?? cells.length }, (_, index) => `column${index + 1}`));
  const mayLack = (name: string, index: number) =>
    hasHeader ? cells[index] === '' : name === '' || fields?.[index].optional;
  const hasSeveral = cells.filter((cell) => cell !== '').length > 1;
  const isPadded = hasSeveral && written.slice(1).every((cell, index) => cell !== cells[index + 1] || cell === '');
  return {
    ...shape,
    names,
    required: settings['csv.short.rows'] ? 1 : names.findLastIndex((name, index) => !mayLack(name, index)) + 1,
    trims: settings['csv.trim'] ?? isPadded,
    header: hasSeveral ? header! : null,
  };
}

function splitHeader(header: string, { delimiter, hasDirectives }: Shape, { quote, lineBreak }: Dialect): string[] {
  const isBlankSeparated = hasDirectives && (delimiter === ' ' || !header.includes(delimiter));
  const splitter = new RowSplitter(isBlankSeparated ? ' ' : delimiter, quote, lineBreak);
  splitter.load(Buffer.from(isBlankSeparated ? header.trim().replace(/\s+/g, ' ') : header), true);
  if (splitter.split(0, 0) === MALFORMED) throw new OpeningError(`in the header, ${splitter.problem}`);
  return splitter.texts(0, Infinity);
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
  splitter.width = row.cells.length;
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

const cellsOf = ({ cells }: SampleRow) => cells.map((cell) => cell.trim());

function namesFrom(written: string[], { settings, fields }: CsvRules, at?: number): string[] {
  const cells = written.map((cell) => cell.trim());
  if (written.some(({ length }) => length > MAX_NAME_LENGTH))
    throw new OpeningError(`a name in the header has more than ${MAX_NAME_LENGTH} characters`, at);
  const isVouchedFor = settings['csv.header'] === true || settings['csv.skip'] !== undefined;
  const declared = new Map(fields?.map(({ name }) => [looseName(name), name]));
  const taken = new Set<string>();
  const names = cells.map((cell, index) => {
    if (cell === '' && index > 0 && !isVouchedFor) return '';
    const base = declared.get(looseName(cell)) ?? (cell || `column${index + 1}`);
    if (taken.has(base) && declared.has(looseName(cell)))
      throw new OpeningError(`the header has ${excerpt(base)} twice`, at);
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
  throw new OpeningError(`the header lacks ${missing.join(', ')}${hint}`, at);
}
