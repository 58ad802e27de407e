import { inspect, isDeepStrictEqual } from 'node:util';
import type { Batch } from './batch.js';
import { LEVELS, MAP_NAMES, isMapName, type MapName } from './field.js';
import { setKey, toValue, type Value, type ValueMap } from './value.js';

const VIEW = Symbol('view');

/**
 * One row as user code sees it: `record` behaves like a plain object, but a field becomes a value only when it is read,
 * and assignments stay here until a `BatchEditor` collects them.
 */
export class RecordView {
  readonly record: ValueMap;
  /** Whether `record` is a plain object, which has to be compared with `listed` to find the changes. */
  readonly isPlain: boolean;
  /** What was assigned or deleted, and each list or map that was handed out and so may have been changed. */
  changes: Map<string, unknown> | undefined = undefined;
  /** The two maps as they were handed out, to tell later which entries changed. */
  mapsBefore: Partial<Record<MapName, ValueMap>> | undefined = undefined;
  /** The cells as they were read for a spread, so that a copy of the record changes only those that differ. */
  listed: ValueMap | undefined = undefined;
  private lastName: string | undefined = undefined;
  private lastRead: unknown = undefined;
  /** What was assigned last, unless it has been read since. */
  private assigned: unknown = undefined;

  /** `getsListed` is for code that reads all fields anyway, which takes many times longer through a proxy. */
  constructor(
    readonly batch: Batch,
    readonly row: number,
    getsListed = false,
  ) {
    this.isPlain = getsListed && !batch.computed && MAP_NAMES.every((name) => this.lists(name));
    this.record = this.isPlain ? this.copy() : (new Proxy(this, handler) as unknown as ValueMap);
  }

  /** The view behind a record, unless it is a plain object. */
  static of(record: object): RecordView | undefined {
    return (record as { [VIEW]?: RecordView })[VIEW];
  }

  read(name: string): unknown {
    if (this.changes?.has(name)) {
      this.assigned = undefined;
      return this.changes.get(name);
    }
    if (name === this.lastName) return this.lastRead;
    const cell = this.batch.levels.top.cell(this.row, name);
    if (cell === undefined) return isMapName(name) ? this.change(name, this.copyMap(name)) : this.compute(name);
    if (typeof cell === 'object' && cell !== null) return this.change(name, toValue(cell));
    this.lastName = name;
    return (this.lastRead = cell);
  }

  /** Reads a field for a listing. */
  list(name: string): unknown {
    const value = this.read(name);
    if (!this.changes?.has(name)) setKey((this.listed ??= {}), name, value as Value);
    return value;
  }

  write(name: string, value: unknown): void {
    // `event.text = event.text.replace(…)` mostly writes back what it read.
    const unchanged = name === this.lastName && value === this.lastRead && value !== undefined;
    if (!unchanged || this.changes?.has(name)) this.change(name, value);
    this.assigned = value;
  }

  /** Whether one of the record's fields is this very list or map. */
  holds(part: unknown): boolean {
    if (typeof part !== 'object' || part === null) return false;
    return this.isPlain ? hasValue(this.record, part) : [...(this.changes?.values() ?? [])].includes(part);
  }

  /** Whether a part that it holds was put there last, or is one of the two maps and has been changed. */
  hasJustSet(part: object): boolean {
    const name = MAP_NAMES.find((map) => (this.isPlain ? this.listed![map] : this.changes?.get(map)) === part);
    if (name && this.mapsBefore?.[name]) return !isDeepStrictEqual(part, this.mapsBefore[name]);
    return this.isPlain ? !hasValue(this.listed!, part) : part === this.assigned;
  }

  names(): string[] {
    const names = new Set(this.batch.levels.top.names(this.row));
    for (const name of MAP_NAMES) if (this.lists(name)) names.add(name);
    for (const [name, value] of this.changes ?? []) {
      if (value === undefined) names.delete(name);
      else names.add(name);
    }
    return [...names];
  }

