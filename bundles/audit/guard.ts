import type { Batch, Context, Itinerary } from 'keelson';
import { seals } from 'keelson/audit';
import { CategorySplit, isAuditFlag, lookUp, shapeEvents, uuidsFor } from 'keelson/event';
import { Column } from 'keelson/records';
import type { Notary } from './notary.js';
import type { GuardOptions } from './service.js';
import { Watches } from './watches.js';

/** For an event that a route has left without a category. */
const FALLBACK_CATEGORY = 'system';

/**
 * The users' routes stay in the itineraries, so a dead letter resumes at the route that failed. What follows them
 * therefore needs no more than the event itself; a watch only adds what a route may have wiped out.
 */
export function declareGuard(ctx: Context, notary: Notary, id: string, { routes, to }: GuardOptions): void {
  const step = (name: string) => `${id}-${name}`;
  const split = new CategorySplit([routes], (kind) => lookUp(routes, kind) ?? []);
  const named = split.ways.flatMap(({ choice }) => choice);
  const through = (via: readonly string[], last: string): Itinerary => ({ via: [...via, step(last)], to: [to] });
  const watches = ctx.keep(step('watches'), () => new Watches());

  function* sort(batch: Batch): Iterable<[Batch, Itinerary]> {
    for (const [part, via] of split.split(batch)) {
      if (via.length === 0) {
        yield [part, { via, to: [to] }];
        continue;
      }
      const [flags, intact, markers] = [part.column('audit'), notary.intactSeals(part), notary.markersIn(part)];
      const kinds = part.partition((row) => {
        if (!isAuditFlag(flags?.get(row))) return 'plain';
        return intact[row] ? 'watch' : markers.has(row) ? 'marker' : 'flagged';
      });
      for (const [kind, events] of kinds) {
        if (kind === 'marker') yield [events, { via: [], to: [to] }];
        else yield [events, kind === 'watch' ? { via: [], to: [step(kind)] } : through(via, kind)];
      }
    }
  }

  async function watch(events: Batch, via: readonly string[]): Promise<void> {
    const watched = watches.begin(events, via.join(', '));
    try {
      await ctx.send(step('sealed'), watched.events);
    } finally {
      watches.end(watched);
    }
    await ctx.send(to, notary.markerEventsFor(watched.missing(), 'dropped', watched.routes));
  }

  function check(batch: Batch): Batch {
    const { texts, routes: changedBy = id } = watches.claim(batch);
    const given = texts.map(seals.readSeal);
    const sealOnly = (column: (seal: seals.Seal, row: number) => string | number | undefined) =>
      Column.of(given.map((seal, row) => seal && column(seal, row)));
    // What a route made besides the event itself has no number, and so is no audit event.
    const restored = tidied(batch)
      .with('audit', Column.of(given.map(Boolean)))
      .with(
        'signedLogMessage',
        sealOnly((_, row) => texts[row]),
      )
      .with(
        'auditSequenceNo',
        sealOnly((seal) => seal.number),
      )
      .with(
        'agentId',
        sealOnly((seal) => seal.agentId),
      )
      .fill('agentId', batch.column('agentId'));
    return notary.countersign(restored, given, changedBy);
  }

  ctx.dispatch(id, sort, { sendsTo: [...named, ...['plain', 'flagged', 'watch'].map(step), to] });
  ctx.batchRoute(step('plain'), (batch) => {
    const events = tidied(batch);
    return events.with(
      'audit',
      events.column('audit')?.map((flag) => (flag === undefined ? flag : false)),
    );
  });
  ctx.batchRoute(step('flagged'), (batch) => tidied(batch).with('audit', true));
  ctx.batchRoute(
    step('watch'),
    async (batch) => {
      await Promise.all(split.split(batch).map(([events, via]) => watch(events, via)));
    },
    { relay: true, sendsTo: [step('sealed'), to] },
  );
  ctx.dispatch(step('sealed'), (batch) => split.split(batch).map(([events, via]) => [events, through(via, 'check')]), {
    sendsTo: [...named, step('check'), to],
  });
  ctx.batchRoute(step('check'), check);
}

function tidied(batch: Batch): Batch {
  return shapeEvents(batch, FALLBACK_CATEGORY).fill('eventUUID', () => uuidsFor(batch));
}
