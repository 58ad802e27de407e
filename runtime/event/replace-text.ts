import { isUtf8 } from 'node:buffer';
import { Batch } from '../records/batch.js';
import { editRecords } from '../records/batch-editor.js';
import { changedCells } from '../records/columns/changed-cells.js';
import { ColumnSet } from '../records/columns/column-set.js';
import type { Column } from '../records/columns/column.js';
import { perLevel, type Level } from '../records/field.js';
import { RecordView } from '../records/record-view.js';
import { Decimal, getKey, setKey, toValue, type Value, type ValueMap } from '../records/value.js';
import { readSeal } from './audit/seal.js';
import { EVENT_FIELDS } from './event.js';

/** These identify and order an event, and a pattern that happens to match them must not ruin them. */
const NOT_TEXT = new Set(['eventUUID', 'logTimestamp', 'agentTimestamp', 'serverTimestamp', 'auditSequenceNo']);
const SEAL = 'signedLogMessage';
/** Names by which stores and outputs find the parts of an event. They are ours, so they hold nothing to hide. */
const OWN_NAMES = new Set([
  ...EVENT_FIELDS,
  ...'raw decodingError host.name app.name process.id logger.name file.path'.split(' '),
]);

type Replacement = string | ((match: string, ...groups: string[]) => string);
/** `key` names the field or entry that holds the text. It is left out where the text is itself a name. */
type Rewrite = (text: string, key?: string) => string;

/** What `rewriteBatch` does to each text. */
export interface Rewriter {
  rewrite(this: void, text: string, key?: string): string;
  /** `rewrite` may get many texts at once, each ended by a NUL. It keeps those, and does not look across them. */
  takesJoined: boolean;
  /** A quick test that spares making text of a number which `rewrite` would leave as it is. */
  mayChange(this: void, number: number, key: string): boolean;
  /** Whether the values in a map of this name are rewritten under its name, and not under their own. */
  coversEntries?(this: void, key: string): boolean;
}

/**
 * Replaces every match in every text, number and key of a record, at any depth, apart from its UUID, its three times, its
 * sequence number and its seal. The bytes of `raw` count as text, since they repeat the record. A number with a match
 * becomes text, and keys that become the same are numbered. The names of the event's own fields stay.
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
    if (!NOT_TEXT.has(key) && !(key === SEAL && readSeal(record[key]))) rewriteEntry(record, key, rewrite);
  }
}

/** Rewrites what `replaceText` looks at, a column at a time. For one batch, it always asks for the same texts in turn. */
export function rewriteBatch(records: Batch, rewriter: Rewriter): Batch {
  let batch = records;
  for (const name of batch.overflow() ? [...NOT_TEXT, SEAL] : [])
    batch = batch.with(name, batch.levels.top.column(name));
  const renames: [level: Level, from: string, to: string][] = [];
  const levels = perLevel((level) => {
    const { columns, overflow } = batch.levels[level];
    const changed = new Map(columns);
    for (const [name, column] of columns) {
      if (level === 'top' && NOT_TEXT.has(name)) continue;
      changed.set(name, rewriteColumn(column, name, rewriter));
      const newName = OWN_NAMES.has(name) ? name : rewriter.rewrite(name);
      if (newName !== name) renames.push([level, name, newName]);
    }
    return new ColumnSet(changed, overflow && rewriteColumn(overflow, level, rewriter));
  });
  batch = new Batch(batch.length, levels, batch.origin, batch.computed);
  if (renames.length === 0) return batch;
  return editRecords(batch, (record) => {
    for (const [level, from, to] of renames) {
      const map = level === 'top' ? record : (record[level] as ValueMap);
      const value = map[from];
      if (value === undefined) continue;
      delete map[from];
      setKey(map, freeName(map, to), value);
    }
  });
}

/** The same for the values of the one field that `key` names. */
export function rewriteColumn(column: Column, key: string, rewriter: Rewriter): Column {
  const { rewrite, takesJoined, mayChange, coversEntries } = rewriter;
  const change = (cell: Value) => {
    if (typeof cell === 'number' && !mayChange(cell, key)) return cell;
    if (key === SEAL && readSeal(cell)) return cell;
    return rewritten(typeof cell === 'object' ? toValue(cell)! : cell, key, rewrite, coversEntries);
  };
  return changedCells(column, change, takesJoined && key !== SEAL ? (texts) => rewrite(texts, key) : undefined);
}

function rewriteEntry(map: ValueMap, key: string, rewrite: Rewrite, covers?: Rewriter['coversEntries']): void {
  const value = map[key];
  if (value === undefined) return;
  const result = rewritten(value, key, rewrite, covers);
  const name = OWN_NAMES.has(key) ? key : rewrite(key);
  if (name !== key) {
    delete map[key];
    setKey(map, freeName(map, name), result);
  } else if (result !== value) map[key] = result;
}

/** Lists and maps are changed in place. A number becomes text only if something in it is replaced. */
function rewritten(value: Value, key: string, rewrite: Rewrite, covers?: Rewriter['coversEntries']): Value {
  if (typeof value === 'string') return rewrite(value, key);
  if (value instanceof Uint8Array) return key === 'raw' ? rewriteBytes(value, rewrite) : value;
  if (typeof value === 'number' || typeof value === 'bigint' || value instanceof Decimal) {
    const digits = String(value);
    const text = rewrite(digits, key);
    return text === digits ? value : text;
  }
  if (Array.isArray(value)) value.forEach((item, index) => (value[index] = rewritten(item, key, rewrite, covers)));
  else if (typeof value === 'object' && value !== null) {
    const within: Rewrite = covers?.(key) ? (text, name) => rewrite(text, name === undefined ? name : key) : rewrite;
    for (const name of Object.keys(value)) rewriteEntry(value, name, within, covers);
  }
  return value;
}

function rewriteBytes(bytes: Uint8Array, rewrite: Rewrite): Uint8Array {
  const encoding = isUtf8(bytes) ? 'utf8' : 'latin1';
  const text = Buffer.from(bytes).toString(encoding);
  const result = rewrite(text, 'raw');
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
