import { expect } from 'chai';
import fc from 'fast-check';
import { FrameSplitter } from '#bundles/activemq/stomp-socket.js';
import { SEEDED } from '../records/arbitraries.ts';

const MAX_BODY_BYTES = 30;

const frames = fc.record({
  before: fc.constantFrom('', '\n', '\r\n\n'),
  eol: fc.constantFrom('\n', '\r\n'),
  header: fc.constantFrom('id:1', 'city:Zürich', 'x:content-length:3', `long:${'x'.repeat(1500)}`),
  body: fc.array(fc.constantFrom('a', 'é', '\n', '\r', '\0', '\ncontent-length:1\n'), { maxLength: 12 }),
  statesLength: fc.boolean(),
});

describe('splitting STOMP frames', () => {
  it('finds each head and body wherever the stream is cut, and leaves out a body that is too large', () => {
    const property = fc.property(
      fc.array(frames),
      fc.integer({ min: 1, max: 3000 }),
      fc.boolean(),
      (list, size, tiny) => {
        const sent = list.map(({ before, eol, header, body: characters, statesLength }) => {
          const body = Buffer.from(characters.join(''));
          const length = statesLength || body.includes(0) ? `content-length:${body.length}${eol}` : '';
          return {
            bytes: Buffer.from(`${before}MESSAGE${eol}${length}${header}${eol}${eol}${String(body)}\0`),
            head: Buffer.from(`MESSAGE${eol}${header}${eol}${eol}`).toString('latin1'),
            body: body.length > MAX_BODY_BYTES ? undefined : body,
          };
        });
        const stream = Buffer.concat(sent.map(({ bytes }) => bytes));
        const [splitter, step, found] = [new FrameSplitter(MAX_BODY_BYTES), tiny ? 1 + (size % 4) : size, []];
        for (let at = 0; at < stream.length; at += step) found.push(...splitter.feed(stream.subarray(at, at + step)));
        expect(found).to.deep.equal(sent.map(({ head, body }) => ({ head, body })));
      },
    );
    fc.assert(property, SEEDED);
  });

  it('refuses headers without end', () => {
    expect(() => [...new FrameSplitter().feed(Buffer.alloc(2 ** 19, 'x'))]).to.throw('the headers of a frame are over');
  });
});
