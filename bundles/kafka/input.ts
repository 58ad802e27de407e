import { join } from 'node:path';
import { Batch, bytesIn, type AcknowledgedIntake, type Context, type InputSettings } from 'keelson';
import { spellOutStrayBytes } from 'keelson/codec';
import { Checkpoint } from 'keelson/files';
import { LISTENER_KEY, fingerprint } from 'keelson/net';
import { Column, type Cell } from 'keelson/records';
import { Cluster, accessOf } from './cluster.js';
import { Consumer, type ConsumerSettings, type Delivery } from './consumer.js';
import { MessageDecoder } from './decoding.js';
import { Member, type MemberSettings } from './member.js';
import type { Header } from './record-batches.js';
import type { KafkaInputSettings } from './settings.js';

const SAVED_ID_VERSION = 1;

export async function openInput(ctx: Context<KafkaInputSettings & InputSettings>) {
  const { brokers, group, topics, from, metadata, 'session.timeout': sessionMs } = ctx.config;
  const decoder = await MessageDecoder.open(ctx);
  const access = await accessOf(ctx);
  const savedId = await Checkpoint.openOrDiscard<string>(join(ctx.dataFolder, 'member.json'), SAVED_ID_VERSION);
  // A reload causes no rebalance. As a listener it is closed while the input waits or has failed, which frees its partitions.
  const key = fingerprint(brokers, access, ctx.config['ssl.servername'], group, topics, from, sessionMs);
  const { cluster, consumer, member } = ctx.keep(`${LISTENER_KEY}kafka ${key}`, () =>
    subscribe(new Cluster(brokers, access), { group, topics, from, sessionMs, savedId }),
  );
  const received = bytesIn(ctx);
  const unreadableRoute = `${ctx.id}:unreadable`;
  ctx.route(unreadableRoute, ({ decodingError }) => {
    throw new Error(decodingError as string);
  });
  ctx.gauge('kafka_lag_records', "Records in an input's partitions that are not safe here yet.", () => consumer.lag);
  ctx.gauge('kafka_partitions', 'Partitions that an input has been assigned.', () => consumer.partitionCount);

  function intakeOf(delivery: Delivery): AcknowledgedIntake {
    const { unreadable, origin, empty, ack } = delivery;
    if (unreadable) {
      const batch = Batch.from([{ raw: unreadable.bytes, decodingError: unreadable.reason }]);
      return { batch, ack, itinerary: { via: [], to: [unreadableRoute] } };
    }
    received.add(delivery.bytes.length);
    if (empty > 0) ctx.dropped('empty', empty);
    const { batch, messages } = decoder.decode(delivery);
    const positions = messages ? Float64Array.from(messages, (index) => origin.positions[index]) : origin.positions;
    const records = metadata ? withMetadata(batch, delivery, positions, messages) : batch;
    return { batch: records.withOrigin({ ...origin, positions }), ack };
  }

  async function* intakes(): AsyncIterable<AcknowledgedIntake> {
    cluster.problems.showBy(ctx.problem);
    member.start();
    for await (const delivery of consumer.deliveries(ctx, ctx.signal, metadata)) yield intakeOf(delivery);
  }
  return intakes();
}

function subscribe(cluster: Cluster, settings: ConsumerSettings & MemberSettings) {
  const consumer = new Consumer(cluster, settings);
  const member = new Member(cluster, consumer, settings);
  return { cluster, consumer, member, close: () => member.close() };
}

const textOf = (bytes: Buffer | undefined) => bytes && spellOutStrayBytes(bytes).toString();

/** A name that is repeated has a list. */
function mapOf(headers: readonly Header[]): Cell {
  if (headers.length === 0) return undefined;
  const byName = new Map<string, (string | null)[]>();
  for (const [bytes, value] of headers) {
    const [name, text] = [textOf(bytes) ?? '', textOf(value) ?? null];
    if (!byName.get(name)?.push(text)) byName.set(name, [text]);
  }
  return Object.fromEntries([...byName].map(([name, texts]) => [name, texts.length === 1 ? texts[0] : texts]));
}

/** Sealed events stay as they are, or their audit trail would not verify. */
function withMetadata(batch: Batch, delivery: Delivery, offsets: Float64Array, messages?: number[]) {
  const { topic, index, keys = [], headers = [] } = delivery;
  const columnOf = (cells: Cell[]) => Column.of(messages?.map((message) => cells[message]) ?? cells);
  const columns = {
    'kafka.topic': Column.constant(batch.length, topic),
    'kafka.partition': Column.constant(batch.length, index),
    'kafka.offset': Column.numbers(offsets),
    'kafka.key': columnOf(keys.map(textOf)),
    'kafka.headers': columnOf(headers.map(mapOf)),
  };
  const seals = batch.column('signedLogMessage');
  return Object.entries(columns).reduce((records, [name, column]) => {
    const field = ['logSource', name] as const;
    const own = records.column(field) ?? Column.constant(batch.length, undefined);
    const unlessSealed = seals && Column.combine([seals, own, column], ([seal, old, added]) => (seal ? old : added));
    return records.with(field, unlessSealed ?? column);
  }, batch.withOpenMaps());
}
