// The summaries of blocks as the store keeps them, and what they tell of each row. A trigger removes the summary of a
// block whose rows change, and a block without one is simply read, so no answer ever depends on them.
import type { ValueMap } from 'keelson';
import { fold, matchingRecords, valuesAt, type Condition, type FieldPath } from 'keelson/event';
import { asBuffer, viewOf } from 'keelson/records';
import { release, type Sql } from '../store/database.js';
import { parseEvent } from '../store/stored-event.js';
import { Dictionary, NEWLINE } from './dictionary.js';
import { SummaryBuilder, type FieldColumn, type FieldNames } from './summary-builder.js';

/** Stored: a part's number is the block's last ID times this, plus its place. The schema's triggers know it too. */
const PLACES = 256;
const [TIMES, IDS, FIRST_COLUMN] = [0, 1, 2];
const REMEMBERED_BYTES = 2 ** 21;
const JOINED_ROWS = 1024;
const [QUOTE, BACKSLASH] = Buffer.from('"\\');
const NOTHING = new Uint8Array();

export interface NewSummary {
  firstId: number;
  lastId: number;
  /** Of each row. The IDs are left out if none is missing. */
  times: Float64Array;
  ids: Float64Array | undefined;
  names: FieldNames;
  columns: FieldColumn[];
}

/** Does nothing if rows were deleted since they were read, or if another server has cut the block otherwise. */
export async function storeSummary({ query, dialect }: Sql, summary: NewSummary): Promise<void> {
  const { firstId, lastId, times, ids, names, columns } = summary;
  if (dialect.lockSummaries) await query(dialect.lockSummaries);
  const added = await query(
    `INSERT INTO summaries SELECT last_id, first_id, CAST($3 AS bigint), $4 FROM text_blocks WHERE first_id = $1 AND last_id = $2
    AND (SELECT count(*) FROM events WHERE id BETWEEN $1 AND $2) = $3 ON CONFLICT DO NOTHING RETURNING last_id`,
    firstId,
    lastId,
    times.length,
    JSON.stringify(names),
  );
  if (added.length === 0) return;
  const numbers = [times, ids].map((list) => ({
    dictionary: NOTHING,
    codes: new Uint8Array(list?.buffer ?? new ArrayBuffer(0)),
  }));
  const parts = [...numbers, ...columns];
  const rows = parts.map((_, place) => `(CAST($1 AS bigint) + ${place}, $${2 * place + 2}, $${2 * place + 3})`);
  await query(
    `INSERT INTO summary_parts VALUES ${rows.join()}`,
    lastId * PLACES,
    ...parts.flatMap(({ dictionary, codes }) => [dictionary, codes]),
  );
}

/** As much of a stored summary as a search needs. */
export interface Summary {
  rows: number;
  names: FieldNames;
  /** By their place in `names.columns`. */
  columns: Map<number, FieldColumn>;
  idOf(this: void, row: number): number;
  times: Float64Array | undefined;
}

/** By the last IDs of their blocks. Each has the columns of these fields, and with `withTimes` the times. */
export async function readSummaries(
  { query, dialect }: Sql,
  lastIds: readonly number[],
  readers: readonly FieldReader[],
  withTimes: (lastId: number) => boolean,
): Promise<Map<number, Summary>> {
  const select = (parts: readonly number[]) =>
    query<
      [
        part: number,
        firstId: number,
        rows: number,
        names: string,
        dictionary: Uint8Array | null,
        codes: Uint8Array | null,
      ]
    >(
      `SELECT part, first_id, row_count, CASE WHEN part % ${PLACES} = ${IDS} THEN names END, dictionary, codes
      FROM summary_parts CROSS JOIN summaries
      WHERE part IN (SELECT value FROM ${dialect.list('$1')}) AND last_id = part / ${PLACES}`,
      parts,
    );
  const heads = await select(lastIds.map((lastId) => lastId * PLACES + IDS));
  const summaries = new Map<number, Summary>();
  const wanted: number[] = [];
  for (const [part, firstId, rows, json, , idBytes] of heads) {
    const [lastId, names, ids] = [(part - IDS) / PLACES, JSON.parse(json) as FieldNames, numbersIn(idBytes)];
    const idOf = ids.length > 0 ? (row: number) => ids[row] : (row: number) => firstId + row;
    summaries.set(lastId, { rows, names, columns: new Map(), idOf, times: undefined });
    const columns = new Set(readers.flatMap((reader) => reader.columnsIn(names)));
    const places = [...(withTimes(lastId) ? [TIMES] : []), ...Array.from(columns, (column) => FIRST_COLUMN + column)];
    wanted.push(...places.map((place) => lastId * PLACES + place));
  }
  const missing = new Set(wanted);
  for (const [part, , rows, , dictionary, codes] of wanted.length > 0 ? await select(wanted) : []) {
    const summary = summaries.get(Math.floor(part / PLACES))!;
    if (rows === summary.rows) missing.delete(part);
    if (part % PLACES === TIMES) summary.times = numbersIn(codes);
    else summary.columns.set((part % PLACES) - FIRST_COLUMN, { dictionary: dictionary!, codes: codes ?? NOTHING });
  }
  // Those have lost rows between the two statements.
  for (const part of missing) summaries.delete(Math.floor(part / PLACES));
  return summaries;
}

