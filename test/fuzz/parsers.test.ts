import fc from 'fast-check';
import { damaged, survives, swollen } from './damage.ts';
import { PARSERS } from './parsers.ts';

const seed = 20_270_102;

describe('no damaged or swollen input crashes or hangs', () => {
  for (const [name, create] of Object.entries(PARSERS)) {
    it(name, async () => {
      const parser = await create();
      for (const sample of parser.samples) await parser.parse(Buffer.from(sample));
      const holds = (bytes) => survives(parser, bytes);
      await fc.assert(fc.asyncProperty(damaged(parser), holds), { seed, numRuns: 100 });
      await fc.assert(fc.asyncProperty(swollen(parser, 50_000), holds), { seed, numRuns: 10, endOnFailure: true });
    });
  }
});
