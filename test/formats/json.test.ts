import { expect } from 'chai';
import { Batch, Decimal } from 'keelson';
import { mapFieldNames } from 'keelson/event';
import { decodeAll } from 'keelson/codec';
import { makeHome } from '../support/home.ts';
import { decode, formatNamed, read, refusal, startError, write } from './support.ts';

describe('reading JSON', () => {
  it('keeps every digit of long integers, at any depth', async () => {
    const text =
      '{"id":9223372036854775807,"list":[-9007199254740993,"12345678901234567",1.2345678901234567e3],"n":1000000000000000}';
    const records = await read('json', text);
    expect(records).to.deep.equal([
      { id: 2n ** 63n - 1n, list: [-(2n ** 53n) - 1n, '12345678901234567', 1234.5678901234567], n: 1e15 },
    ]);
    expect((await write('json', [records])).text).to.contain('{"id":9223372036854775807,"list":[-9007199254740993,');
  });

  it('makes columns of the two maps', async () => {
    const { batches } = await decode(
      'json',
      '{"logSource":{"host.name":"a"},"customInfo":{"n":1}} {"customInfo":"text"}',
    );
    expect(batches[0].column(['logSource', 'host.name']).cells()).to.deep.equal(['a', undefined]);
    expect(batches[0].column('customInfo').cells()).to.deep.equal([undefined, 'text']);
  });

  it('takes byte order marks, also where files were joined, and nothing at all', async () => {
    expect(await read('json', '\ufeff{"a":1}\r\n\r\n\ufeff{"a":2}')).to.deep.equal([{ a: 1 }, { a: 2 }]);
    for (const blank of ['', '\n', '[]', '\ufeff']) expect(await read('json', blank)).to.deep.equal([]);
  });

  for (const [input, message] of [
    ['{"a":1}\n{"é":x}', 'line 2, column 6: expected a value'],
    ['{"a":1}\r{"a":1,}', 'line 2, column 8: expected a name in double quotes'],
    ['{"a":"one\ntwo"}', 'line 1, column 10: expected a closing quote'],
    ['{"a":', 'line 1, column 6: expected a value, but the input ends'],
    ['[{"a":1}\n', 'line 2, column 1: expected the ] that closes the array, but the input ends'],
    ['[1]', 'line 1, column 2: expected a record in { }'],
    ['{"a":1e999}', 'line 1, column 6: the number is too large to be held'],
    [`{"a":${'['.repeat(1e5)}`, 'line 1, column 133: the record nests deeper than 128 levels'],
    [`{${'"a":1,'.repeat(10_001)}"b":1}`, 'more than 10000 fields'],
    [Buffer.from('{"a":"café"}', 'latin1'), 'line 1, column 10: the text is not valid utf-8; set charset'],
    [Buffer.from('\ufeff{"a":1}', 'utf16le'), 'this is UTF-16, not utf-8; set charset = utf-16le'],
    [Buffer.from('{"a":1}', 'utf16le'), 'if this is UTF-16, set charset'],
    [Buffer.from('1f8b0800', 'hex'), 'compressed with gzip'],
  ]) {
    it(`says: ${String(message)}`, async () => expect(await refusal('json', input)).to.contain(message));
  }

  it('gives the records before an error, and the offset of the rest in the bytes of its charset', async () => {
    const bytes = Buffer.from('\ufeff{"a":"é"}\n{"a":2}\n{"a":?}\n{"a":4}\n', 'utf16le');
    const { records, error } = await decode('json', bytes, { charset: 'utf-16' }, { sizes: [5] });
    expect(records).to.deep.equal([{ a: 'é' }, { a: 2 }]);
    expect(error).to.include({ records: 2, line: 3, column: 6 });
    expect(bytes.subarray(error.offset).toString('utf16le')).to.equal('{"a":?}\n{"a":4}\n');
  });

  it('keeps bad lines whole and in order when asked to', async () => {
    const input = Buffer.from('[INFO] up\n{"a":1}\n\tat Main.run\n{"a":\n{"a":2}\n{"a":"\xff"}\n', 'latin1');
    const records = await read('json', input, {}, { keepBad: 'all' });
    expect(records.map(({ raw, a }) => raw ?? a)).to.deep.equal([
      '[INFO] up',
      1,
      '\tat Main.run',
      '{"a":',
      2,
      String.raw`{"a":"\xFF"}`,
    ]);
    expect(records[2]).to.deep.equal({
      raw: '\tat Main.run',
      decodingError: 'line 3, column 2: expected a record in { }',
    });
  });

  it('refuses a record above record.max without waiting for its end, or hands it on in pieces', async () => {
    const input = `{"a":1}\n{"a":"${'x'.repeat(3000)}{}"}\n{"a":3}\n`;
    const settings = { 'record.max': 1024 };
    for (const sizes of [[100], [Infinity]]) {
      expect((await decode('json', input, settings, { sizes })).error).to.include({ offset: 8, line: 2 });
      const { records } = await decode('json', input, settings, { sizes, keepBad: 'all' });
      expect(records.map(({ raw, a }) => (raw ?? `{"a":${Number(a)}}`) as string).join('')).to.equal(
        input.replaceAll('\n', ''),
      );
    }
    const decoder = await formatNamed('json').decoder(settings);
    expect(() => [...decoder.decode(Buffer.from(input.slice(8, 1500)))]).to.throw('longer than 1024 bytes');
  });

  it('gives out a large record as soon as its line is whole', async () => {
    const decoder = await formatNamed('json').decoder({});
    const text = 'x'.repeat(600_000);
    expect([...decoder.decode(Buffer.from(`{"a":"${text}`))]).to.deep.equal([]);
    expect([...decoder.decode(Buffer.from('"}\n'))][0].record(0)).to.deep.equal({ a: text });
  });

  it('keeps the columns bounded when keys never repeat', async () => {
    const records = Array.from({ length: 5000 }, (_, n) => ({
      id: n,
      [`key${n}`]: `v${n}`,
      customInfo: { [`c${n}`]: n },
    }));
    const decoded = await decode('json', JSON.stringify(records), {}, { sizes: [50_000] });
    expect(decoded.records).to.deep.equal(records);
    for (const batch of decoded.batches)
      expect(batch.columns().size + batch.columns('customInfo').size).to.be.at.most(128);
  });

  it('takes one document after another, also after a bad one, and leaves their bytes alone', async () => {
    const decoder = await formatNamed('json').decoder({});
    const body = Buffer.from('{"a":"x\\ny"}');
    expect(() => decodeAll(decoder, Buffer.from('[{"a":1},{"a"'))).to.throw('line 1, column 14');
    expect(decodeAll(decoder, body)[0].records()).to.deep.equal([{ a: 'x\ny' }]);
    expect(body.toString()).to.equal('{"a":"x\\ny"}');
  });
});

