import { expect } from 'chai';
import { adapter, attribute, constant, data, element, event, messagesOf, run } from './support.ts';

const entriesOf = (rules, log, options = {}) => run(adapter({ rules, ...options }), log).entries;
const required = (name) => ({ name, isRequiredByParent: true });

describe("a parser's rules", () => {
  const valueOf = (log, parser, ...rules) => entriesOf(event(data('x', ...rules)), log, { parser })[0].x;
  const timeOf = (log, rule, instance = {}) =>
    entriesOf(event(attribute('creationTime', rule)), log, { instance })[0].CreationTime;

  it('pick pieces by number and by name', () => {
    const tokens = { separatorToken: '[ ]{2}', designationToken: ':' };
    const log = 'start  user: ann  note:at 10:30  user:bob';
    expect(valueOf(log, tokens, { positions: '2' })).to.equal('user: ann');
    expect(valueOf(log, tokens, { positions: "$h('note')", match: '(.*)', substitute: '$1' })).to.equal('at 10:30');
    expect(valueOf(log, tokens, { positions: "1@@$h('user')", match: '(.*)@@(.*)', substitute: '$2-$1' })).to.equal(
      'ann-start',
    );
    expect(valueOf('a||c', { separatorToken: '|' }, { positions: '2@@3' })).to.equal('@@c');
    expect(valueOf('aBcD', { separatorToken: '(?=[A-Z])' }, { positions: '2' })).to.equal('Bc');
  });

  it('are tried in order, and fail on a missing position', () => {
    const rules = [
      { positions: '9', substitute: 'ninth' },
      { match: 'z', substitute: 'zed' },
      { match: 'b.' },
      { substitute: 'last' },
    ];
    expect(['a bc d', 'a'].map((log) => valueOf(log, { separatorToken: ' ' }, ...rules))).to.eql(['bc', 'last']);
  });

  it('substitute as Java does, and keep nothing from outside the match', () => {
    expect(valueOf('xx ab yy', {}, { match: '(?<one>a)(b)(c)?', substitute: '\\$1 ${one}$20$3 $0' })).to.equal(
      '$1 ab0 ab',
    );
  });

  it('read times in their own zone, or in that of the context', () => {
    expect(timeOf('May 3, 2011 09:05:01 EST', { timeFormat: 'MMMM dd, yyyy hh:mm:ss z' })).to.equal(
      '2011-05-03T14:05:01.000Z',
    );
    const rule = { timeFormat: 'yyyy-MM-dd HH:mm' };
    expect(timeOf('2024-07-01 12:00 more', rule, { timezone: 'Europe/Paris' })).to.equal('2024-07-01T10:00:00.000Z');
    expect(timeOf('2024-07-01 12:00', rule, { timezone: 'GMT-03:30' })).to.equal('2024-07-01T15:30:00.000Z');
    expect(timeOf('2024-07-01T12:00:00', {}, { timezone: 'Asia/Tokyo' })).to.equal('2024-07-01T03:00:00.000Z');
    expect(timeOf('2024-07-01T12:00:00.5+01:00', {})).to.equal('2024-07-01T11:00:00.500Z');
  });

  it("complete a date from the context, or else from the file's age", () => {
    expect(timeOf('10:11', { timeFormat: 'HH:mm' }, { year: 2001, month: 2, day: 3 })).to.equal(
      '2001-02-03T10:11:00.000Z',
    );
    const substitutionExtensionClass = 'com.ibm.etools.logging.adapter.parsers.SyslogTimeFormatExtension';
    expect(timeOf('Dec  4 10:11:12', { substitutionExtensionClass })).to.equal('2023-12-04T10:11:12.000Z');
  });

  it("read names in the context's language", () => {
    expect(timeOf('3. März 2020', { timeFormat: 'd. MMMM yyyy' }, { isoLanguageCode: 'de' })).to.equal(
      '2020-03-03T00:00:00.000Z',
    );
    expect(timeOf('mar 3 mar 2020', { timeFormat: 'EEE d MMM yyyy' }, { isoLanguageCode: 'es' })).to.equal(
      '2020-03-03T00:00:00.000Z',
    );
  });

  it('fall back on the previous match, and before there is one on the default', () => {
    const reusing = attribute(
      { name: 'msg', defaultValue: 'none', usePreviousMatchSubstitutionAsDefault: true },
      { match: '\\d' },
    );
    expect(messagesOf(run(adapter({ rules: event(reusing) }), 'a\n1\nb\n2\nc\n', [4, 8]).entries)).to.eql([
      'none',
      '1',
      '1',
      '2',
      '2',
    ]);
  });

  it('have built-in functions', () => {
    const builtIn = (name) => attribute(name, { useBuiltInFunction: true });
    const source = element('sourceComponentId', builtIn('location'), builtIn('locationType'));
    const [first, second] = entriesOf(event(source, builtIn('globalInstanceId'), builtIn('localInstanceId')), 'a\na\n');
    expect(first.GlobalInstanceId)
      .to.match(/^N[\da-f]{31}$/)
      .and.not.equal(second.GlobalInstanceId);
    expect(first['SCI.locationType']).to.match(/^IPV[46]$/);
    expect(first.LocalInstanceId.startsWith(first['SCI.location'])).to.equal(true);
  });

  it('drop an element that lacks a required part, and take the first choice that is left', () => {
    const start = element(
      'StartSituation',
      constant('reasoningScope', 'A'),
      attribute(required('situationQualifier'), { match: 'up' }),
    );
    const report = element('ReportSituation', constant('reasoningScope', 'B'), constant('reportCategory', 'LOG'));
    const entries = entriesOf(event(element({ name: 'situation', isChildChoice: true }, start, report)), 'up\nother\n');
    expect(
      entries.map((entry) =>
        Object.entries(entry)
          .filter(([name]) => /situation/i.test(name))
          .map(([, value]) => value)
          .sort((a, b) => (a < b ? -1 : 1)),
      ),
    ).to.eql([
      ['A', 'StartSituation', 'up'],
      ['B', 'LOG', 'ReportSituation'],
    ]);
  });

  it('take the first root that has its required parts, and flag a record that fits none', () => {
    const user = element(required('reporterComponentId'), attribute(required('component'), { match: '^[a-z]+$' }));
    const entries = entriesOf(
      event(user, constant('msg', 'word')) + event(attribute(required('msg'), { match: '\\d+' })),
      'ab\n12\n?!\n',
    );
    expect(messagesOf(entries)).to.eql(['word', '12', '?!']);
    expect(entries[2]).to.include({
      raw: '?!',
      decodingError: 'no rule gave the required reporterComponentId.component',
    });
  });

  it('keep the whole text of a record whose time or message they miss', () => {
    const rules = event(
      attribute('creationTime', { timeFormat: 'yyyy-MM-dd' }),
      attribute('msg', { match: ': (.*)', substitute: '$1' }),
    );
    const [noTime, noMessage] = entriesOf(rules, '2024-02-31: a\n2024-02-01 b\n');
    expect(noTime).to.include({ Message: 'a', raw: '2024-02-31: a', decodingError: 'no rule gave a creationTime' });
    expect(noMessage).to.include({ Message: '2024-02-01 b', decodingError: 'no rule gave a msg' });
  });

  it('cost one flagged record when a pattern never finishes', () => {
    const entries = entriesOf(event(attribute('msg', { match: '^(a+)+$' })), `a\n${'a'.repeat(60)}!\naa\n`);
    expect(entries.map(({ decodingError }) => decodingError)).to.eql([
      undefined,
      'the parser failed: it took longer than 500 ms',
      undefined,
    ]);
  });

  it('name extended data by its path, and keep names from the log away from the fields of an event', () => {
    const child = element(
      'children',
      constant('name', 'port'),
      constant('type', 'intArray'),
      attribute('values', { positions: '2' }),
      attribute('values', { positions: '3' }),
    );
    const parent = element('extendedDataElements', child, constant('name', 'peer'));
    const fromLog = element('extendedDataElements', attribute('name', { positions: '1' }), constant('values', 'true'));
    const { entries, events } = run(
      adapter({ rules: event(parent, fromLog), parser: { separatorToken: ' ' } }),
      'audit 80 443\n',
    );
    expect(entries[0])
      .to.deep.include({ 'peer.port': ['80', '443'], 'X.audit': 'true' })
      .and.not.have.property('audit');
    expect(events[0].extendedDataElements).to.eql([
      { name: 'peer', type: 'noValue', children: [{ name: 'port', type: 'intArray', values: ['80', '443'] }] },
      { name: 'audit', type: 'string', values: ['true'] },
    ]);
  });

  it('lose no extended data whose names keep changing', () => {
    const names = Array.from({ length: 300 }, (_, index) => `key${index}`);
    const entries = entriesOf(
      event(element('extendedDataElements', attribute('name', {}), attribute('values', {}))),
      names.join('\n'),
    );
    expect(entries.map((entry, row) => entry[names[row]])).to.eql(names);
  });
});