  owns(name: string): boolean {
    if (this.changes?.has(name)) return this.changes.get(name) !== undefined;
    const { top } = this.batch.levels;
    const present = top.columns.get(name)?.has(this.row) ?? top.cell(this.row, name) !== undefined;
    return present || (isMapName(name) && this.lists(name));
  }

  /**
   * The top-level names under which a text, a number or a key may pass `test`, apart from the fields in `skipped` and the
   * keys in `fixed`. It hands out no map to find that out.
   */
  namesWithText(test: (text: string) => boolean, skipped: ReadonlySet<string>, fixed: ReadonlySet<string>): string[] {
    const { row, changes } = this;
    const names = changes ? [...changes.keys()] : [];
    for (const level of LEVELS) {
      const { columns, overflow } = this.batch.levels[level];
      if (overflow) return this.names();
      for (const [name, column] of columns) {
        const topName = level === 'top' ? name : level;
        if (skipped.has(topName) || names.includes(topName)) continue;
        const cell = column.get(row);
        if (cell === undefined) continue;
        const mayPass = typeof cell === 'object' || (typeof cell !== 'boolean' && test(String(cell)));
        if (mayPass || (!fixed.has(name) && test(name))) names.push(topName);
      }
    }
    return names;
  }

  /** `util.inspect` finds this on the proxy's target, and calls it on the proxy. */
  [inspect.custom](this: ValueMap): ValueMap {
    return { ...this };
  }

  private copy(): ValueMap {
    const record = this.batch.levels.top.toMap(this.row);
    record.logSource ??= this.copyMap('logSource');
    record.customInfo ??= this.copyMap('customInfo');
    this.listed = { ...record };
    return record;
  }

  /** The maps can always be read, but a row that is no event, such as a CSV line, does not list them as its keys. */
  private lists(name: MapName): boolean {
    return !this.batch.levels[name].isEmpty || this.batch.columns().has('logMessage');
  }

  /** The result is not kept, so it follows later assignments and never becomes a cell by itself. */
  private compute(name: string): unknown {
    const compute = this.batch.computed?.get(name);
    if (!compute) return undefined;
    const record = this.batch.record(this.row);
    for (const [changed, value] of this.changes ?? []) setKey(record, changed, toValue(value));
    return compute(record);
  }

  private copyMap(name: MapName): ValueMap {
    const map = this.batch.levels[name].toMap(this.row);
    (this.mapsBefore ??= {})[name] = { ...map };
    return map;
  }

  private change(name: string, value: unknown): unknown {
    (this.changes ??= new Map()).set(name, value);
    return value;
  }
}

function hasValue(map: ValueMap, value: unknown): boolean {
  for (const name in map) if (map[name] === value) return true;
  return false;
}

const handler: ProxyHandler<RecordView> = {
  get(view, name) {
    if (typeof name !== 'string') return name === VIEW ? view : undefined;
    const value = view.read(name);
    return value === undefined ? (Reflect.get(Object.prototype, name) as unknown) : value;
  },
  set(view, name, value) {
    if (typeof name === 'string') view.write(name, value);
    return typeof name === 'string';
  },
  defineProperty(view, name, descriptor) {
    if (typeof name !== 'string' || !('value' in descriptor)) return false;
    view.write(name, descriptor.value);
    return true;
  },
  deleteProperty(view, name) {
    if (typeof name === 'string') view.write(name, undefined);
    return true;
  },
  has: (view, name) => (typeof name === 'string' && view.owns(name)) || name in Object.prototype,
  ownKeys: (view) => view.names(),
  getOwnPropertyDescriptor(view, name) {
    if (typeof name !== 'string' || !view.owns(name)) return undefined;
    return { value: view.list(name), writable: true, enumerable: true, configurable: true };
  },
  getPrototypeOf: () => Object.prototype,
  preventExtensions: () => false,
};
