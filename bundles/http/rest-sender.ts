import { Retry, messageOf, openHttpClient, z } from 'keelson';
import type { Batch, BatchCall, Context, HttpClient, HttpReply, Writer } from 'keelson';
import { Outbox, jsonArrayOf, singleRows, type RequestLimits, type Slice } from './outbox.js';
import type { SenderSettings } from './settings.js';

/** Enough to keep the server storing while the next requests are on their way. */
const REQUESTS_IN_FLIGHT = 4;
/** The statuses with which a server objects to what it was sent. */
const OBJECTIONS = new Set([400, 413, 422]);
const SMALLEST_REQUEST_BYTES = 16 * 1024;

const listedRefusal = z.object({ refused: z.array(z.int()) });

export async function openRestSender(ctx: Context<SenderSettings>): Promise<Writer> {
  const { config } = ctx;
  const target = { ...loginOf(config), tls: config, gzip: config.compression === 'gzip', timeoutMs: config.timeout };
  const servers: HttpClient[] = [];
  for (const url of config['sender.destination.service.url']) {
    servers.push(await openHttpClient(ctx, { ...target, url: eventsUrl(url), pipelining: REQUESTS_IN_FLIGHT }));
  }
  const limits = {
    events: config['sender.aggregation.eventcount'],
    bytes: config['sender.aggregation.eventsize'] * 1024,
  };
  return new RestSender(servers, limits, ctx.problem);
}

function loginOf(config: SenderSettings): { username?: string; password?: string } {
  const { 'sender.destination.service.username': username, 'sender.destination.service.password': password } = config;
  return config['sender.destination.service.authentication'] === 'NO' ? { username: '' } : { username, password };
}

/** The URL may stop anywhere on the way to `/services/eventlogging/events`. */
function eventsUrl(text: string): string {
  if (!URL.canParse(text)) return text;
  const url = new URL(text);
  const base = url.pathname.replace(/(\/events)?\/*$/, '');
  url.pathname = `${base === '' || base === '/services' ? '/services/eventlogging' : base}/events`;
  return url.href;
}

/** Posts at once while the line is free, and gathers what comes while it is busy. */
class RestSender implements Writer {
  /** The buffer bounds the bytes. This only has to let many small batches gather. */
  readonly window = 1024;
  private readonly outbox = new Outbox();
  private inFlight = 0;

  constructor(
    /** The first is the one in use. */
    private readonly servers: HttpClient[],
    private readonly limits: RequestLimits,
    private readonly report: Context['problem'],
  ) {}

  write(batch: Batch, call: BatchCall): Promise<void> {
    const written = this.outbox.add(batch, call);
    this.pump();
    return written;
  }

  private pump(): void {
    while (this.inFlight < REQUESTS_IN_FLIGHT && !this.outbox.isEmpty) void this.post(this.outbox.take(this.limits));
  }

  private async post(slices: Slice[]): Promise<void> {
    const [server] = this.servers;
    this.inFlight++;
    try {
      await this.deliver(server, slices);
      this.report(undefined);
    } catch (error) {
      if (this.servers[0] === server) this.servers.push(this.servers.shift()!);
      this.report(`${messageOf(error)}. The events are held`);
      this.outbox.fail(slices, error);
    }
    this.inFlight--;
    this.pump();
  }

  /** Settles every row, or throws `Retry`. Where the server objects, it narrows that down to single events. */
  private async deliver(server: HttpClient, slices: Slice[]): Promise<void> {
    if (slices.length === 0) return;
    const body = jsonArrayOf(slices);
    const reply = await server.post(body, 'application/json');
    if (isAcceptance(reply)) return this.outbox.accept(slices);

    const rows = singleRows(slices);
    const listed = new Set(refusedIndexes(reply).map((index) => rows[index]));
    const others = rows.filter((row) => !listed.has(row));
    if (others.length < rows.length) {
      for (const row of rows) if (listed.has(row)) this.outbox.refuse(row, reply.summary);
      return this.deliver(server, others);
    }
    // What refuses an empty list too is some other server, and the events are not to blame.
    if (!OBJECTIONS.has(reply.status) || !isAcceptance(await server.post(jsonArrayOf([]), 'application/json'))) {
      throw new Retry(reply.status < 300 ? `${reply.summary} with a web page; check the URL` : reply.summary);
    }
    if (rows.length === 1) return this.outbox.refuse(rows[0], reply.summary);
    if (reply.status === 413) {
      this.limits.bytes = Math.min(this.limits.bytes, Math.max(body.length / 2, SMALLEST_REQUEST_BYTES));
    }
    await this.deliver(server, rows.splice(0, rows.length >> 1));
    await this.deliver(server, rows);
  }
}

/** A web site or a login portal may answer 200 to any path, and has stored nothing. */
function isAcceptance({ status, type, body }: HttpReply): boolean {
  return status < 300 && !(type.includes('html') && body.length > 0);
}

/** Keelson's service lists the events that a login may not send. */
function refusedIndexes({ status, body }: HttpReply): number[] {
  try {
    return status === 403 ? listedRefusal.parse(JSON.parse(body.toString())).refused : [];
  } catch {
    return [];
  }
}
