// `keelson`: what the author of a route, an input or an output needs.
export {
  defineFormat,
  DecodeError,
  useDecoder,
  useEncoder,
  type Format,
  type FormatService,
  type Encoder,
  type Decoder,
} from '../codec/format.js';
export { lineEnd, type Scanner } from '../codec/scanner.js';
export { StreamDecoder } from '../codec/stream-decoder.js';
export { Conflict, codeOf, messageOf } from '../common/errors.js';
export { Retry } from '../common/passing-failure.js';
export { counted } from '../common/words.js';
export { setting } from '../config/settings.js';
export type {
  Command,
  CommandParameter,
  LineSoFar,
  CommandCall,
  TableColumns,
  Tone,
  Screen,
} from '../container/command.js';
export type {
  Context,
  RouteHandler,
  RouteOptions,
  BatchCall,
  BatchHandler,
  BatchResult,
  BatchRouteCall,
  BatchRouteOptions,
  QueueOptions,
  QueueHandle,
  StateEntry,
  StateOptions,
  State,
  TableOptions,
  Table,
} from '../container/context.js';
export {
  defineBundle,
  defineComponent,
  type Bundle,
  type Component,
  type WiredPath,
  type LocalStorage,
  type Storage,
  type Wiring,
} from '../container/definition.js';
export type { Inbox, Listener, Listening } from '../container/host/listening.js';
export {
  defineInput,
  type AcknowledgedIntake,
  type Input,
  type InputContext,
  type InputSettings,
  type Intake,
} from '../container/host/input.js';
export { defineOutput, type Output, type OutputSettings, type Writer } from '../container/host/output.js';
export { replaceCards } from '../event/card-numbers.js';
export { conditionSetting } from '../event/conditions/parser.js';
export type { LogEvent } from '../event/event.js';
export { replaceText } from '../event/replace-text.js';
export { templateSetting } from '../event/template.js';
export { bytesIn, bytesOut } from '../net/byte-counts.js';
export { eachRecord, type Connector, type Peer, type Rows, type Verdict, type Verdicts } from '../net/connector.js';
export { openHttpClient } from '../net/http-client.js';
export { HttpError, type HttpExchange } from '../net/http-exchange.js';
export { defineHttpOutput, type HttpOutput } from '../net/http-output.js';
export { httpKeys, serveHttp, type HttpHandler, type HttpSettings } from '../net/http-server.js';
export { ServerPort } from '../net/server-port.js';
export { clientTls, serverTls, tlsKeys, type TlsSettings } from '../net/tls.js';
export { BatchBuilder } from '../records/batch-builder.js';
export { drop, type RouteResult } from '../records/batch-editor.js';
export { Batch } from '../records/batch.js';
export { ByteWriter } from '../records/byte-writer.js';
export { RowTemplate } from '../records/encode/row-template.js';
export { Decimal, isValueMap, toJson, toText, type Value, type ValueMap } from '../records/value.js';
export { CancelBatch, collectedFile, type CollectedFile } from '../routing/collected-file.js';
export type { Destination, Itinerary } from '../routing/itinerary.js';
export type { Plan } from '../routing/route.js';
export type { StateKey } from '../storage/state-store.js';
/** The container's own instance of [Zod](https://zod.dev), for the schemas of settings. */
export { z } from 'zod';
