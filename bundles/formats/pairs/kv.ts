// logfmt, and the pairs that firewalls write.
import type { Codec } from '../codec.js';
import { BadLine, type PairColumns } from './columns.js';
import {
  BACKSLASH,
  addPrefix,
  afterBlanks,
  isBlank,
  isUnescaped,
  loadPairLines,
  trimmedEnd,
  type ReadLine,
} from './lines.js';
import type { KvSettings } from '../settings.js';

const [DOUBLE_QUOTE, SINGLE_QUOTE] = [0x22, 0x27];
const MARKS = { space: ' ', tab: '\t', comma: ',', semicolon: ';', bar: '|', equals: '=', colon: ':' };
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', r: '\r', t: '\t' };

/** The classes of bytes, as bits. */
const SEPARATOR = 1;
const ASSIGN = 2;

export function loadKv(settings: KvSettings): Promise<Codec> {
  const [separator, assign] = [settings['kv.separator'], settings['kv.assign']].map((mark) =>
    Object.hasOwn(MARKS, mark) ? MARKS[mark as keyof typeof MARKS] : mark,
  );
  return loadPairLines('kv', kvReader(separator, assign), settings['kv.fields'], settings);
}

function kvReader(separator: string, assign: string): ReadLine {
  const isSpaced = separator === ' ';
  const classes = new Uint8Array(256);
  for (const byte of Buffer.from(isSpaced ? ' \t\r\n' : separator)) classes[byte] = SEPARATOR;
  classes[assign.charCodeAt(0)] = ASSIGN;

  /** Blanks around a key or a value are no part of it. */
  const afterPadding = (bytes: Buffer, start: number, end: number) => {
    let at = start;
    while (at < end && classes[bytes[at]] !== SEPARATOR && isBlank(bytes[at])) at++;
    return at;
  };

  /** Returns where the value ends. */
  function readValue(bytes: Buffer, keyStart: number, keyEnd: number, start: number, end: number, pairs: PairColumns) {
    const key = pairs.keyAt(keyStart, keyEnd);
    const quote = start < end ? bytes[start] : 0;
    if (quote === DOUBLE_QUOTE || quote === SINGLE_QUOTE) {
      let close = start + 1;
      let hasEscape = false;
      for (; close < end && bytes[close] !== quote; close++) {
        if (bytes[close] !== BACKSLASH) continue;
        hasEscape = true;
        close++;
      }
      const after = afterPadding(bytes, close + 1, end);
      if (close < end && (after === end || classes[bytes[after]] === SEPARATOR)) {
        if (hasEscape) pairs.set(key, unescaped(bytes.toString('utf8', start + 1, close)));
        else pairs.span(key, start + 1, close);
        return after;
      }
      // An apostrophe that encloses no value is text.
      if (quote === DOUBLE_QUOTE && close >= end) throw new BadLine('the quote is never closed', start);
      if (quote === DOUBLE_QUOTE) throw new BadLine('expected kv.separator after the closing quote', after);
    }
    let at = start;
    while (at < end && classes[bytes[at]] !== SEPARATOR) at++;
    pairs.span(key, start, isSpaced ? at : trimmedEnd(bytes, start, at));
    return at;
  }

  return (bytes, start, end, pairs) => {
    let hasPair = false;
    for (let at = start; (at = afterBlanks(bytes, at, end)) < end; at++) {
      const keyStart = at;
      // A word that starts with the mark, such as ==, names nothing.
      const isNameless = classes[bytes[at]] === ASSIGN;
      const stops = isNameless ? SEPARATOR : SEPARATOR | ASSIGN;
      while (at < end && (classes[bytes[at]] & stops) === 0) at++;
      const keyEnd = isSpaced ? at : trimmedEnd(bytes, keyStart, at);
      if (at < end && classes[bytes[at]] === ASSIGN) {
        if (!hasPair) addPrefix(bytes, start, keyStart, pairs);
        hasPair = true;
        at = readValue(bytes, keyStart, keyEnd, afterPadding(bytes, at + 1, end), end, pairs);
      } else if (hasPair && keyEnd > keyStart) pairs.set(pairs.keyAt(keyStart, keyEnd), true);
    }
    if (!hasPair) throw new BadLine(`expected a pair such as key${assign}value`, start);
  };
}

function unescaped(text: string): string {
  if (isUnescaped(text, /\\(?:u[\da-fA-F]{4}|["'\\nrt])/g)) return text;
  return text.replace(/\\(?:u([\da-fA-F]{4})|(["'\\nrt]))/g, (_, hex: string | undefined, letter: string) =>
    hex ? String.fromCharCode(Number.parseInt(hex, 16)) : (ESCAPES[letter] ?? letter),
  );
}
