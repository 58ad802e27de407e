// ArcSight's Common Event Format and QRadar's Log Event Extended Format: a header between bars, and then pairs.
import type { Batch } from 'keelson';
import type { Severity } from 'keelson/event';
import { Column, type Cell } from 'keelson/records';
import { DateParser, isTime } from 'keelson/time';
import type { Codec } from '../codec.js';
import { BadLine, type PairColumns, type PairKey } from './columns.js';
import { BACKSLASH, EQUALS, SPACE, addPrefix, afterBlanks, isUnescaped, loadPairLines } from './lines.js';
import type { CefSettings, LeefSettings, TextSettings } from '../settings.js';

const BAR = 0x7c;
const TAB = Buffer.from('\t');
/** What rsyslog makes of a tab by default. */
const ESCAPED_TAB = Buffer.from('#011');
const DEVICE = ['deviceVendor', 'deviceProduct', 'deviceVersion'];
const CEF = {
  mark: Buffer.from('CEF:'),
  names: ['cefVersion', ...DEVICE, 'deviceEventClassId', 'name', 'cefSeverity'],
};
const LEEF = { mark: Buffer.from('LEEF:'), names: ['leefVersion', ...DEVICE, 'eventId'] };

/** The standard has letters and digits. Vendors add the rest, as in `ad.name[0]`. */
const IN_CEF_KEY = Uint8Array.from({ length: 256 }, (_, byte) => Number(/[\w.[\]-]/.test(String.fromCharCode(byte))));
const CEF_ESCAPE = /\\([\\=|nr])/g;
const CEF_ESCAPES: Readonly<Record<string, string>> = { n: '\n', r: '\r' };

/** CEF's words for its levels from 0 to 10, each with the highest that it stands for. */
const LEVELS: readonly [word: string, upTo: number, Severity][] = [
  ['low', 3, 'INFO'],
  ['medium', 6, 'WARN'],
  ['high', 8, 'ERROR'],
  ['very-high', 10, 'FATAL'],
];
/** Both standards allow these and milliseconds since 1970. A fraction and a zone may be there or not. */
const DATE_FORMATS = ['MMM d yyyy HH:mm:ss.SSS', 'MMM d HH:mm:ss.SSS zzz yyyy', 'MMM d HH:mm:ss.SSS', 'ISO8601'];
const MAX_OWN_DATE_FORMATS = 64;

export function loadCef(settings: CefSettings): Promise<Codec> {
  return loadPairLines('cef', readCef, settings['cef.fields'], settings, [eventFields(settings, 'cefSeverity', 'rt')]);
}

export function loadLeef(settings: LeefSettings): Promise<Codec> {
  const refine = eventFields(settings, 'sev', 'devTime', 'devTimeFormat');
  return loadPairLines('leef', readLeef, settings['leef.fields'], settings, [refine]);
}

/** Returns where the pairs start. The last bar may be missing if there are none. */
function readHeader(
  { mark, names }: typeof CEF,
  bytes: Buffer,
  start: number,
  end: number,
  pairs: PairColumns,
): number {
  let at = start;
  while (at < end && !(standsAt(mark, bytes, at, end) && startsVersion(bytes, at + mark.length, end))) at++;
  if (at === end) throw new BadLine(`expected a header that starts with ${mark.toString()} and a version`, start);
  addPrefix(bytes, start, at, pairs);
  at = afterBlanks(bytes, at + mark.length, end);
  for (let index = 0; index < names.length; index++, at++) {
    if (at > end) throw new BadLine(`the header has ${index} of its ${names.length} fields`, end);
    const from = at;
    let hasEscape = false;
    for (; at < end && bytes[at] !== BAR; at++) {
      if (bytes[at] !== BACKSLASH || at + 1 === end) continue;
      hasEscape = true;
      at++;
    }
    const key = pairs.named(names[index]);
    if (hasEscape) pairs.set(key, bytes.toString('utf8', from, at).replace(/\\([\\|])/g, '$1'));
    else pairs.span(key, from, at);
  }
  return Math.min(at, end);
}

function standsAt(mark: Buffer, bytes: Buffer, at: number, end: number): boolean {
  if (at + mark.length > end) return false;
  for (let index = 0; index < mark.length; index++) if (bytes[at + index] !== mark[index]) return false;
  return true;
}

function startsVersion(bytes: Buffer, start: number, end: number): boolean {
  const at = afterBlanks(bytes, start, end);
  return at < end && bytes[at] >= 0x30 && bytes[at] <= 0x39;
}

function readCef(bytes: Buffer, start: number, end: number, pairs: PairColumns): void {
  readExtension(bytes, readHeader(CEF, bytes, start, end, pairs), end, BACKSLASH, pairs);
}

/** A value runs up to the blank before the next key, so any other `=` is text. `escape` is -1 if there is none. */
function readExtension(bytes: Buffer, start: number, end: number, escape: number, pairs: PairColumns): void {
  const first = afterBlanks(bytes, start, end);
  let key: PairKey | undefined;
  let valueStart = first;
  let hasEscape = false;
  for (let at = first; at < end; at++) {
    const byte = bytes[at];
    if (byte === escape) {
      hasEscape = true;
      at++;
    } else if (byte === EQUALS) {
      let keyStart = at;
      while (keyStart > valueStart && IN_CEF_KEY[bytes[keyStart - 1]] === 1) keyStart--;
      if (keyStart === at || (key ? bytes[keyStart - 1] !== SPACE : keyStart > first)) continue;
      if (key) addCefValue(key, bytes, valueStart, keyStart - 1, hasEscape, pairs);
      key = pairs.keyAt(keyStart, at);
      valueStart = at + 1;
      hasEscape = false;
    }
  }
  if (key) addCefValue(key, bytes, valueStart, end, hasEscape, pairs);
  else if (first < end)
    throw new BadLine('expected a pair such as key=value; is a | in the header not escaped?', first);
}

