import { randomUUID } from 'node:crypto';
import { Retry } from '../../common/passing-failure.js';
import { Deferred } from '../../common/promises.js';
import { isDerivedUuid } from '../../event/uuids.js';
import { Batch } from '../../records/batch.js';
import { uuidFrom } from '../../records/copies.js';
import { detoured, type Origin } from '../../records/origin.js';
import { isValueMap, toValue, type ValueMap } from '../../records/value.js';
import { toItinerary, type Destination, type Itinerary } from '../../routing/itinerary.js';
import { RecordTurn } from '../../routing/record-route.js';
import type { Router } from '../../routing/router.js';
import { scopes, type Call, type Turn } from '../../routing/scope.js';

/** What one handler has sent one way in one go. */
interface Send {
  readonly way: string;
  readonly itinerary: Itinerary;
  readonly call: Call | undefined;
  readonly turn: Turn | undefined;
  readonly records: Batch | ValueMap[];
  /** Set if the records are copies of ones that have an origin. */
  readonly lineage: Lineage | undefined;
  readonly sent: Deferred;
}

/**
 * A copy has the position of its original, on a path that names the route and which of the original's sends it is.
 * Positions must rise along a path, so a copy waits until each earlier record has sent as often or is done.
 */
interface Lineage {
  readonly turn: RecordTurn;
  readonly round: number;
  readonly branch: string;
  readonly positions: number[];
}

/** `ctx.send`. Plain records that are sent in one turn of the event loop travel as one batch. */
export class Sender {
  private outbox: Send[] = [];
  /** The sends that take more records until their handler pauses. */
  private readonly open = new Map<Turn | Call | undefined, Map<string, Send>>();
  private isFlushDue = false;

  constructor(
    private readonly router: Router,
    private readonly label: string,
  ) {}

  send(destination: Destination, records: Batch | object | readonly object[]): Promise<void> {
    const itinerary = toItinerary(destination);
    const { call, turn } = scopes.getStore() ?? {};
    if (call) this.router.routes.noteSending(call.routeId, itinerary);
    const way = `${itinerary.via.join()}>${itinerary.to.join()}`;
    let sent: Promise<void>;
    // A handler that has begun to send may finish. Any other is left to the next version.
    if (call?.overdue.aborted && (turn ?? call).sends === 0)
      sent = Promise.reject(new Retry('the route has been replaced'));
    else if (records instanceof Batch) {
      this.open.get(turn ?? call)?.clear();
      sent = this.post({ way, itinerary, call, turn, records, lineage: undefined }).sent.promise;
      // Only a user's handler has to be kept apart from the routes that it sends to.
      if (!turn) this.flush();
    } else sent = this.gather(way, itinerary, call, turn, Array.isArray(records) ? records : [records]);
    call?.track(sent);
    return sent;
  }

  private gather(way: string, itinerary: Itinerary, call: Call | undefined, turn: Turn | undefined, given: object[]) {
    const copies = given.map((record) => toValue(record));
    if (!copies.every(isValueMap)) throw new TypeError('ctx.send takes a record, a list of records or a batch');
    const open = this.openSendsOf(turn, call);
    const copying = turn instanceof RecordTurn && !turn.isOver && turn.batch.origin ? turn : undefined;
    const branch = copying ? `${call?.routeId}>${way}#${copying.rounds - 1}.${ordinalOf(copying)}` : way;
    let send = open.get(branch);
    if (!send) {
      const lineage = copying && { turn: copying, round: copying.rounds - 1, branch, positions: [] };
      open.set(branch, (send = this.post({ way, itinerary, call, turn, records: [], lineage })));
    }
    copies.forEach((copy, index) => {
      if (turn instanceof RecordTurn && given[index] !== turn.view?.record) giveOwnUuid(copy, turn);
      (send.records as ValueMap[]).push(copy);
      send.lineage?.positions.push(copying!.batch.origin!.positions[copying!.row]);
    });
    return send.sent.promise;
  }

  private openSendsOf(turn: Turn | undefined, call: Call | undefined): Map<string, Send> {
    const key = turn ?? call;
    let open = this.open.get(key);
    if (open) return open;
    this.open.set(key, (open = new Map<string, Send>()));
    if (turn instanceof RecordTurn) turn.rounds++;
    queueMicrotask(() => this.open.delete(key));
    return open;
  }

