import { expect } from 'chai';
import fc from 'fast-check';
import { Batch, conditionSetting, z } from 'keelson';
import { columnAt, fieldPath, matchingRecords, matchingRows, parseCondition } from 'keelson/event';
import { Column } from 'keelson/records';
import { parseTime } from 'keelson/time';
import { bindConfig } from '#runtime/config/bind.js';
import { parseConfigFile } from '#runtime/config/config-file.js';
import { spansOf } from '#runtime/records/columns/spans.js';
import { conditions, recordsOf } from './plain-conditions.ts';

const rowsOf = (text, records, options?) => matchingRows(parseCondition(text), Batch.from(records), options);

/** Every column of texts as bytes, as a decoder leaves it. */
function inBytes(batch) {
  for (const level of ['top', 'logSource', 'customInfo']) {
    for (const [name, column] of batch.columns(level)) {
      const cells = column.cells();
      if (!cells.every((cell) => cell === undefined || typeof cell === 'string')) continue;
      const { bytes, offsets } = spansOf(cells);
      batch = batch.with(level === 'top' ? name : [level, name], Column.spans(bytes, offsets));
    }
  }
  return batch;
}

describe('conditions', () => {
  it('agree with a plain evaluator, however a batch holds its cells', () => {
    const records = fc.sample(recordsOf({ isLoose: true }), { seed: 1, numRuns: 120 });
    const textsOf = (map) =>
      Object.fromEntries(Object.entries(map ?? {}).filter(([, held]) => typeof held === 'string'));
    const texts = records.map((one) => ({ ...textsOf(one), customInfo: { a: '', ...textsOf(one.customInfo) } }));
    const times = Column.times(Float64Array.from(records, ({ logTimestamp }) => parseTime(logTimestamp ?? '')));
    const crowd = Object.fromEntries(Array.from({ length: 70 }, (_, index) => [`f${index}`, 'filler']));
    const batches = [
      Batch.from(records).with('logTimestamp', times),
      inBytes(Batch.from(texts)),
      Batch.from([{ ...crowd, customInfo: crowd }, ...records]),
      ...records.slice(0, 5).map((record) => Batch.from([record, record])),
    ].map((batch) => [batch, batch.records()] as const);
    let telling = 0;
    const agrees = ({ text, holds }) => {
      const condition = parseCondition(text);
      const expected = (plain) => [...plain.keys()].filter((row) => holds(plain[row]));
      for (const [batch, plain] of batches) expect(matchingRows(condition, batch), text).to.deep.equal(expected(plain));
      const matches = matchingRecords(condition, records);
      expect(matches, text).to.deep.equal(expected(records));
      telling += Number(matches.length > 0 && matches.length < records.length);
    };
    fc.assert(fc.property(conditions, agrees), { seed: 2, numRuns: 400, endOnFailure: true });
    expect(telling).to.be.above(250);
  });

  it('read the spellings that people use', () => {
    const records = [
      { logMessage: "it's timed out", host: 'web1', country: 'IN', in: 7, url: '/a?b=c', ip: '10.0.0.1', 'a b': 1 },
      { logMessage: 'Not found', logSource: { 'host.name': 'db1' }, host: 'web1', ip: '8.8.8.8' },
    ];
    for (const [text, ...rows] of [
      ["it's", 0],
      ["host = 'web1'", 0],
      ['host=db1 , x', 1],
      ['country = IN', 0],
      ['timed in > 5', 0],
      ['url = /a?b=c', 0],
      ['"a b" = 1', 0],
      ['"not found"', 1],
      ['NOT(found)', 0],
      ['ip not in 10.0.0.0/8', 1],
      ['ip in 0.0.0.0/0', 0, 1],
      ['message !~ /timed? ?out/', 1],
      ['message = "it\'s t"*', 0],
      ['constructor = * or __proto__ = *'],
    ] as [string, ...number[]][]) {
      expect(rowsOf(text, records), text).to.deep.equal(rows);
    }
  });

  it('count a time ago from each run, and not from the parsing', () => {
    const batch = Batch.from([{ at: '2026-01-01T10:00:00Z' }, { at: '2026-01-01 10:20' }]);
    for (const text of ['at > 15m', 'at > now-15m', 'at > 15m ago', 'at > "15 min ago"']) {
      const condition = parseCondition(text);
      const rowsAt = (time) => matchingRows(condition, batch, { now: Date.parse(`2026-01-01T${time}Z`) });
      expect(['10:10', '10:30', '10:40'].map(rowsAt), text).to.deep.equal([[0, 1], [1], []]);
    }
    expect(matchingRows(parseCondition('at < 2026-01-01 10:05'), batch)).to.deep.equal([0]);
  });

  it('point at the column of a mistake', () => {
    for (const [marked, reason] of [
      ['▶', 'expected a word'],
      ['a = 1 and ▶', 'expected a word'],
      ['a or ▶or b', 'expected a word'],
      ['status >= ▶', 'expected a number, a severity'],
      ['severity >= ▶wran', 'expected a number, a severity'],
      ['at > ▶2026-02-30', 'a date such as'],
      ['size > 1▶,000', 'expected a word'],
      ['status =▶= 500', 'the operators are'],
      ['status <▶> 500', 'the operators are'],
      ['a = 1,▶', 'expected a value'],
      ['a = 1 ▶&& b = 2', 'write and'],
      ['a ▶|| b', 'write or'],
      ['▶!a', 'write not'],
      ['a = 1 ▶# errors', 'no remarks'],
      ['a = ▶“x”', 'straight quotes'],
      ['a ▶(b or (c)', 'never closed'],
      ['a▶) b', 'has no ('],
      ['a = ▶"x', 'never closed'],
      ['a ~ ▶time', 'between slashes'],
      ['a ~ ▶/(/', 'not a regular expression'],
      ['a ~ /x/▶g', 'the flags are'],
      ['logged in ▶today', 'expected an address'],
      ['ip in ::1,▶10.0.0.0/33', 'only 32 bits'],
      [`${'('.repeat(32)}▶(a`, '32 deep'],
      [`${'not '.repeat(32)}▶not a`, '32 deep'],
      [`${'a '.repeat(256)}▶a`, '256 terms'],
      [`${'a'.repeat(16_384)}▶a`, '16384 characters'],
    ]) {
      expect(() => parseCondition(marked.replace('▶', '')), marked.slice(0, 40))
        .to.throw(`column ${marked.indexOf('▶') + 1}: `)
        .with.property('reason')
        .that.contains(reason);
    }
  });

  it('give up on the one record for which a pattern takes too long', () => {
    const records = [{ a: 'aa' }, { a: `${'a'.repeat(60)}!` }, { a: 'a' }];
    const rejected = [];
    expect(rowsOf('a ~ /^(a+)+(?=$)/', records, { reject: (row) => rejected.push(row) })).to.deep.equal([0, 2]);
    expect(rejected).to.deep.equal([1]);
    expect(() => rowsOf('not a ~ /^(a+)+(?=$)/', records)).to.throw('took too long');
  });
});

