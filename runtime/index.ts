// The public API, published as 'keelson'. Shipped bundles use nothing else of the runtime.
export { z } from 'zod';

// Bundles and their context
export {
  defineBundle,
  defineComponent,
  type Bundle,
  type Component,
  type WiredPath,
  type Wiring,
} from './container/definition.js';
export type * from './container/context.js';
export type * from './container/command.js';
export {
  defineInput,
  type AcknowledgedIntake,
  type Input,
  type InputContext,
  type InputSettings,
  type Intake,
} from './container/input.js';
export type { Inbox } from './container/inbox.js';
export type { Listener, Listening } from './container/listening.js';
export { defineOutput, type Output, type OutputSettings, type Writer } from './container/output.js';

// The running container, as the service 'keelson.container'
export type { Admin } from './container/admin.js';
export type { LifecycleEvent } from './container/kernel.js';
export type { LogEntry, LogLevel } from './container/log-book.js';
export type { QueueStatus } from './container/queues.js';
export type { BundleStatus, ComponentStatus, ConfigStatus, Notice, ServiceStatus } from './container/status.js';
export { routeNote } from './container/route-rows.js';
export type { Trouble } from './container/troubles.js';
export type { WiredComponent } from './container/wirings.js';
export { fileNameFor } from './container/home.js';
export { VERSION } from './container/version.js';

// Settings
export { captureNamed, capturesOf, type Capture } from './config/patterns.js';
export { setting } from './config/settings.js';

// Events and formats
export * from './kit/categories.js';
export * as seals from './kit/audit/index.js';
export * from './kit/audit/trail.js';
export * from './kit/event-shape.js';
export { Charset, charsetSetting, spellOutStrayBytes, type Utf8Stream } from './kit/charset.js';
export { EVENT_FIELDS, TIME_FIELDS, type LogEvent } from './kit/event.js';
export { replaceText } from './kit/replace-text.js';
export { replaceCards } from './kit/card-numbers.js';
export * from './kit/collected-file.js';
export { mapFieldNames } from './kit/field-names.js';
export * from './kit/severity.js';
export { excerpt } from './kit/excerpt.js';
export * from './kit/format.js';
export { columnDecoderOf, useColumnDecoder, type RowScanner } from './kit/column-decoder.js';
export { PatternReader, tookTooLong, type PatternSettings } from './kit/patterns/pattern-reader.js';
export { presetSetting, presetStart } from './kit/patterns/presets.js';
export { SlowMatches } from './kit/patterns/slow-matches.js';
export { decodeTogether, gatherSmall, joined } from './kit/gather.js';
export { Scan, lineEnd, type Scanner } from './kit/scanner.js';
export { StreamDecoder, type StreamSettings } from './kit/stream-decoder.js';
export { readJsonFile } from './kit/read-json-file.js';
export { Clocks, type Clock, type ClockState } from './kit/clocks.js';
export { TimeZone, latestDay } from './kit/time-zone.js';
export { zoneOffsets } from './kit/zone-text.js';
export { isDerivedUuid, uuidsFor } from './kit/uuids.js';
export { DateParser, type DateParserOptions } from './kit/java-dates.js';
export { dateFormatter } from './kit/java-date-formatter.js';
export * from './kit/follower/index.js';
export { forEachWithin, forEachWithinSync, type TimeLimit } from './kit/time-limit.js';

// Conditions, templates and field paths
export * from './event/index.js';
export { conditionSetting } from './event/condition-setting.js';
export { Template, TemplateError, templateIn, templateSetting } from './event/template.js';
export type { TemplatePlace } from './event/template-places.js';
export { WHERE_OPTION, conditionFrom, whereOf } from './shell/where.js';

// Networks
export { LISTENER_KEY, LISTEN_BACKLOG, ServerPort } from './kit/server-port.js';
export { bindError, formatAddress, isLoopback } from './kit/addresses.js';
export { bytesIn, bytesOut } from './kit/byte-counts.js';
export { eachRecord, type Connector, type Peer, type Rows, type Verdict, type Verdicts } from './net/connector.js';
export {
  openHttpClient,
  type HttpClient,
  type HttpReply,
  type HttpRequest,
  type HttpTarget,
} from './net/http-client.js';
export { HttpError, type HttpExchange } from './net/http-exchange.js';
export { defineHttpOutput, type HttpOutput } from './net/http-output.js';
export { HttpServer, httpKeys, serveHttp, type HttpHandler, type HttpSettings } from './net/http-server.js';
export type { Posting } from './net/http-writer.js';
export { fingerprint, untilStopped } from './kit/peer.js';
export {
  clientTls,
  explainConnectionError,
  serverTls,
  servernameFor,
  tlsKeys,
  type TlsContext,
  usesTls,
  type TlsSettings,
} from './kit/tls.js';

// Routing
export { CancelBatch } from './routing/cancel.js';
export type { Destination, Itinerary } from './routing/itinerary.js';
export { Counter, Gauge, Histogram, type Labels, type Meter } from './routing/meters.js';
export { Pace, type Rates } from './routing/pace.js';
export { isInternal, type Plan } from './routing/route.js';
export type { RouteStatus } from './routing/route-status.js';
export { batchAtWork } from './routing/scope.js';
export type { DeadLetterNote } from './routing/dead-letters.js';

// Storage
export { Checkpoint } from './storage/checkpoint.js';
export { Writers } from './config/writers.js';
export { makeFolder, namesIn, syncFile, syncFolder, unlessMissing, writeAtomically } from './storage/files.js';
export { Marks } from './storage/marks.js';

// Threads
export { WorkerPool, type Work } from './workers/pool.js';

// Records
export { asBuffer, doubled } from './records/arrays.js';
export { Batch, type ComputedFields } from './records/batch.js';
export { BatchBuilder, type SpanCells } from './records/batch-builder.js';
export { decodeBatch, encodeBatch } from './records/batch-codec.js';
export { drop, editRecords, type RouteResult } from './records/batch-editor.js';
export { ByteWriter, viewOf } from './records/byte-writer.js';
export { CellStyle, type CellStyleOptions } from './records/cell-style.js';
export { Column, type Cell } from './records/column.js';
export { uuidFrom } from './records/copies.js';
export { MAX_COLUMNS, isRare } from './records/column-set.js';
export { LEVELS, MAP_NAMES, parseField, type Field, type Level, type MapName } from './records/field.js';
export { writeJsonRows } from './records/json-rows.js';
export { decodeFields, lazyBatch, type CorruptRecord } from './records/lazy-column.js';
export { numberedOrigin, type Cutoff, type Origin } from './records/origin.js';
export { overlay, withRows } from './records/overlay.js';
export { EXACT_DIGITS, plainNumber } from './records/plain-number.js';
export { RowTemplate, type CellFrame } from './records/row-template.js';
export { formatTime } from './records/time-text.js';
export { epochDay, isTime, parseTime } from './records/time.js';
export { exactNumber, parseExactJson } from './records/exact-json.js';
export {
  Decimal,
  MAX_DEPTH,
  getKey,
  isValueMap,
  setKey,
  toJson,
  toText,
  toValue,
  type Value,
  type ValueMap,
} from './records/value.js';

// Errors, promises and words
export { Conflict, codeOf, messageOf } from './common/errors.js';
export { Backoff, Retry, isPassingFailure } from './common/passing-failure.js';
export { Deferred, gathering, oneAtATime, settlesWithin, whenAborted } from './common/promises.js';
export { atMostEvery } from './common/throttle.js';
export { counted } from './common/words.js';
