import { isUtf8 } from 'node:buffer';
import { RecordView } from '../records/record-view.js';
import { Decimal, getKey, setKey, type Value, type ValueMap } from '../records/value.js';
import { readSeal } from './audit/seal.js';
import { EVENT_FIELDS } from './event.js';

/** These identify and order an event, and a pattern that happens to match them must not ruin them. */
const NOT_TEXT = new Set(['eventUUID', 'logTimestamp', 'agentTimestamp', 'serverTimestamp', 'auditSequenceNo']);
/** Names by which stores and outputs find the parts of an event. They are ours, so they hold nothing to hide. */
const OWN_NAMES = new Set([
  ...EVENT_FIELDS,
  ...'raw decodingError host.name app.name process.id logger.name file.path'.split(' '),
]);

type Replacement = string | ((match: string, ...groups: string[]) => string);
type Rewrite = (text: string) => string;

/**
 * Replaces every match in every text, number and key of a record, at any depth, apart from its UUID, its three times, its
 * sequence number and its seal. The bytes of `raw` count as text, since they repeat the record.
 */
export function replaceText(record: ValueMap, pattern: RegExp | string, replacement: Replacement): void {
  const everywhere = typeof pattern === 'string' || pattern.global ? pattern : new RegExp(pattern, `${pattern.flags}g`);
  rewriteRecord(
    record,
    (text) => (typeof everywhere === 'string' ? text.includes(everywhere) : text.search(everywhere) >= 0),
    (text) => text.replaceAll(everywhere, replacement as string),
  );
}

/** `mayChange` is a quick test that spares copying the fields which `rewrite` would leave as they are. */
export function rewriteRecord(record: ValueMap, mayChange: (text: string) => boolean, rewrite: Rewrite): void {
  for (const key of RecordView.of(record)?.namesWithText(mayChange, NOT_TEXT, OWN_NAMES) ?? Object.keys(record)) {
    if (!NOT_TEXT.has(key) && !(key === 'signedLogMessage' && readSeal(record[key])))
      rewriteEntry(record, key, rewrite);
  }
}

function rewriteEntry(map: ValueMap, key: string, rewrite: Rewrite): void {
  const value = map[key];
  if (value === undefined) return;
  const result =
    key === 'raw' && value instanceof Uint8Array ? rewriteBytes(value, rewrite) : rewritten(value, rewrite);
  const name = OWN_NAMES.has(key) ? key : rewrite(key);
  if (name !== key) {
    delete map[key];
    setKey(map, freeName(map, name), result);
  } else if (result !== value) map[key] = result;
}

/** Lists and maps are changed in place. A number becomes text only if something in it is replaced. */
function rewritten(value: Value, rewrite: Rewrite): Value {
  if (typeof value === 'string') return rewrite(value);
  if (typeof value === 'number' || typeof value === 'bigint' || value instanceof Decimal) {
    const digits = String(value);
    const text = rewrite(digits);
    return text === digits ? value : text;
  }
  if (Array.isArray(value)) value.forEach((item, index) => (value[index] = rewritten(item, rewrite)));
  else if (typeof value === 'object' && value !== null && !(value instanceof Uint8Array)) {
    for (const key of Object.keys(value)) rewriteEntry(value, key, rewrite);
  }
  return value;
}

function rewriteBytes(bytes: Uint8Array, rewrite: Rewrite): Uint8Array {
  const encoding = isUtf8(bytes) ? 'utf8' : 'latin1';
  const text = Buffer.from(bytes).toString(encoding);
  const result = rewrite(text);
  return result === text ? bytes : Buffer.from(result, encoding);
}

/** Keys that become the same are numbered from 2, so that no value is lost. Bisecting keeps a large map quick. */
function freeName(map: ValueMap, name: string): string {
  const numbered = (number: number) => (number === 1 ? name : `${name}_${number}`);
  const isTaken = (number: number) => getKey(map, numbered(number)) !== undefined;
  let [taken, free] = [0, 1];
  while (isTaken(free)) [taken, free] = [free, 2 * free];
  while (free - taken > 1) {
    const middle = (taken + free) >> 1;
    if (isTaken(middle)) taken = middle;
    else free = middle;
  }
  return numbered(free);
}
