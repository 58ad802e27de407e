// What a search for text or fields means. The text filters and SQL only narrow down what is shown to `matches`.
import { Decimal, isValueMap, type Value, type ValueMap } from 'keelson';
import { fold } from './fold.js';
import { parseEvent } from './stored-event.js';

/** Fields that every event has, or that have an option of their own. A word or number would match them by accident. */
const NOT_SEARCHED = new Set([
  'eventUUID',
  'eventType',
  'category',
  'agentId',
  'severity',
  'signedLogMessage',
  'logTimestamp',
  'agentTimestamp',
  'serverTimestamp',
  'audit',
  'auditSequenceNo',
]);
const BARE_VALUE = /^(-?\d[\d.e+-]*|true|false|null)$/;
const MAX_PATTERN_CHARACTERS = 100;

/** Texts of which the JSON of a matching event holds at least one, but for case. */
export type Clue = readonly string[];

export interface Matcher {
  readonly clues: readonly Clue[];
  matches(json: string): boolean;
}

export interface Wanted {
  text: string | undefined;
  fields: [name: string, value: string][];
  /** Where a name that is not at the top of an event is looked for. */
  maps: readonly string[];
}

export function matcherFor({ text, fields, maps }: Wanted): Matcher {
  const needle = text === undefined ? undefined : fold(text);
  const wanted = fields.map(([name, value]) => [fold(name), fold(value)] as const);
  return {
    clues: [...(text === undefined ? [] : [[escaped(text)]]), ...fields.map(([name, value]) => clueFor(name, value))],
    matches(json) {
      const event = parseEvent(json);
      return (
        (needle === undefined || hasText(event, needle)) && wanted.every((field) => hasField(event, maps, ...field))
      );
    },
  };
}

/** A pattern for LIKE. SQL folds only ASCII, so any other letter that has a case is left open. */
export function likePattern(clue: string): string {
  const parts = Array.from(clue.slice(0, 2 * MAX_PATTERN_CHARACTERS))
    .slice(0, MAX_PATTERN_CHARACTERS)
    .map((character) => {
      if (character <= '\x7f') return character.toLowerCase().replace(/[%_\\]/, '\\$&');
      return character.toLowerCase() === character.toUpperCase() ? character : '%';
    });
  return `%${parts.join('')}%`.replace(/(?<!\\)%+/g, '%');
}

function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** Only the end of the name is certain: `a.b` may be one key, or a key in a map. */
function clueFor(name: string, value: string): Clue {
  const key = `${escaped(name.slice(name.lastIndexOf('.') + 1))}":`;
  const quoted = key + JSON.stringify(value);
  return BARE_VALUE.test(fold(value)) ? [quoted, `${key}${value},`, `${key}${value}}`] : [quoted];
}

function hasText(event: ValueMap, needle: string): boolean {
  const holds = (value: Value | undefined): boolean =>
    typeof value === 'object' && !(value instanceof Decimal)
      ? value !== null && Object.values(value).some(holds)
      : fold(String(value)).includes(needle);
  return (
    Object.keys(event).some((name) => !NOT_SEARCHED.has(name) && holds(event[name])) || is(event.eventUUID, needle)
  );
}

function hasField(event: ValueMap, maps: readonly string[], name: string, wanted: string): boolean {
  const isOwn = Object.keys(event).some((key) => fold(key) === name);
  return holdsAt(event, name, wanted) || (!isOwn && maps.some((map) => holdsAt(event[map], name, wanted)));
}

function holdsAt(holder: Value | undefined, path: string, wanted: string): boolean {
  if (!isValueMap(holder)) return false;
  return Object.entries(holder).some(([key, value]) => {
    const name = fold(key);
    if (name === path) return is(value, wanted);
    return path.startsWith(`${name}.`) && holdsAt(value, path.slice(name.length + 1), wanted);
  });
}

function is(value: Value | undefined, wanted: string): boolean {
  if (value === null) return wanted === 'null';
  return !isValueMap(value) && !Array.isArray(value) && value !== undefined && fold(String(value)) === wanted;
}