  private post(parts: Omit<Send, 'sent'>): Send {
    const send = { ...parts, sent: new Deferred() };
    this.outbox.push(send);
    const handler = send.turn ?? send.call;
    if (handler) handler.sends++;
    if (send.turn) send.turn.unsafeSends++;
    this.flushSoon();
    return send;
  }

  private readonly flushSoon = (): void => {
    if (this.isFlushDue || this.outbox.length === 0) return;
    this.isFlushDue = true;
    setImmediate(() => {
      this.isFlushDue = false;
      this.flush();
    });
  };

  private flush(): void {
    this.open.clear();
    const groups: Send[][] = [];
    const latest = new Map<string, Send[]>();
    for (const send of this.takeReady()) {
      const key = send.lineage?.branch ?? send.way;
      const group = latest.get(key);
      if (group && travelTogether(group[0], send)) group.push(send);
      else latest.set(key, groups[groups.push([send]) - 1]);
    }
    for (const group of groups) this.dispatch(group);
  }

  /** Copies come last, in the order of their originals. */
  private takeReady(): Send[] {
    const sends = this.outbox;
    const orderOf = ({ lineage }: Send) => lineage?.turn.order ?? 0;
    const ready: Send[] = [];
    let last: { lineage: Lineage; firstToSend: number } | undefined;
    this.outbox = [];
    for (const send of sends) {
      const { lineage } = send;
      if (lineage && (last?.lineage.round !== lineage.round || last.lineage.turn.runner !== lineage.turn.runner))
        last = { lineage, firstToSend: lineage.turn.runner.firstToSend(lineage.round) };
      const waits = lineage && !lineage.turn.hasOvertaken && lineage.turn.order > last!.firstToSend;
      if (waits) lineage.turn.runner.onTurnEnd = this.flushSoon;
      (waits ? this.outbox : ready).push(send);
    }
    return ready.sort((a, b) => orderOf(a) - orderOf(b));
  }

  private dispatch(group: Send[]): void {
    const [{ way, itinerary, call, turn, records }] = group;
    const batch =
      records instanceof Batch
        ? records.forked(way)
        : Batch.from(group.flatMap((send) => send.records as ValueMap[])).withOrigin(originOf(group));
    const recall = call?.overdue.aborted === false ? call.overdue : undefined;
    const sent = this.router.send(batch, itinerary, { sender: call?.routeId ?? this.label, recall });
    const turns = group.flatMap((send) => send.turn ?? []);
    const settle = (end: (sent: Deferred) => void) => {
      for (const each of turns) each.unsafeSends--;
      // A handler goes on away from the container's own continuations, which an interruption would discard.
      if (turn) setImmediate(() => group.forEach((send) => end(send.sent)));
      else for (const send of group) end(send.sent);
    };
    (call ? call.follow(batch, itinerary, sent, turn ? turns : [call]) : sent).then(
      () => settle(({ resolve }) => resolve()),
      (error: unknown) => settle(({ reject }) => reject(error)),
    );
  }
}

function travelTogether(a: Send, b: Send): boolean {
  const arePlain = Array.isArray(a.records) && Array.isArray(b.records);
  return arePlain && a.call === b.call && a.lineage?.turn.hasOvertaken === b.lineage?.turn.hasOvertaken;
}

/** Rows that came of one record share its position. Those of one turn are told apart by their order in the batch. */
function ordinalOf({ batch, row, firstRow, rounds }: RecordTurn): number {
  const { positions } = batch.origin!;
  const from = rounds > 1 ? row : firstRow;
  return positions[from - 1] === positions[row] ? from - positions.indexOf(positions[row]) : 0;
}

function originOf(group: readonly Send[]): Origin | undefined {
  const [{ lineage }] = group;
  if (!lineage) return undefined;
  const { source, generation, path } = lineage.turn.batch.origin!;
  const positions = Float64Array.from(group.flatMap((send) => send.lineage!.positions));
  const origin = { source, generation, path: `${path}/${lineage.branch}`, positions };
  return lineage.turn.hasOvertaken ? detoured(origin, randomUUID()) : origin;
}

/** A store takes a generated UUID that it has for a repeat, so another record that was made of an event needs its own. */
function giveOwnUuid(copy: ValueMap, turn: RecordTurn): void {
  const uuid = copy.eventUUID;
  if (!isDerivedUuid(uuid) || copy.signedLogMessage || uuid !== turn.batch.column('eventUUID')?.get(turn.row)) return;
  copy.eventUUID = uuidFrom(`${turn.call?.routeId} ${++turn.copies} ${uuid}`);
}
