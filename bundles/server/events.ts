import { setTimeout as delay } from 'node:timers/promises';
import { Batch, type Context, type Format, type Value, type ValueMap } from 'keelson';
import type { Admin } from 'keelson/admin';
import { setKey } from 'keelson/records';
import { whenAborted } from 'keelson/tasks';
import { formatTime } from 'keelson/time';
import type { Position } from './store/heads.js';
import { CSV_FIELDS, csvWriter, jsonLines, selected } from './export.js';
import { BadQuery } from './search/bad-query.js';
import {
  MAX_LIMIT,
  USUAL_LIMIT,
  checkText,
  countOf,
  criteriaOf,
  groupingOf,
  namesOf,
  readCursor,
  writeCursor,
} from './search/query.js';
import type { Criteria } from './search/scan.js';
import type { StoredPage } from './search/search.js';
import type * as Service from './service.js';
import type { Store } from './store/store.js';
import { parseEvent, parseJson } from './store/stored-event.js';
import { explainFailure } from './store/target.js';
import type { CallOptions, Thread } from './store/thread.js';

const STREAMED_ROWS = 5000;
/** Other servers may share the database, so a follower has to ask. */
const FOLLOW_EVERY_MS = 200;

export class EventsService implements Service.Events {
  constructor(
    private readonly store: Store,
    private readonly admin: Admin,
    private readonly send: Context['send'],
  ) {}

  async get(eventUUID: string, signal?: AbortSignal): Promise<ValueMap | undefined> {
    checkText(eventUUID);
    const json = await this.read('getEvent', [eventUUID], { signal });
    return json === undefined ? undefined : parseEvent(json);
  }

  async search(query: Service.EventQuery, signal?: AbortSignal): Promise<Service.EventPage> {
    const { around, oldestFirst = false } = query;
    const [criteria, shape] = [criteriaOf(query), shaperOf(query.select)];
    const limit = countOf('limit', query.limit, USUAL_LIMIT, MAX_LIMIT);
    if (around !== undefined) {
      checkText(around);
      if (query.cursor !== undefined) throw new BadQuery('around gives one page, so it takes no cursor');
      const events = await this.read('eventsAround', [criteria, limit, around], { signal });
      return { events: shape(oldestFirst ? events.reverse() : events) };
    }
    const cursor = query.cursor === undefined ? undefined : readCursor(query.cursor);
    const { events, next } = await this.read('searchEvents', [criteria, limit, { cursor, oldestFirst }], { signal });
    return { events: shape(events), ...(next && { next: writeCursor(next) }) };
  }

  /** All pages of a search, for a limit of any size. Returns whether more events match. */
  async *pages(query: Omit<Service.EventQuery, 'cursor'>, signal: AbortSignal): AsyncGenerator<ValueMap[], boolean> {
    if (query.around === undefined) {
      const limit = countOf('limit', query.limit, USUAL_LIMIT);
      return yield* this.pagesOf(criteriaOf(query), { ...query, limit }, signal);
    }
    yield (await this.search(query, signal)).events;
    return false;
  }

  lastId(signal?: AbortSignal): Promise<number> {
    return this.read('newestId', [], { signal });
  }

  async histogram(query: Service.HistogramQuery, signal?: AbortSignal): Promise<Service.EventHistogram> {
    return this.read('histogramOf', [criteriaOf(query), countOf('bars', query.bars, 60, 1000)], { signal });
  }

  async count(query: Service.CountQuery, signal?: AbortSignal): Promise<Service.CountRow[]> {
    const grouping = groupingOf(query);
    const { times, counts, values } = await this.read('countEvents', [criteriaOf(query), grouping], { signal });
    const columns = values.map((list) => parseJson(list) as Value[]);
    return Array.from(counts, (count, index) => {
      const row: ValueMap = grouping.step === undefined ? {} : { time: formatTime(times[index]) };
      grouping.fields.forEach(({ name }, field) => setKey(row, name, columns[field][index]));
      row.count = count;
      return row as Service.CountRow;
    });
  }

