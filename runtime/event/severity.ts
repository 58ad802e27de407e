import type { Cell } from '../records/column.js';

/** The severities of an event, from the gravest down. */
export const SEVERITIES = ['FATAL', 'ERROR', 'WARN', 'INFO', 'DEBUG'] as const;
/** One of `SEVERITIES`. */
export type Severity = (typeof SEVERITIES)[number];

/** Syslog's eight levels, the gravest first: the event's word for each, and how logging libraries spell it. */
const LEVELS: readonly [Severity, string][] = [
  ['FATAL', 'EMERG EMERGENCY PANIC'],
  ['FATAL', 'ALERT'],
  ['FATAL', 'FATAL CRIT CRITICAL'],
  ['ERROR', 'ERROR ERR SEVERE'],
  ['WARN', 'WARN WARNING'],
  ['INFO', 'NOTICE'],
  ['INFO', 'INFO INFORMATION INFORMATIONAL'],
  ['DEBUG', 'DEBUG TRACE FINE FINER FINEST VERBOSE'],
];
const LEVEL_BY_NAME = new Map(LEVELS.flatMap(([, names], level) => names.split(' ').map((name) => [name, level])));

export const SEVERITY_NAMES: readonly string[] = [...LEVEL_BY_NAME.keys()];

/** The event's word for each of syslog's levels. */
export const SEVERITY_BY_LEVEL: readonly Severity[] = LEVELS.map(([severity]) => severity);

/** Syslog's level for a usual name in any case, from 0 for an emergency to 7 for debugging. */
export function severityLevel(name: Cell): number | undefined {
  return typeof name === 'string' ? LEVEL_BY_NAME.get(name.toUpperCase()) : undefined;
}

/** The event's severity for a usual name, such as `warning`. */
export function severityNamed(name: Cell): Severity | undefined {
  const level = severityLevel(name);
  return level === undefined ? undefined : SEVERITY_BY_LEVEL[level];
}
