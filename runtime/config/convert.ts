// Turns a value's text into what its schema expects as input.
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { z } from 'zod';
import { escapeCharacter, ValueError } from './diagnostic.js';
import { isQuoted } from './properties.js';
import { AMBIGUOUS_NUMBER } from './settings.js';
import { choicesOf, isVerbatim, typeName, type ValueType } from './value-type.js';

/** Gives a value's text: verbatim, or without its remark and quotes. */
export type Reading = (verbatim: boolean) => string;

/** Throws a ValueError that says what was expected, and never repeats the text. */
export function convert(type: ValueType, read: Reading, home: string): unknown {
  if (type.kind === 'union') return convertUnion(type, read, home);
  const text = read(isVerbatim(type));
  switch (type.kind) {
    case 'number':
    case 'port':
      return toNumber(text);
    case 'bigint':
      if (/^[+-]?\d+$/.test(text)) return BigInt(text);
      throw new ValueError('expected a whole number');
    case 'boolean':
      if (/^(true|yes|on|1)$/i.test(text)) return true;
      if (/^(false|no|off|0)$/i.test(text)) return false;
      throw new ValueError('expected true or false');
    case 'date':
      if (z.union([z.iso.date(), z.iso.datetime({ offset: true })]).safeParse(text).success) return new Date(text);
      throw new ValueError('expected a date such as 2026-01-31 or 2026-01-31T12:00:00Z');
    case 'choice':
      return toChoice(type.choices, text);
    case 'list':
      return splitList(text).map((item) =>
        type.item.kind === 'field'
          ? toField(item, read(true), 'names of fields, separated by commas and without wildcards')
          : convert(type.item, () => item, home),
      );
    case 'field':
      return toField(text, read(true), 'the name of one field, without wildcards or brackets');
    case 'path':
      return toPath(text, home);
    case 'host':
      return text.replace(/^\[(.*)\]$/, '$1');
    default:
      return text;
  }
}

export function unquote(text: string): string {
  return isQuoted(text) ? text.slice(1, -1) : text;
}

function toNumber(text: string): number {
  if (AMBIGUOUS_NUMBER.test(text)) {
    throw new ValueError('the point may mark thousands or a fraction; leave it out, or add a 0 to the fraction');
  }
  if (!/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text)) {
    throw new ValueError('expected a number, without a unit or separators');
  }
  const number = Number(text);
  if (Math.abs(number) > Number.MAX_SAFE_INTEGER) throw new ValueError('the number is too large to be held exactly');
  return number;
}

function toChoice(choices: unknown[], text: string): unknown {
  if (choices.includes(text)) return text;
  const index = choices.findIndex((choice) => String(choice).toLowerCase() === text.toLowerCase());
  if (index < 0) throw new ValueError(`expected ${listOr(choices.map(String))}`);
  return choices[index];
}

/** Free text would take anything, so it is tried last. */
function convertUnion(union: Extract<ValueType, { kind: 'union' }>, read: Reading, home: string): unknown {
  const options = union.options.toSorted((a, b) => Number(isVerbatim(a.type)) - Number(isVerbatim(b.type)));
  read(false); // A placeholder that cannot be resolved is not a mismatch.
  for (const { type, schema } of options) {
    try {
      const value = convert(type, read, home);
      if (z.safeParse(schema, value).success) return value;
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
    }
  }
  const expected = union.options.flatMap(({ type }) =>
    choicesOf(type).length > 0 ? choicesOf(type) : [`a valid ${typeName(type)}`],
  );
  throw new ValueError(`expected ${listOr(expected)}`);
}

/** A comma inside quotes, or inside the braces of a glob such as `*.{log,txt}`, separates nothing. */
function splitList(text: string): string[] {
  const items = text.match(/\s*"[^"]*"\s*(?=,|$)|(?:\{[^{}]*\}|[^,])+/g) ?? [];
  return items.map((item) => unquote(item.trim())).filter((item) => item !== '');
}

/** `user password` would name a field that no record has, and a mask would then hide nothing. */
function toField(name: string, written: string, expected: string): string {
  if (written.includes(`"${name}"`) || written.includes(`'${name}'`)) return name;
  if (/^\$?\./.test(name)) throw new ValueError('write the name of a field without . or $. before it');
  if (/[\s,;*"“”[\]{}]/.test(name)) throw new ValueError(`expected ${expected}; one with blanks goes in quotes`);
  return name;
}

function toPath(text: string, home: string): string {
  const control = /\p{Cc}/u.exec(text)?.[0];
  if (control) {
    const read = `${escapeCharacter(control)} is read as ${control === '\t' ? 'a tab' : 'a control character'}`;
    throw new ValueError(`${read} in this path; write the path with / or double each backslash`);
  }
  if (/^\\(?!\\)/.test(text)) throw new ValueError('\\\\ is read as one backslash; write a share as //server/share');
  if (process.platform !== 'win32' && /^[a-z]:[\\/]/i.test(text)) {
    throw new ValueError('this is a Windows path, and this system has no drive letters');
  }
  if (text === '') throw new ValueError('expected a path');
  return resolve(
    home,
    text.replace(/^~(?=\/|$)/, () => homedir()),
  );
}

function listOr(words: string[]): string {
  return words.length < 2 ? words.join('') : `${words.slice(0, -1).join(', ')} or ${words.at(-1)}`;
}
