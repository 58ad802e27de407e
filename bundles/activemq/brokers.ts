import { unescape } from 'node:querystring';
import type { ConnectionOptions } from 'node:tls';
import { clientTls, type Context } from 'keelson';
import { usesTls } from 'keelson/net';
import type { BrokerQueue } from './service.js';

const SCHEME = /^(?:tcp|ssl|nio|stomp|auto)(?:\+nio)?(?:\+ssl)?:$/;
const STOMP_PORT = 61_613;
const STOMP_TLS_PORT = 61_614;

export interface Broker {
  host: string;
  port: number;
  tls: ConnectionOptions | undefined;
  username: string;
  password: string;
}

/** The brokers that a URL names, to be tried in order. Options after `?` are for Java clients, and are ignored. */
export async function brokersOf(ctx: Context, target: BrokerQueue): Promise<Broker[]> {
  const [, inBrackets, bare] = /^failover:(?:\/\/)?(?:\((.*)\)(?:\?.*)?|(.*))$/i.exec(target.url) ?? [];
  const urls = ((inBrackets ?? bare)?.split(',') ?? [target.url]).map(parseUrl);
  const isSecure = (url: URL) => url.protocol.includes('ssl');
  if (usesTls(target.tls ?? {}) && !urls.every(isSecure)) {
    throw new Error("TLS is set up, but the broker's URL does not start with ssl://");
  }
  const tls = await clientTls(ctx, { ...target.tls, ssl: urls.some(isSecure) });
  return urls.map((url) => ({
    host: url.hostname.replace(/^\[(.*)\]$/, '$1'),
    port: Number(url.port) || (isSecure(url) ? STOMP_TLS_PORT : STOMP_PORT),
    tls: isSecure(url) ? tls : undefined,
    // Unlike decodeURIComponent, this takes a % that nobody encoded as it stands.
    username: target.username || unescape(url.username),
    password: target.password || unescape(url.password),
  }));
}

function parseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.hostname && SCHEME.test(url.protocol)) return url;
  const hint = url?.protocol === 'vm:' ? '; vm:// exists only inside one process' : '';
  throw new Error(`the broker's URL must look like tcp://host:61613, ssl://host:61614 or failover:(url,url)${hint}`);
}
