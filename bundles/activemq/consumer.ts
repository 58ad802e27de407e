import { isUtf8 } from 'node:buffer';
import { Batch, DecodeError, bytesIn, counted, useDecoder } from 'keelson';
import { decodeAll, gatherSmall } from 'keelson/codec';
import { LISTENER_KEY, fingerprint } from 'keelson/net';
import { settlesWithin } from 'keelson/tasks';
import type { AcknowledgedIntake, Context, Decoder } from 'keelson';
import { brokersOf } from './brokers.js';
import type { BrokerQueue } from './service.js';
import { BODILESS, Subscription, type Message } from './subscription.js';

/** What `consume` may have handed over without an acknowledgement. An input has the container's window instead. */
const MAX_UNSAFE_BYTES = 4 * 2 ** 20;
const LAST_ACKS_MS = 2000;

export interface ConsumerOptions {
  /** The ID of the route, made here, at which messages that are not JSON become dead letters. */
  unreadableRoute: string;
  keepRaw: boolean;
}

export async function openConsumer(ctx: Context, queue: BrokerQueue, { unreadableRoute, keepRaw }: ConsumerOptions) {
  const brokers = await brokersOf(ctx, queue);
  const destination = queue.queue;
  const decoder = await (await useDecoder(ctx as Context<Record<string, unknown>>, 'json', {}))();
  // As a listener it is closed while the component waits or has failed, which frees its messages for other servers.
  const key = `${LISTENER_KEY}activemq ${fingerprint(brokers, destination)}`;
  const subscription = ctx.keep(key, () => new Subscription(brokers, destination));
  const received = bytesIn(ctx);
  ctx.route(unreadableRoute, ({ decodingError }) => {
    throw new Error(`a message in ${queue.queue} is not JSON: ${decodingError as string}`);
  });

  async function* intakes(signal: AbortSignal): AsyncIterable<AcknowledgedIntake> {
    subscription.link.serve(ctx);
    for await (const { messages, returned } of subscription.arrivals(signal)) {
      if (returned > 0) {
        ctx.log.warn(`left ${counted(returned, 'message')} to the broker's dead-letter queue, each ${BODILESS}`);
      }
      for (const { body } of messages) received.add(body.length);
      const { parts, unreadable } = decodeMessages(decoder, messages, keepRaw);
      for (const gathered of gatherSmall(parts)) yield intakeOf(gathered);
      for (const gathered of gatherSmall(unreadable)) {
        yield { ...intakeOf(gathered), itinerary: { via: [], to: [unreadableRoute] } };
      }
    }
  }
  return { intakes };
}

/** For a component that is not an input, and so has nobody to order its acknowledgements. */
export async function consume(ctx: Context, queue: BrokerQueue, deliver: (batch: Batch) => Promise<void>) {
  const { intakes } = await openConsumer(ctx, queue, { unreadableRoute: `${queue.queue}.dlq`, keepRaw: false });
  let acknowledged: Promise<unknown> = Promise.resolve();
  ctx.onStop(() => settlesWithin(acknowledged, LAST_ACKS_MS));
  ctx.source(async (signal) => {
    let unsafeBytes = 0;
    let wake = () => {};
    signal.addEventListener('abort', () => wake());
    for await (const { batch, ack, itinerary } of intakes(signal)) {
      const safe = itinerary ? ctx.send(itinerary, batch) : batch.length > 0 && deliver(batch);
      unsafeBytes += batch.byteSize;
      // A rejection is left unhandled on purpose: it fails the component, and the broker sends the messages again.
      acknowledged = Promise.all([acknowledged, safe]).then(() => {
        ack?.();
        if ((unsafeBytes -= batch.byteSize) < MAX_UNSAFE_BYTES) wake();
      });
      if (unsafeBytes >= MAX_UNSAFE_BYTES && !signal.aborted) await new Promise<void>((resolve) => (wake = resolve));
    }
  });
}

interface Part {
  batch: Batch;
  /** On the last part of a message. */
  message?: Message;
}

function decodeMessages(decoder: Decoder, messages: readonly Message[], keepRaw: boolean) {
  const parts: Part[] = [];
  const unreadable: Part[] = [];
  for (const message of messages) {
    try {
      const batches: Batch[] = decodeAll(decoder, message.body, { keepRaw });
      const last = batches.pop() ?? Batch.blank(0);
      for (const batch of batches) parts.push({ batch });
      parts.push({ batch: last, message });
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      const raw = isUtf8(message.body) ? message.body.toString() : message.body;
      unreadable.push({ batch: Batch.from([{ raw, decodingError: error.message }]), message });
    }
  }
  return { parts, unreadable };
}

function intakeOf({ batch, parts }: { batch: Batch; parts: Part[] }): AcknowledgedIntake {
  return { batch, ack: () => parts.forEach(({ message }) => message?.ack()) };
}
