// Judges the top of an untyped table by its looks: whether the first row is a header.
import { excerpt } from 'keelson/codec';
import { converterFor } from '../field-types.js';

type Row = readonly string[];

const LONGEST_LOOKED_AT = 100;
const VALUE = /^[+-]?\d[\d.,:/ -]*(T[\d:.+Z-]+|Z)?$|^[^@\s]+@[^@\s]+\.\w+$/;
const AROUND_AMOUNT = /^(\p{Sc}|[A-Z]{3} )\s?|\s?(\p{Sc}|%| \p{L}{1,3})$/gu;
const MISSING = /^(|[-–—?.]+|#?n\/?a|nan|nil|null|none|\\n|unknown|missing|tbd|-?inf(inity)?)$/i;

const COLUMN_WORDS = new Set(
  `
  id key name first last surname title type kind class group category status state code number no label tag value val
  description comment note notes remark text message subject address street city town country district region zone location
  email mail phone user username owner author customer client company product item account department team role host
  hostname server service source target destination date time level severity action event path file url language field
  column question answer vorname nachname ort stadt land nom prénom ville pays nombre apellido ciudad país nome naam namn`
    .trim()
    .split(/\s+/),
);

const NUMBER_READERS = (['point', 'comma'] as const).map((decimal) =>
  converterFor('double', { decimal, readTime: () => NaN }),
);

/** Why this is probably no header. */
export function objectionToHeader(names: Row, below: readonly Row[], quote: string): string | undefined {
  const value =
    (hasYearColumns(names, below) ? undefined : names.find(isValue)) ??
    (isSurelyHeader(names, below) ? undefined : nameLikeItsColumn(names, below));
  if (value !== undefined)
    return `field ${names.indexOf(value) + 1} looks like a value, not a column's name; set csv.header = false`;
  const isOneField = names.filter((name) => name !== '').length === 1;
  const separator = isOneField ? /[,;\t|~^:¦\x01\x1f]| {2}/.exec(names.join('')) : null;
  if (separator)
    return `the header is one field, yet it holds ${excerpt(separator[0])}; check the quotes and set csv.delimiter`;
  const wrapper = names.length > 1 ? /^(['"]).*\1$/.exec(names.find((name) => /^['"]/.test(name)) ?? '') : null;
  return wrapper && wrapper[1] !== quote ? `the names stand in ${wrapper[1]} quotes; set csv.quote` : undefined;
}

/** False where nothing sets the row apart from a record, as in a table that holds only words. */
export function standsOut(names: Row, below: readonly Row[]): boolean {
  const styles = new Set(names.map(styleOf));
  const isAlike = (row: Row) => row.every((cell) => styles.has(styleOf(cell)));
  return isSurelyHeader(names, below) || (styles.size === 1 && below.length > 0 && !below.some(isAlike));
}

/** As in `country,2025,2026`, above figures that are no years. */
function hasYearColumns(names: Row, below: readonly Row[]): boolean {
  const isYear = (cell: string) => /^(19|20)\d\d$/.test(cell);
  const values = names.filter(isValue);
  const holdsYears = (name: string, index: number) => isYear(name) && columnOf(below, index).every(isYear);
  const isSeries = values.length > 1 && values.every((year, index) => Number(year) === Number(values[0]) + index);
  return values.length > 0 && values.every(isYear) && !names.some(holdsYears) && (isSeries || names.some(isColumnName));
}

function isSurelyHeader(names: Row, below: readonly Row[]): boolean {
  if (hasYearColumns(names, below)) return true;
  return names.some((name, index) => {
    const column = columnOf(below, index);
    return (isColumnName(name) && !column.includes(name)) || (areValues(column) && !isValueOrAmount(name));
  });
}

/** One that comes again below itself, or does with other digits, as `web1` above `web2`. */
function nameLikeItsColumn(names: Row, below: readonly Row[]): string | undefined {
  const outline = (cell: string) => cell.replace(/\d+/g, '0');
  return names.find((name, index) => {
    const column = columnOf(below, index);
    if (name.length < 2 || column.length === 0) return false;
    return column.includes(name) || column.every((cell) => outline(cell) === outline(name));
  });
}

function styleOf(cell: string): string {
  return cell === cell.toLowerCase() ? 'lower' : cell === cell.toUpperCase() ? 'upper' : 'mixed';
}

/** A bare number, a date, a time or a mail address. */
function isValue(cell: string): boolean {
  return cell.length < LONGEST_LOOKED_AT && VALUE.test(cell);
}

function isValueOrAmount(cell: string): boolean {
  if (!/\d/.test(cell) || cell.length >= LONGEST_LOOKED_AT) return false;
  return isValue(cell) || NUMBER_READERS.some((read) => typeof read(cell.replace(AROUND_AMOUNT, '')) === 'number');
}

/** Whether the cells that hold anything are all values, and there is one. */
function areValues(cells: readonly string[]): boolean {
  return cells.some(isValueOrAmount) && cells.every((cell) => MISSING.test(cell) || isValueOrAmount(cell));
}

function isColumnName(cell: string): boolean {
  const words = cell.slice(0, LONGEST_LOOKED_AT).split(/[^\p{L}]+|(?<=\p{Ll})(?=\p{Lu})/u);
  return words.some((word) => COLUMN_WORDS.has(word.toLowerCase()));
}

function columnOf(rows: readonly (readonly string[])[], index: number): string[] {
  return rows.map((cells) => cells[index] ?? '');
}
