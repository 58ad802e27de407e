import { join, relative } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../common/errors.js';
import { Retry } from '../common/passing-failure.js';
import { oneAtATime } from '../common/promises.js';
import { atMostEvery } from '../common/throttle.js';
import type { BatchCall, Context } from '../container/context.js';
import type { Writer } from '../container/host/output.js';
import { bytesOut } from './byte-counts.js';
import { untilStopped } from './peer.js';
import type { Batch } from '../records/batch.js';
import { ByteWriter } from '../records/byte-writer.js';
import { writeJsonRows } from '../records/encode/json-rows.js';
import { writeAtomically } from '../storage/files.js';
import type { Connector, Peer, RowEncoder, Verdict, Verdicts } from './connector.js';
import { openHttpClient, type HttpClient, type HttpReply, type HttpRequest, type HttpTarget } from './http-client.js';
import { Outbox, type Payload, type Unfinished } from './outbox.js';

const SMALLEST_REQUEST_BYTES = 16 * 1024;
/** Many senders that one outage has stopped must not come back in step. */
const JITTER_MS = 100;
const WARNING_PAUSE_MS = 10_000;
/** The statuses with which a server objects to what it was sent. */
const OBJECTIONS = new Set([400, 413, 422]);

const jsonLines: RowEncoder = (batch, out, rowEnds) => writeJsonRows(batch, out, '\n', rowEnds);

/** Where and how an output posts. */
export interface Posting extends Omit<HttpTarget, 'url'> {
  /** The next is used when one fails. */
  urls: readonly string[];
  /** The most in one request. */
  limits: { rows: number; bytes: number };
}

/** It connects only at the first request. */
export async function openHttpWriter(ctx: Context, posting: Posting, connector: Connector): Promise<Writer> {
  const clients: HttpClient[] = [];
  for (const url of posting.urls) clients.push(await openHttpClient(ctx, { ...posting, url }));
  return new HttpWriter(ctx, posting, connector, clients);
}

/** Posts at once while there is a free line, and gathers what comes while there is none. */
class HttpWriter implements Writer {
  /** The buffer bounds the bytes. This only has to let many small batches gather. */
  readonly window = 1024;
  private readonly outbox;
  private readonly limits;
  private readonly mostInFlight;
  private readonly sent;
  private readonly answered;
  private readonly inTurn = oneAtATime();
  private readonly mayWarn = atMostEvery(WARNING_PAUSE_MS);
  private inFlight = 0;
  /** From a failure until the other requests have ended too. */
  private failure: Retry | undefined;

  constructor(
    private readonly ctx: Context,
    { limits, connections = 1, pipelining = 1 }: Posting,
    private readonly connector: Connector,
    /** The first is the one in use. */
    private readonly clients: HttpClient[],
  ) {
    const unfinished = ctx.keep('unfinished batches', (): Unfinished => new WeakMap());
    this.outbox = new Outbox(connector.encode ?? jsonLines, unfinished);
    this.limits = { ...limits, rows: Math.min(limits.rows, connector.maxRows ?? Infinity) };
    this.mostInFlight = connections * pipelining;
    this.sent = bytesOut(ctx);
    this.answered = untilStopped(ctx.signal);
  }

  write(batch: Batch, call: BatchCall): Promise<void> {
    const written = this.outbox.add(batch, call);
    this.pump();
    return written;
  }

  private pump(): void {
    if (this.failure && this.inFlight === 0) {
      this.ctx.problem(`${this.failure.message}. The events are held`);
      this.outbox.giveBack(this.failure);
      this.failure = undefined;
    }
    for (let next; !this.failure && this.inFlight < this.mostInFlight && (next = this.outbox.take(this.limits));)
      void this.deliver(next);
  }

  /** The parts of a request that is split go one after the other, which keeps their order. */
  private async deliver(payload: Payload): Promise<void> {
    const [client] = this.clients;
    const line = [payload];
    this.inFlight++;
    try {
      while (line.length > 0) await this.post(client, line);
      if (!this.failure) this.ctx.problem(undefined);
    } catch (error) {
      this.failure ??= error instanceof Retry ? error : new Retry(messageOf(error));
      for (const left of line) this.outbox.keepForRetry(left);
      if (this.clients[0] === client) this.clients.push(this.clients.shift()!);
      if (!this.ctx.signal.aborted) await delay(Math.random() * JITTER_MS);
    }
    this.inFlight--;
    this.pump();
  }

