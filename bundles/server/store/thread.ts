import { once } from 'node:events';
import { getDefaultAutoSelectFamilyAttemptTimeout } from 'node:net';
import { Worker, type TransferListItem } from 'node:worker_threads';
import { Deferred, settlesWithin } from 'keelson/tasks';
import type { Access, Target } from './database.js';
import type { Operations, Reply, Request } from './worker.js';

type Arguments<Name extends keyof Operations> =
  Parameters<Operations[Name]> extends [unknown, ...infer Rest] ? Rest : [];
type Result<Name extends keyof Operations> = Awaited<ReturnType<Operations[Name]>>;

export interface CallOptions {
  signal?: AbortSignal | undefined;
  transfer?: TransferListItem[];
}

const CLOSE_MS = 1000;
/** The threads make little garbage, and V8's default would let it pile up to 48 MB in each. */
const YOUNG_GENERATION_MB = 3;

/** A connection to the store in a thread of its own. The thread starts with a call, and ends when it is not used. */
export class Thread {
  private worker: Worker | undefined;
  private readonly calls = new Map<number, Deferred<unknown>>();
  private lastId = 0;
  private idleTimer: NodeJS.Timeout | undefined;
  private isClosed = false;
  private isStale = false;
  private ending: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly target: Target,
    private readonly access: Access,
    private readonly idleMs?: number,
  ) {}

  async call<Name extends keyof Operations>(
    name: Name,
    args: Arguments<Name>,
    { signal, transfer }: CallOptions = {},
  ): Promise<Result<Name>> {
    signal?.throwIfAborted();
    if (this.isClosed) throw new Error('the store is closed');
    const worker = (this.worker ??= this.start());
    const [id, reply] = [++this.lastId, new Deferred<unknown>()];
    const abort = () => {
      worker.postMessage({ abort: id } satisfies Request);
      reply.reject(signal?.reason);
    };
    worker.postMessage({ id, name, args } satisfies Request, transfer);
    this.calls.set(id, reply);
    signal?.addEventListener('abort', abort);
    try {
      return (await reply.promise) as Result<Name>;
    } finally {
      signal?.removeEventListener('abort', abort);
      this.calls.delete(id);
      if (this.isStale) this.rest();
      else if (this.calls.size === 0) this.idleTimer?.refresh();
    }
  }

  /** Ends the thread now, unless it is at work. */
  rest(): void {
    if (this.calls.size === 0) this.stop('it is idle');
  }

  /** Ends the thread once it is idle, so that a later call connects anew. */
  renew(): void {
    this.isStale = this.worker !== undefined;
    this.rest();
  }

  /** Fails the calls under way, and resolves when the connection is closed. */
  async disconnect(reason: string): Promise<void> {
    this.stop(reason);
    await this.ending;
  }

  close(): Promise<void> {
    this.isClosed = true;
    return this.disconnect('the store is closed');
  }

  private start(): Worker {
    const worker = new Worker(new URL('worker.js', import.meta.url), {
      workerData: { target: this.target, access: this.access },
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
      // Of the process's options only this is of use here. Loaders and the like are slow to load.
      execArgv: [`--network-family-autoselection-attempt-timeout=${getDefaultAutoSelectFamilyAttemptTimeout()}`],
    });
    worker.on('message', ({ id, result, error }: Reply) => {
      if (error) this.calls.get(id)?.reject(Object.assign(new Error(), error));
      else this.calls.get(id)?.resolve(result);
    });
    worker.on('error', (error) => this.worker === worker && this.stop(`its thread failed: ${error.message}`));
    worker.on('exit', () => this.worker === worker && this.stop('its thread ended'));
    if (this.idleMs !== undefined) this.idleTimer = setTimeout(() => this.rest(), this.idleMs).unref();
    return worker;
  }

  private stop(reason: string): void {
    const { worker } = this;
    if (!worker) return;
    this.worker = undefined;
    this.isStale = false;
    clearTimeout(this.idleTimer);
    for (const reply of this.calls.values()) reply.reject(new Error(reason));
    this.ending = Promise.all([this.ending, end(worker)]).then(() => {});
  }
}

async function end(worker: Worker): Promise<void> {
  worker.postMessage('close' satisfies Request);
  if (!(await settlesWithin(once(worker, 'exit'), CLOSE_MS))) await worker.terminate();
}
