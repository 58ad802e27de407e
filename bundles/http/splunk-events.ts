// Splunk's clients wrap each event in an envelope: { time, host, source, sourcetype, index, event, fields }.
import { Batch, Decimal, HttpError, isValueMap, type ValueMap } from 'keelson';
import type { Charset } from 'keelson/codec';
import { addAside, moveField, setAside, severityNamed } from 'keelson/event';
import { Column, LEVELS, editRecords, type Cell, type Field } from 'keelson/records';
import { isTime } from 'keelson/time';
import { MAX_RECORDS, tooManyRecords } from './body-decoder.js';

const [LF, CR] = Buffer.from('\n\r');
const BATCH_ROWS = 8192;
const SOURCES: readonly [key: string, place: Field][] = [
  ['host', ['logSource', 'host.name']],
  ['source', ['logSource', 'splunk.source']],
  ['sourcetype', ['logSource', 'splunk.sourcetype']],
  ['index', ['logSource', 'splunk.index']],
];

/** An envelope for each line of a raw body that is not empty. */
export function linesIn(body: Buffer, charset: Charset): Batch[] {
  const objection = body.length > 0 && charset.objectionTo(body);
  const { utf8: bytes, isValid } = charset.read(body);
  if (objection || !isValid) throw new HttpError(400, objection || charset.fault);
  const offsets: number[] = [];
  for (let start = bytes.toString('utf8', 0, 3) === '\ufeff' ? 3 : 0, next; start < bytes.length; start = next + 1) {
    next = bytes.indexOf(LF, start);
    if (next < 0) next = bytes.length;
    const end = bytes[next - 1] === CR ? next - 1 : next;
    if (end > start && offsets.push(start, end) > 2 * MAX_RECORDS) throw tooManyRecords();
  }
  const batches: Batch[] = [];
  for (let at = 0; at < offsets.length; at += 2 * BATCH_ROWS) {
    // Each batch counts all the bytes under it against the buffers, so it gets only its own.
    const own = offsets.slice(at, at + 2 * BATCH_ROWS);
    const spans = Int32Array.from(own, (offset) => offset - own[0]);
    batches.push(
      Batch.blank(own.length / 2).with('event', Column.spans(bytes.subarray(own[0], own.at(-1)), spans, '\n')),
    );
  }
  return batches;
}

/** The first row that has neither an event nor, as a metric may, fields alone. */
export function firstWithoutEvent(envelopes: Batch): number | undefined {
  const [events, fields] = [envelopes.column('event'), envelopes.column('fields')];
  for (let row = 0; row < envelopes.length; row++) if (!events?.has(row) && !fields?.has(row)) return row;
  return undefined;
}

/** `query` has the request's defaults for the envelope. */
export function eventsIn(envelopes: Batch, query: URLSearchParams): Batch {
  let batch = envelopes;
  for (const [key, place] of SOURCES) batch = moveField(batch.fill(key, query.get(key) ?? undefined), key, place);
  batch = moveField(batch.fill('time', query.get('time') ?? undefined), 'time', 'logTimestamp', asTimes);
  const [events, fields] = [batch.column('event'), batch.column('fields')];
  batch = batch.with('event', undefined).with('fields', undefined);
  if (events) batch = withEvents(batch, events);
  const asInfo = (cell: Cell) => ({ customInfo: isValueMap(cell) ? cell : { fields: cell } });
  return fields ? joined(Batch.from(fields.cells().map(asInfo)), batch) : batch;
}

/** Seconds since 1970, as a number or as text. */
function asTimes(seconds: Column): Column {
  const micros = new Float64Array(seconds.length);
  for (let row = 0; row < micros.length; row++) {
    const cell = seconds.get(row);
    const isNumeric =
      typeof cell === 'number' || cell instanceof Decimal || (typeof cell === 'string' && cell.trim() !== '');
    const time = isNumeric ? Math.round(Number(cell) * 1e6) : NaN;
    micros[row] = isTime(time) ? time : NaN;
  }
  return Column.times(micros);
}

/** An object gives its fields to the record, and anything else is the message. */
function withEvents(envelopes: Batch, events: Column): Batch {
  if (events.type) return joined(envelopes, Batch.blank(events.length).with('logMessage', events));
  const records = Batch.from(events.cells().map((cell) => (isValueMap(cell) ? cell : { logMessage: cell })));
  // Docker's driver calls the message `line`, and Splunk's own library writes the severity in lower case.
  const named = moveField(records, 'line', 'logMessage');
  return joined(
    envelopes,
    named.with(
      'severity',
      named.column('severity')?.map((cell) => severityNamed(cell) ?? cell),
    ),
  );
}

/** The envelope's fields join the event's. Of two with one name, the envelope's goes to `customInfo`. */
function joined(envelopes: Batch, events: Batch): Batch {
  let batch = events;
  for (const level of LEVELS) {
    for (const [name, column] of envelopes.columns(level)) {
      const field: Field = level === 'top' ? name : [level, name];
      const own = batch.column(field);
      const displaced = own && Column.combine([own, column], ([kept, cell]) => (isEmpty(kept) ? undefined : cell));
      batch = batch.fill(field, column);
      if (displaced) batch = setAside(batch, name, displaced);
    }
    const rare = envelopes.overflow(level);
    if (rare) batch = withRareFields(batch, rare);
  }
  return batch;
}

function withRareFields(events: Batch, rare: Column): Batch {
  return editRecords(events, (record, row) => {
    for (const [name, cell] of Object.entries(rare.get(row) ?? {}))
      addAside(record.customInfo as ValueMap, name, cell as Cell);
  });
}

function isEmpty(cell: Cell): boolean {
  return cell === undefined || cell === null || cell === '';
}
