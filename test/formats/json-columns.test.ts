import { expect } from 'chai';
import fc from 'fast-check';
import { Batch, ByteWriter } from 'keelson';
import { columnAt, fieldPath, mapFieldNames, matchingRows, parseCondition, shapeEvents } from 'keelson/event';
import { decodeBatch, encodeBatch, writeJsonRows } from 'keelson/records';
import { SEEDED, decode } from './support.ts';

const LEAVES = ['1', '-2.5', '1e3', 'true', 'null', '"x"', '"é"', '"a\\"b"', '"\\ud800"', '[1,{"a":2}]'];
const leaf = fc.oneof(
  fc.nat(1000).map(String),
  fc.nat(1000).map((n) => `"t${n}"`),
  fc.constantFrom(...LEAVES),
);
const object = (members) => `{${members.map(([key, json]) => `"${key}": ${json}`).join(' ,')}}`;

/** Objects as a program writes them: some keys in one order, and now and then one that breaks the habit. */
function objects(depth, isTidy) {
  const value = (key) => (depth > 0 && (key === 'b' || key === 'é') ? objects(depth - 1, isTidy) : leaf);
  const tidy = fc
    .subarray(['a', 'b', '__proto__', 'é', 'logSource'], { minLength: 1 })
    .chain((keys) => fc.tuple(...keys.map((key) => fc.tuple(fc.constant(key), value(key)))))
    .map(object);
  const odd = fc.array(fc.tuple(fc.constantFrom('a', 'b', '7', 'z'), leaf), { maxLength: 3 }).map(object);
  return isTidy ? tidy : fc.oneof({ arbitrary: tidy, weight: 30 }, { arbitrary: fc.oneof(odd, leaf), weight: 1 });
}

async function batchOf(lines) {
  const { batches, error } = await decode('json', `${lines.join('\n')}\n`);
  expect(error).to.equal(undefined);
  return batches[0];
}

function written(batch) {
  const out = new ByteWriter();
  writeJsonRows(batch, out);
  return String(out.take()).trimEnd().split('\n');
}

describe('JSON of many records at once', () => {
  it('gives nested maps as JSON.parse does, in the order of their keys, however they are used', async () => {
    const rows = fc
      .boolean()
      .chain((isTidy) => fc.array(fc.option(objects(2, isTidy)), { minLength: 30, maxLength: 50 }));
    const property = fc.asyncProperty(rows, fc.constantFrom('plain', 'a\\tb'), async (values, text) => {
      const lines = values.map((json) => `{"text":"${text}"${json === null ? '' : `,"b":${json as string}`}}`);
      const expected = lines.map((line) => JSON.stringify(JSON.parse(line)));
      const batch = await batchOf(lines);
      expect(written(batch)).to.eql(expected);
      expect(batch.records().map((record) => JSON.stringify(record))).to.eql(expected);
      const plain = Batch.from(lines.map((line) => JSON.parse(line)));
      for (const name of ['b.a', 'B.b.a', 'b.é']) {
        expect(columnAt(batch, fieldPath(name))?.cells() ?? lines.map(() => undefined)).to.eql(
          columnAt(plain, fieldPath(name))?.cells() ?? lines.map(() => undefined),
        );
        const condition = parseCondition(`${name} > 500 or ${name} = t1*`);
        expect(matchingRows(condition, batch)).to.eql(matchingRows(condition, plain));
      }
      expect(written(batch.slice(7))).to.eql(expected.slice(7));
      expect(written(decodeBatch(Buffer.concat(encodeBatch(batch))))).to.eql(expected);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 60 });
  });

  it('moves the names of Beats out of such maps, and leaves the rest', async () => {
    const log = (n) => ({ offset: n, ...(n % 3 === 0 && { level: 'warn' }) });
    const events = Array.from({ length: 40 }, (_, n) => ({ host: { name: `h${n}` }, log: log(n) }));
    const batch = mapFieldNames(await batchOf(events.map((event) => JSON.stringify(event))));
    expect(batch.records()).to.eql(
      events.map((_, n) => ({
        log: { offset: n },
        ...(n % 3 === 0 && { severity: 'WARN' }),
        logSource: { 'host.name': `h${n}` },
      })),
    );
  });

  it('keeps ever-changing keys, the last of two, and those whose name is taken in customInfo', async () => {
    for (const info of [{}, { key7: 'own', key900: 'own' }]) {
      const line = (n) => `{"key${n}":0,"key${n}":${n},"a\\"${n % 50}":"é","customInfo":${JSON.stringify(info)}}`;
      const batch = shapeEvents(await batchOf(Array.from({ length: 1000 }, (_, n) => line(n))), 'system');
      written(batch).forEach((json, n) => {
        const key = `key${n}` in info ? `_key${n}` : `key${n}`;
        expect(JSON.parse(json).customInfo).to.eql({ ...info, [key]: n, [`a"${n % 50}`]: 'é' });
      });
    }
  });
});
