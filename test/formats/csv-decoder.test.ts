import { expect } from 'chai';
import { withoutHeaderBytes } from 'keelson/codec';
import { decode, formatNamed, read, refusal, startError } from './support.ts';

const CLEAN = 'id,name,amount\n1,Zoë,10.50\n2,"Doe, Jo",7\n';
const RECORDS = [
  { id: '1', name: 'Zoë', amount: '10.50' },
  { id: '2', name: 'Doe, Jo', amount: '7' },
];
const withDelimiter = (delimiter) => CLEAN.replace(/,(?! )/g, delimiter);

describe('CSV as people save it', () => {
  const saved = {
    clean: [CLEAN],
    'without a last line end': [CLEAN.trimEnd()],
    'with a byte order mark and CRLF': [`\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
    'with CR': [CLEAN.replaceAll('\n', '\r')],
    'with CR CR LF': [CLEAN.replaceAll('\n', '\r\r\n')],
    'with CRLF where the format is Unix': [CLEAN.replaceAll('\n', '\r\n'), { 'csv.format': 'unix' }],
    'with semicolons': [withDelimiter(';')],
    'with tabs': [withDelimiter('\t')],
    'with bars': [withDelimiter('|')],
    'with a sep= line': [`sep=~\r\n${withDelimiter('~')}`],
    'with blanks after the commas': [withDelimiter(', ')],
    'with every field quoted': ['"id";"name";"amount"\n"1";"Zoë";"10.50"\n"2";"Doe, Jo";"7"\n'],
    'with a title': [`Sales in March\n${CLEAN}`],
    'with a title and a blank line': [`Sales\n\n${CLEAN}`],
    'with titles as wide as the table': [`Sales,,\nMarch,,\n,,\n${CLEAN}`],
    'with comments on top': [`# made by billing, nightly\n# do not edit\n${CLEAN}`],
    'with other lines on top, to be skipped': [`From:,a\nTo:,"b\n${CLEAN}`, { 'csv.skip': 2 }],
    'with blank rows': [`\n\n${CLEAN.replace('\n2', '\n\n , ,\n2')},,\n\x1a`],
    'with empty columns at the right': [CLEAN.replaceAll('\n', ',,\n')],
    'with a comma after each record': [CLEAN.replace(/(\d)\n/g, '$1,\n')],
    'with totals, to be skipped': [`${CLEAN}Sum:,,17.50\n`, { 'csv.totals': 'skip' }],
    'joined from two files': [CLEAN.replace('\n2', '\n\ufeffid,name,amount\n2')],
    'in Windows-1252': [Buffer.from(CLEAN, 'latin1'), { charset: 'windows-1252' }],
    'as Unicode text': [Buffer.from(`\ufeff${withDelimiter('\t')}`, 'utf16le'), { charset: 'utf-16' }],
    'in a custom dialect': [
      withDelimiter('<>').replaceAll('"', "'").replaceAll('\n', '~~'),
      { 'csv.format': 'custom', 'csv.delimiter': '<>', 'csv.quote': "'", 'csv.line.break': '~~' },
    ],
    'without quotes': [
      withDelimiter('\t').replaceAll('"', ''),
      { 'csv.use.quote': false, 'csv.delimiter': 'tab  # from the switch' },
    ],
  };
  for (const [how, [input, settings]] of Object.entries(saved)) {
    it(`is read ${how}`, async () => expect(await read('csv', input, settings)).to.deep.equal(RECORDS));
  }

  for (const [input, message, settings] of [
    [Buffer.from(CLEAN, 'latin1'), 'line 2, column 5: the text is not valid utf-8; set charset'],
    [Buffer.from('é,b\n1,2', 'latin1'), 'set charset'],
    [Buffer.from(`\ufeff${CLEAN}`, 'utf16le'), 'set charset = utf-16le'],
    [Buffer.from(CLEAN, 'utf16le'), 'if this is UTF-16, set charset'],
    [`\ufeff${CLEAN}`, 'this is UTF-8, not latin1', { charset: 'latin1' }],
    ['PK\x03\x04', 'a workbook that must be saved as CSV'],
    ['1,Ann,3\n2,Bob,4\n', "field 1 looks like a value, not a column's name; set csv.header = false"],
    ['name;price, net\nx;1,5\n', 'may be separated by "," or ";"'],
    [withDelimiter(';'), 'the header is one field, yet it holds ";"', { 'csv.delimiter': ',' }],
    ['"id,name"\n"1,Ann"\n', 'the header is one field'],
    ["'id','name'\n'1','Ann'\n", 'set csv.quote'],
    [`From:,a\nTo:,b\n\n${CLEAN}`, 'if the header is on line 4, set csv.skip = 3'],
    ['name\nDoe, Jo\nRoe, Al\n', 'if it is this row, set csv.skip = 0'],
    [CLEAN, 'check csv.line.break', { 'csv.line.break': '~~' }],
    [`${CLEAN}3,Al,1,5\n`, 'line 4, column 8: the row has 4 fields instead of 3'],
    [
      `${CLEAN}amount,id,name\n1,3,Al\n`,
      'line 4, column 1: this is the header again, with its columns in another order',
    ],
    [`${CLEAN}Ended\n`, 'line 4, column 6: the row has 1 field instead of 3'],
    [`${CLEAN}3,"Al\n4,Bo,1\n`, 'line 4, column 3: this quote is never closed'],
    [`${CLEAN}3,"a \\"b\\"",1\n`, 'a quote inside a field is written twice'],
    [`Who,,What,\nid,name,amount,tax\n1,Al,2,3\n4,Bo,5,6\n`, 'was a title taken for the header'],
    ['a,b,\n1,2,\n1,2,3\n', 'column 3 has a value, but no name'],
    [`${'a,'.repeat(10_000)}a\n`, 'more than 10000 fields'],
  ]) {
    it(`is refused with: ${message as string}`, async () =>
      expect(await refusal('csv', input, settings)).to.contain(message));
  }
});

describe('the header of an untyped CSV file', () => {
  const recordsOf = async (input, settings = {}) => {
    const { records, error } = await decode('csv', input, settings);
    expect(error?.message).to.equal(undefined);
    return records;
  };

  it('asks about a header that is like its column', async () => {
    for (const input of ['Ann,Oslo\nBo,Rome\nCy,Oslo\n', 'web1,up\nweb2,down\n'])
      expect(await refusal('csv', input)).to.contain('set csv.header = false');
  });

  it('takes years for the names of columns, unless years stand below them too', async () => {
    expect(await recordsOf('state,2022\nOhio,-12.4\n')).to.deep.equal([{ state: 'Ohio', 2022: '-12.4' }]);
    expect(await recordsOf('Art,2025,2026\nLion,5,6\n')).to.have.length(1);
    expect(await refusal('csv', 'user,1999\nadmin,2004\n')).to.contain('set csv.header = false');
  });

  it('warns where nothing shows whether the first row is a header', async () => {
    const doubtsOn = async (input, settings = {}) => {
      const doubts = [];
      await decode('csv', input, settings, { warn: (doubt) => doubts.push(doubt) });
      return doubts.join();
    };
    expect(await doubtsOn('Ann,Oslo\nBo,Rome\n')).to.contain('the first row was taken as the header');
    expect(await doubtsOn('Ann,Oslo\nBo,Rome\n', { 'csv.header': true })).to.equal('');
    for (const input of ['Name,Ort\nBo,Rome\n', 'species,habitat\nLion,Savanna\n', 'Art,Zahl\nLion,5\n'])
      expect(await doubtsOn(input)).to.equal('');
  });

  for (const input of [
    'item,size\nshirt,XL\nshoe,42\nhat,58\n',
    'item,size\nshirt,m\nshoe,42\nhat,58\n',
    'sensor,heat,damp\nA,N/A,-\nB,20,40\n',
    'sensor,heat,damp\nA,offline,offline\nB,20,40\n',
    'name,note,count\na,x,1\nb,y,2\nc,,3\n',
    'name,count\na,100\nb,200\nc,300\nd,600\n',
    'company,sales\nShell,310\nEni,95\nTotal,218\n',
    'name,type\nname,string\nage,int\n',
    'symbol,meaning\nkg,mass\nm,length\n',
    'id,amount\n1,5\n2,6\n,7\n',
  ]) {
    it(`takes every row of ${JSON.stringify(input)}`, async () =>
      expect(await read('csv', input)).to.have.length(input.split('\n').length - 2));
  }
});

describe('reading CSV', () => {
  it('gives every column a name of its own', async () =>
    expect(await read('csv', ',a,a,logSource.host.name,__proto__\n0,1,2,h,p\n')).to.deep.equal([
      { column1: '0', a: '1', a_2: '2', ['__proto__']: 'p', logSource: { 'host.name': 'h' } },
    ]));

  it('reads one column, no header, and short rows when told to', async () => {
    expect(await read('csv', 'name\nAnn\n""\n5" disk\n')).to.deep.equal([
      { name: 'Ann' },
      { name: '' },
      { name: '5" disk' },
    ]);
    expect(await read('csv', '1;2\n', { 'csv.header': false })).to.deep.equal([{ column1: '1', column2: '2' }]);
    expect(await read('csv', 'a,b\n1\n', { 'csv.short.rows': true })).to.deep.equal([{ a: '1' }]);
    for (const empty of ['', '\n\n', 'a,b\n']) expect(await read('csv', empty)).to.deep.equal([]);
  });

  it('gives the records before a bad row, and where the rest starts', async () => {
    const rest = '3,"x"y,1\r\n4,z,2\r\n';
    const input = Buffer.from(CLEAN.replaceAll('\n', '\r\n') + rest);
    const { records, error } = await decode('csv', input, {}, { sizes: [3] });
    expect(records).to.deep.equal(RECORDS);
    expect(error).to.include({ records: 2, line: 4, column: 6 });
    expect(input.subarray(error.offset).toString()).to.equal(rest);
  });

  it('steps over bad rows when asked to, and keeps the original text', async () => {
    const records = await read('csv', 'a,b\n1,"x""y"\n2\n3,"z"z\n4,w\n', {}, { keepBad: 'all', keepRaw: true });
    expect(records.map(({ raw }) => raw)).to.deep.equal(['1,"x""y"', '2', '3,"z"z', '4,w']);
    expect(records.map(({ b }) => b)).to.deep.equal(['x"y', undefined, undefined, 'w']);
    expect(records[1].decodingError).to.contain('line 3');
  });

  it('gives a row of a live stream as soon as its line ends', async () => {
    const decoder = await formatNamed('csv').decoder({}, { live: true });
    const feed = (text) => [...decoder.decode(Buffer.from(text))].flatMap((batch) => batch.records());
    expect([feed('a,b\r\n'), feed('1,2\r'), feed('\n3,'), feed('4\r\n')]).to.deep.equal([
      [],
      [{ a: '1', b: '2' }],
      [],
      [{ a: '3', b: '4' }],
    ]);
    expect(decoder.position).to.include({ offset: 15, line: 4, records: 2 });
  });

  it('never takes a record for the header when it resumes', async () => {
    const decoder = await formatNamed('csv').decoder({});
    expect([...decoder.decode(Buffer.from('name,city\n')), ...decoder.end()]).to.deep.equal([]);
    const resume = (from) => decode('csv', 'Ann,Oslo\nBo,Rome\n', {}, { from });
    expect((await resume(decoder.position)).records[0]).to.deep.equal({ name: 'Ann', city: 'Oslo' });
    expect((await resume({ ...decoder.position, state: undefined })).error.reason).to.contain('header');
    expect((await resume(withoutHeaderBytes(decoder.position))).error.reason).to.contain('header');
  });

  it('resumes from the state that the first release stored', async () => {
    const state = { delimiter: ';', names: ['a', 'b'], required: 2, trims: true, header: 'a; b', units: 'cm; kg' };
    const from = { offset: 12, line: 3, column: 1, records: 0, state };
    expect(await read('csv', '1; 2\na; b\ncm; kg\n3; 4\n', { 'csv.units': 'skip' }, { from })).to.deep.equal([
      { a: '1', b: '2' },
      { a: '3', b: '4' },
    ]);
  });

  it('refuses marks that cannot be told apart', async () => {
    expect(await startError('csv', { 'csv.delimiter': '"' })).to.contain('cannot be told apart');
    expect(await startError('csv', { 'csv.delimiter': '' })).to.contain('a tab is written \\t');
  });
});

describe('a declared CSV type', () => {
  const valueOf = async (type, text, settings = {}, delimiter = ';') => {
    const input = `n${delimiter}value\n1${delimiter}"${text}"\n`;
    const { records, error } = await decode('csv', input, { 'csv.fields': [`value:${type}`], ...settings });
    return error?.reason ?? records[0].value;
  };

  it('finds its columns in any order and spelling, and keeps the others', async () => {
    const settings = { 'csv.type': 'Sale', 'csv.fields': ['accountId:long', 'amount:double', 'note?'] };
    expect(await read('csv', 'AMOUNT,Account ID,Shop\n1.5,9007199254740993,x\n,7,y\n', settings)).to.deep.equal([
      { udrType: 'Sale', amount: 1.5, accountId: 2n ** 53n + 1n, Shop: 'x' },
      { udrType: 'Sale', accountId: 7, Shop: 'y' },
    ]);
    expect(await refusal('csv', 'amount,account\n1,2\n', settings)).to.contain('lacks accountId');
    expect(await refusal('csv', 'amount,accountId\n1,2\n3,x\n', settings)).to.equal(
      'line 3, column 3: accountId has a value which is not a number',
    );
  });

  it('names the columns of a file without a header, and knows a header that is there after all', async () => {
    const settings = { 'csv.header': false, 'csv.fields': ['a:int', 'b', 'c?'] };
    for (const input of ['1,x\n', 'A,B,C\n1,x\n'])
      expect(await read('csv', input, settings)).to.deep.equal([{ a: 1, b: 'x' }]);
  });

  for (const [type, text, expected, settings, delimiter] of [
    ['double', '12,5', 12.5],
    ['double', '12.5', 12.5],
    ['double', '-1.234,50', -1234.5],
    ['double', '1,234.50', 1234.5],
    ['double', '1\u00a0234,5', 1234.5],
    ['double', '0,125', 0.125],
    [
      'double',
      '1.234',
      'value has a value whose point or comma may set off decimals or thousands; set csv.decimal = point or comma',
    ],
    ['double', '1.234', 1.234, {}, ','],
    ['double', '1,5', 'value has a value which has a decimal comma; set csv.decimal = point or comma', {}, ','],
    [
      'double',
      '1,234',
      'value has a value whose point or comma may set off decimals or thousands; set csv.decimal = point or comma',
      {},
      ',',
    ],
    ['double', '1.234', 1234, { 'csv.decimal': 'comma' }],
    ['double', '1,5', 'value has a value which is not a number', { 'csv.decimal': 'point' }],
    ['double', '€5', 'value has a value which is not a number'],
    ['decimal', '0,10', '0.10'],
    ['int', ' 007 ', 7],
    ['int', '-2147483648', -(2 ** 31)],
    ['int', '2147483648', 'value has a value which is out of range for int'],
    [
      'long',
      '4,67E+10',
      'value has a value whose last digits were lost when it was written with an exponent or a fraction',
    ],
    ['boolean', 'TRUE', true],
    ['boolean', 'maybe', 'value has a value which is neither true nor false'],
    ['ipaddress', '::1', '::1'],
    ['bytearray', 'AQI=', Buffer.of(1, 2)],
    ['date', '1970-01-01T00:00:00Z', '1970-01-01T00:00:00.000Z'],
    ['date', '1.7.2026 8:30', '2026-07-01T06:30:00.000Z', { 'time.zone': 'Europe/Paris' }],
    ['date', '01/02/2026', 'value has a value which is no date in ISO 8601; set date.format, such as dd/MM/yyyy HH:mm'],
    ['date', '01/02/2026', '2026-02-01T00:00:00.000Z', { 'date.format': 'dd/MM/yyyy' }],
  ]) {
    it(`reads the ${type as string} ${text as string} as ${JSON.stringify(expected)}`, async () =>
      expect(await valueOf(type, text, settings, delimiter as string)).to.deep.equal(expected));
  }

  it('fails the start on an unknown type', async () => {
    expect(await startError('csv', { 'csv.fields': ['a:integr'] })).to.contain('expected name:type in "a:integr"');
    expect(await startError('csv', { 'csv.type': 'Sale' })).to.contain('needs its fields');
  });
});
