import { inspect } from 'node:util';
import type { Batch } from './batch.js';
import { MAP_NAMES, isMapName, type MapName } from './field.js';
import { toValue, type ValueMap } from './value.js';

/**
 * One row as user code sees it: `record` behaves like a plain object, but a field becomes a value only when it is read,
 * and assignments stay here until a `BatchEditor` collects them.
 */
export class RecordView {
  readonly record: ValueMap = new Proxy(this, handler) as unknown as ValueMap;
  /** What was assigned or deleted, and each list or map that was handed out and so may have been changed. */
  changes: Map<string, unknown> | undefined = undefined;
  /** The two maps as they were handed out, to tell later which entries changed. */
  mapsBefore: Partial<Record<MapName, ValueMap>> | undefined = undefined;
  private lastName = '';
  private lastRead: unknown = undefined;

  constructor(
    readonly batch: Batch,
    readonly row: number,
  ) {}

  read(name: string): unknown {
    if (this.changes?.has(name)) return this.changes.get(name);
    const cell = this.batch.levels.top.cell(this.row, name);
    if (cell === undefined) return isMapName(name) ? this.handOutMap(name) : undefined;
    if (typeof cell === 'object' && cell !== null) return this.change(name, toValue(cell));
    this.lastName = name;
    return (this.lastRead = cell);
  }

  write(name: string, value: unknown): void {
    // `event.text = event.text.replace(…)` mostly writes back what it read.
    const unchanged = name === this.lastName && value === this.lastRead && value !== undefined;
    if (!unchanged || this.changes?.has(name)) this.change(name, value);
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

  /** `util.inspect` finds this on the proxy's target, and calls it on the proxy. */
  [inspect.custom](this: ValueMap): ValueMap {
    return { ...this };
  }

  /** The maps can always be read, but a row that is no event, such as a CSV line, does not list them as its keys. */
  private lists(name: MapName): boolean {
    return !this.batch.levels[name].isEmpty || this.batch.columns().has('logMessage');
  }

  private handOutMap(name: MapName): unknown {
    const map = this.batch.levels[name].toMap(this.row);
    (this.mapsBefore ??= {})[name] = { ...map };
    return this.change(name, map);
  }

  private change(name: string, value: unknown): unknown {
    (this.changes ??= new Map()).set(name, value);
    return value;
  }
}

const handler: ProxyHandler<RecordView> = {
  get(view, name) {
    const value = typeof name === 'string' ? view.read(name) : undefined;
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
    // Accessors, so that listing the keys turns no cell into a string.
    return {
      enumerable: true,
      configurable: true,
      get: () => view.read(name),
      set: (value) => view.write(name, value),
    };
  },
  getPrototypeOf: () => Object.prototype,
  preventExtensions: () => false,
};