describe('a declared JSON type', () => {
  const typed = { 'json.type': 'Call', 'json.fields': ['id:long', 'at:date', 'note:string?'] };
  const input = '{"id":"7","at":"2026-01-31T13:00:00+01:00","other":[1]} {"ID":8,"at":"2026-02-01","note":5}';
  const [first, second] = [
    { udrType: 'Call', id: 7, at: '2026-01-31T12:00:00.000Z' },
    { udrType: 'Call', id: 8, at: '2026-02-01T00:00:00.000Z', note: '5' },
  ];

  it('converts its fields and keeps the others', async () =>
    expect(await read('json', input, typed)).to.deep.equal([{ ...first, other: [1] }, second]));

  it('moves unmapped fields into the named field, or discards them', async () => {
    const into = async (target) => read('json', input, { ...typed, 'json.unmapped': target });
    expect(await into('extra')).to.deep.equal([{ ...first, extra: { other: [1] } }, second]);
    expect(await into('customInfo')).to.deep.equal([{ ...first, customInfo: { other: [1] } }, second]);
    expect(await into('None')).to.deep.equal([first, second]);
    expect(await startError('json', { ...typed, 'json.unmapped': 'id' })).to.contain('type map or any');
  });

  it("puts DynamicJson's payload into data, from where the encoder inlines it", async () => {
    const settings = { 'json.type': 'DynamicJson', 'json.unmapped': 'data' };
    const records = await read('json', '{"a":1,"b":{"c":2}}', settings);
    expect(records).to.deep.equal([{ data: { a: 1, b: { c: 2 } } }]);
    expect((await write('json', [records], settings)).text).to.equal('{"a":1,"b":{"c":2}}\n');
  });

  it('names a missing or wrong field', async () => {
    expect(await refusal('json', '\n{"id":1}', typed)).to.contain('line 2, column 1: the field at is missing');
    expect(await refusal('json', '{"id":1.5,"at":null}', typed)).to.contain(
      'id has a value which is not a whole number',
    );
    expect(await refusal('json', '{"id":9223372036854775808,"at":null}', typed)).to.contain('out of range for long');
  });

  it('can be an internal of Ultra definitions', async () => {
    const home = makeHome({
      'types.ufdl': 'internal Base { int id; }; internal Call : extends(Base) { map<string, any> rest : optional; };',
    });
    const settings = { 'ultra.file': home.path('types.ufdl'), 'json.type': 'Call', 'json.unmapped': 'rest' };
    expect(await read('json', '{"id":"1","x":2}', settings)).to.deep.equal([
      { udrType: 'Call', id: 1, rest: { x: 2 } },
    ]);
    expect(await startError('json', { ...settings, 'json.type': 'Cal' })).to.contain('there is no internal Cal');
  });
});

