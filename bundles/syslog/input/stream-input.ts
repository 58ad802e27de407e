import { ByteWriter, bytesIn, useDecoder, type InputContext, type Intake } from 'keelson';
import type { Counter } from 'keelson/admin';
import { listenForStreams, type HoldingRoom, type StreamArrival } from 'keelson/net';
import { whenAborted } from 'keelson/tasks';
import { LumberjackIntake, reassure } from '../lumberjack/intake.js';
import { RelpIntake } from '../relp/intake.js';
import { Framer } from './framer.js';
import { SyslogIntake } from './intake.js';
import type { Session } from './session.js';
import type { SyslogInputSettings } from './settings.js';

const REASSURE_MS = 3000;
/** A large read is framed in pieces, since with very short messages all of it would be too much for one batch. */
const PIECE_BYTES = 256 * 1024;

interface Intakes {
  syslog: SyslogIntake;
  relp: RelpIntake;
  lumberjack: LumberjackIntake | undefined;
}

/** Syslog, RELP or Lumberjack over TCP. */
export async function openStreamInput(ctx: InputContext<SyslogInputSettings>): Promise<AsyncIterable<Intake>> {
  const { proto, compression } = ctx.config;
  const { listener, arrivals } = await listenForStreams<Session>(ctx, {
    protocol: { name: proto, acknowledged: proto !== 'tcp', compressed: compression && proto === 'tcp' },
    metrics: 'syslog',
  });
  ctx.source(async (signal) => {
    const timer = setInterval(() => listener.connections.forEach(reassure), REASSURE_MS);
    await whenAborted(signal);
    clearInterval(timer);
  });
  // After an edit of proto, the connections that are on their way out still speak the old one.
  const hearsLumberjack = proto === 'lumberjack' || listener.spoken.has('lumberjack');
  const syslog = new SyslogIntake(ctx);
  return decode(arrivals, listener.room, bytesIn(ctx), {
    syslog,
    relp: new RelpIntake(syslog.messages),
    lumberjack: hearsLumberjack ? await lumberjackIntake(ctx, syslog.truncated) : undefined,
  });
}

async function lumberjackIntake(ctx: InputContext<SyslogInputSettings>, truncated: Counter) {
  const { config } = ctx;
  const decoder = await (await useDecoder(ctx, 'json', { 'record.max': config['max.frame'] }))();
  const { 'keep.raw': keepRaw, 'map.fields': mapsFields = true } = config;
  return new LumberjackIntake(config, decoder, keepRaw, mapsFields, truncated, ctx.warn);
}

async function* decode(
  arrivals: AsyncIterable<StreamArrival<Session>[]>,
  room: HoldingRoom,
  received: Counter,
  { syslog, relp, lumberjack }: Intakes,
): AsyncIterable<Intake> {
  for await (const turn of arrivals) {
    for (const { from, bytes } of turn) {
      received.add(bytes?.length ?? 0);
      if (from.kind.name === 'lumberjack') {
        yield* lumberjack!.feed(from, bytes, room);
        // Only now, so that the sender gets signs of life while a large frame waits for the routes.
        from.pending--;
        continue;
      }
      from.pending--;
      const framer = from.kind.name === 'relp' ? undefined : (from.session.framer ??= new Framer(from.sender, room));
      for (let at = 0; bytes && at < bytes.length; at += PIECE_BYTES) {
        if (at > 0 && syslog.messages.isFull) yield syslog.take();
        const piece = bytes.subarray(at, at + PIECE_BYTES);
        if (framer) framer.feed(piece, syslog.messages);
        else relp.feed(from, piece, room);
      }
      if (!bytes && framer) framer.end(syslog.messages, from.broken);
      else if (!bytes) relp.end(from);
      if (syslog.messages.isFull) yield syslog.take();
    }
    if (!syslog.messages.isEmpty) yield syslog.take();
    yield* relp.takeAnswers();
    if (lumberjack) yield* lumberjack.take();
    for (const { from, bytes } of turn) if (bytes && from.kind.name !== 'lumberjack') ByteWriter.giveBack(bytes);
  }
}
