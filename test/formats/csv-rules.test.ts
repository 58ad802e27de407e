import { appendFileSync, readFileSync, readdirSync } from 'node:fs';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { keelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { decode, read, refusal } from './support.ts';

const rowsOf = async (input, settings = {}, options = {}) =>
  (await read('csv', input, settings, options)).map((record) => Object.values(record).join('|'));

const IIS = [
  '#Software: Web "Server',
  '#Date: 2026-02-01 00:00:00',
  '#Fields: time c-ip sc-status ',
  '00:00:04 192.0.2.10 200',
  '#Remark: "restart',
  '#Fields: time c-ip sc-status ',
  '00:00:09 192.0.2.11 404',
  '\ufeff#Date: 2026-02-01 06:30:00',
  '#Fields: sc-status time c-ip',
  '201 06:30:02 192.0.2.7',
  '',
].join('\r\n');
const IIS_RECORDS = [
  { time: '00:00:04', 'c-ip': '192.0.2.10', 'sc-status': '200' },
  { time: '00:00:09', 'c-ip': '192.0.2.11', 'sc-status': '404' },
  { time: '06:30:02', 'c-ip': '192.0.2.7', 'sc-status': '201' },
];

describe('a CSV row with the right number of fields', () => {
  for (const row of ['Total,,Paris', ',cm,l/s', 'string,int,int', 'All,30,70', ',,70', 'Sum:,30,70']) {
    it(`is a record, also ${row}`, async () => {
      const rows = [row, 'a,10,30', 'b,20,40', row];
      expect(await rowsOf(`name,x,y\n${rows.join('\n')}`)).to.deep.equal(rows.map((one) => one.replaceAll(',', '|')));
    });
  }

  it('is skipped by csv.totals only for a word in its first filled cell', async () => {
    const totals = ['Total,1,2', ',SUMME:,2', '" Grand Total ",,', 'sub-total', ',,Итого', '合計,3,4'];
    const kept = ['a,1,2', 'b,2,3', 'all,3,5', 'TotalEnergies,1,1', 'c,Total,1', ',,12'];
    const input = `name,x,y\n${kept.map((row, index) => `${row}\n${totals[index]}\n`).join('')}`;
    expect(await rowsOf(input, { 'csv.totals': 'skip' })).to.deep.equal(kept.map((row) => row.replaceAll(',', '|')));
  });

  it('is skipped by csv.units only under a header', async () => {
    const input = 'name,x\n\n,1/2\na,1\n,1/2\nname,x\n,\nb,2\n';
    expect(await rowsOf(input, { 'csv.units': 'skip' })).to.deep.equal(['a|1', '|1/2', 'b|2']);
    expect(await rowsOf('a,1\n', { 'csv.units': 'skip', 'csv.header': false })).to.deep.equal(['a|1']);
  });

  for (const [cfg, settings] of [
    ['file.tail-in.cfg', 'path = in/*'],
    ['workflow.collection-in.cfg', 'directory = in\nto = out'],
  ]) {
    it(`is counted where ${cfg} skips it`, async () => {
      const home = makeHome({
        [`etc/${cfg}`]: `${settings}\ndecoder = csv\ncsv.totals = skip\ncsv.units = skip`,
        sample: 'name,size\n,cm\na,1\nSubtotal,1\nb,2\nTotal,3',
      });
      const { code, stdout, stderr } = await keelson(home, 'try', cfg, home.path('sample'));
      expect([code, stdout.trim().split('\n').length]).to.deep.equal([0, 2]);
      expect(stderr).to.contain('1 record left out: csv.units').and.contain('2 records left out: csv.totals');
    });
  }
});

describe('a quote between tabs', () => {
  for (const [what, body, rows] of [
    ['joins no full rows', '1\t"kettle\t4\n2\tpot\t9\n\n3\ttray 12"\t2\n', ['1|"kettle|4', '2|pot|9', '3|tray 12"|2']],
    ['joins no two full rows', '"1\ta\t4\r\n2\tb\t9"\r\n', ['"1|a|4', '2|b|9"']],
    ['is text if it is never closed', '1\t"kettle\t4', ['1|"kettle|4']],
    [
      'is text if it closes in mid-field',
      '1\t"Big" pot\t"a" or "b"\n2\t"\t""x\n',
      ['1|"Big" pot|"a" or "b"', '2|"|""x'],
    ],
    ['encloses a field', '1\t"a\t""b"""\t"x"\n', ['1|a\t"b"|x']],
    ['encloses line breaks', '1\t"a\nb"\t"c\nd"\n2\tx\t"e\nf"\n', ['1|a\nb|c\nd', '2|x|e\nf']],
  ]) {
    it(what, async () => {
      expect(await rowsOf(`id\tname\tnote\n${body as string}`)).to.deep.equal(rows);
      expect(await rowsOf(body, { 'csv.header': false, 'csv.delimiter': 'tab' })).to.deep.equal(rows);
    });
  }

  it('holds up a live stream only until the next row', async () => {
    const { decoder } = await decode('csv', '', {}, { live: true });
    const batches = [...decoder.decode(Buffer.from('a\tb\n1\t"x\n2\ty\n'))];
    expect(batches.flatMap((batch) => batch.records())).to.have.length(2);
  });
});

describe('a #Fields: line', () => {
  it('names the columns below it', async () => {
    for (const settings of [{}, { 'csv.delimiter': 'space' }])
      expect(await read('csv', IIS, settings)).to.deep.equal(IIS_RECORDS);
  });

  for (const input of [
    '#Version: 1.0\n#Fields: a b\n1 x\t2\n',
    '#Software: Mail\n#Fields: a,b\n"1 x",2\n#End',
    '#separator \\x09\n#fields\ta\tb\n#types\tstring\tcount\n1 x\t2\n#close\t2026\n',
  ]) {
    it(`is read in ${JSON.stringify(input)}`, async () =>
      expect(await read('csv', input)).to.deep.equal([{ a: '1 x', b: '2' }]));
  }

  it('that lacks a declared field lets no row pass under the names before it', async () => {
    const [input, settings] = ['#Fields: a b\n1 2\n#Fields: b c\n3 4\n#Fields: b a\n5 6\n', { 'csv.fields': ['a'] }];
    expect(await refusal('csv', input, settings)).to.contain('line 4, column 1: the header lacks a');
    const records = await read('csv', input, settings, { keepBad: 'all' });
    expect(records.map(({ a, raw }) => a ?? raw)).to.deep.equal(['1', '3 4', '6']);
  });
});

describe('a followed CSV file', () => {
  const storedText = (home) =>
    readdirSync(home.path('data'), { recursive: true })
      .filter((name) => name.endsWith('files.json'))
      .map((name) => readFileSync(home.path(`data/${name as string}`), 'utf8'))
      .join();

  it('that has only its header when it is followed from the end is read under it', async () => {
    const home = makeHome({
      'etc/file.tail-in.cfg': { path: 'in/*', to: 'sink', decoder: 'csv', from: 'end' },
      'in/a': 'name,size\n',
    });
    const records = (await startContainer(home)).collect('sink');
    await until(() => storedText(home).includes('"done":10'), 'the first look');
    appendFileSync(home.path('in/a'), 'eve,2\n');
    await until(() => records.length > 0, 'the record');
    expect(records[0]).to.include({ name: 'eve', size: '2' });
  });
});
