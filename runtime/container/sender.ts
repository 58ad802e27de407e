import { Batch } from '../records/batch.js';
import { isValueMap, toValue } from '../records/value.js';
import { Deferred } from '../storage/promises.js';
import { toItinerary, type Destination, type Itinerary } from '../routing/itinerary.js';
import type { Router } from '../routing/router.js';
import { scopes, type Call } from '../routing/scope.js';

interface Gathering {
  itinerary: Itinerary;
  call: Call | undefined;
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
    const call = scopes.getStore()?.call;
    if (call) this.router.noteSending(call.routeId, itinerary);
    const way = `${itinerary.via.join()}>${itinerary.to.join()}`;
    const sent =
      records instanceof Batch
        ? this.sendBatch(way, itinerary, call, records)
        : this.gather(way, itinerary, call, records);
    call?.track(sent);
    return sent;
  }

  private sendBatch(way: string, itinerary: Itinerary, call: Call | undefined, batch: Batch): Promise<void> {
    this.flush(way);
    const copy = batch.forked(way);
    const sent = this.router.send(copy, itinerary, { sender: call?.routeId ?? this.label, recall: call?.overdue });
    return call ? call.follow(copy, itinerary, sent) : sent;
  }

  private gather(way: string, itinerary: Itinerary, call: Call | undefined, records: object): Promise<void> {
    const copies = (Array.isArray(records) ? records : [records]).map((record) => toValue(record));
    if (!copies.every(isValueMap)) throw new TypeError('ctx.send takes a record, a list of records or a batch');
    if (this.gatherings.get(way)?.call !== call) this.flush(way);
    let gathering = this.gatherings.get(way);
    if (!gathering) {
      this.gatherings.set(way, (gathering = { itinerary, call, records: [], sent: new Deferred() }));
      queueMicrotask(() => this.flush(way));
    }
    for (const copy of copies) gathering.records.push(copy);
    return gathering.sent.promise;
  }

  private flush(way: string): void {
    const gathering = this.gatherings.get(way);
    if (!gathering) return;
    this.gatherings.delete(way);
    const { itinerary, call, records, sent } = gathering;
    sent.resolve(this.sendBatch(way, itinerary, call, Batch.from(records)));
  }
}
