import { expect } from 'chai';
import fc from 'fast-check';
import { useColumnDecoder } from 'keelson/codec';
import { Column } from 'keelson/records';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';
import { SEEDED, decode, formatNamed, read, refusal, write } from './support.ts';

const host = { config: {}, log: { warn() {} }, format: formatNamed, dependsOn: async () => {} };

async function decodeColumn(format, texts, settings = {}) {
  const column = texts instanceof Column ? texts : Column.of(texts);
  const { batch, faults } = (await useColumnDecoder(host, format, settings)).decode(column);
  return batch.records().map((record, row) => (faults.has(row) ? { ...record, fault: faults.get(row) } : record));
}

const text = fc.string({ unit: fc.constantFrom(...'ab =|"\'\\\n\té^n1'.split('')), maxLength: 8 });
const pairs = (value) =>
  fc.dictionary(fc.stringMatching(/^k[a-c]{0,4}$/), value, { minKeys: 1, noNullPrototype: true });
const readsBack = (format, value, lineOf, header = {}) =>
  fc.assert(
    fc.asyncProperty(fc.array(pairs(value), { maxLength: 30, size: 'max' }), async (records) => {
      const lines = records.map((record) => lineOf(Object.entries(record)));
      const expected = records.map((record) => ({ ...header, ...record }));
      expect((await decode(format, lines.join('\n'))).records).to.deep.equal(expected);
      expect(await decodeColumn(format, lines)).to.deep.equal(expected);
    }),
    { ...SEEDED, numRuns: 100 },
  );

describe('kv', () => {
  for (const [line, expected, settings = {}] of [
    ['a=1 b="x \\"y\\"\\n\\u00e9" c= d=e=f', { a: '1', b: 'x "y"\né', c: '', d: 'e=f' }],
    [
      'gw kernel: [UFW BLOCK] IN=eth0 LEN=60 DF LEN=40',
      { prefix: 'gw kernel: [UFW BLOCK]', IN: 'eth0', LEN: '60', DF: true, LEN_2: '40' },
    ],
    ["a='x y' b='tis p=\"C:\\Users\" __proto__=1", { a: 'x y', b: "'tis", p: 'C:\\Users', ['__proto__']: '1' }],
    ['p="C:\\Users\\new\\tom" q="\\x1b[0m\\n"', { p: 'C:\\Users\\new\\tom', q: '\\x1b[0m\n' }],
    ['a=1 a_2=2 a=3', { a: '1', a_2: '2', a_3: '3' }],
    [
      'Src IP: ::1 , Rule: "a, b",,x:',
      { 'Src IP': '::1', Rule: 'a, b', x: '' },
      { 'kv.separator': ',', 'kv.assign': 'colon' },
    ],
    ['a=\tb=x y', { a: '', b: 'x y' }, { 'kv.separator': 'tab' }],
    ['status=200 ms=1.5', { status: 200, ms: 1.5 }, { 'kv.fields': ['status:int', 'ms:double', 'user?'] }],
  ]) {
    it(`reads ${line as string}`, async () =>
      expect(await read('kv', `\r\n ${line as string} \r\n`, settings)).to.deep.equal([expected]));
  }

  it('names the place and the cause', async () => {
    expect(await refusal('kv', 'a=1\njust words')).to.equal('line 2, column 1: expected a pair such as key=value');
    expect(await refusal('kv', 'a="x\nb="y"')).to.equal('line 1, column 3: the quote is never closed');
    expect(await refusal('kv', 'a="x",b=1')).to.contain('column 6: expected kv.separator');
    expect((await decode('kv', 'a=1 '.repeat(10_001))).error.reason).to.contain('more than 10000 fields');
  });

  it('reads what logfmt writes', () =>
    readsBack('kv', text, (entries) => entries.map(([key, value]) => `${key}=${JSON.stringify(value)}`).join(' ')));
});

