// OTLP's messages for logs, under the names of its JSON encoding. Both encodings are read into these shapes.
import type { Long } from 'protobufjs';

/** JSON has a decimal text or a number, and protobuf two halves. */
export type Int64 = string | number | bigint | Long;
/** JSON has hex for an ID, and base64 otherwise. */
export type Bytes = string | Uint8Array;

export interface AnyValue {
  stringValue?: string;
  boolValue?: boolean;
  intValue?: Int64;
  /** JSON spells NaN and the infinities as text. */
  doubleValue?: number | string;
  arrayValue?: { values?: AnyValue[] };
  kvlistValue?: { values?: KeyValue[] };
  bytesValue?: Bytes;
}

export interface KeyValue {
  key?: string;
  value?: AnyValue;
}

export interface Attributed {
  attributes?: KeyValue[];
  droppedAttributesCount?: number;
}

export interface LogRecord extends Attributed {
  timeUnixNano?: Int64;
  observedTimeUnixNano?: Int64;
  severityNumber?: number;
  severityText?: string;
  body?: AnyValue;
  flags?: number;
  traceId?: Bytes;
  spanId?: Bytes;
  eventName?: string;
}

/** Protobuf's records are left as bytes, for a reader that builds no object for them. */
export interface ScopeLogs<Encoded = LogRecord> {
  scope?: Attributed & { name?: string; version?: string };
  logRecords?: Encoded[];
  schemaUrl?: string;
}

export interface ResourceLogs<Encoded = LogRecord> {
  resource?: Attributed;
  scopeLogs?: ScopeLogs<Encoded>[];
  schemaUrl?: string;
}

export interface LogsRequest<Encoded = LogRecord> {
  resourceLogs?: ResourceLogs<Encoded>[];
}

export interface LogsResponse {
  partialSuccess?: { rejectedLogRecords?: Int64; errorMessage?: string };
}

/** The body of a refusal. */
export interface Status {
  message?: string;
}

export const CONTENT_TYPES = { protobuf: 'application/x-protobuf', json: 'application/json' };
export type Encoding = keyof typeof CONTENT_TYPES;

export function encodingOf(contentType = ''): Encoding | undefined {
  const type = contentType.split(';')[0].trim().toLowerCase();
  if (type === CONTENT_TYPES.json) return 'json';
  return type === CONTENT_TYPES.protobuf || type === 'application/protobuf' ? 'protobuf' : undefined;
}

/** A message that breaks the protocol, or one of our limits. */
export class Invalid extends Error {}

/** A request that would take too much memory. The same records in smaller requests would do. */
export class TooLarge extends Error {}

/** @limit OpenTelemetry | Records in a request | {count} | It gets a 413 or `RESOURCE_EXHAUSTED`. */
export const MAX_RECORDS = 100_000;
export const TOO_MANY_RECORDS = `the body has more than ${MAX_RECORDS} records; send them in several requests`;

/**
 * An empty message takes two or three bytes to send, and many times that to hold.
 * @limit OpenTelemetry | Protobuf messages, or JSON objects and arrays, in a request | {count}, with four times as many
 *   commas | It gets a 413 or `RESOURCE_EXHAUSTED`.
 */
export const MAX_MESSAGES = 2_500_000;
export const TOO_MANY_MESSAGES = `the body has more than ${MAX_MESSAGES} parts; send less at once`;
