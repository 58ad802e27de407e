import { HttpError, codeOf, toText, type ValueMap } from 'keelson';
import type { Admin } from 'keelson/admin';
import { getKey } from 'keelson/records';
import type { CountRow, EventFilter, EventSelection, Events } from '../server/service.js';
import { COUNTED_ROWS, EXPORTED_EVENTS, TAILED_EVENTS } from './api.js';
import type { Bars, CountTable, EventList, KnownFields, RecordDetail, TailPiece, TopValues } from './api.js';
import { cut, detailOf, fieldsOf, summaryOf } from './records.js';

const PAGE_EVENTS = 50;
const BARS = 90;
const TOP_VALUES = 10;
/** A field with more values than a count may have is counted in this many of the newest matches. */
const SAMPLED_EVENTS = 10_000;
/** What completion offers comes from this many of the newest events. */
const KNOWN = { events: 500, fields: 1000, values: 20, characters: 80 };

/** The answer of a view that needs the server, in a home without one. */
export function noServer(): HttpError {
  return new HttpError(501, 'no server is running in this container');
}

/** Looked up at each request: `ctx.use` would make the whole console wait for a server. */
export function storeOf(container: Admin): Events {
  const events = container.service<Events>('events');
  if (!events) throw noServer();
  return events;
}

export function filterOf(query: URLSearchParams): EventFilter & { now: number } {
  const [since, until] = ['since', 'until'].map((name) => query.get(name)?.trim() || undefined);
  const now = Number(query.get('at') ?? Date.now());
  if (!Number.isSafeInteger(now)) throw new HttpError(400, 'at must be a time in milliseconds since 1970');
  const lastId = query.has('last') ? Number(query.get('last')) : undefined;
  const audit = query.has('audit') || undefined;
  return { where: query.getAll('where'), inLabels: true, since, until, now, lastId, audit };
}

export function listIn(query: URLSearchParams, name: string): string[] {
  return [...new Set((query.get(name) ?? '').split(',').map((item) => item.trim()))].filter(Boolean);
}

function selectionOf(query: URLSearchParams): EventSelection & { now: number } {
  return { ...filterOf(query), oldestFirst: query.get('order') === 'oldest', around: query.get('around') ?? undefined };
}

export async function eventList(container: Admin, query: URLSearchParams, signal: AbortSignal): Promise<EventList> {
  const search = { ...selectionOf(query), limit: PAGE_EVENTS, cursor: query.get('cursor') || undefined };
  const store = storeOf(container);
  const lastId = search.lastId ?? (await store.lastId(signal));
  const { events, next } = await store.search({ ...search, lastId }, signal);
  return { events: events.map(summaryOf), next, pin: { at: String(search.now), last: String(lastId) } };
}

export async function* eventTail(
  container: Admin,
  query: URLSearchParams,
  signal: AbortSignal,
): AsyncGenerator<TailPiece> {
  for await (const events of storeOf(container).follow({ ...filterOf(query), limit: PAGE_EVENTS }, signal)) {
    const newest = events.slice(-TAILED_EVENTS).reverse();
    yield { events: newest.map(summaryOf), skipped: events.length - newest.length };
  }
}

export function eventExport(container: Admin, query: URLSearchParams, signal: AbortSignal): AsyncGenerator<string> {
  const [format, limit] = [query.get('format') as 'csv' | 'json', query.has('around') ? PAGE_EVENTS : EXPORTED_EVENTS];
  return storeOf(container).export({ ...selectionOf(query), format, limit, select: listIn(query, 'fields') }, signal);
}

export async function knownFields(container: Admin, signal: AbortSignal): Promise<KnownFields> {
  const { events } = await storeOf(container).search({ limit: KNOWN.events }, signal);
  const known = new Map<string, Set<string>>();
  for (const [name, value, isJson] of events.flatMap((event) => fieldsOf(event))) {
    if (!known.has(name) && known.size < KNOWN.fields) known.set(name, new Set());
    const values = known.get(name);
    if (values && !isJson && values.size < KNOWN.values && value.length <= KNOWN.characters) values.add(value);
  }
  return [...known].map(([name, values]) => [name, [...values]]);
}

export async function topValues(container: Admin, query: URLSearchParams, signal: AbortSignal): Promise<TopValues> {
  const name = query.get('by')?.trim() ?? '';
  const [store, filter] = [storeOf(container), filterOf(query)];
  let sampled: number | undefined;
  const counted = await store
    .count({ ...filter, by: [name], top: TOP_VALUES }, signal)
    .catch(async (error: unknown) => {
      if (codeOf(error) !== 'TOO_MANY_GROUPS') throw error;
      const { events } = await store.search({ ...filter, select: [name], limit: SAMPLED_EVENTS }, signal);
      sampled = events.length;
      return mostFrequent(events, name);
    });
  const rows = counted.map((row) => {
    const values = [getKey(row, name) ?? []].flat();
    const items = values.map((value) => cut(value ?? 'null'));
    const isSearchable = values.every((value, index) => typeof value !== 'object' && toText(value) === items[index]);
    return { items, count: row.count, isSearchable };
  });
  return { rows, sampled };
}

function mostFrequent(events: readonly ValueMap[], name: string): CountRow[] {
  const rows = new Map<string, CountRow>();
  for (const event of events) {
    const text = toText(getKey(event, name) ?? null);
    rows.set(text, { ...event, count: (rows.get(text)?.count ?? 0) + 1 });
  }
  return [...rows.values()].sort((a, b) => b.count - a.count).slice(0, TOP_VALUES);
}

export async function countTable(container: Admin, query: URLSearchParams, signal: AbortSignal): Promise<CountTable> {
  const [by, every, top] = [listIn(query, 'by'), query.get('every')?.trim() || undefined, query.get('top')];
  const counted = await storeOf(container).count(
    { ...filterOf(query), by, every, top: top ? Number(top) : undefined },
    signal,
  );
  const columns = [...(every ? ['time'] : []), ...by];
  const rows = counted.slice(0, COUNTED_ROWS).map((row) => ({
    cells: columns.map((name) => cut(getKey(row, name) ?? '(none)')),
    count: row.count,
  }));
  return { columns, rows, total: counted.length };
}

export function eventHistogram(container: Admin, query: URLSearchParams, signal: AbortSignal): Promise<Bars> {
  return storeOf(container).histogram({ ...filterOf(query), bars: BARS }, signal);
}

export async function eventDetail(
  container: Admin,
  query: URLSearchParams,
  signal: AbortSignal,
): Promise<RecordDetail> {
  const event = await storeOf(container).get(query.get('id') ?? '', signal);
  if (!event) throw new HttpError(404, 'the store has no such event');
  return detailOf(event);
}
