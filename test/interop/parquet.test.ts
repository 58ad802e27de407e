import { execFileSync } from 'node:child_process';
import { expect } from 'chai';
import fc from 'fast-check';
import { Batch, Decimal, toJson } from 'keelson';
import { zstdCompressor, zstdDecompressed } from 'keelson/codec';
import { formatNamed, write } from '../formats/support.ts';
import { makeHome } from '../support/home.ts';
import { until } from '../support/waiting.ts';
import { range, workflow } from '../workflow/support.ts';
import { query } from './peers/duckdb.ts';

/** Returns its path, as SQL. */
async function parquetOf(batches, settings = {}, compression = 'zstd') {
  const { bytes, state } = await write('parquet', batches, settings);
  const home = makeHome({ draft: bytes });
  const file = { from: home.path('draft'), to: home.path('a.parquet'), state, compression };
  await formatNamed('parquet').finish(file, new AbortController().signal);
  return `'${file.to}'`;
}

const typesIn = async (file) =>
  Object.fromEntries((await query(`describe from ${file}`)).map((row) => [row.column_name, row.column_type]));

describe('Parquet, as DuckDB reads it', () => {
  for (const compression of ['none', 'gzip', 'zstd']) {
    it(`has a type for each kind of value, with the compression ${compression}`, async () => {
      const first = { text: 'å😀', long: -(2n ** 63n), double: 1, yes: true, time: '1969-12-31T23:59:59.999999Z' };
      const others = {
        bytes: Buffer.of(0, 255),
        list: [1, 'a'],
        mixed: 1,
        exact: new Decimal('0.10000000000000000001'),
      };
      const second = { text: '', long: -5, double: 0.5, yes: false, list: 'b', mixed: 'x', none: null };
      const local = { local: '2031-03-04T10:00:00+01:00', nanos: '2031-03-04T10:00:00.123456789Z' };
      const file = await parquetOf(
        [[{ ...first, ...others }], [{ ...second, ...local, logSource: { 'host.name': 'a' } }, {}]],
        {},
        compression,
      );
      expect(await typesIn(file)).to.deep.equal({
        ...Object.fromEntries(['text', 'mixed', 'exact', 'none', 'local', 'nanos'].map((name) => [name, 'VARCHAR'])),
        long: 'BIGINT',
        double: 'DOUBLE',
        yes: 'BOOLEAN',
        time: 'TIMESTAMP WITH TIME ZONE',
        bytes: 'BLOB',
        list: 'JSON',
        logSource: 'JSON',
      });
      const rows = await query(`select * replace (epoch_us(time) as time, hex(bytes) as bytes) from ${file}`);
      expect(
        rows.map((row) => Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null))),
      ).to.deep.equal([
        { ...first, time: -1n, bytes: '00FF', list: '[1,"a"]', mixed: '1', exact: '0.10000000000000000001' },
        {
          text: '',
          long: -5n,
          double: 0.5,
          yes: false,
          list: '"b"',
          mixed: 'x',
          ...local,
          logSource: '{"host.name":"a"}',
        },
        {},
      ]);
    });
  }

  it('gives back any records, however they come in batches', async () => {
    const record = fc.record(
      {
        text: fc.string({ unit: 'grapheme' }),
        few: fc.constantFrom('a', 'bb', '', 'a much longer text', null),
        long: fc.oneof(fc.maxSafeInteger(), fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n })),
        double: fc.double({ noNaN: true, noDefaultInfinity: true }).map((number) => number + 0),
        yes: fc.boolean(),
        list: fc.array(fc.jsonValue({ maxDepth: 2 }), { maxLength: 2 }),
      },
      { requiredKeys: [] },
    );
    const comparable = ({ text = null, few = null, long, double, yes = null }: Record<string, string>, list) => ({
      text,
      few,
      yes,
      list,
      long: String(long ?? null),
      double: Number(double ?? NaN),
    });
    const survives = async (batches) => {
      const rows = await query(`from ${await parquetOf(batches)}`);
      const sent = batches
        .flat()
        .map((one) => comparable(one, one.list ? toJson(Batch.from([one]).record(0).list) : null));
      expect(rows.map((row) => comparable(row, row.list ?? null))).to.deep.equal(sent);
    };
    const batches = fc.array(fc.array(record, { minLength: 1, maxLength: 90, size: 'max' }), {
      minLength: 1,
      maxLength: 5,
    });
    await fc.assert(fc.asyncProperty(batches, survives), { seed: 18, numRuns: 40 });
  });

  it('holds many pages and row groups, whose bounds let queries find their rows', async () => {
    const record = (id) => ({
      id,
      host: `${'web'.repeat(30)}${Math.floor(id / 1000)}`,
      message: id % 7 === 0 ? undefined : `line ${id} of a log that has many`,
      at: new Date(1e12 + id).toISOString(),
      ...(id > 290_000 && { late: id % 2 === 0 }),
    });
    const file = await parquetOf(range(0, 59).map((batch) => range(5000 * batch, 5000 * batch + 4999).map(record)));
    const isRight = `host = repeat('web', 30) || id // 1000 and epoch_ms("at") = 1000000000000 + id
      and message is not distinct from if(id % 7 = 0, null, 'line ' || id || ' of a log that has many')
      and late is not distinct from if(id > 290000, id % 2 = 0, null)`;
    const count = async (condition) =>
      (await query(`select count(distinct id)::int n from ${file} where ${condition}`))[0].n;
    expect(await count(isRight)).to.equal(300_000);
    expect(await count(`host = '${'web'.repeat(30)}299'`)).to.equal(1000);
    expect(await count(`id >= 299999 or id <= 0`)).to.equal(2);
    expect(await count(`"at" < to_timestamp(1000000001)`)).to.equal(1000);
    const chunks = await query(
      `select encodings, stats_max_value from parquet_metadata(${file}) where path_in_schema = 'host'`,
    );
    expect(chunks).to.have.length(3);
    expect(chunks[0].encodings).to.include('RLE_DICTIONARY');
  });

  it('keeps fields past the thousandth, and those that no column can be named for', async () => {
    const file = await parquetOf([[...range(1, 1002).map((id) => ({ [`f${id}`]: id })), { '': 1, _other: 2 }]]);
    expect(Object.keys(await typesIn(file))).to.have.length(1001);
    const others = await query(`select _other from ${file} where _other is not null`);
    expect(others.map((row) => row._other))
      .to.have.length(3)
      .and.include('{"":1,"_other":2}');
    expect(await query(`from ${await parquetOf([[{}]])}`)).to.deep.equal([{ _other: null }]);
  });

  it('is forwarded with declared columns, across a restart and a change of encoder', async () => {
    const fields = 'id:long, amount:double, note';
    const scene = await workflow({
      forwarding: { encoder: 'parquet', 'parquet.fields': fields, 'close.udrs': 9, buffer: 'none' },
    });
    await scene.running.send('out', [{ id: '1', amount: 2 }, { id: 'one' }]);
    await scene.restart();
    await scene.running.send('out', [{ id: 2, more: 'x' }]);
    scene.home.write('etc/workflow.forwarding-out.cfg', { directory: 'out' });
    const name = await until(() => scene.files('out')[0]);
    expect(name).to.match(/-000001\.parquet$/);
    const file = `'${scene.home.path(`out/${name}`)}'`;
    expect(await query(`from ${file}`)).to.deep.equal([
      { id: 1n, amount: 2, note: null, more: null },
      { id: 2n, amount: null, note: null, more: 'x' },
    ]);
    expect(await query(`select distinct compression from parquet_metadata(${file})`)).to.deep.equal([
      { compression: 'ZSTD' },
    ]);
    expect((await scene.running.deadLetters()).map(({ record }) => record)).to.deep.equal([{ id: 'one' }]);
  });
});

