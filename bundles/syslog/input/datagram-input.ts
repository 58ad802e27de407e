import type { Socket } from 'node:dgram';
import { setTimeout as delay } from 'node:timers/promises';
import { bytesIn, type Batch, type InputContext } from 'keelson';
import type { Counter } from 'keelson/admin';
import { formatAddress } from 'keelson/net';
import { DatagramListener, type Datagrams } from './datagram-listener.js';
import type { SyslogInputSettings } from './settings.js';
import { SyslogIntake } from './intake.js';
import { kernelDrops } from './kernel-drops.js';

const DROP_CHECK_MS = 1000;

/** Syslog over UDP: each datagram is one message. */
export async function openDatagramInput(ctx: InputContext<SyslogInputSettings>): Promise<AsyncIterable<Batch>> {
  const { host, port } = ctx.config;
  const { listener, arrivals } = await ctx.listen<Datagrams, DatagramListener>(
    `udp ${port}`,
    (inbox) => new DatagramListener(port, inbox),
  );
  await listener.moveTo(host);
  let switched = false;
  ctx.onStop(() => !switched && listener.liveHost !== undefined && listener.moveTo(listener.liveHost));
  ctx.source((signal) => {
    switched = true;
    listener.liveHost = host;
    listener.warn = ctx.warn;
    const granted = listener.askForBuffer(ctx.config['receive.buffer']);
    ctx.log.info(`listening on ${formatAddress(host, listener.port)} (udp, kernel buffer of ${granted >> 10} KB)`);
    return countDrops(ctx, listener, signal);
  });
  return decode(arrivals, bytesIn(ctx), new SyslogIntake(ctx));
}

async function* decode(arrivals: AsyncIterable<Datagrams[]>, received: Counter, syslog: SyslogIntake) {
  for await (const turn of arrivals) {
    for (const { bytes, ends, senders } of turn) {
      received.add(bytes.length - ends.length);
      for (let index = 0, start = 0; index < ends.length; start = ends[index++] + 1)
        syslog.messages.add(bytes, start, ends[index], senders[index], false);
      if (syslog.messages.isFull) yield syslog.take();
    }
    if (!syslog.messages.isEmpty) yield syslog.take();
  }
}

async function countDrops(ctx: InputContext, listener: DatagramListener, signal: AbortSignal): Promise<void> {
  const counted = ctx.keep('counted kernel drops', () => new WeakMap<Socket, number>());
  const report = (reason: string, count: number, why: string) => {
    ctx.dropped(reason, count);
    if (count > 0) ctx.warn(`${count} datagrams were lost: ${why}`);
  };
  while (!signal.aborted) {
    await delay(DROP_CHECK_MS, undefined, { signal }).catch(() => {});
    report('overflow', listener.dropped, 'the routes downstream do not keep up');
    listener.dropped = 0;
    const { socket } = listener;
    const total = socket && (await kernelDrops(socket.address()));
    if (!socket || total === undefined) continue;
    const advice = "the kernel's buffer was full; raise receive.buffer and net.core.rmem_max, or use TCP";
    report('kernel', total - (counted.get(socket) ?? 0), advice);
    counted.set(socket, total);
  }
}
