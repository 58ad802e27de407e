import { ByteWriter, bytesOut, type Batch, type BatchCall, type Context, type Writer } from 'keelson';
import { useRecordEncoder } from 'keelson/codec';
import type { Template } from 'keelson/event';
import { untilStopped } from 'keelson/net';
import { Cluster, accessOf } from './cluster.js';
import { compressorFor } from './compression.js';
import { Producer } from './producer.js';
import { sizeOf, type Texts } from './record-batches.js';
import { TOPIC_RULE, isTopicName, type KafkaOutputSettings } from './settings.js';

/**
 * A broker hangs up on a request of over 100 MB, rather than refuse it.
 * @limit Kafka | A record that is sent | {bytes}, and the topic's `max.message.bytes` | It becomes a dead letter.
 */
const MAX_RECORD_BYTES = 32 * 2 ** 20;

export async function openOutput(ctx: Context<KafkaOutputSettings>): Promise<Writer> {
  const { brokers, topic, key, format, compression } = ctx.config;
  const encoder = await (await useRecordEncoder(ctx, format))({ terminator: '' });
  const cluster = new Cluster(brokers, await accessOf(ctx));
  const producer = new Producer(cluster, await compressorFor(compression), topic.isFixed ? topic.text : undefined);
  const answered = untilStopped(ctx.signal);
  const sent = bytesOut(ctx);
  const out = new ByteWriter();
  ctx.source(() => {
    cluster.problems.showBy(ctx.problem);
    producer.lookUp();
  });

  function textsOf({ length }: Batch, write: (rowEnds: Uint32Array) => void): Texts {
    const bounds = new Uint32Array(length + 1);
    out.clear();
    write(bounds.subarray(1));
    return { bytes: out.lend(), bounds };
  }

  async function write(batch: Batch, { reject }: BatchCall): Promise<void> {
    // Told at the end, since a write that a stop cuts short is tried again whole.
    const refusals = new Map<number, Error>();
    const refuse = (row: number, error: Error) => void refusals.set(row, error);
    const values = textsOf(batch, (rowEnds) => encoder.encode(batch, out, rowEnds, refuse));
    const messages = { values, keys: key && textsOf(batch, (rowEnds) => key.write(batch, out, rowEnds)) };
    const rows = new Uint32Array(batch.length);
    let count = 0;
    for (let row = 0; row < batch.length; row++) {
      if (sizeOf(messages, row) > MAX_RECORD_BYTES)
        refuse(row, new Error('the record is over 32 MiB, too large for Kafka'));
      if (refusals.size === 0 || !refusals.has(row)) rows[count++] = row;
    }
    const sends: Promise<void>[] = [];
    for (const [name, some] of byTopic(topic, batch, rows.subarray(0, count))) {
      if (isTopicName(name)) sends.push(producer.send(name, { messages, rows: some }, refuse));
      else for (const row of some) refuse(row, new Error(`the topic "${name.slice(0, 80)}" is not ${TOPIC_RULE}`));
    }
    sent.add(values.bytes.length);
    await answered(Promise.all(sends));
    for (const texts of [values, messages.keys]) if (texts) ByteWriter.giveBack(texts.bytes);
    for (const [row, error] of [...refusals].sort(([a], [b]) => a - b)) reject(row, error);
  }
  return { write, window: 1024, close: () => cluster.close() };
}

function byTopic(topic: Template, batch: Batch, rows: Uint32Array): [name: string, rows: Uint32Array][] {
  if (topic.isFixed) return rows.length > 0 ? [[topic.text, rows]] : [];
  const names = topic.column(batch);
  const shares = new Map<string, number[]>();
  for (const row of rows) {
    const name = names.get(row) as string;
    if (!shares.get(name)?.push(row)) shares.set(name, [row]);
  }
  return [...shares].map(([name, share]) => [name, new Uint32Array(share)]);
}
