import { ByteWriter, bytesOut, messageOf, type Batch, type BatchCall, type Context } from 'keelson';
import { fingerprint, untilStopped } from 'keelson/net';
import { writeJsonRows } from 'keelson/records';
import { Deferred } from 'keelson/tasks';
import type { Counter } from 'keelson/admin';
import { Link, brokersOf, type Broker } from './link.js';
import type { Connection } from './connection.js';
import { MAX_MESSAGE_BYTES } from './stomp-socket.js';
import { escapeForJava } from './java-text.js';
import type { BrokerQueue, Producer } from './service.js';

/**
 * A transaction costs the broker one sync. Its messages count against the queue's memory until the commit, so one that
 * did not fit would wait for ever. The broker counts at least 1 KB a message.
 */
const TRANSACTION_BYTES = 256 * 1024;
const MESSAGE_OVERHEAD_BYTES = 1024;
/** Several events share a message only up to this size. */
const SHARED_MESSAGE_BYTES = 128 * 1024;
const TOO_LARGE = /maximum (data length|frame size)|max allowed/i;
const [OPEN_LIST, CLOSE_LIST] = [Buffer.from('['), Buffer.from(']')];

/** The parts of a message's JSON. */
type Body = readonly Buffer[];

const sizeOf = (body: Body) => body.reduce((bytes, { length }) => bytes + length, 0);

export interface ProducerOptions {
  eventsPerMessage: number;
  /** After an outage, tries the queue with a `ping` event first, which servers discard. */
  pings: boolean;
}

export async function openProducer(ctx: Context, queue: BrokerQueue, options: ProducerOptions): Promise<Producer> {
  const brokers = await brokersOf(ctx, queue);
  const destination = queue.queue;
  const key = `activemq producer ${fingerprint(brokers, destination, options)}`;
  const sent = bytesOut(ctx);
  const producer = ctx.keep(key, () => new QueueProducer(brokers, destination, options, sent));
  const answered = untilStopped(ctx.signal);
  ctx.source(() => producer.link.serve(ctx));
  return { window: 1024, send: (batch, call) => answered(producer.send(batch, call, ctx.signal)) };
}

class QueueProducer {
  readonly link: Link;
  private readonly writer = new ByteWriter();
  private transactions!: Transactions;
  /** Lowered when a broker turns out to take less. */
  private maxBytes = MAX_MESSAGE_BYTES;

  constructor(
    brokers: readonly Broker[],
    destination: string,
    private readonly options: ProducerOptions,
    private readonly sent: Counter,
  ) {
    this.link = new Link(brokers, async (connection, afterOutage) => {
      const transactions = (this.transactions = new Transactions(connection, destination));
      void connection.ended.then((reason) => {
        if (TOO_LARGE.test(messageOf(reason))) this.maxBytes = Math.min(this.maxBytes, transactions.largestBytes - 1);
      });
      if (afterOutage && options.pings) await transactions.send([pingEvent()]);
    });
  }

  async send(batch: Batch, call: BatchCall, signal: AbortSignal): Promise<void> {
    await this.link.ready();
    // By now the batch may have gone to the next version.
    signal.throwIfAborted();
    const messages = this.messagesOf(batch, call);
    for (const message of messages) this.sent.add(sizeOf(message));
    await this.transactions.send(messages);
  }

  close(): Promise<void> {
    return this.link.close();
  }

  /** Each is one event, or an array of several. */
  private messagesOf(batch: Batch, call: BatchCall): Body[] {
    const bounds = new Uint32Array(batch.length + 1);
    writeJsonRows(batch, this.writer, ',', bounds.subarray(1));
    const sharedBytes = Math.min(SHARED_MESSAGE_BYTES, this.maxBytes - '['.length);
    const bytes = this.writer.take();
    const messages: Body[] = [];
    // Escapes can make a shared message too large after all, and the rest then go one by one.
    for (let from = 0, most = this.options.eventsPerMessage, to; from < batch.length; from = to) {
      const last = Math.min(from + most, batch.length);
      for (to = from + 1; to < last && bounds[to + 1] - bounds[from] <= sharedBytes;) to++;
      const json = escapeForJava(bytes.subarray(bounds[from], bounds[to] - ','.length));
      const message = to - from > 1 ? [OPEN_LIST, json, CLOSE_LIST] : [json];
      if (sizeOf(message) <= this.maxBytes) messages.push(message);
      else if (to - from > 1) [to, most] = [from, 1];
      else call.reject(from, new Error(`at ${json.length} bytes, the event is too large for ActiveMQ`));
    }
    return messages;
  }
}

function pingEvent(): Body {
  return [Buffer.from(JSON.stringify({ category: 'ping', logMessage: 'ping', agentTimestamp: new Date() }))];
}

/** Sends over one connection. It commits at once while the broker is idle, and gathers while a commit is under way. */
class Transactions {
  largestBytes = 0;
  private open: { id: string; bytes: number; committed: Deferred } | undefined;
  private committing = 0;

  constructor(
    private readonly connection: Connection,
    private readonly destination: string,
  ) {}

  /** Resolves when the broker has stored them all. */
  async send(messages: readonly Body[]): Promise<void> {
    const { connection, destination } = this;
    if (!connection.isOpen) throw await connection.ended;
    const commits = new Set<Promise<void>>();
    for (const body of messages) {
      const open = (this.open ??= { id: connection.client.begin().id, bytes: 0, committed: new Deferred() });
      connection.publish(destination, open.id, body);
      const bytes = sizeOf(body);
      this.largestBytes = Math.max(this.largestBytes, bytes);
      commits.add(open.committed.promise);
      if ((open.bytes += MESSAGE_OVERHEAD_BYTES + bytes) >= TRANSACTION_BYTES) this.commit();
    }
    if (this.committing === 0) this.commit();
    await Promise.all(commits);
  }

  private commit(): void {
    const { open } = this;
    if (!open) return;
    this.open = undefined;
    this.committing++;
    open.committed.resolve(this.connection.commit(open.id).finally(() => --this.committing === 0 && this.commit()));
  }
}
