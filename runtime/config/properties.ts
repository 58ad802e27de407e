// The properties syntax. properties-parser decodes the text; the scan here adds the positions that it does not give.
import properties from 'properties-parser';
import { escapeCharacter } from './diagnostic.js';

/** One line of a file. Its text has neither the indent nor the line end; `start` and `end` are that text's offsets. */
export interface Line {
  number: number;
  /** Where its text starts, counted from 1. */
  column: number;
  text: string;
  start: number;
  end: number;
}

/** One `key = value`, which may continue over several lines. */
export interface Property {
  key: string;
  /** Unescaped, without the blanks that trail it. */
  value: string;
  lines: Line[];
  /** As written, with the lines joined. */
  written: { key: string; separator: string; value: string; trailingBlanks: string };
  /** What follows a blank and an unescaped `#` is a remark for some kinds of setting, and text for others. */
  remark?: { text: string; valueBefore: string };
}

const KEY_AND_SEPARATOR = /^((?:\\.?|[^\\\s=:])*)(\s*[=:]?\s*)/s;
const BACKSLASH = /\\(u[\da-fA-F]{4}|[tnrf\\ =:#!])?/g;
const QUOTED_START = /^(?:"[^"]*"|'[^']*')/;

export function* scanProperties(text: string): Generator<Property> {
  let lines: Line[] = [];
  for (const line of scanLines(text)) {
    // As in Karaf, an item of a list that runs over several lines can be commented out.
    if (line.text.startsWith('#') || (lines.length === 0 && /^(!|\\?$)/.test(line.text))) continue;
    if (line.text !== '') lines.push(line);
    if (endsInEscape(line.text)) continue;
    yield toProperty(lines);
    lines = [];
  }
  if (lines.length > 0) yield toProperty(lines);
}

function* scanLines(text: string): Generator<Line> {
  let number = 0;
  for (const match of text.matchAll(/([^\r\n]*)(?:\r\n?|\n|$)/g)) {
    const content = match[1].trimStart();
    const end = match.index + match[1].length;
    const column = match[1].length - content.length + 1;
    yield { number: ++number, column, text: content, start: end - content.length, end };
  }
}

/** Whether the text ends in a backslash that is not itself escaped. */
export function endsInEscape(text: string): boolean {
  let count = 0;
  while (text[text.length - 1 - count] === '\\') count++;
  return count % 2 === 1;
}

function toProperty(lines: Line[]): Property {
  const pieces = lines.map(({ text }) => (endsInEscape(text) ? text.slice(0, -1) : text));
  const joined = pieces.join('');
  const [head, key, separator] = KEY_AND_SEPARATOR.exec(joined)!;
  const value = trimUnescaped(joined.slice(head.length));
  const trailingBlanks = joined.slice(head.length + value.length);
  return {
    key: unescape(key),
    value: unescape(value),
    lines,
    written: { key, separator, value, trailingBlanks },
    remark: value.includes('#') ? findRemark(pieces, head.length) : undefined,
  };
}

/** A remark ends with its line, so that one on a list's first line does not hide the items on the next. */
function findRemark(pieces: string[], valueStart: number): Property['remark'] {
  let text: string | undefined;
  let kept = '';
  for (const piece of pieces) {
    const value = piece.slice(valueStart);
    valueStart = Math.max(0, valueStart - piece.length);
    const quoted = QUOTED_START.exec(value)?.[0].length ?? 0;
    const found = value.slice(quoted).search(/\s#|^#\s/);
    const before = found < 0 ? value : trimUnescaped(value.slice(0, quoted + found));
    if (found >= 0) text ??= value.slice(before.length);
    kept += before;
  }
  return text === undefined ? undefined : { text, valueBefore: unescape(trimUnescaped(kept)) };
}

function trimUnescaped(text: string): string {
  const trimmed = text.trimEnd();
  return endsInEscape(trimmed) && text[trimmed.length] === ' ' ? `${trimmed} ` : trimmed;
}

/** Java drops a backslash that starts no escape, which turns `\d+` into `d+`. Doubling it first makes it stay. */
function unescape(written: string): string {
  if (!written.includes('\\')) return written;
  const doubled = written.replace(BACKSLASH, (whole, escape?: string) => (escape === undefined ? '\\\\' : whole));
  return properties.parse(`text=${doubled}`).text;
}

/** Where in the file a character of the unescaped value was typed. */
export function placeIn({ lines, written }: Property, offset: number): { line: number; column: number } {
  const characters = written.value.match(/\\u[\da-fA-F]{4}|\\[tnrf\\ =:#!]|./gs) ?? [];
  let left = written.key.length + written.separator.length + characters.slice(0, offset).join('').length;
  let index = 0;
  // Each line but the last ends in a backslash.
  while (index < lines.length - 1 && left >= lines[index].text.length - 1) left -= lines[index++].text.length - 1;
  return { line: lines[index].number, column: lines[index].column + left };
}

export function isQuoted(text: string): boolean {
  return /^(?:"[^"]*"|'[^']*'|“[^”]*”|‘[^’]*’)$/.test(text);
}

const UNWRITABLE = /[\p{Cc}\p{Cs}]|[^\S ]/gu;

/** Writes a value so that it reads back the same, whatever kind of setting it is for. */
export function escapeValue(value: string): string {
  const escaped = value
    .replace(/\\|(?<=^|\s)#|^[=:]/g, '\\$&')
    .replace(UNWRITABLE, escapeCharacter)
    .replace(/^ | $/g, escapeCharacter);
  return isQuoted(escaped) ? escapeCharacter(escaped) + escaped.slice(1) : escaped;
}

export function escapeKey(key: string): string {
  return key.replace(/[\\ =:#!]/g, '\\$&').replace(UNWRITABLE, escapeCharacter);
}
