import { HttpError } from 'keelson';
import type { Admin } from 'keelson/admin';
import { setKey } from 'keelson/records';
import type { EventFilter, Events } from '../server/service.js';
import type { Bars, EventList, RecordDetail } from './api.js';
import { detailOf, summaryOf } from './records.js';

const PAGE_EVENTS = 50;
const BARS = 90;

/** The answer of a view that needs the server, in a home without one. */
export function noServer(): HttpError {
  return new HttpError(501, 'no server is running in this container');
}

/** Looked up at each request: `ctx.use` would make the whole console wait for a server. */
function storeOf(container: Admin): Events {
  const events = container.service<Events>('events');
  if (!events) throw noServer();
  return events;
}

function filterOf(query: URLSearchParams): EventFilter {
  const fields: Record<string, string> = {};
  for (const pair of query.getAll('field')) {
    const [, name, value] = /^([^=]+)(?<![\s<>!])=(.*)$/s.exec(pair) ?? [];
    if (name === undefined)
      throw new HttpError(400, 'a filter is a name and a value, such as zone=eu; a comparison goes in the search box');
    if (Object.hasOwn(fields, name)) throw new HttpError(400, `${name} is asked to have two values at once`);
    setKey(fields, name, value);
  }
  const [text, where, since, until] = ['text', 'where', 'since', 'until'].map((name) => query.get(name) || undefined);
  return { text, where, since, until, fields, audit: query.has('audit') || undefined };
}

export async function eventList(container: Admin, query: URLSearchParams, signal: AbortSignal): Promise<EventList> {
  const page = { limit: PAGE_EVENTS, cursor: query.get('cursor') || undefined };
  const { events, next } = await storeOf(container).search({ ...filterOf(query), ...page }, signal);
  return { events: events.map(summaryOf), next };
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
