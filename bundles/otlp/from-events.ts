// Sorts the fields of events into the parts of OTLP's messages, a column at a time.
import { Batch, toText, isValueMap, type Value, type ValueMap } from 'keelson';
import { addAside, setAside, severityNamed } from 'keelson/event';
import { Column, MAP_NAMES, editRecords, onlyIn, type Cell, type Field } from 'keelson/records';
import { EXTRA, FIELD_ATTRIBUTES, PROCESS_PID, SERVICE_NAME, SEVERITY_NUMBERS, SOURCE, severityOf } from './names.js';
import { MOST_UINT64 } from './values.js';

/** Gives the cells that are fit for a place in the message, in the form that it needs, and leaves the others absent. */
type Convert = (column: Column) => Column;

const eachCell =
  (convert: (value: Value) => Cell): Convert =>
  (column) =>
    column.map((cell) => (cell === undefined ? undefined : convert(cell)));
const countIn = (cell: Cell) => (typeof cell === 'number' && cell >>> 0 === cell ? cell : undefined);
const matching = (pattern: RegExp, convert: (text: string) => Cell = String) =>
  eachCell((value) => (typeof value === 'string' && pattern.test(value) ? convert(value) : undefined));

const asItIs: Convert = (column) => column;
const asMap = eachCell((value) => (isValueMap(value) ? value : undefined));
const asCount = eachCell(countIn);
const asText: Convert = (column) =>
  column.type === 'text' ? column : column.map((cell) => (typeof cell === 'string' ? cell : undefined));
const asPid = matching(/^[1-9]\d{0,14}$/, Number);
const [asTraceId, asSpanId] = [matching(/^(?!0+$)[\da-f]{32}$/), matching(/^(?!0+$)[\da-f]{16}$/)];

function nanosIn(cell: Cell): bigint | undefined {
  if (typeof cell !== 'bigint' && !Number.isSafeInteger(cell)) return undefined;
  const nanos = BigInt(cell as bigint | number);
  return nanos > 0n && nanos <= MOST_UINT64 ? nanos : undefined;
}

function asTime(column: Column): Column {
  const micros = new Float64Array(column.length);
  for (let row = 0; row < micros.length; row++) {
    const time = column.time(row);
    micros[row] = time > 0 && time < 2 ** 64 / 1000 ? time : NaN;
  }
  return Column.times(micros);
}

/** The time in a column of `asTime`. */
export function nanosAt(times: Column, row: number): bigint | undefined {
  return times.has(row) ? BigInt(times.time(row)) * 1000n : undefined;
}

/** The fields of a batch that have not been given a place yet. */
class Remainder {
  constructor(public batch: Batch) {}

  take(field: Field, convert: Convert): Column {
    const { batch } = this;
    const column = batch.column(field);
    if (!column) return Column.constant(batch.length, undefined);
    const taken = convert(column);
    const rows: number[] = [];
    if (taken.countPresent() < column.countPresent())
      for (let row = 0; row < batch.length; row++) if (!taken.has(row)) rows.push(row);
    this.batch = batch.with(field, rows.length > 0 ? onlyIn(rows, column) : undefined);
    return taken;
  }

  /** Gives an entry of `logSource` OpenTelemetry's name, in the rows where that is free. */
  rename(from: string, to: string, convert: Convert): void {
    const own = this.batch.column(['logSource', to]);
    const whereFree: Convert = (column) =>
      own
        ? Column.combine([own, convert(column)], ([kept, cell]) => (kept === undefined ? cell : undefined))
        : convert(column);
    const taken = this.take(['logSource', from], whereFree);
    if (taken.countPresent() === 0) return;
    const both = own ? Column.combine([own, taken], ([kept, cell]) => cell ?? kept) : taken;
    this.batch = this.batch.with(['logSource', to], both);
  }
}

export type Parts = ReturnType<typeof partsOf>;

