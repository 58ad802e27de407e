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