function addCefValue(key: PairKey, bytes: Buffer, start: number, end: number, hasEscape: boolean, pairs: PairColumns) {
  if (!hasEscape) return pairs.span(key, start, end);
  const text = bytes.toString('utf8', start, end);
  if (isUnescaped(text, CEF_ESCAPE)) return pairs.span(key, start, end);
  pairs.set(
    key,
    text.replace(CEF_ESCAPE, (_, letter: string) => CEF_ESCAPES[letter] ?? letter),
  );
}

/** LEEF has no escapes in its pairs. A piece without `=` belongs to the value before it. */
function readLeef(bytes: Buffer, start: number, end: number, pairs: PairColumns): void {
  let at = readHeader(LEEF, bytes, start, end, pairs);
  let delimiter: Buffer = TAB;
  // Version 2 may name the delimiter in one more field, which is short, and is no pair.
  let bar = at;
  while (bar < end && bar < at + 6 && bytes[bar] !== BAR && bytes[bar] !== EQUALS) bar++;
  if (bar === at && bar + 1 < end && bytes[bar] === BAR && bytes[bar + 1] === BAR) bar++;
  const isNamed = bar < end && bytes[bar] === BAR;
  if (isNamed) {
    delimiter = delimiterAt(bytes, at, bar);
    at = bar + 1;
  }
  if (delimiter[0] === TAB[0] && !bytes.subarray(at, end).includes(TAB[0])) {
    const text = bytes.toString('latin1', at, end);
    if (text.includes('#011')) delimiter = ESCAPED_TAB;
    else if (/^\w+=[^=|]*\|\w+=/.test(text)) delimiter = Buffer.of(BAR);
    // Some devices, and relays that replace tabs, put blanks between the pairs.
    else if (!isNamed) return readExtension(bytes, at, end, -1, pairs);
  }
  const initial = delimiter[0];
  let key: PairKey | undefined;
  let [valueStart, valueEnd] = [0, 0];
  for (; (at = afterBlanks(bytes, at, end)) < end; at += delimiter.length) {
    const pieceStart = at;
    let equals = -1;
    for (; at < end && (bytes[at] !== initial || !standsAt(delimiter, bytes, at, end)); at++)
      if (equals < 0 && bytes[at] === EQUALS) equals = at;
    if (at === pieceStart) continue;
    if (equals > pieceStart) {
      if (key) pairs.span(key, valueStart, valueEnd);
      key = pairs.keyAt(pieceStart, equals);
      valueStart = equals + 1;
    } else if (!key) throw new BadLine('expected a pair such as key=value', pieceStart);
    valueEnd = at;
  }
  if (key) pairs.span(key, valueStart, valueEnd);
}

function delimiterAt(bytes: Buffer, start: number, end: number): Buffer {
  if (start === end) return TAB;
  if (end === start + 1) return bytes.subarray(start, end);
  const text = bytes.toString('utf8', start, end);
  const [, hex] = /^0?x([\da-f]{1,4})$/i.exec(text) ?? [];
  if (hex) return Buffer.from(String.fromCharCode(Number.parseInt(hex, 16)));
  if (text.length === 1) return Buffer.from(text);
  throw new BadLine('expected one character as the delimiter, or its code such as x5E', start);
}

/** Adds the event's `severity` and `logTimestamp`, where the named fields tell them and the record has none. */
function eventFields({ 'time.zone': zone }: TextSettings, levelField: string, timeField: string, formatField?: string) {
  const usual = DATE_FORMATS.map((format) => new DateParser(format, { zone }));
  const own = new Map<string, DateParser | undefined>();
  const parserFor = (format: string) => {
    if (own.has(format)) return own.get(format);
    if (own.size === MAX_OWN_DATE_FORMATS) own.clear();
    try {
      own.set(format, format.length < 100 ? new DateParser(format, { zone }) : undefined);
    } catch {
      own.set(format, undefined);
    }
    return own.get(format);
  };
  const timeOf = (text: Cell, format: Cell): number => {
    if (typeof text !== 'string') return NaN;
    const parser = typeof format === 'string' ? parserFor(format) : undefined;
    if (parser) return parser.parse(text);
    if (/^\d+$/.test(text)) {
      const micros = Number(text) * (text.length === 10 ? 1e6 : 1e3);
      return isTime(micros) ? micros : NaN;
    }
    return usual.reduce((time, each) => (Number.isNaN(time) ? each.parse(text) : time), NaN);
  };
  return (batch: Batch): Batch => {
    const [levels, times] = [batch.column(levelField), batch.column(timeField)];
    const formats = formatField ? batch.column(formatField) : undefined;
    const rated = levels ? batch.fill('severity', levels.map(severityOf)) : batch;
    if (!times) return rated;
    const micros = new Float64Array(batch.length).map((_, row) => timeOf(times.get(row), formats?.get(row)));
    return rated.fill('logTimestamp', Column.times(micros));
  };
}

function severityOf(level: Cell): Cell {
  if (typeof level !== 'string') return undefined;
  const number = /^\d+$/.test(level) ? Number(level) : NaN;
  return LEVELS.find(([word, upTo]) => number <= upTo || word === level.toLowerCase())?.[2];
}