  /** Posts the first in line, and leaves in its place what is still to be sent of it. */
  private async post(client: HttpClient, line: Payload[]): Promise<void> {
    const [payload] = line;
    let request: HttpRequest;
    try {
      request = this.connector.request(payload);
    } catch (error) {
      return void line.splice(0, 1, ...split(payload, error));
    }
    const bytes = Buffer.byteLength(request.body);
    const reply = await client.send(request);
    this.sent.add(bytes);
    const verdicts = await this.judge(client, reply, payload);
    // A refusal may come while the body is still being sent.
    if (reply.status < 300 && typeof request.body !== 'string') ByteWriter.giveBack(request.body);
    if (typeof verdicts === 'object' && 'split' in verdicts) {
      if (reply.status === 413 && payload.length > 1)
        this.limits.bytes = Math.min(this.limits.bytes, Math.max(bytes / 2, SMALLEST_REQUEST_BYTES));
      return void line.splice(0, 1, ...split(payload, new Error(verdicts.split), verdicts.at));
    }
    const again = settle(payload, verdicts);
    if (!again) return void line.shift();
    line[0] = again.payload;
    throw new Retry(await this.withWords(again.cause, reply.body));
  }

  private async judge(client: HttpClient, reply: HttpReply, payload: Payload): Promise<Verdicts> {
    const peer: Peer = {
      post: client.send,
      warn: (message, words) => {
        if (this.mayWarn()) void this.withWords(message, words).then((warning) => this.ctx.log.warn(warning));
      },
    };
    try {
      const given = await this.answered(Promise.resolve(this.connector.verdict?.(reply, payload, peer)));
      return checked(given ?? verdictByStatus(reply), payload.length);
    } catch (error) {
      if (error instanceof Retry) throw error;
      // The error of a parser quotes the answer.
      const words = `${messageOf(error)}\n\n${reply.body.toString()}`;
      throw new Retry(await this.withWords(`${reply.outline}, which the output cannot read`, words));
    }
  }

  /** A peer may quote records, so the log only says in which file its words are. */
  private async withWords(cause: string, words: string | Buffer): Promise<string> {
    if (words.length === 0) return cause;
    const { dataFolder, home } = this.ctx;
    const path = join(dataFolder, 'last-answer.txt');
    try {
      await this.inTurn(() => writeAtomically(path, words));
      return `${cause} (see ${relative(home, path)})`;
    } catch {
      return cause;
    }
  }
}

const isList = (verdicts: Verdicts): verdicts is readonly Verdict[] => Array.isArray(verdicts);

function verdictByStatus({ status, summary, outline }: HttpReply): Verdicts {
  if (status < 300) return 'delivered';
  return OBJECTIONS.has(status) ? { split: summary } : { retry: outline };
}

/** Bundles are not type-checked before they load, and a slip must not pass for a delivery. */
function checked(verdicts: Verdicts, rows: number): Verdicts {
  const list: readonly Verdicts[] = isList(verdicts) ? verdicts : [verdicts];
  if (list === verdicts && list.length !== rows)
    throw new Error(`there are ${list.length} verdicts for ${rows} records`);
  const kinds = list === verdicts ? ['retry', 'refused'] : ['retry', 'refused', 'split'];
  for (const verdict of list) {
    if (verdict !== 'delivered' && !kinds.some((kind) => kind in Object(verdict)))
      throw new Error(`${messageOf(verdict)} is not a verdict`);
  }
  return verdicts;
}

/** Refuses the rows at fault as far as they are known, and returns the requests that the others go into. */
function split(payload: Payload, error: unknown, at: readonly number[] = []): Payload[] {
  const named = new Set(payload.length === 1 ? [0] : at);
  const atFault = payload.filter((index) => named.has(index));
  atFault.refuse(() => error);
  // A peer may have stored the rows before the first fault. Sent apart, they are not repeated at each later one.
  const cut = atFault.length > 0 ? [...named].reduce((a, b) => Math.min(a, b)) : payload.length >> 1;
  const goesFirst = (index: number) => index < cut;
  const parts = [payload.filter(goesFirst), payload.filter((index) => !named.has(index) && !goesFirst(index))];
  return parts.filter(({ length }) => length > 0);
}

/** Returns the rows that must be tried again, if there are any. */
function settle(payload: Payload, verdicts: Verdict | readonly Verdict[]): { payload: Payload; cause: string } | void {
  if (verdicts === 'delivered') return payload.deliver();
  const list = isList(verdicts) ? verdicts : Array<Verdict>(payload.length).fill(verdicts);
  const asksRetry = (verdict: Verdict) => verdict !== 'delivered' && 'retry' in verdict;
  const isRefusal = (verdict: Verdict): verdict is { refused: string } =>
    verdict !== 'delivered' && !asksRetry(verdict);
  const refusals = list.filter(isRefusal);
  const errors = new Map([...new Set(refusals)].map((refusal) => [refusal, new Error(refusal.refused)]));
  payload.filter((index) => list[index] === 'delivered').deliver();
  payload.filter((index) => isRefusal(list[index])).refuse((index) => errors.get(refusals[index]));
  const retry = list.find(asksRetry);
  if (!retry) return;
  const left = list.every(asksRetry) ? payload : payload.filter((index) => asksRetry(list[index]));
  return { payload: left, cause: retry.retry };
}
