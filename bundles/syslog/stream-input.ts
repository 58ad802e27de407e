import { formatAddress, serverTls, type InputContext, type Intake } from 'keelson';
import type { StreamArrival } from './connection.js';
import { Framer } from './framer.js';
import type { SyslogInputSettings } from './input-settings.js';
import { SyslogIntake } from './intake.js';
import { StreamListener } from './stream-listener.js';

/** Syslog or Lumberjack over TCP. */
export async function openStreamInput(ctx: InputContext<SyslogInputSettings>): Promise<AsyncIterable<Intake>> {
  const { host, port, proto, compression, 'max.connections': maxConnections } = ctx.config;
  const tls = await serverTls(ctx, ctx.config);
  const lumberjack = proto === 'lumberjack';
  const kind = { lumberjack, compressed: compression && !lumberjack, secure: tls !== undefined };
  const { listener, arrivals } = await ctx.listen<StreamArrival, StreamListener>(
    `tcp ${port}`,
    (inbox) => new StreamListener(port, inbox),
  );
  const refused = ctx.counter('syslog_refused_connections_total', 'Connections beyond max.connections.');
  ctx.gauge('syslog_connections', 'Open connections of an input.', () => listener.connections.size);
  await listener.port.prepare(ctx, { host, tls }, () => {
    listener.warnings.log = ctx.log;
    listener.follow({ kind, maxConnections, onRefused: () => refused.add() });
    ctx.log.info(`listening on ${formatAddress(host, listener.port.port)} (${proto}${tls ? ', TLS' : ''})`);
  });
  return decode(arrivals, listener, new SyslogIntake(ctx));
}

async function* decode(arrivals: AsyncIterable<StreamArrival[]>, listener: StreamListener, syslog: SyslogIntake) {
  for await (const turn of arrivals) {
    for (const { from, bytes } of turn) {
      from.framer ??= new Framer(from.sender, listener.room);
      if (bytes) from.framer.feed(bytes, syslog.messages);
      else from.framer.end(syslog.messages, from.broken);
      if (syslog.messages.isFull) yield syslog.take();
    }
    if (!syslog.messages.isEmpty) yield syslog.take();
  }
}
