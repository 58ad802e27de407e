import { expect } from 'chai';
import { Batch, ByteWriter } from 'keelson';
import { decode, formatNamed, read, write } from './support.ts';

const textOf = async (records, settings = {}, framing = {}) => (await write('csv', [records], settings, framing)).text;

describe('writing CSV', () => {
  it('writes a header once, and every kind of value', async () => {
    const first = {
      text: 'a "b", c',
      n: -1.5,
      big: 2n ** 63n,
      on: true,
      none: null,
      list: [1, 2],
      logSource: { 'host.name': 'h' },
    };
    expect((await write('csv', [[first], [{ n: 2 }]])).text).to.equal(
      'text,n,big,on,none,list,logSource.host.name\n"a ""b"", c",-1.5,9223372036854775808,true,,"[1,2]",h\n,2,,,,,\n',
    );
  });

  it('ends rows as its format says', async () => {
    const written = { unix: 'a\n1\n', mac: 'a\r1\r', windows: 'a\r\n1\r\n', excel: '\ufeffa\r\n1\r\n' };
    for (const [format, text] of Object.entries(written))
      expect(await textOf([{ a: 1 }], { 'csv.format': format })).to.equal(text);
  });

  it('writes the listed columns in their order, with or without a header', async () => {
    const settings = { 'csv.columns': ['c', 'customInfo.x', 'a'] };
    const records = [{ a: 1, b: 2, customInfo: { x: 3 } }];
    expect(await textOf(records, settings)).to.equal('c,customInfo.x,a\n,3,1\n');
    expect(await textOf([{ accountId: 1 }], { 'csv.columns': ['Account ID'] })).to.equal('Account ID\n1\n');
    expect(await textOf(records, { ...settings, 'csv.header': false })).to.equal(',3,1\n');
  });

  it('writes decimal commas and declared dates as told', async () => {
    const records = Array.from({ length: 40 }, (_, n) => ({ n: n + 0.5, at: '2026-01-31T23:30:00.000Z' }));
    const settings = {
      'csv.decimal': 'comma',
      'csv.fields': ['n:double', 'at:date'],
      'date.format': 'dd.MM.yyyy HH:mm',
      'time.zone': 'Europe/Paris',
    };
    const text = await textOf(records, settings);
    expect(text).to.contain('n;at\n0,5;01.02.2026 00:30\n1,5;');
    expect(await read('csv', text, settings)).to.deep.equal(records);
  });

  it('keeps formulas inert, and leaves numbers and phone numbers alone', async () => {
    const formulas = ['=1+1', '+A1', '-2+3+cmd|x', '@SUM(A1)', '\t=1', ' =1', '＝1', '-x1', '+1+cmd'];
    const harmless = ['-5', '-1.5e-7', '+46 70-123 45 67', '+1 (555) 010.9999 x12', '-', '-12%', 'a=b'];
    const records = [...formulas, ...harmless].map((text) => ({ '=h': text }));
    const [spans] = (await decode('json', JSON.stringify(records))).batches;
    for (const batch of [records, spans]) {
      expect((await textOf(batch)).split('\n')).to.deep.equal([
        "'=h",
        ...formulas.map((text) => `'${text}`),
        ...harmless,
        '',
      ]);
      expect((await textOf(batch, { 'csv.formula.guard': false })).split('\n')).to.deep.equal([
        '=h',
        ...formulas,
        ...harmless,
        '',
      ]);
    }
  });

  it('writes a record without content so that it is not a blank row', async () => {
    const records = [
      { a: '', b: '' },
      { a: ' ', b: '' },
      { a: '', b: 'x' },
    ];
    expect(await read('csv', await textOf(records))).to.deep.equal(records);
  });

  it('asks for a new file for a new field, and otherwise rejects its rows', async () => {
    const later = [{ a: 2 }, { a: 3, b: 4 }, { a: 5 }];
    const { text, rejected, rowEnds, encoder } = await write('csv', [[{ a: 1 }], later]);
    expect([encoder.fits(Batch.from([{ a: 1 }])), encoder.fits(Batch.from(later))]).to.deep.equal([true, false]);
    expect(text).to.equal('a\n1\n2\n5\n');
    expect(rejected).to.deep.equal([[1, 'there is no column for "b"; set csv.columns']]);
    expect(rowEnds).to.deep.equal([4, 6, 6, 8]);
    expect(() => encoder.encode(Batch.from(later), new ByteWriter())).to.throw('no column for "b"');
  });

  it('resumes a file with its columns and without a second header', async () => {
    const { state } = await write('csv', [[{ a: 1, b: 2 }]]);
    expect(
      await textOf([{ b: 4, a: 3 }], { 'csv.format': 'excel' }, { state: JSON.parse(JSON.stringify(state)) }),
    ).to.equal('3,4\r\n');
  });

  it('rejects text that needs quotes where there are none', async () => {
    const { text, rejected } = await write('csv', [[{ a: 'x,y' }, { a: 'say "z"' }]], { 'csv.use.quote': false });
    expect(text).to.equal('a\nsay "z"\n');
    expect(rejected).to.deep.equal([[0, 'a needs quotes, but csv.use.quote is false']]);
  });

  it('sends a peer no header, and no line break or NUL inside a record', async () => {
    const { text, rejected } = await write('csv', [[{ a: 'x\ny' }, { a: 'x\0y' }, { a: 'z' }]], {}, { file: false });
    expect([text, rejected.length]).to.deep.equal(['z\n', 2]);
  });

  it('writes more fields than a batch has columns', async () => {
    const record = Object.fromEntries(Array.from({ length: 200 }, (_, n) => [`f${n}`, `v${n}`]));
    expect(await read('csv', await textOf([record, record]))).to.deep.equal([record, record]);
  });
});

describe('writing raw data', () => {
  it('writes bytes as they are and text as lines, and rejects a record that has neither', async () => {
    const { bytes, rejected } = await write('raw', [
      [{ raw: Buffer.of(0xff, 0x0a) }, { raw: Buffer.of(0) }, { a: 1 }, { raw: 'x' }],
    ]);
    expect([...bytes]).to.deep.equal([0xff, 0x0a, 0, 0x78, 0x0a]);
    expect(rejected.map(([row]) => row)).to.deep.equal([2]);
    expect(formatNamed('raw').decoder).to.equal(undefined);
  });
});