describe('a field path', () => {
  it('gives the value that a condition would look at first', () => {
    const batch = Batch.from([
      { user: { Name: 'top' }, customInfo: { 'user.name': 'hidden' } },
      { customInfo: { user: [{ id: 1 }, { name: 'listed' }] } },
      { logSource: { 'user.name': null } },
      {},
    ]);
    expect(columnAt(batch, fieldPath('user.name')).cells()).to.deep.equal(['top', 'listed', null, undefined]);
    expect(columnAt(batch, fieldPath('other'))).to.equal(undefined);
  });
});

describe('a condition in a cfg file', () => {
  const schema = z.object({ when: conditionSetting().optional() });
  const bind = (text) => bindConfig(parseConfigFile('x.cfg', text), schema, { home: '/', env: { LEVEL: 'warning' } });

  it('keeps its quotes and backslashes, and may be empty', () => {
    for (const source of ['"health check"', 'a ~ /\\d+\\.x/ "#1"']) {
      expect(bind(`\ufeffwhen = ${source} \r\n`)).to.nested.include({
        'config.when.source': source,
        'warnings.length': 0,
      });
    }
    expect(bind('when =').config.when).to.equal(undefined);
    expect(() => bind('when = "status >= 500"')).to.throw('one text to search for');
  });

  it('names the line and column of a mistake as it was typed', () => {
    for (const marked of [
      'when = status >= ▶five',
      '# why\r\n\r\n  when:a = "\\u00e9\\t\\\\n" b > ▶x\r\n',
      'when = a = 1 and \\\n  # b = 2 and \\\n\t  c in ▶nowhere',
      'when = a = 1 \\\n  ▶) b',
      'when = a = 1 and▶',
      'when = a > ▶x severity >= ${env:LEVEL}',
      'when = severity >= ${env:LEVEL} a > ▶x',
      'when = ip in ▶${env:LEVEL}',
    ]) {
      const lines = marked.split('▶')[0].split('\n');
      expect(() => bind(marked.replace('▶', '')), marked).to.throw(
        `etc/x.cfg:${lines.length}:${lines.at(-1).length + 1}: when = `,
      );
    }
  });
});
