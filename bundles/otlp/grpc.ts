// gRPC for one method, over HTTP/2. A message has a flag for compression and its length in front, and the status of an
// answer comes in its trailers.
import { gunzipSync, inflateSync } from 'node:zlib';
import { HttpError, codeOf, messageOf, type HttpExchange, type InputContext } from 'keelson';
import type { Endpoint } from '../http/service.js';
import { takeLogs } from './endpoint.js';
import { PATIENCE_MS, type OtlpInputSettings } from './settings.js';
import { protobufType } from './protobuf.js';

const METHOD = '/opentelemetry.proto.collector.logs.v1.LogsService/Export';
const CONTENT_TYPE = 'application/grpc';
const PREFIX_BYTES = 5;
/** The server bounds what requests bring, and this what they become when unpacked. */
const MAX_UNPACKED_WAITING_BYTES = 16 * 2 ** 20;
const UNPACKERS = new Map([
  ['gzip', gunzipSync],
  ['deflate', inflateSync],
]);

const [OK, INVALID_ARGUMENT, RESOURCE_EXHAUSTED, UNIMPLEMENTED, UNAVAILABLE, UNAUTHENTICATED] = [0, 3, 8, 12, 14, 16];
/** Exporters repeat a request after UNAVAILABLE, and after none of the others. */
const STATUSES = new Map([
  [400, INVALID_ARGUMENT],
  [401, UNAUTHENTICATED],
  [404, UNIMPLEMENTED],
  [405, UNIMPLEMENTED],
  [413, RESOURCE_EXHAUSTED],
  [415, UNIMPLEMENTED],
]);

export function grpcEndpoint(ctx: InputContext<OtlpInputSettings>): Endpoint {
  const maxBytes = ctx.config['body.max'];
  let unpackedWaiting = 0;

  const endpoint: Endpoint = async ({ exchange, body, submit }) => {
    const { headers } = exchange.request;
    if (!/^application\/grpc(\+proto)?(;|$)/.test(headers['content-type'] ?? ''))
      throw new HttpError(415, 'this port takes gRPC with protobuf; send OTLP/HTTP to an http.input');
    if (exchange.path !== METHOD)
      throw new HttpError(404, 'this port takes only logs; turn off the export of traces and metrics');
    if (body.length < PREFIX_BYTES || body[0] > 1 || body.readUInt32BE(1) !== body.length - PREFIX_BYTES)
      throw new HttpError(400, 'the request is not one whole gRPC message');
    const isPacked = body[0] === 1;
    if (isPacked && unpackedWaiting > MAX_UNPACKED_WAITING_BYTES)
      throw HttpError.tryAgain('too many bodies are waiting');
    const content = body.subarray(PREFIX_BYTES);
    const message = isPacked ? unpack(content, String(headers['grpc-encoding']), maxBytes) : content;
    const unpacked = isPacked ? message.length : 0;
    unpackedWaiting += unpacked;
    const response = await takeLogs(ctx, message, submit).finally(() => (unpackedWaiting -= unpacked));
    answer(exchange, { 'grpc-status': OK }, protobufType('LogsResponse').encode(response).finish());
  };
  endpoint.patienceMs = PATIENCE_MS;
  endpoint.refuse = (exchange, { status, message }) => {
    // Only a gRPC client would look into the trailers.
    if (!exchange.request.headers['content-type']?.startsWith(CONTENT_TYPE)) return exchange.json(status, { message });
    const text = message.toWellFormed().replaceAll(/[^ -$&-~]+/g, encodeURIComponent);
    answer(exchange, { 'grpc-status': STATUSES.get(status) ?? UNAVAILABLE, 'grpc-message': text });
  };
  return endpoint;
}

function unpack(content: Buffer, encoding: string, maxBytes: number): Buffer {
  const unpacker = UNPACKERS.get(encoding);
  if (!unpacker)
    throw new HttpError(415, "the request is compressed in an unknown way; set the exporter's compression to gzip");
  try {
    return unpacker(content, { maxOutputLength: maxBytes, chunkSize: 2 ** 17 });
  } catch (error) {
    if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE')
      throw new HttpError(413, `the body is over the limit of ${maxBytes} bytes`);
    throw new HttpError(400, `the body is not valid ${encoding}: ${messageOf(error)}`);
  }
}

function answer(exchange: HttpExchange, trailers: Record<string, string | number>, message?: Uint8Array): void {
  const content = Buffer.alloc(message ? PREFIX_BYTES + message.length : 0);
  if (message) content.set(message, content.writeUInt32BE(message.length, 1));
  exchange.response.addTrailers(trailers);
  exchange.reply(200, CONTENT_TYPE, content, { 'grpc-accept-encoding': [...UNPACKERS.keys()].join(',') });
}
