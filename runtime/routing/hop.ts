import { Retry } from '../common/passing-failure.js';
import { Deferred } from '../common/promises.js';
import type { Batch } from '../records/batch.js';
import { isCancelled } from './collected-file.js';
import type { Changes } from './changes.js';
import type { Itinerary, Position } from './itinerary.js';
import type { Outcome, Progress, Resends, Route } from './route.js';
import { scopes, type Call, type Handlers, type Scope } from './scope.js';

export interface Sending {
  /** Who sends, for the shell. */
  readonly sender: string;
  /** Aborting this rejects the send, unless its first route is at work on the batch. */
  readonly recall?: AbortSignal | undefined;
  /** Set by a source that keeps the records until they are acknowledged. A stop leaves them there. */
  readonly resends?: Resends | undefined;
}

/** To take back only some parts of a batch would double the others, unless their origins tell that they are repeats. */
export function inParts(whole: Sending, parts: number): Sending {
  return parts > 1 ? { sender: whole.sender, resends: whole.resends === 'anew' ? undefined : whole.resends } : whole;
}

/** Ends a send at a stop, when the records need not be parked. */
export class LeftWithSource extends Retry {}

/** One batch at one route. Its promise resolves when the records are safe, here and on every route ahead. */
export class Hop extends Deferred implements Progress {
  saved: Progress['saved'] = undefined;
  changes: Changes | undefined = undefined;
  done = 0;
  /** Set while a route works on it. */
  attempt: Attempt | undefined = undefined;
  /** Set when a route is done with it. */
  outcome: Outcome | undefined = undefined;
  readonly since = performance.now();

  constructor(
    readonly batch: Batch,
    readonly position: Position,
    public sending: Sending,
  ) {
    super();
  }

  get resends(): Resends | undefined {
    return this.sending.resends;
  }

  /** The rows that `route` would run again must not find their own changes. */
  undoUnfinished(route: Route): void {
    this.changes?.undo((row) => route.unit !== 'records' || !this.saved?.has(row));
  }
}

/** A batch that a route has sent. The route waits for this promise, which can be resolved ahead of `sent`. */
class PendingSend extends Deferred {
  isHandedOver = false;

  constructor(
    readonly batch: Batch,
    readonly itinerary: Itinerary,
    readonly sent: Promise<void>,
    readonly handlers: Handlers,
  ) {
    super();
    sent.then(this.resolve, this.reject);
  }
}

/** One call of one version of a route. */
export class Attempt implements Call {
  batch: Batch | undefined = undefined;
  progress: Progress = {};
  sends = 0;
  private readonly pending = new Set<PendingSend>();
  private readonly scope: Scope;
  private readonly sendings = new Set<Promise<void>>();
  private sendingError: { error: unknown } | undefined;
  private controller: AbortController | undefined;

  readonly began = performance.now();

  constructor(
    readonly route: Route,
    readonly doneBefore: number,
  ) {
    this.scope = { owner: route.owner, call: this };
  }

  get routeId(): string {
    return this.route.id;
  }

  get overdue(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  get isSending(): boolean {
    return this.sendings.size > 0;
  }

  run(hop: Hop): Outcome | Promise<Outcome> {
    if (isCancelled(hop.batch, 0)) return { batch: hop.batch.select([]) };
    this.batch = hop.batch;
    this.progress = hop;
    const result = scopes.run(this.scope, () => this.route.handle(hop.batch, hop));
    return result instanceof Promise || this.isSending ? this.withSendings(hop, result) : result;
  }

  track(sending: Promise<void>): void {
    if (this.sendings.has(sending)) return;
    this.sendings.add(sending);
    sending.then(
      () => this.sendings.delete(sending),
      (error: unknown) => {
        this.sendings.delete(sending);
        this.sendingError = { error };
      },
    );
  }

  follow(batch: Batch, itinerary: Itinerary, sent: Promise<void>, handlers: Handlers): Promise<void> {
    const send = new PendingSend(batch, itinerary, sent, handlers);
    this.pending.add(send);
    return send.promise.finally(() => this.pending.delete(send));
  }

  /** False if a handler would be run again that has also sent something else, and would send that twice. */
  get canRecall(): boolean {
    return [...this.pending].every(({ handlers }) => handlers.every(({ sends }) => sends === 1));
  }

  /** Those that are under way, each once. */
  handOverSends(): PendingSend[] {
    const sends = [...this.pending].filter(({ isHandedOver }) => !isHandedOver);
    for (const send of sends) send.isHandedOver = true;
    return sends;
  }

  /** Takes back what the route sent and no other route has begun. */
  recallSendings(): void {
    (this.controller ??= new AbortController()).abort();
  }

  end(): void {
    this.scope.call = undefined;
  }

  /** A route that forgets to await a send must not acknowledge early. */
  private async withSendings(hop: Hop, result: Outcome | Promise<Outcome>): Promise<Outcome> {
    const outcome = Promise.resolve(result);
    await outcome.catch(() => {});
    await Promise.allSettled(this.sendings);
    if (this.sendingError) {
      // The records whose sending failed count as done, and must not be skipped next time.
      hop.saved = undefined;
      throw this.sendingError.error;
    }
    return outcome;
  }
}
