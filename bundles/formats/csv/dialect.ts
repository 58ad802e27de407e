import { excerpt } from 'keelson/codec';
import type { CsvSettings } from '../settings.js';

export interface Dialect {
  /** Unless it is set, reading finds it in the file. */
  delimiter: string | undefined;
  /** Empty if fields are never quoted. */
  quote: string;
  lineBreak: string;
}

const PRESET_BREAKS = { unix: '\n', mac: '\r', windows: '\r\n', excel: '\r\n', custom: '\n' };
const WORDS = new Map(
  Object.entries({ tab: '\t', space: ' ', comma: ',', semicolon: ';', lf: '\n', cr: '\r', crlf: '\r\n' }),
);

export function dialectOf(settings: CsvSettings): Dialect {
  const delimiter = markOf(settings, 'csv.delimiter') ?? (settings['csv.format'] === 'custom' ? ',' : undefined);
  const quote = settings['csv.use.quote'] ? (markOf(settings, 'csv.quote') ?? '"') : '';
  const lineBreak = markOf(settings, 'csv.line.break') ?? PRESET_BREAKS[settings['csv.format']];
  const marks = [delimiter ?? ',', quote, lineBreak].filter((mark) => mark !== '');
  const overlap = marks.some((mark, index) => marks.some((other, at) => at !== index && other.startsWith(mark)));
  if (overlap || /[\r\n]/.test(`${delimiter}${quote}`)) {
    throw new Error(`the delimiter, quote and line break (${marks.map(excerpt).join(', ')}) cannot be told apart`);
  }
  return { delimiter, quote, lineBreak };
}

/** LF, CR and CRLF are read alike, since transfers and editors turn one into another. */
export function isNewline(lineBreak: string): boolean {
  return /^(\r?\n|\r)$/.test(lineBreak);
}

/** These keys are free text, where a remark or quotes would otherwise become part of the mark. */
function markOf(settings: CsvSettings, key: 'csv.delimiter' | 'csv.quote' | 'csv.line.break'): string | undefined {
  const text = settings[key]?.replace(/(?<=\S|\t) +#.*$/s, '').replace(/^(["'])(.+)\1$/s, '$2');
  if (text === '') throw new Error(`${key} is empty; a tab is written \\t and a blank \\u0020`);
  return text === undefined ? undefined : (WORDS.get(text.toLowerCase()) ?? text);
}
