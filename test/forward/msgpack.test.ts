import { decode, encode } from '@msgpack/msgpack';
import { expect } from 'chai';
import fc from 'fast-check';
import { toJson } from 'keelson';
import { HoldingRoom } from 'keelson/net';
import { JsonLines } from '#bundles/forward/json-lines.js';
import { Cursor, MessageSplitter, pack as ourPack } from '#bundles/forward/msgpack.js';
import { cutAt, cuts } from '../syslog/codec.ts';
import { eventTime, pack } from './support.ts';

const SEEDED = { seed: 24_224, numRuns: 300 };
const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 300 }),
  fc.string({
    unit: fc.constantFrom('"', '\\', '\n', '\0', '\x1f', ' ', '!', '#', '[', ']', '\x7f', 'é'),
    maxLength: 40,
  }),
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    text,
    fc.constantFrom(null, true, false, 127, 128, -32, -33, 65_535, -32_769, 2 ** 32 - 1),
    fc.integer(),
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    fc.bigInt(-(2n ** 63n), 2n ** 64n - 1n),
    fc.array(tie('value'), { maxLength: 20, size: 'max' }),
    fc.dictionary(text, tie('value'), { maxKeys: 20, size: 'max' }),
  ),
}));

function asJson(bytes) {
  const lines = new JsonLines();
  const fault = lines.add(new Cursor(Buffer.from(bytes)));
  return { json: String(lines.out.take()).slice(0, -1), fault };
}

describe('MessagePack', () => {
  it('becomes the JSON of the value that the library packed', () => {
    const holds = (item) => void expect(asJson(pack({ item }))).to.eql({ json: toJson({ item }), fault: undefined });
    fc.assert(fc.property(value, holds), SEEDED);
    holds(['"\0'.repeat(70_000), Array(70_000).fill(1)]);
  });

  it('is split into the same messages wherever the stream is cut, and leaves nothing held', () => {
    const holds = (values, places) => {
      const [room, found] = [new HoldingRoom(), []];
      const splitter = new MessageSplitter(room);
      for (const chunk of cutAt(pack(...values), places)) {
        for (const cursor of splitter.feed(chunk, () => {})) {
          const start = cursor.at;
          cursor.pass(1);
          found.push(cursor.bytes.toString('hex', start, cursor.at));
        }
      }
      expect(found).to.eql(values.map((each) => pack(each).toString('hex')));
      expect(room).to.eql(new HoldingRoom());
    };
    fc.assert(fc.property(fc.array(value, { maxLength: 4 }), cuts, holds), { ...SEEDED, numRuns: 100 });
  });

  it('keeps what JSON has no form for', () => {
    const odd = { bin: Buffer.from('é'), at: eventTime(1, 2000), nan: NaN, far: -Infinity };
    expect(asJson(pack(odd)).json).to.equal(
      '{"bin":"é","at":"1970-01-01T00:00:01.000002Z","nan":"NaN","far":"-Infinity"}',
    );
    expect(asJson(encode({ a: 0.5 }, { forceFloat32: true })).json).to.equal('{"a":0.5}');
    expect(asJson(Buffer.from('8207d40501910102', 'hex')).json).to.equal('{"7":"1AUB","kQE=":2}');
    expect(asJson(pack('bare')).json).to.equal('{"logMessage":"bare"}');
    expect(asJson(pack({ a: Buffer.from('caf\xe9"', 'latin1') }))).to.eql({
      json: String.raw`{"a":"caf\\xE9\""}`,
      fault: 'the text is not valid utf-8',
    });
    const deep = asJson(pack({ a: JSON.parse('['.repeat(102) + ']'.repeat(102)) }));
    expect(deep.json).to.equal(`{"a":${'['.repeat(99)}"kZGQ"${']'.repeat(99)}}`);
    expect(deep.fault).to.include('deeper than 100');
  });

  it('is written so that the library reads it', () => {
    const answer = ['PONG', true, false, '', { nonce: Buffer.of(1, 255), text: 'é' }];
    expect(decode(ourPack(answer))).to.eql(answer);
  });
});