describe('zstd, beside its own program', () => {
  const zstd = (input, ...flags) => execFileSync('zstd', ['-c', ...flags], { input, maxBuffer: 2 ** 28 });
  const text = Buffer.from(
    range(1, 60_000)
      .map((id) => `${Math.imul(id, 2_654_435_761)} ${'x'.repeat(id % 90)}\n`)
      .join(''),
  );
  const unpacked = async (bytes) => {
    const pieces = [];
    for await (const piece of zstdDecompressed([bytes])) pieces.push(piece);
    return Buffer.concat(pieces);
  };

  it('writes what that reads', async () => {
    const compress = await zstdCompressor();
    expect(zstd(Buffer.concat([compress(text), compress(Buffer.alloc(0))]), '-d').equals(text)).to.equal(true);
  });

  it('reads what that writes', async () => {
    for (const input of [text, Buffer.alloc(0), Buffer.alloc(300_000), Buffer.from('a'), zstd(text)]) {
      for (const flags of [
        [],
        ['--fast=5'],
        ['-12'],
        ['--no-check'],
        [`--stream-size=${input.length}`],
        ['--long=25'],
      ]) {
        expect((await unpacked(zstd(input, ...flags))).equals(input), flags.join()).to.equal(true);
      }
    }
    expect(await unpacked(zstd(text, '--long=27')).catch(String)).to.include('without --long');
  });
});
