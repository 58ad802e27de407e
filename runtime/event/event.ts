import type { Cell } from '../records/columns/column.js';
import type { Value, ValueMap } from '../records/value.js';

/** The fields of an event, with Talend's JSON names and in its order. */
export const EVENT_FIELDS = [
  'eventUUID',
  'correlationId',
  'eventType',
  'category',
  'agentId',
  'severity',
  'logMessage',
  'logSource',
  'signedLogMessage',
  'logTimestamp',
  'agentTimestamp',
  'serverTimestamp',
  'audit',
  'auditSequenceNo',
  'subject',
  'customInfo',
] as const;

/** A record as a route sees it. Times are ISO 8601 text in UTC. */
export interface LogEvent {
  eventUUID?: string;
  correlationId?: string;
  eventType?: string;
  category?: string;
  agentId?: string;
  /** FATAL, ERROR, WARN, INFO or DEBUG, unless the sender had other words. */
  severity?: string;
  logMessage?: string;
  logSource: ValueMap;
  signedLogMessage?: string;
  logTimestamp?: string;
  agentTimestamp?: string;
  serverTimestamp?: string;
  audit?: boolean;
  auditSequenceNo?: number;
  subject?: string;
  customInfo: ValueMap;
  /** Before the agent, a record may have any other field. */
  [field: string]: Value | undefined;
}

/** A record's time is the first of these that it has. */
export const TIME_FIELDS = ['logTimestamp', 'agentTimestamp', 'serverTimestamp'];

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
