import { z, type Connector } from 'keelson';
import type { HttpReply, Posting } from 'keelson/net';
import { jsonArrays } from './output.js';
import type { SenderSettings } from './settings.js';

/** Enough to keep the server storing while the next requests are on their way. */
const REQUESTS_IN_FLIGHT = 4;

export function restPosting(config: SenderSettings): Posting {
  const { 'sender.destination.service.username': username, 'sender.destination.service.password': password } = config;
  return {
    urls: config['sender.destination.service.url'].map(eventsUrl),
    ...(config['sender.destination.service.authentication'] === 'NO' ? { username: '' } : { username, password }),
    tls: config,
    gzip: config.compression === 'gzip',
    timeoutMs: config.timeout,
    pipelining: REQUESTS_IN_FLIGHT,
    limits: { rows: config['sender.aggregation.eventcount'], bytes: config['sender.aggregation.eventsize'] * 1024 },
  };
}

/** The URL may stop anywhere on the way to `/services/eventlogging/events`. */
function eventsUrl(text: string): string {
  if (!URL.canParse(text)) return text;
  const url = new URL(text);
  const base = url.pathname.replace(/(\/events)?\/*$/, '');
  url.pathname = `${base === '' || base === '/services' ? '/services/eventlogging' : base}/events`;
  return url.href;
}

export const restConnector: Connector = {
  ...jsonArrays(),
  async verdict(reply, _, { post }) {
    const { status, summary, outline } = reply;
    if (status < 300) return reply.isWebPage ? { retry: `${outline} with a web page; check the URL` } : 'delivered';
    const listed = refusedIndexes(reply);
    if (listed.length > 0) return { split: summary, at: listed };
    if (![400, 413, 422].includes(status)) return { retry: outline };
    // What refuses an empty list too is some other server, and the events are not to blame.
    const probe = await post({ body: '[]', type: 'application/json' });
    return probe.status < 300 && !probe.isWebPage ? { split: summary } : { retry: outline };
  },
};

/** Keelson's service lists the events that a login may not send. */
function refusedIndexes({ status, body }: HttpReply): number[] {
  try {
    return status === 403 ? z.object({ refused: z.array(z.int()) }).parse(JSON.parse(body.toString())).refused : [];
  } catch {
    return [];
  }
}
