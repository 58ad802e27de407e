import { isDeepStrictEqual } from 'node:util';
import { Retry, isValueMap, messageOf, toJson, type Batch, type BatchCall, type Context, type ValueMap } from 'keelson';
import type { Counter } from 'keelson/admin';
import { isDerivedUuid } from 'keelson/event';
import { untilStopped } from 'keelson/net';
import { MAP_NAMES } from 'keelson/records';
import type { AuditService } from '../audit/service.js';
import type { KeptHeads } from './audit/kept-heads.js';
import { startOf, type Cells, type Insertion } from './store/database.js';
import { rowsOf } from './store/rows.js';
import type { Store } from './store/store.js';
import { parseEvent } from './store/stored-event.js';
import { explainFailure } from './store/target.js';
import type { Change } from './store/writer.js';

/** @limit Server | An event, as JSON | {bytes} | It becomes a dead letter. */
const MAX_EVENT_BYTES = 32 * 2 ** 20;
const MAX_ROWS = 8192;
/** The JSON of more rows needs buffers of many megabytes, which leave holes in the heap that nothing else fits. */
const PIECE_ROWS = 1024;

type Reject = BatchCall['reject'];

/** Writes to the store for one version of the server, and turns what goes wrong into retries and dead letters. */
export class Persistence {
  private readonly stored: Counter;
  private readonly repeated: Counter;
  private readonly answered: ReturnType<typeof untilStopped>;

  constructor(
    private readonly ctx: Context,
    private readonly store: Store,
    private readonly audit: AuditService,
    private readonly keeper: KeptHeads,
  ) {
    this.stored = ctx.counter('stored_events_total', 'Events that the server has added to its store.');
    this.repeated = ctx.counter('repeated_events_total', 'Events that the server did not add, since it had them.');
    this.answered = untilStopped(ctx.signal);
  }

  async write(events: Batch, reject: Reject): Promise<void> {
    if (events.length > MAX_ROWS) return this.writeInHalves(events, reject);
    const pieces = Array.from({ length: Math.ceil(events.length / PIECE_ROWS) }, (_, piece) => {
      const first = piece * PIECE_ROWS;
      const rows = events.slice(first, Math.min(first + PIECE_ROWS, events.length));
      return this.writePiece(rows, (row, error) => reject(first + row, error));
    });
    // A retry must not begin while a piece is under way.
    await Promise.allSettled(pieces);
    await Promise.all(pieces);
  }

  private async writePiece(events: Batch, reject: Reject): Promise<void> {
    const rows = rowsOf(events);
    const hasAudit = rows.audit.includes(1);
    let insertion: Insertion;
    try {
      if (rows.events.bytes.length > MAX_EVENT_BYTES) checkSizes(rows.events);
      insertion = await this.commit({ rows });
    } catch (error) {
      if (error instanceof Retry) throw error;
      if (events.length > 1) return this.writeInHalves(events, reject);
      await this.leaveOut(events, 'the store refused it');
      return reject(0, error);
    }
    await this.settle(events, insertion, reject);
    void this.index();
    if (hasAudit) await this.keepHeads(events);
  }

  /** Notes sealed events that will not be stored, so that they are not taken for a gap. */
  leaveOut(events: Batch, why: string): Promise<void> {
    return this.keepMarkers(this.audit.markersFor(events, 'dropped', why));
  }

  async keepMarkers(markers: string[]): Promise<void> {
    if (markers.length > 0) await this.commit({ markers });
  }

  index(): Promise<void> {
    return this.store.index().catch((error: unknown) => {
      if (!this.ctx.signal.aborted) this.ctx.log.warn(`text filters were not built: ${this.explain(error)}`);
    });
  }

  explain(error: unknown): string {
    return explainFailure(this.store.target, error);
  }

  /** Whatever is not the fault of the rows is tried again: a wrong password must hold events up, not discard them. */
  private async commit(change: Change): Promise<Insertion> {
    try {
      const insertion = await this.answered(this.store.commit(change));
      this.ctx.problem(undefined);
      return insertion;
    } catch (error) {
      if ((error as Error).name === 'RowsRefused') throw new Error(this.explain(error), { cause: error });
      if (!this.ctx.signal.aborted) this.ctx.problem(this.explain(error));
      throw new Retry(this.explain(error), { cause: error });
    }
  }

  /** After the commit, so that no head is ahead of the store, and before the events are acknowledged. */
  private async keepHeads(events: Batch): Promise<void> {
    await this.keeper.advance(this.audit.headsOf(events)).catch((cause: unknown) => {
      const problem = `the heads of the audit chains cannot be saved: ${messageOf(cause)}`;
      this.ctx.problem(problem);
      throw new Retry(problem, { cause });
    });
  }

  private async writeInHalves(events: Batch, reject: Reject): Promise<void> {
    const half = events.length >> 1;
    await this.write(events.slice(0, half), reject);
    await this.write(events.slice(half), (row, error) => reject(half + row, error));
  }

  /** Tells replays from other events that have a stored UUID. */
  private async settle(events: Batch, { added, clashes }: Insertion, reject: Reject): Promise<void> {
    this.stored.add(added);
    const resealed: number[] = [];
    let refused = 0;
    for (const [row, json] of clashes.sort((a, b) => a[0] - b[0])) {
      const [stored, event] = [parseEvent(json), parseEvent(toJson(events.record(row)))];
      if (stored.signedLogMessage !== event.signedLogMessage) resealed.push(row);
      const field = firstDifference(stored, event);
      if (field === undefined) continue;
      refused++;
      reject(
        row,
        new Error(`another event is stored with the eventUUID ${toJson(event.eventUUID!)}: its ${field} differs`),
      );
    }
    this.repeated.add(events.length - added - refused);
    if (resealed.length > 0) await this.keepMarkers(this.audit.markersFor(events.select(resealed), 'duplicate', ''));
  }
}

function checkSizes(events: Cells): void {
  for (const [row, end] of events.ends.entries()) {
    const bytes = end - startOf(events, row);
    if (bytes > MAX_EVENT_BYTES) throw new Error(`the event has ${bytes} bytes as JSON, and the limit is 32 MB`);
  }
}

/** What an agent or server adds anew each time that a source sends an event. */
const ADDED_ON_THE_WAY = new Set([
  'agentId',
  'agentTimestamp',
  'serverTimestamp',
  'auditSequenceNo',
  'signedLogMessage',
  'logSource.host.name',
  'logSource.process.id',
  'logSource.kafka.topic',
  'logSource.kafka.partition',
  'logSource.kafka.offset',
  'logSource.kafka.key',
  'logSource.kafka.headers',
]);

/** The first field which shows that two events with one UUID are not the same event sent twice. */
function firstDifference(stored: ValueMap, event: ValueMap): string | undefined {
  // Such a UUID stands for one record of one source, whatever a route made of it this time.
  if (isDerivedUuid(event.eventUUID)) return undefined;
  const [before, now] = [fieldsOf(stored), fieldsOf(event)];
  return [...before.keys(), ...now.keys()].find(
    (name) => !ADDED_ON_THE_WAY.has(name) && !isDeepStrictEqual(before.get(name), now.get(name)),
  );
}

function fieldsOf(event: ValueMap): Map<string, unknown> {
  const fields = new Map<string, unknown>(Object.entries({ audit: false, ...event }));
  for (const name of MAP_NAMES) {
    const map = event[name];
    if (!isValueMap(map)) continue;
    fields.delete(name);
    for (const [key, value] of Object.entries(map)) fields.set(`${name}.${key}`, value);
  }
  return fields;
}