/** The same rows with columns for just these fields, however many values they have. It is quicker than parsing events. */
export async function summariseAnew(sql: Sql, stored: Summary, readers: readonly FieldReader[]): Promise<Summary> {
  const { rows, idOf } = stored;
  const skipped = { has: (name: string) => !readers.some((reader) => reader.mayLieIn(name)) };
  const builder = new SummaryBuilder(rows, skipped, { dictionaryBytes: Infinity, summaryBytes: Infinity });
  for (let row = 0; row < rows; row += JOINED_ROWS) {
    const text = await sql.joinedEvents(idOf(row), idOf(Math.min(row + JOINED_ROWS, rows) - 1));
    builder.add(text);
    release(text);
  }
  const { names, columns } = builder.finish();
  return { ...stored, names, columns: new Map(columns.entries()) };
}

function numbersIn(bytes: Uint8Array | null): Float64Array {
  return new Float64Array(new Uint8Array(bytes ?? []).buffer);
}

/** Only the event itself can tell. */
export const UNDECIDED = -1;
const ABSENT = -2;

/** Gives a number from 0 up for each record, which has at most that one field. */
type Judge = (records: ValueMap[], field: FieldPath) => number[];

/** Gives the same number for the field's own value, if that is a text without escapes, from its bytes. */
type TextJudge = (text: DataView, start: number, end: number) => number;

/** Judges one field in the rows of summaries. Each value is judged once, by the code that judges whole events. */
export class FieldReader {
  /** The field, at each of the groups of places that are tried in turn. */
  private readonly tries: FieldPath[];
  private readonly ifAbsent: number;
  private readonly known = new Map<string, { values: Dictionary; results: number[] }>();

  constructor(
    field: FieldPath,
    private readonly judge: Judge,
    private readonly judgeText?: TextJudge,
  ) {
    this.tries = field.places.map((paths) => ({ ...field, places: [paths] }));
    [this.ifAbsent] = judge([{}], field);
  }

  columnsIn(names: FieldNames): number[] {
    return this.tries.flatMap((field) => columnsFor(field, names) ?? []);
  }

  mayLieIn(name: string): boolean {
    return this.tries.some((field) => leadsTo(field, name));
  }

  /** With `verdicts`, only the rows that match are judged. */
  read(summary: Summary, verdicts?: Int32Array): Int32Array {
    let results: Int32Array | undefined;
    let rest = this.ifAbsent;
    for (const [attempt, field] of this.tries.entries()) {
      const columns = columnsFor(field, summary.names);
      if (!columns) {
        rest = UNDECIDED;
        break;
      }
      if (columns.length === 0) continue;
      const found = columns.map((column) => this.readColumn(summary, column, attempt, verdicts)).reduce(either);
      results = results?.map((result, row) => (result === ABSENT ? found[row] : result)) ?? found;
    }
    if (!results) return new Int32Array(summary.rows).fill(rest);
    for (let row = 0; row < results.length; row++) if (results[row] === ABSENT) results[row] = rest;
    return results;
  }

  private readColumn(summary: Summary, column: number, attempt: number, verdicts?: Int32Array): Int32Array {
    const { rows, names, columns } = summary;
    const { dictionary, codes: bytes } = columns.get(column)!;
    const judged = (isUsed?: Uint8Array) => this.judged(names.columns[column], asBuffer(dictionary), attempt, isUsed);
    const results = new Int32Array(rows);
    if (bytes.length === 0) return results.fill(judged()[1]);
    const codes = bytes.length === rows ? new Uint16Array(bytes) : new Uint16Array(new Uint8Array(bytes).buffer);
    const isUsed = verdicts && new Uint8Array(rows + 1);
    if (isUsed) for (let row = 0; row < rows; row++) if (verdicts[row] === YES) isUsed[codes[row]] = 1;
    const byCode = judged(isUsed);
    for (let row = 0; row < rows; row++) results[row] = byCode[codes[row]];
    return results;
  }

