import type { InputContext } from '../../container/host/input.js';
import { formatAddress } from '../addresses.js';
import { serverTls, type TlsSettings } from '../tls.js';
import type { Connection, StreamArrival, StreamProtocol } from './connection.js';
import { StreamListener } from './listener.js';

/** What `listenForStreams` needs to know of an input. */
export interface StreamOptions<Session> {
  protocol: StreamProtocol;
  /** What the names of its metrics start with. */
  metrics: string;
  /** Called for each new connection, before any of its bytes arrive. */
  onConnection?(this: void, connection: Connection<Session>): void;
}

/**
 * For an input that reads a protocol from TCP or TLS connections. The port and the connections outlive reloads, senders
 * are slowed while the routes are, and a stop takes in what they have sent. `arrivals` gives the bytes of each turn.
 */
export async function listenForStreams<Session>(
  ctx: InputContext<TlsSettings & { host: string; port: number; 'max.connections': number }>,
  { protocol, metrics, onConnection }: StreamOptions<Session>,
): Promise<{ listener: StreamListener<Session>; arrivals: AsyncIterable<StreamArrival<Session>[]> }> {
  const { host, port, 'max.connections': maxConnections } = ctx.config;
  const tls = await serverTls(ctx, ctx.config);
  const listening = await ctx.listen<StreamArrival<Session>, StreamListener<Session>>(
    `tcp ${port}`,
    (inbox) => new StreamListener(port, inbox),
  );
  const { listener } = listening;
  const refused = ctx.counter(`${metrics}_refused_connections_total`, 'Connections beyond max.connections.');
  ctx.gauge(`${metrics}_connections`, 'Open connections of an input.', () => listener.connections.size);
  await listener.port.prepare(ctx, { host, tls }, () => {
    const kind = { ...protocol, secure: tls !== undefined };
    listener.follow({ kind, maxConnections, onConnection, onRefused: () => refused.add(), reporter: ctx });
    ctx.log.info(`listening on ${formatAddress(host, listener.port.port)} (${protocol.name}${tls ? ', TLS' : ''})`);
  });
  return listening;
}
