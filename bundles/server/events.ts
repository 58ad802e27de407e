import { BadQuery, MAX_LIMIT, checkText, countOf, criteriaOf, readCursor, writeCursor } from './search/query.js';
import type { Events } from './service.js';
import type { Store } from './store/store.js';
import { parseEvent } from './store/stored-event.js';
import { explainFailure } from './store/target.js';

export const USUAL_LIMIT = 50;

export function eventsService(store: Store): Events {
  const explained = (signal: AbortSignal | undefined) => (error: unknown) => {
    signal?.throwIfAborted();
    if (error instanceof Error && error.name === 'PatternTooSlow') throw new BadQuery(error.message);
    throw new Error(explainFailure(store.target, error), { cause: error });
  };
  return {
    async get(eventUUID, signal) {
      checkText(eventUUID);
      const json = await store.read('getEvent', [eventUUID], { signal }).catch(explained(signal));
      return json === undefined ? undefined : parseEvent(json);
    },
    async search(query, signal) {
      const limit = countOf('limit', query.limit, USUAL_LIMIT, MAX_LIMIT);
      const cursor = query.cursor === undefined ? undefined : readCursor(query.cursor);
      const { events, next } = await store
        .read('searchEvents', [criteriaOf(query), limit, cursor], { signal })
        .catch(explained(signal));
      return { events: events.map(parseEvent), ...(next && { next: writeCursor(next) }) };
    },
    async histogram(query, signal) {
      const bars = countOf('bars', query.bars, 60, 1000);
      return store.read('countEvents', [criteriaOf(query), bars], { signal }).catch(explained(signal));
    },
  };
}
