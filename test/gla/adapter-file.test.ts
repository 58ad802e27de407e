import { expect } from 'chai';
import fc from 'fast-check';
import { adapter, attribute, element, event, fileOutputter, load, outputter, tdi, xml } from './support.ts';

/** The refusal must name the line on which `marker` last stands. */
function expectRefusal(text, marker, cause) {
  const line = text.slice(0, text.lastIndexOf(marker)).split('\n').length;
  expect(() => load(text)).to.throw(`test.adapter:${line}: ${cause}`);
}

const withRule = (rule) => adapter({ rules: event(attribute('msg', rule)) });
const filter = (more) => ({
  uniqueID: 'f',
  role: 'cbeFilter',
  className: 'x.Filter',
  settings: xml('filter:Filter', { uniqueID: 'f', ...more }),
});

describe('an adapter file', () => {
  it('gives the correlation ID, and paths that start at the home', () => {
    const { correlationId, contexts } = load(
      adapter({ sensor: { directory: '.\\my\\logs\\' }, units: [tdi('one'), fileOutputter('a.xml')] }),
    );
    expect(correlationId).to.equal('one');
    expect(contexts[0].sensor.directory).to.equal('/home/my/logs');
    expect(contexts[0].outputters).to.eql([{ kind: 'connector' }, { kind: 'file', path: '/home/out/a.xml' }]);
    expect(load(adapter({ units: [tdi(' ')] })).correlationId).to.equal('default_correlation_id');
  });

  it('takes settings from an old-style child, unless a Property has them', () => {
    const child =
      '<s:SingleFileSensor xmlns:s="http://www.eclipse.org/hyades/schema/Sensor.xsd" directory="old" fileName="old.log"/>';
    const text = adapter().replace(/<pu:Property propertyName="fileName"[^]*?<\/pu:Property>/, child);
    expect(load(text).contexts[0].sensor).to.include({ directory: '/home/logs', fileName: 'old.log' });
  });

  it("passes over disabled units, and the context for the adapter's own log", () => {
    const own = { id: 'own', sensorType: 'AdapterCBESensor', units: [outputter('agent', 'x.CBELogOutputter')] };
    expect(load(adapter(own, { units: [filter({ disabled: true }), tdi('a')] })).contexts.map(({ id }) => id)).to.eql([
      'context',
    ]);
  });

  it('is the same with a byte order mark, CRLF, UTF-16 or a declared encoding', () => {
    const text = withRule({ substitute: 'é' });
    const declared = `<?xml version="1.0" encoding="ISO-8859-1"?>${text}`;
    for (const saved of [
      `\ufeff${text.replaceAll('\n', '\r\n')}`,
      Buffer.from(`\ufeff${text}`, 'utf16le'),
      Buffer.from(declared, 'latin1'),
    ])
      expect(load(saved)).to.eql(load(text));
    expect(() => load(Buffer.from(text, 'latin1'))).to.throw('the text is not utf-8');
  });

  it('needs exactly one TDIOutputter, over all contexts', () => {
    expectRefusal(adapter({ units: [fileOutputter('a.xml')] }), '<adapter:', 'there is no TDIOutputter');
    expectRefusal(
      adapter({ units: [tdi('a'), tdi('b', 'second')] }),
      'TDIOutputter',
      'there is more than one TDIOutputter',
    );
    expectRefusal(adapter({}, { id: 'other' }), 'TDIOutputter', 'there is more than one TDIOutputter');
  });

  it('is refused with line and cause if it breaks the schema', () => {
    const text = adapter({ extractor: {} });
    expectRefusal(text.replace('</cc:Sensor>', '</cc:Sensr>'), 'Sensr', 'not well-formed XML');
    expectRefusal(text.replace(' endPattern=""', ''), '<ex:', 'Extractor lacks the attribute endPattern');
    expectRefusal(withRule({ macth: 'a' }), 'macth', 'SubstitutionRule has no attribute macth');
    expectRefusal(
      text.replaceAll('ex:Extractor', 'cc:Extractor'),
      '<cc:Extractor',
      'Extractor belongs in the namespace',
    );
    expectRefusal(text.replace('Operation="false"', 'Operation="no"'), '"no"', 'continuousOperation is "no"');
    expectRefusal(
      text.replace('Sensor uniqueID="sensor"', 'Sensor uniqueID="lost"'),
      'lost',
      'Sensor lost has no Component',
    );
    expectRefusal('<html/>', 'html', 'the root element is html');
  });

  it('is refused with line and cause if a rule or a setting is wrong', () => {
    const rules = [
      [{ match: '(a' }, 'match: a group is not closed'],
      [{ match: '\\Ga' }, 'match: the escape \\G is not supported'],
      [{ match: '(a)', substitute: '$2' }, 'substitute: $2 names a group'],
      [{ positions: '$5' }, 'positions: "$5" is neither'],
      [{ positions: "$h('a')" }, "positions: $h('a') needs a designationToken"],
      [{ timeFormat: 'yyyy-qq' }, 'timeFormat: '],
      [{ useBuiltInFunction: true }, 'useBuiltInFunction: msg has none'],
    ];
    for (const [rule, cause] of rules) expectRefusal(withRule(rule), '<SubstitutionRule', cause);
    expectRefusal(
      adapter({ rules: event(element('source')) }),
      '"source"',
      'CommonBaseEvent has no part called source',
    );
    expectRefusal(adapter({ instance: { timezone: 'Mars/Base' } }), 'Mars', 'timezone: ');
    expectRefusal(adapter({ instance: { charset: 'klingon' } }), 'klingon', 'charset is "klingon"');
    expectRefusal(adapter({ sensor: { fileName: '*.log' } }), '<cc:Sensor', 'fileName: * has nothing to repeat');
  });

  it('refuses by name what cannot run here', () => {
    expectRefusal(adapter({ units: [filter({}), tdi('a')] }), '<filter:', 'a Filter unit is not supported');
    expectRefusal(adapter({ sensor: { converter: 'dump.sh' } }), '<cc:Sensor', 'a converter command is not supported');
    expectRefusal(
      adapter({ units: [tdi('a'), outputter('o', 'x.Agent')] }),
      '<cc:Outputter',
      'the outputter x.Agent is not',
    );
  });

  it('names a line for whatever damage it has', () => {
    const text = adapter({ extractor: { startPattern: '^a' }, units: [tdi('a'), fileOutputter('b')] });
    const property = fc.property(fc.nat(text.length), fc.nat(200), fc.string({ maxLength: 3 }), (at, length, put) => {
      try {
        load(text.slice(0, at) + put + text.slice(at + length));
      } catch (error) {
        expect(error.message).to.match(/^test\.adapter:\d+: /);
      }
    });
    fc.assert(property, { seed: 6, numRuns: 500 });
  });
});
