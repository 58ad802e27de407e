// eventlogcollector → eventlogserver → server:prepare → the user's pre-processing → server:persist
//   → server:store → the user's persistence and post-processing.
// The user's routes stand in itineraries, so a dead letter or a parked batch resumes at the route where it stopped.
import { Batch, type Context, type Itinerary } from 'keelson';
import { Column } from 'keelson/records';
import type { AuditService } from '../audit/service.js';
import { COLLECTOR, SERVER, handlings, type Handling, type ServerConfig } from './settings.js';
import type { Persistence } from './persistence.js';
import { preprocess, withUuids } from './preprocessing.js';

const PREPARE = 'server:prepare';
const CUSTOM = 'server:custom';
const PERSIST = 'server:persist';
const STORE = 'server:store';
const MARKERS = 'server:markers';
const SKIP = 'server:skip';
const POST = 'server:post';
const DONE = 'server:done';

/** Enough that every waiting request of a busy listener shares one sync. Senders bound the bytes. */
const STORE_WINDOW = 1024;

export function declareRoutes(ctx: Context<ServerConfig>, audit: AuditService, persistence: Persistence): void {
  const { config } = ctx;
  const split = handlings(config);
  const named = (list: 'custom' | 'post') => split.ways.flatMap(({ choice }) => choice[list]);

  ctx.dispatch(COLLECTOR, (batch) => [[batch, { via: [], to: [SERVER] }]], { sendsTo: [SERVER] });
  ctx.dispatch(SERVER, (batch) => [[batch, { via: [PREPARE], to: [CUSTOM] }]], { sendsTo: [PREPARE, CUSTOM] });
  ctx.batchRoute(PREPARE, (batch) =>
    preprocess(batch, config['preprocessing.eventCategory'], (count) => ctx.dropped('ping', count)),
  );
  audit.guard(ctx, CUSTOM, { routes: config['preprocessing.custom.routeid.*'], to: PERSIST });

  function* sort(batch: Batch): Iterable<[Batch, Itinerary]> {
    const { events, markers } = audit.separateMarkers(batch);
    if (markers.length > 0)
      yield [Batch.blank(markers.length).with('marker', Column.of(markers)), { via: [], to: [MARKERS] }];
    for (const [part, handling] of split.split(withUuids(events))) yield [part, itineraryOf(handling)];
  }
  ctx.dispatch(PERSIST, sort, { sendsTo: [MARKERS, STORE, SKIP, ...named('custom'), POST, DONE] });

  const window = { window: STORE_WINDOW };
  ctx.batchRoute(STORE, (batch, { reject }) => persistence.write(batch, reject), window);
  ctx.batchRoute(MARKERS, (batch) => persistence.keepMarkers(batch.column('marker')!.cells() as string[]), window);
  ctx.batchRoute(
    SKIP,
    async (batch) => {
      await persistence.leaveOut(batch, 'persistence.event.db.active');
      for (const [part, { custom }] of split.split(batch))
        if (custom.length === 0) ctx.dropped('not stored', part.length);
    },
    window,
  );
  ctx.dispatch(POST, (batch) => split.split(batch).map(([part, { post }]) => [part, { via: post, to: [DONE] }]), {
    sendsTo: [...named('post'), DONE],
  });
  ctx.batchRoute(DONE, () => {});
}

function itineraryOf({ isStored, custom, post }: Handling): Itinerary {
  const first = isStored ? STORE : SKIP;
  if (custom.length + post.length === 0) return { via: [], to: [first] };
  return { via: [first], to: [...custom, ...(post.length > 0 ? [POST] : [])] };
}
