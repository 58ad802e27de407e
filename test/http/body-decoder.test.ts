import { expect } from 'chai';
import { BodyDecoder } from '#bundles/http/body-decoder.js';
import { formatNamed } from '../support/formats.ts';

async function together(...texts) {
  const decoder = new BodyDecoder(await formatNamed('json').decoder({}), false);
  return decoder.decodeTogether(texts.map((text) => ({ chunks: [Buffer.from(text)], bytes: Buffer.byteLength(text) })));
}

describe('decoding the bodies of one turn together', () => {
  it('counts the records of each', async () => {
    const { batches, counts } = await together(
      '{"a":"é"}\n{"a":2}\r\n',
      '{"a":3}',
      '{"a":4}{"a":5} [{"a":6},{"a":7}]{}',
    );
    expect(counts).to.eql([2, 1, 5]);
    expect(batches.flatMap((batch) => batch.records())).to.have.length(8);
  });

  it('does not let one body complete or spoil another', async () => {
    expect(await together('{"a":"}', '{"}')).to.equal(undefined);
    expect(await together('{"a":"}', '{"}{"b":1}', '{}')).to.equal(undefined);
    expect(await together('{"a":1}', '{"a":}')).to.equal(undefined);
  });
});
