// Judges the top of an untyped table by its looks: whether the first row is a header, and the second a row of units.
import { areValues, columnOf, isColumnName, isMissing, isUnit, isValue, isValueOrAmount } from './csv-looks.js';
import { excerpt } from 'keelson';

type Row = readonly string[];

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

/** Whether the rows below are worth waiting for, to tell. */
export function mayBeUnits(row: Row): boolean {
  return isAllDashes(row) || (row.some(isUnit) && !row.some(isValueOrAmount));
}

/** It has words where the rows below have numbers, and those words are units, or the row has nothing else. */
export function isUnitsRow(row: Row, below: readonly Row[]): boolean {
  if (row.some(isValueOrAmount)) return false;
  const isMeasured = row.map((_, index) => areValues(columnOf(below, index)));
  const words = row.filter((cell, index) => isMeasured[index] && !isMissing(cell));
  const others = row.filter((_, index) => !isMeasured[index]);
  if (words.length === 0) return isAllDashes(row) && row.some((cell, index) => cell !== '' && isMeasured[index]);
  if (others.some((cell) => !isMissing(cell) && !isUnit(cell)))
    return new Set(words).size > 1 || (words.every(isUnit) && (words.length > 1 || words[0].length > 1));
  const hasGap = row.some((cell, index) => cell === '' && !isMeasured[index] && !columnOf(below, index).includes(''));
  return words.some(isUnit) || hasGap || new Set(words).size > 1;
}

/** A dash is how a row of units says that a number has none. */
function isAllDashes(row: Row): boolean {
  return /^[-–—]+$/.test(row.join(''));
}
