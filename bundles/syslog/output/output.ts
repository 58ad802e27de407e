import { Retry, bytesOut, clientTls } from 'keelson';
import { Deferred, settlesWithin, whenAborted } from 'keelson/tasks';
import type { Context, Encoder, Writer } from 'keelson';
import { useRecordEncoder, type Framing } from 'keelson/codec';
import type { Delivery } from './delivery.js';
import { lumberjackEncoder } from '../lumberjack/encoder.js';
import { destinationsOf, type Destination, type SyslogOutputSettings } from './settings.js';
import { Pool } from './pool.js';
import { Repeats } from './repeats.js';
import type { Target } from './transport.js';

/** Batches may be single records, and a send queue has to be able to fill with those. */
const WINDOW_BATCHES = 2048;
/** How long an ending version waits for records that are half sent, which after a stop would be sent twice. */
const FAREWELL_MS = 1000;

export async function openOutput(ctx: Context<SyslogOutputSettings>): Promise<Writer> {
  const createEncoder = await useRecordEncoder(ctx, ctx.config.format);
  const targets: Target[] = [];
  for (const destination of destinationsOf(ctx.config)) targets.push(await targetOf(ctx, destination, createEncoder));
  const pool = await ctx.keep('pool', async () => new Pool(ctx.name, await Repeats.open(ctx.dataFolder, ctx.log)));
  for (const { address, proto } of targets) {
    const labels = { destination: address, proto };
    const link = () => pool.links.find(({ target }) => target.address === address && target.proto === proto);
    const gauge = (name: string, help: string, read: () => number) => ctx.gauge(`syslog_${name}`, help, read, labels);
    gauge('connected', '1 while a destination takes records.', () => Number(link()?.state === 'connected'));
    gauge('queued_records', 'Records in the send queue of a destination.', () => link()?.queued ?? 0);
    gauge('latency_seconds', 'Recent time from sending to confirmation.', () => (link()?.latencyMs ?? 0) / 1000);
  }
  let live = false;
  const goLive = () => {
    if (!live) pool.follow(targets, ctx);
    live = true;
  };
  ctx.source(goLive);

  const unfinished = new Map<Delivery, Deferred>();
  const giveUp = (deliveries: Delivery[]) => {
    pool.abandon(new Set(deliveries));
    for (const delivery of deliveries) unfinished.get(delivery)!.reject(new Retry('the output is stopping'));
    for (const delivery of deliveries) unfinished.delete(delivery);
  };
  void whenAborted(ctx.signal).then(async () => {
    giveUp([...unfinished.keys()].filter(({ begun }) => !begun));
    if (pool.isUp)
      await settlesWithin(Promise.all([...unfinished.values()].map(({ promise }) => promise)), FAREWELL_MS);
    giveUp([...unfinished.keys()]);
  });

  return {
    window: WINDOW_BATCHES,
    async write(batch, { reject }) {
      if (ctx.signal.aborted) throw new Retry('the output is stopping');
      goLive();
      const delivery = pool.deliver(batch);
      const outcome = new Deferred();
      unfinished.set(delivery, outcome);
      void delivery.done.promise.then(() => unfinished.delete(delivery) && outcome.resolve());
      await outcome.promise;
      for (const [row, reason] of delivery.refused) reject(row, new Error(reason));
    },
  };
}

async function targetOf(
  ctx: Context<SyslogOutputSettings>,
  destination: Destination,
  createEncoder: (framing: Framing) => Promise<Encoder>,
): Promise<Target> {
  const { proto, framing, address } = destination;
  const format = ctx.config.format.toLowerCase();
  const terminator = proto === 'tcp' && framing === 'newline' ? '\n' : '';
  const encoder = await createEncoder({ terminator });
  const counter = (name: string, help: string) =>
    ctx.counter(`syslog_${name}_total`, help, { destination: address, proto });
  return {
    ...destination,
    tls: await clientTls(ctx, destination),
    encoder: proto === 'lumberjack' ? lumberjackEncoder(format, encoder, ctx.config.fields) : encoder,
    terminator,
    wrapsText: proto === 'lumberjack' && format !== 'json',
    counters: {
      sent: counter('sent_records', 'Records sent to a destination, including repeats.'),
      repeated: counter('repeated_records', 'Records sent to a destination that had been sent before.'),
      doubted: counter('doubted_records', 'Records that the kernel took, but that the peer may not have read.'),
      acknowledged: counter('acknowledged_records', 'Records that the server acknowledged, or that the kernel took.'),
      dropped: counter('dropped_records', 'Records dropped through acked or drop_if_queue_full.'),
      plainBytes: bytesOut(ctx, { destination: address, proto }),
      wireBytes: counter('wire_bytes', 'Bytes sent to a destination, after compression.'),
    },
  };
}
