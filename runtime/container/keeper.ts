interface Kept {
  readonly key: string;
  readonly value: unknown;
  readonly holders: Set<object>;
}

/** What outlives a reload. Each thing lives as long as some holder asks for its key. */
export class Keeper {
  private readonly kept = new Map<string, Kept>();
  private readonly held = new WeakMap<object, Set<Kept>>();

  constructor(private readonly onError: (key: string, error: unknown) => void) {}

  hold<Value>(key: string, holder: object, create: () => Value): Value {
    let kept = this.kept.get(key);
    if (!kept) {
      const made = (kept = { key, value: create(), holders: new Set<object>() });
      this.kept.set(key, made);
      if (made.value instanceof Promise) made.value.catch(() => this.forget(made));
    }
    this.addHolder(kept, holder);
    return kept.value as Value;
  }

  holdersOf(key: string): object[] {
    return [...(this.kept.get(key)?.holders ?? [])];
  }

  /** Lets `heir` hold what `holder` holds, as far as `inherits` allows. */
  share(holder: object, heir: object, inherits: (key: string) => boolean): void {
    for (const kept of this.held.get(holder) ?? []) if (inherits(kept.key)) this.addHolder(kept, heir);
  }

  /** Closes what nobody else holds, last taken first. */
  async release(holder: object): Promise<void> {
    const held = [...(this.held.get(holder) ?? [])].reverse();
    this.held.delete(holder);
    const unwanted = held.filter((kept) => kept.holders.delete(holder) && kept.holders.size === 0);
    for (const kept of unwanted) this.forget(kept);
    for (const { key, value } of unwanted) {
      const made: unknown = await Promise.resolve(value).catch(() => undefined);
      await dispose(made).catch((error: unknown) => this.onError(key, error));
    }
  }

  /** The next `hold` of this key makes a new one. Its present holders still close the old one. */
  detach(key: string): void {
    this.kept.delete(key);
  }

  private addHolder(kept: Kept, holder: object): void {
    kept.holders.add(holder);
    this.held.set(holder, (this.held.get(holder) ?? new Set<Kept>()).add(kept));
  }

  private forget(kept: Kept): void {
    if (this.kept.get(kept.key) === kept) this.kept.delete(kept.key);
  }
}

async function dispose(value: unknown): Promise<void> {
  const closable = Object(value) as Record<PropertyKey, unknown>;
  const close = closable[Symbol.asyncDispose] ?? closable[Symbol.dispose] ?? closable.close;
  if (typeof close === 'function') await close.call(value);
}
