// How a record's text stays text in each place that a template can fill.
import { CellStyle, type CellStyleOptions } from '../records/encode/cell-style.js';
import { toJson, toText, type Value } from '../records/value.js';

/**
 * `url` is one value of a query or a form. In `json`, a placeholder outside a string becomes a whole JSON value. For any
 * other place, give the function that escapes a text for it.
 */
export type TemplatePlace = NamedPlace | ((text: string) => string);

type NamedPlace = 'value' | 'json' | 'file' | 'header' | 'url' | 'xml';

/** A JSON template has two kinds of spot. */
export type Spot = TemplatePlace | 'json string';

/**
 * Leaves room for the rest of a name within the 255 bytes that file systems allow.
 * @limit Workflows | A record's value in a file name | {bytes} | It is cut.
 */
const MAX_FILE_BYTES = 160;

const percentEncoded = (text: string) => encodeURIComponent(text.toWellFormed());
export const inJsonString = (text: string) => JSON.stringify(text).slice(1, -1);

const ESCAPES: Record<Exclude<NamedPlace, 'json'> | 'json string', (text: string) => string> = {
  value: (text) => text,
  'json string': inJsonString,
  file: (text) =>
    Buffer.from(text.slice(0, MAX_FILE_BYTES))
      .toString('utf8', 0, MAX_FILE_BYTES)
      .replace(/^\.|[/\\\p{Cc}\ufffd]/gu, '_') || '_',
  header: (text) => text.replace(/[^ -~]+/g, percentEncoded),
  url: percentEncoded,
  // XML has no way to write the other controls.
  xml: (text) =>
    text.replace(/[&<>"'\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`).replace(/[^ -\ufffd]/g, '\ufffd'),
};

/** Where received bytes can be copied without becoming a string. */
const COPYING: Partial<Record<Spot & string, Omit<CellStyleOptions, 'render'>>> = {
  value: { minBytes: 1 },
  'json string': { minBytes: 1, specialBelow: 0x20, special: '"\\', escape: inJsonString },
};

/** `fallback` stands for null and the empty text. It is the template's own text, so it is not escaped. */
export function styleFor(spot: Spot, fallback: string | undefined): CellStyle {
  const isNamed = typeof spot === 'string';
  const escaped = (value: Value) =>
    spot === 'json' ? toJson(value) : (isNamed ? ESCAPES[spot] : spot)(toText(value ?? ''));
  const render = (value: Value) =>
    fallback !== undefined && (value === null || value === '') ? fallback : escaped(value);
  return new CellStyle({ render, ...((isNamed && COPYING[spot]) || { minBytes: 1, maxBytes: 0 }) });
}
