// `ctx.state`: ties each change to the batch that caused it.
import { join } from 'node:path';
import { setImmediate as nextTurn, setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../common/errors.js';
import { all } from '../../common/promises.js';
import { atMostEvery } from '../../common/throttle.js';
import type { ByteWriter } from '../../records/byte-writer.js';
import { originKey } from '../../records/origin.js';
import { toValue, type Value } from '../../records/value.js';
import { Changes } from '../../routing/changes.js';
import { scopes, type Call } from '../../routing/scope.js';
import { ByteRange, StateStore, type StateKey, type Transaction } from '../../storage/state-store.js';
import type { Activation } from '../lifecycle/activation.js';
import type { Context, State, StateEntry, StateOptions } from '../context.js';
import { fileNameFor } from '../home.js';

/**
 * @limit State | Keys of a state, or windows of a step | {count} | The one that was set longest ago is forgotten, and
 *   counted in `keelson_state_evictions_total`. A window then makes no report.
 */
const MAX_KEYS = 1_024_000;
const EXPIRY_POLL_MS = 200;
const EXPIRY_RETRY_MS = 5000;
const MOST_EXPIRED_AT_ONCE = 2000;

interface Held {
  readonly store: StateStore;
  /** Versions of its component, and transactions, which may outlast them all. */
  holders: number;
}

/** The open states of a container, by their folders. */
export class States {
  private readonly open = new Map<string, Held>();

  get bytes(): number {
    return [...this.open.values()].reduce((sum, { store }) => sum + store.table.liveBytes, 0);
  }

  hold(folder: string, create: () => StateStore): StateStore {
    const held = this.open.get(folder) ?? { store: create(), holders: 0 };
    this.open.set(folder, held);
    held.holders++;
    return held.store;
  }

  release(folder: string): void {
    const held = this.open.get(folder);
    if (!held || --held.holders > 0) return;
    // It stays at hand while it is being rewritten, since a second one must not read its files then.
    void Promise.resolve(held.store.log?.rewriting).then(() => {
      if (held.holders > 0 || this.open.get(folder) !== held) return undefined;
      this.open.delete(folder);
      return held.store.log?.close();
    });
  }

  async close(): Promise<void> {
    // Records that have only just become safe still get their changes stored.
    await nextTurn();
    for (const { store } of this.open.values()) await store.log?.close();
    this.open.clear();
  }
}

/** One version's access to a state. */
export class StateHandle<Item> implements State<Item> {
  private readonly folder: string;
  private readonly store: StateStore;
  private readonly ttlMs: number;
  /** Takes the changes that no route makes. */
  private loose: Transaction | undefined;

  constructor(
    private readonly activation: Activation,
    ctx: Context,
    private readonly name: string,
    { ttlMs = Infinity, maxKeys = MAX_KEYS, onExpiry }: StateOptions<Item>,
  ) {
    if (typeof name !== 'string' || name === '') throw new TypeError('ctx.state needs a name');
    if (!(ttlMs > 0)) throw new RangeError(`the ttlMs of state ${name} must be above 0`);
    if (!(maxKeys >= 1 && maxKeys <= MAX_KEYS))
      throw new RangeError(`the maxKeys of state ${name} must be from 1 to ${MAX_KEYS}`);
    const { kernel, log } = activation;
    const limits = { maxKeys, keepsExpired: onExpiry !== undefined };
    const folder = (this.folder = join(ctx.dataFolder, 'state', fileNameFor(name)));
    this.ttlMs = ttlMs;
    this.store = kernel.states.hold(folder, () => new StateStore(kernel.trial ? undefined : folder, limits, log));
    activation.afterStop.push(() => kernel.states.release(folder));

    const { table } = this.store;
    const labels = { state: name };
    ctx.gauge('state_keys', 'Keys that a state holds.', () => this.size, labels);
    const evictions = ctx.counter('state_evictions_total', 'Keys that a full state forgot before their time.', labels);
    const isTimeToWarn = atMostEvery(60_000);
    const onEviction = () => {
      evictions.add(1);
      if (isTimeToWarn()) log.warn(`state ${name} is full, so it forgets the keys that were set longest ago`);
    };
    const takeCharge = () => Object.assign(table, limits, { onEviction });
    if (activation.phase === 'starting') activation.onLive.push(takeCharge);
    else takeCharge();

    // A trial's state ends with it, so whatever has an expiry expires then.
    if (onExpiry && kernel.trial) ctx.onStop(() => this.handOver(onExpiry, Number.MAX_VALUE));
    else if (onExpiry) ctx.source((signal) => this.watchExpiry(onExpiry, signal));
  }

  get size(): number {
    this.store.table.trim(Date.now());
    return this.store.table.size;
  }

  get(key: StateKey): Item | undefined {
    const entry = this.find(key);
    return this.store.isPresent(entry) ? (this.store.valueOf(entry) as Item) : undefined;
  }

  has(key: StateKey): boolean {
    return this.store.isPresent(this.find(key));
  }

  set(key: StateKey, value: Item, expiresAt?: number): void {
    this.put(key, toValue(value), expiresAt);
  }

  getBytes(key: StateKey, out: ByteWriter): number | undefined {
    const entry = this.find(key);
    if (!this.store.isPresent(entry)) return undefined;
    if (!this.store.readBytes(entry, out)) throw new TypeError(`a value of state ${this.name} is not bytes`);
    return this.store.table.expiryOf(entry);
  }

  setBytes(key: StateKey, from: ByteWriter, start: number, end: number, expiresAt?: number): void {
    this.put(key, new ByteRange(from, start, end), expiresAt);
  }

  delete(key: StateKey): boolean {
    const had = this.has(key);
    if (had) this.put(key, undefined, 0);
    return had;
  }

  entries(): StateEntry<Item>[] {
    const { table } = this.store;
    const now = Date.now();
    const present = table.select((expiry) => table.keepsExpired || expiry > now);
    return this.read(present.filter((entry) => !this.store.isAside(entry)));
  }

  settled(): Promise<void> | undefined {
    const own = scopes.getStore()?.call?.progress.changes?.get(this.store);
    if (own?.source === undefined) return undefined;
    const others = [...own.seen].filter(({ id, source }) => id < own.id && source !== own.source);
    return others.length > 0 ? all(others.map(({ ended }) => ended.promise)) : undefined;
  }

  private find(key: StateKey): number {
    const entry = this.store.find(key);
    const writer = this.store.writerOf(entry);
    const call = writer && scopes.getStore()?.call;
    if (call) this.transaction(call).seen.add(writer);
    return entry;
  }

  private read(entries: readonly number[]): StateEntry<Item>[] {
    const { store } = this;
    return entries.map((entry) => [store.keyOf(entry), store.valueOf(entry) as Item, store.table.expiryOf(entry)]);
  }

  private put(key: StateKey, value: Value | ByteRange | undefined, expiresAt = Date.now() + this.ttlMs): void {
    if (typeof expiresAt !== 'number' || Number.isNaN(expiresAt))
      throw new TypeError(`an expiry in state ${this.name} must be a time in milliseconds, such as Date.now() + 1000`);
    const scope = scopes.getStore();
    this.store.put(this.transaction(scope?.call), scope?.turn?.row ?? -1, key, value, expiresAt);
  }

  /** That of the batch at work. Outside a route there are no records to wait for. */
  private transaction(call: Call | undefined): Transaction {
    if (this.activation.phase === 'retired')
      throw new Error(`state ${this.name} belongs to a version that has stopped`);
    if (!call) return (this.loose ??= this.beginLoose());
    const changes = (call.progress.changes ??= new Changes());
    let transaction = changes.get(this.store);
    if (!transaction) {
      const origin = call.batch?.origin;
      changes.set(this.store, (transaction = this.begin(origin && originKey(origin))));
    }
    return transaction;
  }

  private begin(source?: string): Transaction {
    const { states } = this.activation.kernel;
    const transaction = states.hold(this.folder, () => this.store).begin(source);
    void transaction.ended.promise.then(() => states.release(this.folder));
    return transaction;
  }

  private beginLoose(): Transaction {
    const transaction = this.begin();
    queueMicrotask(() => {
      this.loose = undefined;
      void transaction.commit();
    });
    return transaction;
  }

  private async watchExpiry(onExpiry: Expiry<Item>, signal: AbortSignal): Promise<void> {
    for (let pause = 0; ; await delay(pause, undefined, { signal })) {
      const began = performance.now();
      const handing = this.handOver(onExpiry, Date.now(), signal);
      // The search for what has expired takes a twentieth of the time at most.
      pause = Math.max(EXPIRY_POLL_MS, 20 * (performance.now() - began));
      await handing.catch((error: unknown) => {
        pause = EXPIRY_RETRY_MS;
        if (!signal.aborted) this.activation.log.error(`onExpiry of state ${this.name} failed: ${messageOf(error)}`);
      });
    }
  }

  /** Keys are free for new values at once, and their old ones stay on the disk until `onExpiry` has done its work. */
  private async handOver(onExpiry: Expiry<Item>, time: number, signal?: AbortSignal): Promise<void> {
    const { store } = this;
    for (let isFull = true; isFull && !signal?.aborted;) {
      const expired = store.table.select((expiry) => expiry <= time, MOST_EXPIRED_AT_ONCE);
      if (expired.length === 0) return;
      isFull = expired.length === MOST_EXPIRED_AT_ONCE;
      const entries = this.read(expired);
      const moving = this.begin();
      const keys = store.setAside(moving, expired);
      void moving.commit();
      await onExpiry(entries);
      const ending = this.begin();
      for (const key of keys) store.put(ending, -1, key, undefined, 0);
      await ending.commit();
    }
  }
}

type Expiry<Item> = NonNullable<StateOptions<Item>['onExpiry']>;
