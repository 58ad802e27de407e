import { expect } from 'chai';
import fc from 'fast-check';
import iconv from 'iconv-lite';
import { LineSplitter } from 'keelson/files';
import { LineReader } from '#bundles/file/framing.js';
import { tailSchema } from '#bundles/file/settings.js';

const textOf = (units, maxLength) => fc.string({ unit: fc.constantFrom(...units), maxLength });

/** Feeds `bytes` to a reader as they would arrive if a writer paused at each of `cuts`. */
async function readCut(settings, bytes, cuts) {
  const config = { ...tailSchema.parse({ path: ['x'], ...settings }), 'record.max': 12 };
  const reader = new LineReader(config, new AbortController().signal);
  const records = [];
  let [offset, state] = [0, undefined];
  const take = (count, next) => {
    [offset, state] = [offset + count, next];
    return () => {};
  };
  for (const end of [...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), Infinity]) {
    const [opening, before] = [bytes.subarray(0, Math.min(end, 2)), bytes.subarray(Math.max(offset - 2, 0), offset)];
    const ended = end === Infinity;
    const stretch = { bytes: bytes.subarray(offset, end), offset, opening, before, state, idle: ended, ended, take };
    for (const { batch, positions } of (await reader.read(stretch)).parts) {
      records.push(...batch.records().map((record, row) => ({ ...record, position: positions[row] })));
    }
  }
  return records;
}

describe('records from lines', () => {
  const texts = textOf(['S', 'a', 'bbbbb', ' ', '\n', '\n', '\r\n', '\r', '\n\ufeff', '\n\0\0', 'é', 'Ċ', '😀'], 40);
  const charsets = fc.constantFrom('utf-8', 'utf-16le', 'utf-16be', 'gb18030');

  it('are the same however the bytes arrive, and lose no text', async () => {
    const cases = [texts, charsets, fc.boolean(), fc.boolean(), fc.array(fc.nat(), { maxLength: 30 })] as const;
    const property = fc.asyncProperty(...cases, async (text, charset, marked, multiline, cuts) => {
      if (charset === 'gb18030') text = text.replaceAll('\ufeff', '');
      const settings = { charset, ...(multiline && { 'multiline.start': '^S' }) };
      const bytes = iconv.encode(marked && charset !== 'gb18030' ? `\ufeff${text}` : text, charset);
      const whole = await readCut(settings, bytes, []);
      expect(await readCut(settings, bytes, cuts)).to.deep.equal(whole);
      const kept = whole.map(({ logMessage }) => logMessage).join('');
      expect(kept.replace(/\s/g, '')).to.equal(text.replace(/[\s\0]/g, ''));
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('are valid text whatever the bytes are', async () => {
    const bytes = fc.array(fc.constantFrom(0, 10, 13, 0x61, 0xc3, 0xa9, 0xef, 0xbb, 0xbf, 0xf0, 0xff), {
      maxLength: 60,
    });
    const property = fc.asyncProperty(bytes, fc.array(fc.nat()), async (numbers, cuts) => {
      const whole = await readCut({}, Buffer.from(numbers), []);
      expect(await readCut({}, Buffer.from(numbers), cuts)).to.deep.equal(whole);
      for (const { logMessage, decodingError } of whole) {
        expect(logMessage).not.to.contain('\ufffd');
        if (logMessage.includes('\\x')) expect(decodingError).to.be.a('string');
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('reach a decoder without holes and marks, however the bytes arrive', () => {
    const wide = fc.constantFrom('utf-8', 'utf-16le', 'utf-16be');
    const property = fc.property(
      textOf(['a', 'Ā', '\n', '\r', '\0', '\ufeff'], 20),
      wide,
      fc.nat(),
      (text, charset, cut) => {
        const [splitter, bytes] = [new LineSplitter({ charset }), iconv.encode(text, charset)];
        const view = (from, to) =>
          splitter.withoutPadding({
            bytes: bytes.subarray(from, to),
            opening: bytes,
            before: bytes.subarray(Math.max(from - 2, 0), from),
          });
        const first = view(0, cut % (bytes.length + 1));
        const taken = first.bytes.lastIndexOf(iconv.encode('\n', charset));
        const end = taken < 0 ? 0 : taken + splitter.unit;
        const seen = Buffer.concat([first.bytes.subarray(0, end), view(first.sourceOf(end), Infinity).bytes]);
        expect(seen).to.eql(iconv.encode(text.replace(/^[\0\ufeff]+/gm, ''), charset));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});
