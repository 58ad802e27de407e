import { HttpError, messageOf, toJson, useDecoder } from 'keelson';
import { decodeAll } from 'keelson/codec';
import type { Context, Decoder, HttpExchange, ValueMap } from 'keelson';
import type { Endpoint, EndpointCall } from '../http/service.js';
import {
  CONTENT_TYPES,
  MAX_MESSAGES,
  TOO_MANY_MESSAGES,
  TooLarge,
  encodingOf,
  type Encoding,
  type LogsRequest,
} from './messages.js';
import { protobufType } from './protobuf.js';
import { StrayBytes } from './stray-bytes.js';
import { eventsOfJson, eventsOfProtobuf, type Reading } from './to-events.js';

/** `POST /v1/logs`. Every answer is in the encoding of the request. */
export async function logsEndpoint(ctx: Context): Promise<Endpoint> {
  const host = ctx as Context<Record<string, unknown>>;
  // The input's body.max is the limit that counts.
  const decoder = await (await useDecoder(host, 'json', { 'record.max': 2 ** 28 }))();

  return async ({ exchange, body, submit }) => {
    const encoding = encodingOf(exchange.request.headers['content-type']);
    if (!encoding) throw new HttpError(415, `the content type must be ${Object.values(CONTENT_TYPES).join(' or ')}`);
    answer(exchange, encoding, 200, await takeLogs(ctx, body, submit, encoding === 'json' ? decoder : undefined));
  };
}

/** Submits the records of one request, and returns the response. The body is protobuf, unless there is a decoder of JSON. */
export async function takeLogs(
  ctx: Context,
  body: Buffer,
  submit: EndpointCall['submit'],
  json?: Decoder,
): Promise<ValueMap> {
  const { batches, faults } = read(body, json);
  await submit(batches);
  ctx.dropped('invalid', faults.length);
  const rejectedLogRecords = json ? String(faults.length) : faults.length;
  return { partialSuccess: faults.length > 0 ? { rejectedLogRecords, errorMessage: faults[0] } : undefined };
}

export function refuse(exchange: HttpExchange, error: HttpError): void {
  // An exporter would drop its records after a 408.
  const { status, message, extras } =
    error.status === 408 ? HttpError.tryAgain(error.message, error.extras.headers) : error;
  answer(exchange, encodingOf(exchange.request.headers['content-type']) ?? 'json', status, { message }, extras.headers);
}

function read(body: Buffer, json: Decoder | undefined): Reading {
  try {
    const strays = new StrayBytes();
    return json
      ? eventsOfJson(parseRequest(strays.spellOut(body, 'json'), json), strays)
      : eventsOfProtobuf(body, strays);
  } catch (error) {
    if (error instanceof TooLarge) throw new HttpError(413, error.message);
    throw new HttpError(400, `the body is not OTLP logs in ${json ? 'json' : 'protobuf'}: ${messageOf(error)}`);
  }
}

/** Unlike `JSON.parse`, the decoder keeps every digit of a time that was sent as a number. */
function parseRequest(body: Buffer, decoder: Decoder): LogsRequest {
  if (body.length > MAX_MESSAGES && countParts(body) > MAX_MESSAGES) throw new TooLarge(TOO_MANY_MESSAGES);
  const batches = decodeAll(decoder, body).filter(({ length }) => length > 0);
  if (batches.length > 1 || batches[0]?.length > 1) throw new Error('it must be one JSON object');
  const resourceLogs = batches[0]?.column('resourceLogs');
  // Unknown fields must be ignored, but to answer 200 here would lose everything that such a client sends.
  if (!resourceLogs && batches[0]?.columns().size > 0) throw new Error('it has no resourceLogs');
  return { resourceLogs: resourceLogs?.get(0) as LogsRequest['resourceLogs'] };
}

/** At least the number of objects, without building any. Another item of a list takes a part of the memory of one. */
function countParts(json: Buffer): number {
  let [openings, commas] = [0, 0];
  for (let at = 0; at < json.length; at++) {
    if (json[at] === 0x7b || json[at] === 0x5b) openings++;
    else if (json[at] === 0x2c) commas++;
  }
  return Math.max(openings, commas / 4);
}

function answer(
  exchange: HttpExchange,
  encoding: Encoding,
  status: number,
  message: ValueMap,
  headers?: HttpError['extras']['headers'],
): void {
  const type = protobufType(status === 200 ? 'LogsResponse' : 'Status');
  const content = encoding === 'json' ? toJson(message) : Buffer.from(type.encode(message).finish());
  exchange.reply(status, CONTENT_TYPES[encoding], content, headers);
}
