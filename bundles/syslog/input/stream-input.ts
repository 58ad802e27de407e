import { ByteWriter, bytesIn, serverTls, useDecoder, type InputContext, type Intake } from 'keelson';
import type { Counter } from 'keelson/admin';
import { formatAddress } from 'keelson/net';
import { whenAborted } from 'keelson/tasks';
import type { StreamArrival } from './connection.js';
import { Framer } from './framer.js';
import type { SyslogInputSettings } from './settings.js';
import { SyslogIntake } from './intake.js';
import { LumberjackIntake } from '../lumberjack/intake.js';
import { StreamListener } from './stream-listener.js';

const REASSURE_MS = 3000;
/** A large read is framed in pieces, since with very short messages all of it would be too much for one batch. */
const PIECE_BYTES = 256 * 1024;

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
  ctx.source(async (signal) => {
    const timer = setInterval(() => listener.connections.forEach((connection) => connection.reassure()), REASSURE_MS);
    await whenAborted(signal);
    clearInterval(timer);
  });
  // After an edit of proto, the connections that are on their way out still speak the old one.
  const hearsLumberjack = lumberjack || listener.spokeLumberjack;
  const syslog = new SyslogIntake(ctx);
  return decode(
    arrivals,
    listener,
    bytesIn(ctx),
    syslog,
    hearsLumberjack ? await lumberjackIntake(ctx, listener, syslog.truncated) : undefined,
  );
}

async function lumberjackIntake(ctx: InputContext<SyslogInputSettings>, listener: StreamListener, truncated: Counter) {
  const { config } = ctx;
  const decoder = await (await useDecoder(ctx, 'json', { 'record.max': config['max.frame'] }))();
  const { 'keep.raw': keepRaw, 'map.fields': mapsFields = true } = config;
  return new LumberjackIntake(config, decoder, keepRaw, mapsFields, truncated, (message) => listener.warn(message));
}

async function* decode(
  arrivals: AsyncIterable<StreamArrival[]>,
  { room }: StreamListener,
  received: Counter,
  syslog: SyslogIntake,
  lumberjack: LumberjackIntake | undefined,
): AsyncIterable<Intake> {
  for await (const turn of arrivals) {
    for (const { from, bytes } of turn) {
      received.add(bytes?.length ?? 0);
      if (from.kind.lumberjack) {
        yield* lumberjack!.feed(from, bytes, room);
        // Only now, so that the sender gets signs of life while a large frame waits for the routes.
        from.pending--;
        continue;
      }
      from.pending--;
      from.framer ??= new Framer(from.sender, room);
      for (let at = 0; bytes && at < bytes.length; at += PIECE_BYTES) {
        if (at > 0 && syslog.messages.isFull) yield syslog.take();
        from.framer.feed(bytes.subarray(at, at + PIECE_BYTES), syslog.messages);
      }
      if (!bytes) from.framer.end(syslog.messages, from.broken);
      if (syslog.messages.isFull) yield syslog.take();
    }
    if (!syslog.messages.isEmpty) yield syslog.take();
    if (lumberjack) yield* lumberjack.take();
    for (const { from, bytes } of turn) if (bytes && !from.kind.lumberjack) ByteWriter.giveBack(bytes);
  }
}
