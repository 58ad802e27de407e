import { Decimal, toText, type Value } from 'keelson';
import { CellStyle } from 'keelson/records';
import type { CsvRules } from './layout.js';

/** Stands in the first column of a row that has no content, which would otherwise be read as a blank line. */
export const QUOTED_NOTHING: Value = [];

/** Spreadsheets also look past blanks, and know the full-width forms. */
const FORMULA_START = /^[\t\r]|^[\0- ]*[=+@＝＋－＠-]/u;
/** A number or a phone number can call no function and refer to no cell. */
const NUMBER_OR_PHONE = /^ *[+-](?:[\d ().,/-]*|[\d.,]+(?:e[+-]?\d+| ?%)|[\d ().-]{6,20}(?:x|ext\.?) ?\d+)$/i;

/** How one cell is written. */
export class CsvStyle {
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
