import { isUtf8 } from 'node:buffer';
import { RecordView } from '../records/record-view.js';
import type { Value, ValueMap } from '../records/value.js';
import { readSeal } from './audit/seal.js';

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

/** These identify and order an event, and a pattern that happens to match them must not ruin them. */
const NOT_TEXT = new Set(['eventUUID', 'logTimestamp', 'agentTimestamp', 'serverTimestamp']);

type Replacement = string | ((match: string, ...groups: string[]) => string);

/**
 * Replaces every match in every text of a record, at any depth, apart from its UUID, its three times and its seal. The
 * bytes of `raw` count as text, since they repeat the record.
 */
export function replaceText(record: ValueMap, pattern: RegExp | string, replacement: Replacement): void {
  const everywhere = typeof pattern === 'string' || pattern.global ? pattern : new RegExp(pattern, `${pattern.flags}g`);
  const replaceIn = (holder: ValueMap, key: string) => {
    const value = holder[key];
    if (typeof value === 'string') {
      const replaced = value.replaceAll(everywhere, replacement as string);
      if (replaced !== value) holder[key] = replaced;
    } else if (value instanceof Uint8Array) {
      if (key !== 'raw') return;
      const bytes = Buffer.from(value);
      const text = bytes.toString(isUtf8(bytes) ? 'utf8' : 'latin1');
      const replaced = text.replaceAll(everywhere, replacement as string);
      if (replaced !== text) holder[key] = Buffer.from(replaced, isUtf8(bytes) ? 'utf8' : 'latin1');
    } else if (typeof value === 'object' && value !== null) {
      for (const inner of Object.keys(value)) replaceIn(value as ValueMap, inner);
    }
  };
  const matches = (text: string) =>
    typeof everywhere === 'string' ? text.includes(everywhere) : text.search(everywhere) >= 0;
  for (const key of RecordView.of(record)?.namesWithText(matches, NOT_TEXT) ?? Object.keys(record)) {
    if (!NOT_TEXT.has(key) && !(key === 'signedLogMessage' && readSeal(record[key]))) replaceIn(record, key);
  }
}