describe('cef', () => {
  const HEADER = 'CEF:0|Acme|Wall|1.0|100|Denied|7|';
  const device = { deviceVendor: 'Acme', deviceProduct: 'Wall', deviceVersion: '1.0' };
  const header = {
    cefVersion: '0',
    ...device,
    deviceEventClassId: '100',
    name: 'Denied',
    cefSeverity: '7',
    severity: 'ERROR',
  };
  const at = { logTimestamp: '2024-03-01T09:00:00.000Z' };

  for (const [extension, expected] of [
    ['', {}],
    [' src=::1 msg=a b|c  dst= x=1 ', { src: '::1', msg: 'a b|c ', dst: '', x: '1' }],
    ['a=x\\=y\\\\ b=1\\r\\n2 c=D\\user', { a: 'x=y\\', b: '1\r\n2', c: 'D\\user' }],
    ['request=/a?b=c&d=e == f ad.x[0]=1', { request: '/a?b=c&d=e == f', 'ad.x[0]': '1' }],
    ['p=C:\\temp\\new q=C:\\\\temp\\\\new', { p: 'C:\\temp\\new', q: 'C:\\temp\\new' }],
    ['name=forged', { name_2: 'forged' }],
    ['rt=1709283600000', { rt: '1709283600000', ...at }],
    ['rt=Mar 01 2024 09:00:00', { rt: 'Mar 01 2024 09:00:00', ...at }],
    ['rt=Mar 01 2024 10:00:00.000 CET', { rt: 'Mar 01 2024 10:00:00.000 CET', ...at }],
    ['rt=soon', { rt: 'soon' }],
  ]) {
    it(`reads the extension ${extension as string}`, async () =>
      expect(await read('cef', HEADER + (extension as string))).to.deep.equal([
        { ...header, ...(expected as object) },
      ]));
  }

  it('reads escapes in the header, and what stands before it', async () => {
    const [record] = await read('cef', 'Mar  1 10:00:00 gw CEF: 1|A\\|b|c\\\\|||x=y|Very-High');
    expect(record).to.include({
      prefix: 'Mar  1 10:00:00 gw',
      cefVersion: '1',
      deviceVendor: 'A|b',
      deviceProduct: 'c\\',
    });
    expect(record).to.include({ deviceVersion: '', name: 'x=y', severity: 'FATAL' });
  });

  it('names the place and the cause', async () => {
    expect(await refusal('cef', 'CEF:0|a|b')).to.equal('line 1, column 10: the header has 3 of its 7 fields');
    expect(await refusal('cef', 'a=1')).to.contain('starts with CEF:');
    expect(await refusal('cef', 'CEF:0|a|b|1|2|x|y|5|a=1 b=2')).to.contain('is a | in the header not escaped?');
  });

  it('reads what the standard writes', () => {
    const escaped = (value) => value.replace(/[\\=]/g, '\\$&').replaceAll('\n', '\\n');
    const lineOf = (entries) => HEADER + entries.map(([key, value]) => `${key}=${escaped(value)}`).join(' ');
    return readsBack(
      'cef',
      text.map((value) => value.trimEnd()),
      lineOf,
      header,
    );
  });
});

describe('leef', () => {
  const HEADER = 'LEEF:2.0|Acme|Wall|1.0|41|';
  const header = {
    leefVersion: '2.0',
    deviceVendor: 'Acme',
    deviceProduct: 'Wall',
    deviceVersion: '1.0',
    eventId: '41',
  };

  for (const rest of [
    'a=x y\tb=c=\\n',
    '|a=x y\tb=c=\\n\t',
    'a=x y b=c=\\n',
    'a=x y#011b=c=\\n',
    'x09|a=x y#011b=c=\\n',
    'a=x y|b=c=\\n',
    '^|a=x y^b=c=\\n^',
    'x5E|a=x y^b=c=\\n',
    '0xa6|a=x y¦b=c=\\n',
    '||a=x y|b=c=\\n',
  ]) {
    it(`reads ${rest}`, async () =>
      expect(await read('leef', HEADER + rest)).to.deep.equal([{ ...header, a: 'x y', b: 'c=\\n' }]));
  }

  it("takes the event's time and severity", async () => {
    const line = 'LEEF:1.0|a|b|1|2|sev=5\tdevTime=01.03.2024 10:00\tdevTimeFormat=dd.MM.yyyy HH:mm\tmsg=a\tb';
    const [record] = await read('leef', line, { 'time.zone': 'Europe/Paris' });
    expect(record).to.include({ severity: 'WARN', logTimestamp: '2024-03-01T09:00:00.000Z', msg: 'a\tb' });
  });

  it('names a wrong delimiter', async () =>
    expect(await refusal('leef', `${HEADER}xZZ|a=1`)).to.contain('column 27: expected one character'));

  it('reads what the standard writes', () => {
    const lineOf = (entries) => `${HEADER}^|${entries.map((entry) => entry.join('=')).join('^')}`;
    return readsBack(
      'leef',
      text.map((value) => value.replace(/[\n^]/g, '').trimEnd()),
      lineOf,
      header,
    );
  });
});