  /** The result for each code of a column. */
  private judged(name: string, lines: Buffer, attempt: number, isUsed: Uint8Array | undefined): number[] {
    const [key, field] = [`${attempt} ${name}`, this.tries[attempt]];
    let known = this.known.get(key);
    if (!known || known.values.lines.length > REMEMBERED_BYTES)
      this.known.set(key, (known = { values: new Dictionary(Infinity), results: [ABSENT] }));
    const { values, results } = known;
    const judgeText = field.places[0].includes(fold(name)) ? this.judgeText : undefined;
    const [view, byCode] = [viewOf(lines), [ABSENT]];
    const fresh: ValueMap[] = [];
    /** The codes whose results are among the remembered ones, each followed by its place there. */
    const waiting: number[] = [];
    for (let start = 0, end = 0, lastEscape = -1; end < lines.length; end++) {
      if (lines[end] === BACKSLASH) lastEscape = end;
      if (lines[end] !== NEWLINE) continue;
      if (isUsed?.[byCode.length] === 0) byCode.push(UNDECIDED);
      else if (judgeText && lines[start] === QUOTE && lastEscape < start)
        byCode.push(judgeText(view, start + 1, end - 1));
      else {
        const place = values.codeOf(view, start, end);
        // A key may have dots, so the whole path serves as one.
        if (place === results.length + fresh.length)
          fresh.push(parseEvent(`{${JSON.stringify(name)}:${lines.toString('utf8', start, end)}}`));
        waiting.push(byCode.push(UNDECIDED) - 1, place);
      }
      start = end + 1;
    }
    if (fresh.length > 0) {
      const [present, verdicts] = [valuesAt(fresh, field), this.judge(fresh, field)];
      for (const [index, value] of present.entries()) results.push(value === undefined ? ABSENT : verdicts[index]);
    }
    for (let at = 0; at < waiting.length; at += 2) byCode[waiting[at]] = results[waiting[at + 1]];
    return byCode;
  }
}

function leadsTo({ places: [paths] }: FieldPath, name: string): boolean {
  return paths.some((path) => `${path}.`.startsWith(`${fold(name)}.`));
}

/** `undefined` if the field may lie where the summary has no column. */
function columnsFor(field: FieldPath, names: FieldNames): number[] | undefined {
  const leads = (name: string) => leadsTo(field, name);
  if (!names.isComplete || names.unknown.some(leads) || names.maps.some((name) => field.places[0].includes(fold(name))))
    return undefined;
  return [...names.columns.keys()].filter((column) => leads(names.columns[column]));
}

/** A row with a value in both columns is left to its event. */
function either(first: Int32Array, second: Int32Array): Int32Array {
  return first.map((result, row) => (second[row] === ABSENT ? result : result === ABSENT ? second[row] : UNDECIDED));
}

/** In this order, `and` is the least of its parts and `or` the greatest. */
export const [NO, MAYBE, YES] = [0, 1, 2];

/** Tells for each row of a summary whether it matches. */
export type Verdicts = (summary: Summary) => Int32Array;

/** A word that is found in one of these is found in very many events, which then need not be read. */
const LABELS = ['severity', 'category', 'agentid'].map((name) => ({ name, places: [[name]] }));

/** `readers` gains those that the verdicts need. */
export function verdictsOf(condition: Condition, now: number, readers: FieldReader[]): Verdicts {
  switch (condition.kind) {
    case 'and':
    case 'or':
      return joined(
        condition.kind,
        condition.parts.map((part) => verdictsOf(part, now, readers)),
      );
    case 'not': {
      const part = verdictsOf(condition.part, now, readers);
      return (summary) => part(summary).map((verdict) => YES - verdict);
    }
    case 'text': {
      if (!condition.inLabels) return ({ rows }) => new Int32Array(rows).fill(MAYBE);
      const judge = (records: ValueMap[]) => verdictsOn(records, condition, now, MAYBE);
      return joined(
        'or',
        LABELS.map((field) => fieldVerdicts(field, readers, judge)),
      );
    }
    default:
      return fieldVerdicts(condition.field, readers, (records, field) =>
        verdictsOn(records, { ...condition, field }, now, NO),
      );
  }
}

function verdictsOn(records: ValueMap[], condition: Condition, now: number, otherwise: number): number[] {
  const verdicts = records.map(() => otherwise);
  for (const row of matchingRecords(condition, records, { now })) verdicts[row] = YES;
  return verdicts;
}

export function fieldVerdicts(field: FieldPath, readers: FieldReader[], judge: Judge): Verdicts {
  const reader = new FieldReader(field, judge);
  readers.push(reader);
  return (summary) => {
    const verdicts = reader.read(summary);
    for (let row = 0; row < verdicts.length; row++) if (verdicts[row] === UNDECIDED) verdicts[row] = MAYBE;
    return verdicts;
  };
}

export function joined(kind: 'and' | 'or', parts: readonly Verdicts[]): Verdicts {
  const isAnd = kind === 'and';
  return (summary) => {
    const verdicts = new Int32Array(summary.rows).fill(isAnd ? YES : NO);
    for (const part of parts) {
      const next = part(summary);
      for (let row = 0; row < next.length; row++)
        verdicts[row] = isAnd ? Math.min(verdicts[row], next[row]) : Math.max(verdicts[row], next[row]);
    }
    return verdicts;
  };
}
