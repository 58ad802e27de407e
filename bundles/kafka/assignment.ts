// What the members of a consumer group tell each other. Other clients' roundrobin assignors read and write the same.
import type { TopicPartition } from './client.js';

export const ASSIGNOR = 'roundrobin';

export function subscriptionTo(topics: readonly string[]): Buffer {
  return message(topics.map(text));
}

export function topicsIn(subscription: Buffer): string[] {
  const fields = new Fields(subscription);
  return fields.list(() => fields.text());
}

/** Deals the partitions out in turn, each among the members that read its topic. */
export function deal(
  members: ReadonlyMap<string, readonly string[]>,
  partitionCounts: ReadonlyMap<string, number>,
): Map<string, Buffer> {
  const ids = [...members.keys()].sort();
  const shares = new Map(ids.map((id) => [id, new Map<string, number[]>()]));
  let turn = 0;
  for (const topic of [...new Set([...members.values()].flat())].sort()) {
    for (let index = 0; index < (partitionCounts.get(topic) ?? 0); index++) {
      while (!members.get(ids[turn % ids.length])!.includes(topic)) turn++;
      const share = shares.get(ids[turn++ % ids.length])!;
      if (!share.get(topic)?.push(index)) share.set(topic, [index]);
    }
  }
  const entry = ([topic, indexes]: [string, number[]]) => Buffer.concat([text(topic), list(indexes.map(int32))]);
  return new Map([...shares].map(([id, share]) => [id, message([...share].map(entry))]));
}

export function partitionsIn(assignment: Buffer): TopicPartition[] {
  if (assignment.length === 0) return [];
  const fields = new Fields(assignment);
  const shares = fields.list(() => {
    const topic = fields.text();
    return fields.list(() => ({ topic, index: fields.int32() }));
  });
  return shares.flat();
}

const VERSION = Buffer.alloc(2);
const message = (items: Buffer[]) => Buffer.concat([VERSION, list(items), int32(-1) /* no user data */]);
const list = (items: Buffer[]) => Buffer.concat([int32(items.length), ...items]);
const text = (value: string) => Buffer.concat([int32(Buffer.byteLength(value)).subarray(2), Buffer.from(value)]);

function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}

/** Later versions only add fields at the end. */
class Fields {
  private at = VERSION.length;

  constructor(private readonly bytes: Buffer) {}

  int32(): number {
    return this.bytes.readInt32BE((this.at += 4) - 4);
  }

  text(): string {
    const start = this.at + 2;
    this.at = start + this.bytes.readUInt16BE(this.at);
    return this.bytes.toString('utf8', start, this.at);
  }

  list<Item>(read: () => Item): Item[] {
    const items: Item[] = [];
    for (let count = this.int32(); count > 0; count--) items.push(read());
    return items;
  }
}
