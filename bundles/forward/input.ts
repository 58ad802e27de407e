import { Batch, ByteWriter, bytesIn, useDecoder, type InputContext, type Intake } from 'keelson';
import { ProtocolError, fingerprint, listenForStreams, type Connection } from 'keelson/net';
import { Events } from './events.js';
import { Handshake, MAX_PING_BYTES, withoutKey } from './handshake.js';
import type { ForwardSettings } from './index.js';
import { MAX_RECORD_BYTES, checkFirstByte, readMessage, tooLarge, unpacked } from './messages.js';
import { MessageSplitter } from './msgpack.js';

/** As JSON, a control character takes six bytes. */
const MAX_JSON_BYTES = 6 * MAX_RECORD_BYTES;

interface Session {
  splitter: MessageSplitter;
  /** Until the sender is admitted. */
  handshake: Handshake | undefined;
}

export async function openInput(ctx: InputContext<ForwardSettings>): Promise<AsyncIterable<Intake>> {
  const { 'shared.key': key, 'user.*': users, 'max.message': maxBytes } = ctx.config;
  const decoder = await (await useDecoder(ctx, 'json', { 'record.max': MAX_JSON_BYTES }))();
  const { listener, arrivals } = await listenForStreams<Session>(ctx, {
    protocol: { name: 'forward', acknowledged: true, credentials: fingerprint(key, users) },
    metrics: 'forward',
    onConnection(from) {
      from.repeats = undefined;
      if (key !== undefined) from.session.handshake = new Handshake(key, users, from.reply.bind(from));
    },
  });
  const received = bytesIn(ctx);
  const events = new Events(decoder, ctx.config);
  /** What senders are told once the events so far are safe. */
  const owed: (() => void)[] = [];

  function* take(): Generator<Intake> {
    // Answers go apart from the events, since some senders wait for none and so would not repeat theirs.
    yield* events.take();
    const due = owed.splice(0);
    if (due.length > 0) yield { batch: Batch.blank(0), ack: () => due.forEach((answer) => answer()) };
  }

  async function* read(from: Connection<Session>, bytes: Buffer): AsyncGenerator<Intake> {
    const { session } = from;
    const check = (firstByte: number, leastBytes: number) => {
      checkFirstByte(firstByte);
      if (session.handshake && leastBytes > MAX_PING_BYTES) throw withoutKey();
      if (leastBytes > maxBytes) throw tooLarge(maxBytes);
    };
    for (const cursor of (session.splitter ??= new MessageSplitter(listener.room)).feed(bytes, check)) {
      if (session.handshake) {
        session.handshake.finish(cursor);
        session.handshake = undefined;
        continue;
      }
      let message = readMessage(cursor);
      if (!message) continue;
      from.repeats = message.ack !== undefined;
      if (message.gzipped) message = await unpacked(message, maxBytes);
      message.events.at = message.start;
      for (let left = message.count; left > 0; left--) {
        if (events.isFull) yield* take();
        events.add(message, from.sender);
      }
      if (message.ack) owed.push(from.reply.bind(from, message.ack));
    }
  }

  async function* intakes(): AsyncGenerator<Intake> {
    for await (const turn of arrivals) {
      for (const { from, bytes } of turn) {
        if (!bytes) {
          if (from.session.splitter?.end() && !from.refused) ctx.warn(`${from.sender} broke off in a message`);
          owed.push(from.dismiss.bind(from));
        } else if (!from.refused) {
          received.add(bytes.length);
          try {
            yield* read(from, bytes);
          } catch (error) {
            if (!(error instanceof ProtocolError)) throw error;
            from.refuse(error.message);
          }
          ByteWriter.giveBack(bytes);
        }
      }
      yield* take();
    }
  }
  return intakes();
}
