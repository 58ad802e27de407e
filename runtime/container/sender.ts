import { Retry } from '../common/passing-failure.js';
import { Deferred } from '../common/promises.js';
import { Batch } from '../records/batch.js';
import { isValueMap, toValue } from '../records/value.js';
import { toItinerary, type Destination, type Itinerary } from '../routing/itinerary.js';
import type { Router } from '../routing/router.js';
import { scopes, type Call, type Turn } from '../routing/scope.js';

interface Sending {
  itinerary: Itinerary;
  call: Call | undefined;
  turns: Set<Turn>;
}

interface Gathering extends Sending {
  records: object[];
  sent: Deferred;
}

/** `ctx.send`. Plain records that are sent in one go of the event loop travel as one batch. */
export class Sender {
  private readonly gatherings = new Map<string, Gathering>();

  constructor(
    private readonly router: Router,
    private readonly label: string,
  ) {}

  send(destination: Destination, records: Batch | object | readonly object[]): Promise<void> {
    const itinerary = toItinerary(destination);
    const { call, turn = { sends: 0 } } = scopes.getStore() ?? {};
    if (call) this.router.noteSending(call.routeId, itinerary);
    const way = `${itinerary.via.join()}>${itinerary.to.join()}`;
    let sent: Promise<void>;
    // A handler that has begun to send may finish. Any other is left to the next version.
    if (call?.overdue.aborted && turn.sends === 0) sent = Promise.reject(new Retry('the route has been replaced'));
    else if (records instanceof Batch) {
      turn.sends++;
      sent = this.sendBatch(way, { itinerary, call, turns: new Set([turn]) }, records);
    } else sent = this.gather(way, itinerary, call, turn, records);
    call?.track(sent);
    return sent;
  }

  private sendBatch(way: string, { itinerary, call, turns }: Sending, batch: Batch): Promise<void> {
    this.flush(way);
    const copy = batch.forked(way);
    const recall = call?.overdue.aborted === false ? call.overdue : undefined;
    const sent = this.router.send(copy, itinerary, { sender: call?.routeId ?? this.label, recall });
    return call ? call.follow(copy, itinerary, sent, turns) : sent;
  }

  private gather(
    way: string,
    itinerary: Itinerary,
    call: Call | undefined,
    turn: Turn,
    records: object,
  ): Promise<void> {
    const copies = (Array.isArray(records) ? records : [records]).map((record) => toValue(record));
    if (!copies.every(isValueMap)) throw new TypeError('ctx.send takes a record, a list of records or a batch');
    if (this.gatherings.get(way)?.call !== call) this.flush(way);
    let gathering = this.gatherings.get(way);
    if (!gathering) {
      this.gatherings.set(way, (gathering = { itinerary, call, turns: new Set(), records: [], sent: new Deferred() }));
      queueMicrotask(() => this.flush(way));
    }
    if (!gathering.turns.has(turn)) turn.sends++;
    gathering.turns.add(turn);
    for (const copy of copies) gathering.records.push(copy);
    return gathering.sent.promise;
  }

  private flush(way: string): void {
    const gathering = this.gatherings.get(way);
    if (!gathering) return;
    this.gatherings.delete(way);
    gathering.sent.resolve(this.sendBatch(way, gathering, Batch.from(gathering.records)));
  }
}
