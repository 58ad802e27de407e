import { expect } from 'chai';
import fc from 'fast-check';
import { ZstdError, zstdCompressor, zstdDecompressed } from 'keelson/codec';
import { cut } from '../formats/support.ts';

const SEEDED = { seed: 8878, numRuns: 200 };
const SKIPPABLE = Buffer.from('532a4d1802000000abcd', 'hex');
const text = fc.array(fc.oneof(fc.constantFrom('a line that repeats\n', 'x'.repeat(70_000)), fc.string()));

async function unpacked(chunks) {
  const pieces = [];
  for await (const piece of zstdDecompressed(chunks)) pieces.push(piece);
  return Buffer.concat(pieces).toString();
}

describe('zstd', () => {
  let frameOf;
  before(async () => {
    const compress = await zstdCompressor();
    frameOf = (pieces) => compress(Buffer.from(pieces.join('')));
  });

  it('reads joined and skippable frames, however they are cut', async () => {
    const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
    const survives = async (first, second, cuts) => {
      const stream = Buffer.concat([frameOf(first), SKIPPABLE, frameOf(second)]);
      return (await unpacked(cut(stream, cuts))) === [...first, ...second].join('');
    };
    await fc.assert(fc.asyncProperty(text, text, sizes, survives), SEEDED);
  });

  it('gives no other text for a frame with a wrong bit, and refuses one that is cut short', async () => {
    const isCaught = async (pieces, place, bit) => {
      const frame = frameOf(pieces);
      expect(await unpacked([frame.subarray(0, place % frame.length)]).catch((error) => error)).to.be.instanceOf(
        ZstdError,
      );
      frame[place % frame.length] ^= 1 << bit;
      const result = await unpacked([frame]).catch((error) => error);
      return result instanceof ZstdError || result === pieces.join('');
    };
    await fc.assert(fc.asyncProperty(text, fc.nat(), fc.nat(7), isCaught), SEEDED);
  });

  it('names what it cannot read', async () => {
    for (const [bytes, cause] of [
      [Buffer.from('id,note\n'), 'not compressed with zstd'],
      [Buffer.concat([frameOf(['a']), Buffer.from('more')]), 'no frame at byte 14'],
      [Buffer.from('28b52ffd010007', 'hex'), 'dictionary'],
      [Buffer.from('28b52ffd00f8', 'hex'), 'larger than 32 MiB'],
    ] as const) {
      expect(await unpacked([bytes]).catch(String)).to.include(cause);
    }
  });
});
