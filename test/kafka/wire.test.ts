// What we read and write by hand, with the client library's own reader and writer as the oracle.
import { gzipSync } from 'node:zlib';
import { Reader, createRecordsBatch, crc32c, murmur2, readRecordsBatch } from '@platformatic/kafka';
import { expect } from 'chai';
import fc from 'fast-check';
import { ByteWriter } from 'keelson';
import { deal, partitionsIn, subscriptionTo, topicsIn } from '#bundles/kafka/assignment.js';
import { MAX_UNPACKED_BYTES, compressorFor, decompress } from '#bundles/kafka/compression.js';
import { partitionOfKey } from '#bundles/kafka/partitioner.js';
import { MessageReader, sizeOf, splitBatches, writeBatch } from '#bundles/kafka/record-batches.js';

const check = (property: fc.IRawProperty<unknown>) => fc.assert(property, { seed: 9092, numRuns: 100 });
const faultOf = (work: Promise<unknown>) =>
  work.then(
    () => 'none',
    ({ message }) => message,
  );
const bytes = (minLength = 0) => fc.uint8Array({ minLength, maxLength: 200, size: 'max' }).map((it) => Buffer.from(it));
const messages = fc.array(fc.record({ key: bytes(), value: bytes(1) }), { minLength: 1, maxLength: 80, size: 'max' });
const STAMP = { producer: { id: 7n, epoch: 1 }, sequence: 3, timeMs: 1_700_000_000_000 };

function textsOf(list) {
  let end = 0;
  return { bytes: Buffer.concat(list), bounds: Uint32Array.from([0, ...list.map(({ length }) => (end += length))]) };
}

function write(list, compressor?) {
  const texts = { keys: textsOf(list.map(({ key }) => key)), values: textsOf(list.map(({ value }) => value)) };
  const rows = Uint32Array.from(list.keys());
  const size = rows.reduce((sum, row) => sum + sizeOf(texts, row), 0);
  const runs = [rows.subarray(0, 2), rows.subarray(2)].map((some) => ({ messages: texts, rows: some }));
  return writeBatch(new ByteWriter(), runs, size, STAMP, compressor);
}

async function read(original, from = 0) {
  const stored = Buffer.from(original);
  const reader = new MessageReader(from, true);
  for (const batch of splitBatches({ bytes: stored, aborted: [] })) if (batch.bytes) await reader.add(batch.bytes);
  const { bytes: all, spans, keys } = reader.finish();
  return keys.map((key, at) => ({
    key: key ?? Buffer.alloc(0),
    value: all.subarray(spans[2 * at], spans[2 * at + 1]),
  }));
}

describe("Kafka's wire formats", () => {
  it('writes batches that the library reads', () => {
    return check(
      fc.property(messages, (list) => {
        const batch = readRecordsBatch(Reader.from(write(list)));
        expect(batch).to.include({
          producerId: 7n,
          producerEpoch: 1,
          firstSequence: 3,
          lastOffsetDelta: list.length - 1,
        });
        expect(batch.records.map(({ key, value }) => ({ key: key ?? Buffer.alloc(0), value }))).to.deep.equal(list);
      }),
    );
  });

  it('reads batches that the library writes, from any offset, and leaves a batch that is cut off', () => {
    const codecs = fc.constantFrom('none', 'gzip', 'snappy', 'lz4');
    return check(
      fc.asyncProperty(messages, codecs, fc.nat(80), fc.nat(60), async (list, compression, from, cut) => {
        const headers = new Map([[Buffer.from('name'), Buffer.from([0xff])]]);
        const timed = list.map((each, at) => ({ ...each, topic: 't', headers, timestamp: BigInt(at * 1e10) }));
        const batch = createRecordsBatch(timed, { compression }).buffer;
        expect(await read(Buffer.concat([batch, batch.subarray(0, cut)]), from)).to.deep.equal(list.slice(from));
      }),
    );
  });

  for (const codec of ['gzip', 'snappy', 'lz4', 'zstd'] as const) {
    it(`reads ${codec} back, and answers damage with an error or with messages of the batch`, async () => {
      const compressor = await compressorFor(codec);
      return check(
        fc.asyncProperty(
          messages,
          fc.boolean(),
          fc.nat(),
          fc.integer({ min: 1, max: 255 }),
          async (list, packs, place, bits) => {
            const batch = write(list, packs ? compressor : undefined);
            expect(await read(batch)).to.deep.equal(list);
            batch[57 + (place % (batch.length - 57))] ^= bits;
            expect(await faultOf(read(batch))).to.include('damaged');
            batch.writeUInt32BE(crc32c(batch.subarray(21)), 17);
            let found = [];
            try {
              found = await read(batch);
            } catch (error) {
              expect(error.message).to.match(/malformed|not valid|unpacks to more/);
            }
            expect(found.length).to.be.at.most(list.length);
          },
        ),
      );
    });
  }

  it('refuses a batch that unpacks to too much, in every codec', async () => {
    const large = Buffer.alloc(MAX_UNPACKED_BYTES + 1);
    expect(await faultOf(decompress(1, gzipSync(large, { level: 1 })))).to.include('more than 64 MiB');
    for (const codec of ['snappy', 'lz4', 'zstd'] as const) {
      const { id, compress } = await compressorFor(codec);
      expect(await faultOf(decompress(id, compress(large))), codec).to.include('more than 64 MiB');
    }
  });

  it('chooses the partition of a key as the library does', () => {
    return check(
      fc.property(bytes(1), fc.integer({ min: 1, max: 1000 }), (key, count) => {
        expect(partitionOfKey(textsOf([Buffer.from('x'), key]), 1, count)).to.equal(
          (murmur2(key) & 0x7fffffff) % count,
        );
      }),
    );
  });

  it('deals each partition to one member that reads its topic, and evenly among like members', () => {
    const topics = fc.subarray(['a', 'b', 'é'], { minLength: 1 });
    return check(
      fc.property(fc.array(topics, { minLength: 1 }), fc.nat(20), (wishes, count) => {
        const members = new Map(wishes.map((wish, id) => [`m${id}`, topicsIn(subscriptionTo(wish))]));
        expect([...members.values()]).to.deep.equal(wishes);
        const counts = new Map(wishes.flat().map((topic) => [topic, count]));
        const shares = [...deal(members, counts)].map(([id, share]) => ({ id, share: partitionsIn(share) }));
        for (const { id, share } of shares) expect(members.get(id)).to.include.members(share.map(({ topic }) => topic));
        const all = [...counts.keys()].flatMap((topic) =>
          Array.from({ length: count }, (_, index) => ({ topic, index })),
        );
        expect(shares.flatMap(({ share }) => share)).to.have.deep.members(all);
        const alike = new Map([...members.keys()].map((id) => [id, [...counts.keys()]]));
        const sizes = [...deal(alike, counts).values()].map((share) => partitionsIn(share).length);
        expect(Math.max(...sizes) - Math.min(...sizes)).to.be.at.most(1);
      }),
    );
  });
});