  async *follow(query: Service.FollowQuery, signal: AbortSignal): AsyncGenerator<ValueMap[]> {
    const { around, until } = query as Service.EventSelection;
    if (around !== undefined || until !== undefined) throw new BadQuery('follow cannot go with around or until');
    const [criteria, shape] = [criteriaOf(query), shaperOf(query.select)];
    const limit = countOf('limit', query.limit, USUAL_LIMIT, MAX_LIMIT, 0);
    try {
      let lastId = await this.read('settledId', [], { signal });
      let { generation } = this.store;
      const earlier = limit > 0 && (await this.read('searchEvents', [{ ...criteria, lastId }, limit, {}], { signal }));
      yield earlier ? shape(earlier.events.reverse()) : [];
      for (;;) {
        const next = await this.read('eventsStored', [{ ...criteria, now: Date.now() }, lastId], { signal });
        ({ lastId } = next);
        if (next.events.length > 0) yield shape(next.events);
        if (next.isAll) await delay(FOLLOW_EVERY_MS, undefined, { signal });
        if (generation === this.store.generation) continue;
        // Another database has taken this one's place, and may have fewer rows.
        ({ generation } = this.store);
        lastId = Math.min(lastId, await this.read('settledId', [], { signal }));
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  async *export({ format, follow, ...given }: Service.ExportQuery, signal: AbortSignal): AsyncGenerator<string> {
    if (format !== 'csv' && format !== 'json') throw new BadQuery('format must be csv or json');
    const names = given.select?.length ? namesOf('fields', given.select) : undefined;
    const query = { ...given, select: format === 'csv' ? (names ?? CSV_FIELDS) : names };
    const write =
      format === 'csv' ? await csvWriter(this.admin.service<Format>('format.csv'), query.select!) : jsonLines;
    for await (const events of follow ? this.follow(query, signal) : this.pages(query, signal)) yield write(events);
  }

  async planReplay(filter: Service.EventFilter, signal?: AbortSignal): Promise<Service.ReplayPlan> {
    const criteria = await this.settled(filter, signal);
    const { counts } = await this.read('countEvents', [criteria, groupingOf({})], { signal });
    return { matches: counts[0], lastId: criteria.lastId };
  }

  async *replay(
    { to, via = [], ...query }: Service.ReplayQuery,
    signal: AbortSignal,
  ): AsyncGenerator<Service.ReplayProgress> {
    const ids = [...via, to];
    const deployed = this.admin.routes(true).flatMap(({ id, owner }) => (owner === undefined ? [] : id));
    const missing = ids.find((id) => !deployed.includes(id));
    if (missing !== undefined) throw new BadQuery(`route ${missing} is not deployed`);
    const limit = countOf('limit', query.limit, Infinity, Infinity, 0);
    // What the replay itself brings into the store must not be sent again.
    const criteria = await this.settled(query, signal);
    const failures = () =>
      this.admin.routes().reduce((sum, { id, failed }) => sum + (ids.includes(id) ? failed : 0), 0);
    const [aborted, failedBefore] = [whenAborted(signal), failures()];
    let sent = 0;
    for await (const events of this.pagesOf(criteria, { limit, oldestFirst: true }, signal)) {
      await Promise.race([this.send({ via, to: [to] }, Batch.from(events)), aborted]);
      signal.throwIfAborted();
      yield { sent: (sent += events.length), failed: failures() - failedBefore };
    }
  }

  /** Criteria that no event which is stored later can meet. */
  private async settled(filter: Service.EventFilter, signal: AbortSignal | undefined): Promise<Criteria> {
    const criteria = criteriaOf(filter);
    return { ...criteria, lastId: Math.min(criteria.lastId, await this.read('settledId', [], { signal })) };
  }

  private async *pagesOf(
    criteria: Criteria,
    { limit, oldestFirst = false, select }: Service.EventSelection & { limit: number },
    signal: AbortSignal,
  ): AsyncGenerator<ValueMap[], boolean> {
    const shape = shaperOf(select);
    for (let left = limit, cursor: Position | undefined; left > 0;) {
      const rows = Math.min(left, STREAMED_ROWS);
      const page: StoredPage = await this.read('searchEvents', [criteria, rows, { cursor, oldestFirst }], { signal });
      yield shape(page.events);
      if (!page.next) return false;
      [left, cursor] = [left - page.events.length, page.next];
    }
    return true;
  }

  private readonly read: Thread['call'] = (name, args, options?: CallOptions) =>
    this.store.read(name, args, options).catch((error: unknown) => {
      options?.signal?.throwIfAborted();
      const { name: kind, message, code } = error as NodeJS.ErrnoException;
      if (kind === 'PatternTooSlow' || kind === 'BadQuery') throw new BadQuery(message, code);
      throw new Error(explainFailure(this.store.target, error), { cause: error });
    });
}

function shaperOf(select: readonly string[] = []): (stored: string[]) => ValueMap[] {
  const names = namesOf('fields', select);
  return (stored) => (names.length === 0 ? stored.map(parseEvent) : selected(stored.map(parseEvent), names));
}
