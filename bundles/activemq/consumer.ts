import { isUtf8 } from 'node:buffer';
import {
  Batch,
  DecodeError,
  bytesIn,
  counted,
  useDecoder,
  type AcknowledgedIntake,
  type Context,
  type Decoder,
} from 'keelson';
import { decodeAll, decodeTogether, gatherSmall } from 'keelson/codec';
import { LISTENER_KEY, fingerprint } from 'keelson/net';
import { Alarm, settlesWithin } from 'keelson/tasks';
import type { Connection } from './connection.js';
import { fromJava } from './java-text.js';
import { Link, brokersOf, type Broker } from './link.js';
import type { BrokerQueue } from './service.js';
import { MAX_MESSAGE_BYTES, headerIn, type Frame } from './stomp-socket.js';

/** What `consume` may have handed over without an acknowledgement. An input has the container's window instead. */
const MAX_UNSAFE_BYTES = 4 * 2 ** 20;
const LAST_ACKS_MS = 2000;
const MAX_UNREAD_BYTES = 2 ** 20;
const [OPEN_MAP, CLOSE_MAP] = [0x7b, 0x7d];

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
    const room = new Alarm();
    for await (const { batch, ack, itinerary } of intakes(signal)) {
      const safe = itinerary ? ctx.send(itinerary, batch) : batch.length > 0 && deliver(batch);
      unsafeBytes += batch.byteSize;
      // A rejection is left unhandled on purpose: it fails the component, and the broker sends the messages again.
      acknowledged = Promise.all([acknowledged, safe]).then(() => {
        ack?.();
        if ((unsafeBytes -= batch.byteSize) < MAX_UNSAFE_BYTES) room.ring();
      });
      while (unsafeBytes >= MAX_UNSAFE_BYTES && !signal.aborted) await room.wait(Infinity, signal);
    }
  });
}

interface Part {
  batch: Batch;
  /** Those that end with this part. */
  messages?: readonly Message[];
}

function decodeMessages(decoder: Decoder, messages: readonly Message[], keepRaw: boolean) {
  const parts: Part[] = [];
  const unreadable: Part[] = [];
  const together = decodeLoneEvents(decoder, messages, keepRaw);
  if (together) return { parts: partsOf(together, messages), unreadable };
  for (const message of messages) {
    try {
      parts.push(...partsOf(decodeAll(decoder, message.body, { keepRaw }), [message]));
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      const raw = isUtf8(message.body) ? message.body.toString() : message.body;
      unreadable.push({ batch: Batch.from([{ raw, decodingError: error.message }]), messages: [message] });
    }
  }
  return { parts, unreadable };
}

/** Most messages are one event each, and those cost far less in one go. Nothing, if any is something else. */
function decodeLoneEvents(decoder: Decoder, messages: readonly Message[], keepRaw: boolean): Batch[] | undefined {
  const bodies = messages.map(({ body }) => body);
  if (bodies.length < 2 || !bodies.every((body) => body[0] === OPEN_MAP && body.at(-1) === CLOSE_MAP)) return undefined;
  let end = 0;
  const starts = bodies.map(({ length }) => (end += length) - length);
  return decodeTogether(decoder, Buffer.concat(bodies), starts, { keepRaw });
}

function partsOf(batches: Batch[], messages: readonly Message[]): Part[] {
  const last = batches.pop() ?? Batch.blank(0);
  return [...batches.map((batch) => ({ batch })), { batch: last, messages }];
}

function intakeOf({ batch, parts }: { batch: Batch; parts: Part[] }): AcknowledgedIntake {
  return { batch, ack: () => parts.forEach(({ messages }) => messages?.forEach((message) => message.ack())) };
}

/** Why a message has no body here. STOMP shows a JMS map, object or stream as an empty text. */
const BODILESS = `a JMS map, object or stream, empty, or over ${MAX_MESSAGE_BYTES} bytes`;

export interface Message {
  body: Buffer;
  ack(): void;
}

/** The messages of one queue, between the broker and whichever version is reading. */
class Subscription {
  readonly link: Link;
  private connection: Connection | undefined;
  private messages: Message[] = [];
  private bytes = 0;
  /** How many have gone to the broker's dead-letter queue since the last `take`. */
  private returned = 0;
  private wake: (() => void) | undefined;

  constructor(
    brokers: readonly Broker[],
    private readonly queue: string,
  ) {
    this.link = new Link(brokers, (connection) => {
      // The broker sends again what the last connection left unacknowledged.
      this.take();
      this.connection = connection;
      return connection.subscribe(queue, (frame) => this.receive(connection, frame));
    });
  }

  async *arrivals(signal: AbortSignal) {
    signal.addEventListener('abort', () => this.wake?.());
    while (!signal.aborted) {
      if (this.messages.length + this.returned > 0) yield this.take();
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
  }

  close(): Promise<void> {
    return this.link.close();
  }

  private take(): { messages: Message[]; returned: number } {
    const { messages, returned } = this;
    [this.messages, this.bytes, this.returned] = [[], 0, 0];
    this.connection?.socket.setPaused(false);
    return { messages, returned };
  }

  private receive(connection: Connection, frame: Frame): void {
    const { socket, client } = connection;
    if (!client.active) return;
    const { body } = frame;
    if (body?.length) {
      this.messages.push({ body: fromJava(body), ack: () => connection.answer('ACK', frame) });
      if ((this.bytes += body.length) >= MAX_UNREAD_BYTES) socket.setPaused(true);
    } else if (connection.product === 'classic' && headerIn(frame, 'persistent') === 'true') {
      connection.answer('NACK', frame);
      this.returned++;
    } else {
      // Here a refusal would destroy the message, as an acknowledgement does.
      if (connection.trouble) return;
      connection.report(`messages that cannot be read (${BODILESS}) stay in ${this.queue}; take them out there`);
    }
    if (this.wake) setImmediate(this.wake);
    this.wake = undefined;
  }
}
