/** The two fields of a record whose entries are columns of their own. */
export const MAP_NAMES = ['logSource', 'customInfo'] as const;
/** One of `MAP_NAMES`. */
export type MapName = (typeof MAP_NAMES)[number];

/** The top level of a record, or one of its two maps. */
export type Level = 'top' | MapName;
/** The places of a record that hold columns: its top level and its two maps. */
export const LEVELS = ['top', ...MAP_NAMES] as const;

/** A top-level name, or an entry of a map: `'severity'`, `['logSource', 'host.name']`. */
export type Field = string | readonly [MapName, string];

export function isMapName(name: string): name is MapName {
  return name === 'logSource' || name === 'customInfo';
}

export function locate(field: Field): readonly [Level, string] {
  return typeof field === 'string' ? ['top', field] : field;
}

/** Reads a field as people type it: `severity`, `logSource.host.name`. */
export function parseField(text: string): Field {
  const dot = text.indexOf('.');
  const map = text.slice(0, Math.max(dot, 0));
  return isMapName(map) ? [map, text.slice(dot + 1)] : text;
}

export function perLevel<T>(make: (level: Level) => T): Record<Level, T> {
  return { top: make('top'), logSource: make('logSource'), customInfo: make('customInfo') };
}
