import { Outbox, PostingWriter, Retry, bytesOf, bytesOut, lowerLimit, openHttpClient } from 'keelson';
import { postingTarget, singleRows, writeJsonRows, type Context, type Slice, type Writer } from 'keelson';
import { OBJECTIONS, SEPARATOR, jsonArrayOf } from './json-bodies.js';
import type { HttpOutputSettings } from './settings.js';

const FRAMINGS = {
  lines: {
    terminator: '\n',
    type: 'application/x-ndjson',
    bodyOf: (slices: Slice[]) => Buffer.concat(slices.map(bytesOf)),
  },
  array: { terminator: SEPARATOR, type: 'application/json', bodyOf: jsonArrayOf },
};

export async function openOutput(ctx: Context<HttpOutputSettings>): Promise<Writer> {
  const { config } = ctx;
  const { terminator, type, bodyOf } = FRAMINGS[config.framing];
  const client = await openHttpClient(ctx, postingTarget(config));
  const outbox = new Outbox((batch, out, rowEnds) => writeJsonRows(batch, out, terminator, rowEnds));
  const limits = { events: config['request.records'], bytes: config['request.max'] };
  const sent = bytesOut(ctx);

  /** Where the server objects, halving the request narrows that down to single records. */
  async function deliver(slices: Slice[]): Promise<void> {
    const body = bodyOf(slices);
    const { status, summary } = await client.post(body, config['content.type'] ?? type);
    sent.add(body.length);
    if (status < 300) return outbox.accept(slices);
    if (!OBJECTIONS.has(status)) throw new Retry(summary);
    const rows = singleRows(slices);
    if (rows.length === 1) return outbox.refuse(rows[0], summary);
    if (status === 413) lowerLimit(limits, body.length);
    await deliver(rows.splice(0, rows.length >> 1));
    await deliver(rows);
  }
  // Not every server can take a second request on a connection before it has answered the first.
  return new PostingWriter(outbox, { limits, inFlight: 1, report: ctx.problem, deliver });
}
