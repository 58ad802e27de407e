import type { Batch, Context, Itinerary } from 'keelson';
import { seals } from 'keelson/audit';
import { CategorySplit, isAuditFlag, lookUp, shapeEvents, uuidsFor } from 'keelson/event';
import { Column, type Cell } from 'keelson/records';
import type { Sealer } from './sealer.js';
import type { GuardOptions } from './service.js';

/** For an event that a route has left without a category. */
const FALLBACK_CATEGORY = 'system';

/**
 * The users' routes stay in the itineraries, so a dead letter resumes at the route that failed. What follows them
 * therefore needs no more than the event itself; a watch only adds what a route may have wiped out.
 */
export function declareGuard(ctx: Context, sealer: Sealer, id: string, { routes, to }: GuardOptions): void {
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
      const [flags, intact, markers] = [part.column('audit'), sealer.intactSeals(part), sealer.markersIn(part)];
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
    await ctx.send(to, sealer.markerEventsFor(watched.missing(), 'dropped', watched.routes));
  }

  function check(batch: Batch): Batch {
    const { texts, routes: changedBy = id } = watches.claim(batch);
    const given = texts.map(seals.readSeal);
    // What a route made besides the event itself has no number, and so is no audit event.
    const restored = tidied(batch)
      .with('audit', Column.of(given.map(Boolean)))
      .with('signedLogMessage', Column.of(given.map((seal, row) => seal && texts[row])))
      .with('auditSequenceNo', Column.of(given.map((seal) => seal?.number)))
      .with('agentId', Column.of(given.map((seal) => seal?.agentId)))
      .fill('agentId', batch.column('agentId'));
    return sealer.countersign(restored, given, changedBy);
  }

  ctx.dispatch(id, sort, { sendsTo: [...named, ...['plain', 'flagged', 'watch'].map(step), to] });
  ctx.batchRoute(step('plain'), (batch) => {
    const events = tidied(batch);
    const flags = events.column('audit')?.map((flag) => (flag === undefined ? flag : false));
    return events.with('audit', flags);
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

/** Sealed events that are on their way through users' routes. */
class Watch {
  readonly events: Batch;
  /** The rows that have not come out yet, by their seal. */
  private readonly rowsBySeal = new Map<string, number>();
  private sealsByUuid: Map<Cell, string> | undefined;

  constructor(
    batch: Batch,
    readonly routes: string,
  ) {
    const texts = batch.column('signedLogMessage')!;
    // An event that was sent twice goes in once, or the second would be taken for something that a route made.
    this.events = batch.filter((row) => {
      const text = texts.get(row) as string;
      return !this.rowsBySeal.has(text) && Boolean(this.rowsBySeal.set(text, this.rowsBySeal.size));
    });
  }

  claimSeal(text: string): boolean {
    return this.rowsBySeal.delete(text);
  }

  /** The seal of an event that came out without it. */
  claimUuid(uuid: Cell): string | undefined {
    const uuids = this.events.column('eventUUID');
    this.sealsByUuid ??= new Map([...this.rowsBySeal].map(([text, row]) => [uuids?.get(row), text]));
    const text = this.sealsByUuid.get(uuid);
    return text !== undefined && this.claimSeal(text) ? text : undefined;
  }

  missing(): Batch {
    return this.events.select([...this.rowsBySeal.values()]);
  }
}

class Watches {
  private readonly open = new Set<Watch>();

  begin(events: Batch, routes: string): Watch {
    const watch = new Watch(events, routes);
    this.open.add(watch);
    return watch;
  }

  end(watch: Watch): void {
    this.open.delete(watch);
  }

  /** Notes that these rows came out. Gives each one's seal, or nothing for a row that a route added. */
  claim(batch: Batch): { texts: (string | undefined)[]; routes: string | undefined } {
    const [carried, uuids] = [batch.column('signedLogMessage'), batch.column('eventUUID')];
    const open = [...this.open];
    const claimed = new Set<string>();
    const texts = Array.from<string | undefined>({ length: batch.length });
    const unwatched: [row: number, text: string | undefined][] = [];
    let routes: string | undefined;
    const give = (row: number, text: string | undefined) => {
      if (text === undefined || claimed.has(text)) return;
      claimed.add(text);
      texts[row] = text;
    };
    for (let row = 0; row < batch.length; row++) {
      const cell = carried?.get(row);
      const text = typeof cell === 'string' ? cell : undefined;
      if (text !== undefined && claimed.has(text)) continue;
      const watch = text === undefined ? undefined : open.find((candidate) => candidate.claimSeal(text));
      if (watch) give(row, text);
      else unwatched.push([row, text]);
      routes ??= watch?.routes;
    }
    for (const [row, text] of unwatched) {
      let restored: string | undefined;
      const watch = open.find((candidate) => (restored = candidate.claimUuid(uuids?.get(row))));
      routes ??= watch?.routes;
      // A replayed dead letter has no watch.
      give(row, restored ?? text);
    }
    return { texts, routes };
  }
}
