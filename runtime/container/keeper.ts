/** Marks kept listeners, which must not stay open for a component that is waiting or has failed. */
export const LISTENER_KEY = 'listener ';

interface Kept {
  readonly value: unknown;
  /** With the key under which each holds it. They differ after `lend`. */
  readonly holders: Map<object, string>;
}

/** What outlives a reload. Each thing lives as long as some holder asks for its key. */
export class Keeper {
  private readonly kept = new Map<string, Kept>();
  private readonly held = new WeakMap<object, Set<Kept>>();

  constructor(private readonly onError: (key: string, error: unknown) => void) {}

  hold<Value>(key: string, holder: object, create: () => Value): Value {
    let kept = this.kept.get(key);
    if (!kept) {
      const made = (kept = { value: create(), holders: new Map<object, string>() });
      this.kept.set(key, made);
      if (made.value instanceof Promise) made.value.catch(() => this.forget(key, made));
    }
    this.addHolder(kept, holder, key);
    return kept.value as Value;
  }

  holdersOf(key: string): object[] {
    return [...(this.kept.get(key)?.holders.keys() ?? [])];
  }

  /** Lets `successor` hold what `holder` holds, as far as `inherits` allows. */
  share(holder: object, successor: object, inherits: (key: string) => boolean): void {
    for (const [key, kept] of this.heldBy(holder)) if (inherits(key)) this.addHolder(kept, successor, key);
  }

  /** The same under other keys, for a successor with another name. What `rekey` gives no key for is not lent. */
  lend(holder: object, successor: object, rekey: (key: string) => string | undefined): void {
    for (const [key, kept] of this.heldBy(holder)) {
      const newKey = rekey(key);
      if (newKey === undefined || this.kept.has(newKey)) continue;
      this.kept.set(newKey, kept);
      this.addHolder(kept, successor, newKey);
    }
  }

  /** Closes what nobody else holds, last taken first. */
  async release(holder: object): Promise<void> {
    const held = this.heldBy(holder).reverse();
    this.held.delete(holder);
    for (const [key, kept] of held) {
      kept.holders.delete(holder);
      if (![...kept.holders.values()].includes(key)) this.forget(key, kept);
    }
    for (const [key, { value }] of held.filter(([, { holders }]) => holders.size === 0)) {
      const made: unknown = await Promise.resolve(value).catch(() => undefined);
      await dispose(made).catch((error: unknown) => this.onError(key, error));
    }
  }

  /** The next `hold` of this key makes a new one. Its present holders still close the old one. */
  detach(key: string): void {
    this.kept.delete(key);
  }

  private heldBy(holder: object): [string, Kept][] {
    return [...(this.held.get(holder) ?? [])].map((kept) => [kept.holders.get(holder)!, kept]);
  }

  private addHolder(kept: Kept, holder: object, key: string): void {
    kept.holders.set(holder, key);
    this.held.set(holder, (this.held.get(holder) ?? new Set<Kept>()).add(kept));
  }

  private forget(key: string, kept: Kept): void {
    if (this.kept.get(key) === kept) this.kept.delete(key);
  }
}

async function dispose(value: unknown): Promise<void> {
  const closable = Object(value) as Record<PropertyKey, unknown>;
  const close = closable[Symbol.asyncDispose] ?? closable[Symbol.dispose] ?? closable.close;
  if (typeof close === 'function') await close.call(value);
}
