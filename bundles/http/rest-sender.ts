import {
  Outbox,
  PostingWriter,
  Retry,
  bytesOut,
  lowerLimit,
  openHttpClient,
  singleRows,
  writeJsonRows,
  z,
} from 'keelson';
import type { Context, Counter, HttpClient, HttpReply, RequestLimits, Slice, Writer } from 'keelson';
import { OBJECTIONS, SEPARATOR, jsonArrayOf } from './json-bodies.js';
import type { SenderSettings } from './settings.js';

/** Enough to keep the server storing while the next requests are on their way. */
const REQUESTS_IN_FLIGHT = 4;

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
  const outbox = new Outbox((batch, out, rowEnds) => writeJsonRows(batch, out, SEPARATOR, rowEnds));
  const sender = new RestSender(servers, outbox, limits, bytesOut(ctx));
  const deliver = (slices: Slice[]) => sender.post(slices);
  return new PostingWriter(outbox, { limits, inFlight: REQUESTS_IN_FLIGHT, report: ctx.problem, deliver });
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

class RestSender {
  constructor(
    /** The first is the one in use. */
    private readonly servers: HttpClient[],
    private readonly outbox: Outbox,
    private readonly limits: RequestLimits,
    private readonly sent: Counter,
  ) {}

  /** After a failure it is the next server's turn. */
  async post(slices: Slice[]): Promise<void> {
    const [server] = this.servers;
    try {
      await this.deliver(server, slices);
    } catch (error) {
      if (this.servers[0] === server) this.servers.push(this.servers.shift()!);
      throw error;
    }
  }

  /** Settles every row, or throws `Retry`. Where the server objects, it narrows that down to single events. */
  private async deliver(server: HttpClient, slices: Slice[]): Promise<void> {
    if (slices.length === 0) return;
    const body = jsonArrayOf(slices);
    const reply = await server.post(body, 'application/json');
    this.sent.add(body.length);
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
    if (reply.status === 413) lowerLimit(this.limits, body.length);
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