describe('decoding a column', () => {
  it('keeps each row in its place, with its own fault', async () => {
    const texts = [
      '{"a":\n1}',
      undefined,
      '{"a":"é',
      '"}',
      '{"a":2}{"a":3}',
      { a: 1 },
      '',
      '{"customInfo":{"b":"\\n"}}',
    ];
    expect(await decodeColumn('json', texts)).to.deep.equal([
      { a: 1 },
      {},
      { fault: 'column 8: expected a closing quote, but the input ends' },
      { fault: 'column 1: expected a record in { }' },
      { fault: 'column 8: expected nothing after the record' },
      { fault: 'the field holds no text' },
      { fault: 'column 1: expected a record in { }, but the input ends' },
      { customInfo: { b: '\n' } },
    ]);
  });

  it('reads a text as one CSV row', async () => {
    const texts = ['1,"a\n""b"""', undefined, 'x,y', '2', '3,"c', '4,d\n5,e', '6,'];
    expect(await decodeColumn('csv', texts, { 'csv.fields': ['id:int', 'note'] })).to.deep.equal([
      { id: 1, note: 'a\n"b"' },
      {},
      { fault: 'column 1: id has a value which is not a number' },
      { fault: 'column 2: the row has 1 field instead of 2' },
      { fault: 'column 3: this quote is never closed' },
      { fault: 'column 5: expected nothing after the row' },
      { id: 6, note: '' },
    ]);
  });

  it('takes a format that has only a decoder', async () => {
    const [one, two] = [await write('tagged', [[{ a: 1 }]]), await write('tagged', [[{ a: 1 }, { a: 2 }]])];
    const expected = [{ fault: 'the text holds 2 records instead of one' }, {}, { a: 1 }];
    expect(await decodeColumn('tagged', [two.bytes, undefined, one.bytes])).to.deep.equal(expected);
  });

  it('refuses a text that is longer than record.max', async () =>
    expect(await decodeColumn('kv', [`a=${'x'.repeat(2000)}`, 'a=1'], { 'record.max': '1k' })).to.deep.equal([
      { fault: 'the text is longer than 1024 bytes (record.max)' },
      { a: '1' },
    ]));

  for (const [format, whole, settings = {}] of [
    ['json', '{"a":"x\\n","bb":[1.5,{"c":true}],"d":12}'],
    ['csv', '"a""b", c,"d"', { 'csv.fields': ['a', 'b?', 'c?'] }],
    ['csv', '"a\n"\t"b\tc', { 'csv.fields': ['a', 'b?', 'c?'], 'csv.delimiter': 'tab' }],
    ['kv', 'p a="x\\"" b=\'y\' a=1 c'],
    ['cef', 'CEF:0|a\\||b|1|2|n|5|a=x\\= b=\\\\ c='],
    ['leef', 'LEEF:2.0|a|b|1|2|x5E|a=1^b^c=2'],
  ] as const) {
    it(`${format} reads a row as it would alone, whatever its neighbours are`, async () => {
      const part = fc.tuple(fc.oneof(fc.constant(0), fc.nat(whole.length)), fc.nat(2 * whole.length));
      const texts = fc.array(
        fc.option(
          part.map(([start, end]) => whole.slice(start, end)),
          { nil: undefined },
        ),
        { minLength: 2 },
      );
      const property = fc.asyncProperty(texts, async (all) => {
        const alone = await Promise.all(all.map((each) => decodeColumn(format, [each], settings)));
        expect(await decodeColumn(format, all, settings)).to.deep.equal(alone.flat());
      });
      await fc.assert(property, { ...SEEDED, numRuns: 150 });
    });
  }
});

describe('keelson try with pairs', () => {
  for (const [cfg, keys] of [
    ['file.tail-in.cfg', 'path = in/*'],
    ['workflow.collection-in.cfg', 'directory = in\nto = out'],
  ]) {
    it(`reads them for ${cfg}`, async () => {
      const settings = `${keys}\ndecoder = kv\nkv.separator = ;\nkv.fields = port:int`;
      const home = makeHome({ [`etc/${cfg}`]: settings, sample: '\ufeffport=22; act=deny all\r\n' });
      const { stdout, code } = await keelson(home, 'try', cfg, home.path('sample'));
      expect([code, JSON.parse(stdout).port, JSON.parse(stdout).act]).to.deep.equal([0, 22, 'deny all']);
    });
  }
});
