import { setTimeout as delay } from 'node:timers/promises';
import {
  Outbox,
  PostingWriter,
  Retry,
  atMostEvery,
  bytesOut,
  lowerLimit,
  openHttpClient,
  postingTarget,
  singleRows,
} from 'keelson';
import type { Context, HttpReply, Slice, Writer } from 'keelson';
import type { OtlpOutputSettings } from './index.js';
import { CONTENT_TYPES, encodingOf, type LogsResponse, type Status } from './messages.js';
import { protobufType } from './protobuf.js';
import { encodeRows, requestOf } from './requests.js';
import { integerIn } from './values.js';

/** The specification forbids sending again after any other error. */
const RETRIED = new Set([429, 502, 503, 504]);
/** It also asks that many senders do not come back in step. */
const JITTER_MS = 200;
const WARNING_PAUSE_MS = 10_000;
const SHOWN_CHARACTERS = 300;

export async function openOutput(ctx: Context<OtlpOutputSettings>): Promise<Writer> {
  const { config } = ctx;
  const { encoding } = config;
  const retries = (status: number) => RETRIED.has(status) || (status >= 300 && status < 400);
  const client = await openHttpClient(ctx, { ...postingTarget(config), url: logsUrl(config.url), retries });
  const outbox = new Outbox((batch, out, rowEnds) => encodeRows(encoding, batch, out, rowEnds));
  const limits = { events: config['request.records'], bytes: config['request.max'] };
  const sent = bytesOut(ctx);
  const mayWarn = atMostEvery(WARNING_PAUSE_MS);

  async function deliver(slices: Slice[]): Promise<void> {
    const body = requestOf(encoding, slices);
    const reply = await client.post(body, CONTENT_TYPES[encoding]).catch(async (error: unknown) => {
      if (!ctx.signal.aborted) await delay(Math.random() * JITTER_MS);
      throw error;
    });
    sent.add(body.length);
    const count = slices.reduce((sum, { from, to }) => sum + to - from, 0);
    if (reply.status < 300) return settle(slices, count, reply);
    if (reply.status !== 413 || count === 1) return refuse(slices, refusalIn(reply));
    lowerLimit(limits, body.length);
    const rows = singleRows(slices);
    await deliver(rows.splice(0, count >> 1));
    await deliver(rows);
  }

  function refuse(slices: Slice[], reason: string): void {
    for (const slice of slices) outbox.refuse(slice, reason);
  }

  /** A partial success does not say which records it means, and must not be sent again. */
  function settle(slices: Slice[], count: number, reply: HttpReply): void {
    if (reply.type.includes('html') && reply.body.length > 0) {
      throw new Retry(`${reply.summary} with a web page; check the URL`);
    }
    const { rejected, message } = partialSuccessIn(reply);
    const news = `${client.url} rejected ${Math.min(rejected, count)} of ${count} records${message && `: ${message}`}`;
    if (rejected >= count) return refuse(slices, news);
    outbox.accept(slices);
    ctx.dropped('rejected', rejected);
    if ((rejected > 0 || message) && mayWarn()) ctx.log.warn(rejected > 0 ? news : `${client.url} warns: ${message}`);
  }

  return new PostingWriter(outbox, { limits, inFlight: 1, report: ctx.problem, deliver });
}

function logsUrl(text: string): string {
  if (!URL.canParse(text)) return text;
  const url = new URL(text);
  if (url.pathname === '/') url.pathname = '/v1/logs';
  return url.href;
}

/** The status has said that the request was taken, so a body that cannot be read changes nothing. */
function partialSuccessIn({ type, body }: HttpReply): { rejected: number; message: string } {
  try {
    const response: unknown =
      encodingOf(type) === 'json' ? JSON.parse(body.toString()) : protobufType('LogsResponse').decode(body);
    const { rejectedLogRecords, errorMessage } = (response as LogsResponse).partialSuccess ?? {};
    return { rejected: Math.max(Number(integerIn(rejectedLogRecords, 'count')), 0), message: oneLine(errorMessage) };
  } catch {
    return { rejected: 0, message: '' };
  }
}

function refusalIn({ type, body, summary }: HttpReply): string {
  try {
    const said = encodingOf(type) === 'protobuf' && oneLine((protobufType('Status').decode(body) as Status).message);
    return said ? `${summary}: ${said}` : summary;
  } catch {
    return summary;
  }
}

function oneLine(message = ''): string {
  return message.slice(0, SHOWN_CHARACTERS).replace(/[\s\p{C}]+/gu, ' ');
}
