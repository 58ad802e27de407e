// What a cell looks like to a person. An untyped table has nothing else to tell its records from its other rows.
import { converterFor } from './field-types.js';

const LONGEST_LOOKED_AT = 100;
const VALUE = /^[+-]?\d[\d.,:/ -]*(T[\d:.+Z-]+|Z)?$|^[^@\s]+@[^@\s]+\.\w+$/;
const AROUND_AMOUNT = /^(\p{Sc}|[A-Z]{3} )\s?|\s?(\p{Sc}|%| \p{L}{1,3})$/gu;
const MISSING = /^(|[-–—?.]+|#?n\/?a|nan|nil|null|none|\\n|unknown|missing|tbd|-?inf(inity)?)$/i;

const wordsOf = (text: string) => new Set(text.trim().split(/\s+/));

const UNITS = wordsOf(`
  mm cm m km in ft mi mg g kg t lb lbs oz ml l gal ns us ms s sec secs seconds min mins minutes h hr hrs hours d days
  years pa hpa kpa mpa bar mbar psi v mv kv ma w kw mw wh kwh mwh j kj kcal hz khz mhz ghz rpm db dbm ppm ppb deg degc
  degf kb mb gb tb bytes bps kbps mbps mph pcs count unit units eur usd gbp chf sek nok dkk jpy cny inr cad aud pln utc
  string text int integer long float double decimal number date datetime bool boolean yyyy-mm-dd hh:mm hh:mm:ss`);
const UNIT_SHAPE = /^[[(].{1,20}[\])]$|^.{0,6}[\p{Sc}%‰°µμΩ²³].{0,6}$|^\p{L}{1,4}\d?\/\p{L}{1,3}\^?\d?$/u;

const COLUMN_WORDS = wordsOf(`
  id key name first last surname title type kind class group category status state code number no label tag value val
  description comment note notes remark text message subject address street city town country district region zone location
  email mail phone user username owner author customer client company product item account department team role host
  hostname server service source target destination date time level severity action event path file url language field
  column question answer vorname nachname ort stadt land nom prénom ville pays nombre apellido ciudad país nome naam namn`);

const TOTAL_WORD =
  /(?<!\p{L})((grand|sub)?-?total(s|e|t|es)?|totaal|sum|somme?|soma|suma|summa|\p{L}*summe|(ins)?gesamt\p{L}*|razem|celkem|yhteensä|toplam|итого|всего|overall|average|avg)(?!\p{L})|[合总總小][计計]|합계|[Σ∑]/iu;

const NUMBER_READERS = (['point', 'comma'] as const).map((decimal) =>
  converterFor('double', { decimal, decimalHint: '', readTime: () => NaN }),
);

/** A bare number, a date, a time or a mail address. */
export function isValue(cell: string): boolean {
  return cell.length < LONGEST_LOOKED_AT && VALUE.test(cell);
}

/** The number in it, without its currency or unit: with a decimal point, and with a decimal comma. NaN where neither. */
export function amountsIn(cell: string): number[] {
  const bare = cell.length < LONGEST_LOOKED_AT ? cell.replace(AROUND_AMOUNT, '') : '';
  return NUMBER_READERS.map((read) => {
    const amount = read(bare);
    return typeof amount === 'number' ? amount : NaN;
  });
}

export function isValueOrAmount(cell: string): boolean {
  return /\d/.test(cell) && (isValue(cell) || !amountsIn(cell).every(Number.isNaN));
}

export function isMissing(cell: string): boolean {
  return MISSING.test(cell);
}

/** Whether the cells that hold anything are all values, and there is one. */
export function areValues(cells: readonly string[]): boolean {
  return cells.some(isValueOrAmount) && cells.every((cell) => isMissing(cell) || isValueOrAmount(cell));
}

/** A unit of measure, a currency, or the name of a type. */
export function isUnit(cell: string): boolean {
  return !isMissing(cell) && (UNITS.has(cell.toLowerCase()) || UNIT_SHAPE.test(cell));
}

export function isColumnName(cell: string): boolean {
  const words = cell.slice(0, LONGEST_LOOKED_AT).split(/[^\p{L}]+|(?<=\p{Ll})(?=\p{Lu})/u);
  return words.some((word) => COLUMN_WORDS.has(word.toLowerCase()));
}

export function isTotalLabel(cell: string): boolean {
  return cell.length < LONGEST_LOOKED_AT && TOTAL_WORD.test(cell);
}

export function columnOf(rows: readonly (readonly string[])[], index: number): string[] {
  return rows.map((cells) => cells[index] ?? '');
}
