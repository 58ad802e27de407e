// Runs a condition on the columns of a batch. Everything that selects records comes here, the store's search too.
import { forEachWithinSync } from '../../workers/time-limit.js';
import { Batch } from '../../records/batch.js';
import { rowTestOf, type CellTest, type RowTest } from '../../records/columns/cell-test.js';
import { ColumnSet } from '../../records/columns/column-set.js';
import { Column, type Cell } from '../../records/columns/column.js';
import { LEVELS } from '../../records/field.js';
import { isValueMap, toText, type ValueMap } from '../../records/value.js';
import { hasTerm, type Condition } from './condition.js';
import { anyOf, fieldTest } from '../field-path.js';
import { globsTest } from './globs.js';
import { valueTestOf } from './value-tests.js';

/**
 * @limit Conditions | Its patterns' work on one record | {time} | The record becomes a dead letter, or the search
 *   fails.
 */
const PATTERN_MS = 500;

/** The options of `matchingRows`. */
export interface MatchOptions {
  /** What a time ago counts from, in milliseconds since 1970. By default the present. */
  now?: number | undefined;
  /**
   * Told of a row for which a pattern took too long, and which is then not among the matches. A batch route passes its
   * `reject`. Without it, such a row throws a PatternTooSlow.
   */
  reject?: ((row: number, reason: string) => void) | undefined;
}

/** Thrown if a condition's pattern passes its deadline and no `reject` takes the row. */
export class PatternTooSlow extends Error {
  override readonly name = 'PatternTooSlow';
}

/** The rows that match, in ascending order, as `batch.select` takes them. */
export function matchingRows(condition: Condition, batch: Batch, { now, reject }: MatchOptions = {}): number[] {
  present = now ?? Date.now();
  const matches = plannerOf(condition)(batch);
  const rows: number[] = [];
  if (!hasTerm(condition, 'pattern')) {
    for (let row = 0; row < batch.length; row++) if (matches(row)) rows.push(row);
    return rows;
  }
  const onOverrun = (row: number) => {
    const reason = `a pattern of the condition took too long for one record; the limit is ${PATTERN_MS} ms`;
    if (!reject) throw new PatternTooSlow(reason);
    reject(row, reason);
  };
  // A row may be broken off and tried again, so its answer is noted in a way that can be repeated.
  const answers = new Uint8Array(batch.length);
  forEachWithinSync(batch.length, (row) => (answers[row] = Number(matches(row))), {
    milliseconds: PATTERN_MS,
    onOverrun,
  });
  for (let row = 0; row < batch.length; row++) if (answers[row] === 1) rows.push(row);
  return rows;
}

/** The same for plain records, which are not copied. */
export function matchingRecords(condition: Condition, records: readonly ValueMap[], options?: MatchOptions): number[] {
  const top = new ColumnSet(new Map(), Column.of([...records]));
  return matchingRows(condition, new Batch(records.length, { ...Batch.blank(0).levels, top }), options);
}

/** Finds a condition's columns in a batch. What does not depend on the batch is worked out once. */
type Planner = (batch: Batch) => RowTest;

const planners = new WeakMap<Condition, Planner>();
/** The `now` of the call that is under way. */
let present = 0;

function plannerOf(condition: Condition): Planner {
  let planner = planners.get(condition);
  if (!planner) planners.set(condition, (planner = newPlanner(condition)));
  return planner;
}

function newPlanner(condition: Condition): Planner {
  switch (condition.kind) {
    case 'and':
    case 'or': {
      const [parts, join] = [condition.parts.map(plannerOf), condition.kind === 'and' ? allOf : anyOf];
      return (batch) => join(parts.map((part) => part(batch)));
    }
    case 'not': {
      const part = plannerOf(condition.part);
      return (batch) => opposite(part(batch));
    }
    case 'text':
      return textPlanner(condition.text, condition.inLabels ? NOT_SEARCHED : NOT_IN_LINE);
    default: {
      const test = valueTestOf(condition, () => present);
      return (batch) => fieldTest(batch, condition.field, test);
    }
  }
}

function allOf(tests: readonly RowTest[]): RowTest {
  return (row) => {
    for (let index = 0; index < tests.length; index++) if (!tests[index](row)) return false;
    return true;
  };
}

function opposite(test: RowTest): RowTest {
  return (row) => !test(row);
}

/** Fields that Keelson fills for its own ends. A word or number would match them by accident. */
const NOT_SEARCHED = new Set([
  'eventType',
  'signedLogMessage',
  'logTimestamp',
  'agentTimestamp',
  'serverTimestamp',
  'audit',
  'auditSequenceNo',
]);
const NOT_IN_LINE = new Set([...NOT_SEARCHED, 'severity', 'category', 'agentId']);

function textPlanner(text: string, skipped: ReadonlySet<string>): Planner {
  const [part, whole] = [globsTest([['', text, '']]), globsTest([[text]])];
  const holds = (value: Cell): boolean => {
    if (Array.isArray(value) || isValueMap(value)) return Object.values(value).some(holds);
    return value !== undefined && value !== null && part.text(toText(value));
  };
  const inValue: CellTest = { cell: holds, bytes: part.bytes };
  const asId: CellTest = {
    cell: (id) => id !== undefined && id !== null && whole.text(toText(id)),
    bytes: whole.bytes,
  };
  const testFor = (name: string) => (name === 'eventUUID' ? asId : skipped.has(name) ? undefined : inValue);
  const inTopFields: CellTest = {
    cell: (fields) => Object.entries(fields as ValueMap).some(([name, value]) => testFor(name)?.cell(value)),
  };
  return (batch) => {
    const tests: RowTest[] = [];
    for (const level of LEVELS) {
      for (const [name, column] of batch.columns(level)) {
        const test = level === 'top' ? testFor(name) : inValue;
        if (test) tests.push(rowTestOf(column, test));
      }
      const overflow = batch.overflow(level);
      if (overflow) tests.push(rowTestOf(overflow, level === 'top' ? inTopFields : inValue));
    }
    return anyOf(tests);
  };
}