/** In `rest`, the entries of `logSource` are the resource's attributes, and those of `customInfo` the record's. */
export function partsOf(events: Batch) {
  const hasWholeMaps = MAP_NAMES.some((name) => events.levels.top.column(name));
  const left = new Remainder(
    hasWholeMaps ? Batch.from(events.records()).withOpenMaps() : events.withComputed(undefined),
  );
  const envelope = takeEnvelope(left);
  const record = {
    ...takeTimes(left),
    ...takeSeverity(left),
    body: left.take('logMessage', asItIs),
    traceId: left.take('correlationId', asTraceId),
    spanId: left.take(['customInfo', EXTRA.spanId], asSpanId),
    flags: left.take(['customInfo', EXTRA.flags], asCount),
    dropped: left.take(['customInfo', EXTRA.dropped], asCount),
    eventName: left.take('eventType', eachCell(toText)),
  };
  return { envelope, record, rest: withFieldsAsAttributes(left.batch) };
}

function takeEnvelope(left: Remainder) {
  left.rename(SOURCE.app, SERVICE_NAME, asText);
  left.rename(SOURCE.process, PROCESS_PID, asPid);
  const take = (key: string, convert: Convert) => left.take(['logSource', key], convert);
  return {
    schemaUrl: take(SOURCE.schema, asText),
    dropped: take(SOURCE.dropped, asCount),
    scopeName: take(SOURCE.scope, asText),
    scopeVersion: take(SOURCE.scopeVersion, asText),
    scopeAttributes: take(SOURCE.scopeAttributes, asMap),
    scopeDropped: take(SOURCE.scopeDropped, asCount),
    scopeSchemaUrl: take(SOURCE.scopeSchema, asText),
  };
}

// A route may have changed the time or the severity since they came in, and then the finer value is out of date.

function takeTimes(left: Remainder) {
  const time = left.take('logTimestamp', asTime);
  const ifCurrent = (cell: Cell, row: number) => {
    const [exact, nanos] = [nanosIn(cell), nanosAt(time, row)];
    return exact && nanos && exact - nanos < 1_000_000n && nanos - exact < 1_000_000n ? exact : undefined;
  };
  const agentTime = left.batch.column('agentTimestamp');
  return {
    time,
    exactTime: left.take(['customInfo', EXTRA.time], (column) => Column.of(column.cells().map(ifCurrent))),
    observedTime: left.take(['customInfo', EXTRA.observedTime], eachCell(nanosIn)),
    agentTime: agentTime ? asTime(agentTime) : Column.constant(time.length, undefined),
  };
}

function takeSeverity(left: Remainder) {
  const severity = left.take('severity', asText);
  const named = severity.map(severityNamed);
  const takeIf = (key: string, isCurrent: (cell: Cell, named: Cell) => boolean) =>
    left.take(['customInfo', key], (column) =>
      Column.combine([column, named], ([cell, name]) => (isCurrent(cell, name) ? cell : undefined)),
    );
  const exactNumber = takeIf(EXTRA.severityNumber, (cell, name) => !!name && severityOf(countIn(cell) ?? 0) === name);
  const exactText = takeIf(
    EXTRA.severityText,
    (cell, name) => typeof cell === 'string' && (severityNamed(cell) ?? name) === name,
  );
  return {
    severityNumber: Column.combine(
      [exactNumber, named],
      ([exact, name]) => exact ?? SEVERITY_NUMBERS.get(name as string),
    ),
    severityText: Column.combine([exactText, severity], ([exact, text]) => exact ?? text),
  };
}

const ATTRIBUTE_OF = new Map(FIELD_ATTRIBUTES);

function withFieldsAsAttributes(rest: Batch): Batch {
  let batch = rest;
  for (const [field, column] of rest.columns()) batch = setAside(batch, ATTRIBUTE_OF.get(field) ?? field, column);
  const overflow = rest.overflow();
  if (!overflow) return batch;
  return editRecords(batch, (event, row) => {
    for (const [field, value] of Object.entries((overflow.get(row) ?? {}) as ValueMap))
      addAside(event.customInfo as ValueMap, ATTRIBUTE_OF.get(field) ?? field, value);
  });
}