describe('a JSON schema', () => {
  const withSchema = (text) => ({
    'json.schema': makeHome({ 's.json': text, 'id.json': '{"type":"integer"}' }).path('s.json'),
  });

  for (const draft of ['http://json-schema.org/draft-07/schema#', 'https://json-schema.org/draft/2020-12/schema']) {
    it(`of ${draft} stops at the first record that fails it`, async () => {
      const properties = { id: { $ref: 'id.json' }, mail: { type: 'string', format: 'email' } };
      const settings = withSchema(`\ufeff${JSON.stringify({ $schema: draft, properties, 'x-owner': 'billing' })}`);
      const { records, error } = await decode('json', '{"id":9223372036854775807}\n{"mail":"nobody"}\n{}', settings);
      expect(records).to.deep.equal([{ id: 2n ** 63n - 1n }]);
      expect(error.message).to.equal('line 2, column 1: "/mail" must match format "email", says the schema');
    });
  }

  it('that is broken fails the start, with its line or keyword', async () => {
    expect(await startError('json', withSchema('{\r\n"type": "object",\r\n}'))).to.match(/s\.json:3: expected a name/);
    expect(await startError('json', withSchema('{"requried":["id"]}'))).to.contain('unknown keyword: "requried"');
    expect(await startError('json', { 'json.schema': makeHome().path('none.json') })).to.contain(
      'there is no such file',
    );
  });
});

describe('writing JSON', () => {
  it('writes an array that can be resumed, and an empty one', async () => {
    const settings = { 'json.layout': 'array' };
    const begun = await write('json', [[{ a: 1 }]], settings);
    const resumed = await write('json', [[{ a: 2 }]], settings, { state: begun.state });
    expect(begun.text.slice(0, begun.rowEnds[0]) + resumed.text).to.equal('[\n{"a":1},\n{"a":2}\n]\n');
    expect((await write('json', [], settings)).text).to.equal('[]\n');
  });

  it('rejects a row that its charset cannot hold', async () => {
    const { bytes, rejected, rowEnds } = await write('json', [[{ a: '€' }, { a: '漢' }, { a: 'é' }]], {
      charset: 'windows-1252',
    });
    expect(bytes.toString('latin1')).to.equal('{"a":"\x80"}\n{"a":"é"}\n');
    expect(rejected).to.deep.equal([[1, 'windows-1252 has no character "漢"']]);
    expect(rowEnds).to.deep.equal([10, 10, 20]);
  });
});

describe('a record with very many values', () => {
  const record = { list: Array(1_100_000).fill(null) };

  for (const format of ['json', 'tagged']) {
    it(`is refused in ${format}, unless record.max is raised`, async () => {
      const { bytes } = await write(format, [[record]]);
      expect(await refusal(format, bytes)).to.contain('more than 500000 values');
      expect((await decode(format, bytes, { 'record.max': 2 ** 26 })).records[0].list).to.have.length(1_100_000);
    });
  }
});

describe('JSON numbers that a double would change', () => {
  for (const [text, expected] of [
    ['9007199254740993.0', 9007199254740993n],
    ['-9.007199254740993E15', -9007199254740993n],
    ['0.09007199254740993e17', 9007199254740993n],
    ['12345678901234567.89', new Decimal('12345678901234567.89')],
    ['-0.1234567890123456789', new Decimal('-0.1234567890123456789')],
    ['9007199254740.993', new Decimal('9007199254740.993')],
    ['1e-400', new Decimal('1e-400')],
    ['1.500000000000000000000', 1.5],
    ['1.2345678901234566e+25', 1.2345678901234566e25],
    ['1e30', 1e30],
    ['1234567890123456.5', 1234567890123456.5],
    ['0.10000000000000001', 0.1],
  ]) {
    it(`reads ${text as string}`, async () =>
      expect(await read('json', `{"a":${text as string},"b":[${text as string}]}`)).to.deep.equal([
        { a: expected, b: [expected] },
      ]));
  }

  it('are still numbers as a time and in CSV', async () => {
    const records = await read('json', '{"time":1700000000.123456789}');
    expect(mapFieldNames(Batch.from(records)).record(0).logTimestamp).to.match(/^2023-11-14T22:13:20\.123/);
    const { text } = await write('csv', [records], { 'csv.delimiter': ';', 'csv.decimal': 'comma' });
    expect(text).to.equal('time\n1700000000,123456789\n');
  });

  it('keeps every digit of a declared decimal', async () =>
    expect(
      await read('json', '{"Price":0.12345678901234567890}{"price":10.50}', { 'json.fields': ['price:decimal'] }),
    ).to.deep.equal([{ price: '0.12345678901234567890' }, { price: '10.50' }]));
});
