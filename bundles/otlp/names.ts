// Where each part of a log record lies in an event. Both directions read these tables.

/** The first of each severity's four numbers. The numbers below DEBUG are TRACE, which an event does not have. */
export const SEVERITY_NUMBERS = new Map([
  ['FATAL', 21],
  ['ERROR', 17],
  ['WARN', 13],
  ['INFO', 9],
  ['DEBUG', 5],
]);

export function severityOf(number: number): string | undefined {
  if (number < 1 || number > 24) return undefined;
  return number < 9 ? 'DEBUG' : number < 13 ? 'INFO' : number < 17 ? 'WARN' : number < 21 ? 'ERROR' : 'FATAL';
}

/** The event's fields that a log record has no place for, and the attributes that carry them. */
export const FIELD_ATTRIBUTES: readonly (readonly [field: string, attribute: string])[] = [
  ['eventUUID', 'log.record.uid'],
  ...[
    'correlationId',
    'category',
    'agentId',
    'signedLogMessage',
    'agentTimestamp',
    'serverTimestamp',
    'audit',
    'auditSequenceNo',
    'subject',
  ].map((field) => [field, `keelson.${field}`] as const),
];

/** In `customInfo`: what a log record has and an event has no field for. */
export const EXTRA = {
  time: 'otel.time_unix_nano',
  observedTime: 'otel.observed_time_unix_nano',
  severityNumber: 'otel.severity_number',
  severityText: 'otel.severity_text',
  spanId: 'otel.span_id',
  flags: 'otel.flags',
  dropped: 'otel.dropped_attributes_count',
} as const;

/** In `logSource`. */
export const SOURCE = {
  app: 'app.name',
  process: 'process.id',
  scope: 'logger.name',
  scopeVersion: 'otel.scope.version',
  scopeAttributes: 'otel.scope.attributes',
  scopeSchema: 'otel.scope.schema_url',
  scopeDropped: 'otel.scope.dropped_attributes_count',
  schema: 'otel.schema_url',
  dropped: 'otel.dropped_attributes_count',
} as const;

/** In a resource. */
export const SERVICE_NAME = 'service.name';
export const PROCESS_PID = 'process.pid';
