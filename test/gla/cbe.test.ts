import { parseXml } from '@rgrove/parse-xml';
import { expect } from 'chai';
import fc from 'fast-check';
import { cbeToXml } from '#bundles/gla/cbe/xml.js';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { adapter, attribute, constant, data, element, event, run } from './support.ts';

const TIME = '2024-03-11T09:15:02.104Z';
const ID = 'N0123456789abcdef0123456789abcde';
const constants = (values) => Object.entries(values).map(([name, value]) => constant(name, value));

describe('a Common Base Event', () => {
  const rules = event(
    element('contextDataElements', ...constants({ name: 'order', type: 'key', contextValue: '77' })),
    data('user', { match: '\\w+' }),
    element('associatedEvents', ...constants({ resolvedEvents: ID, associationEngine: 'engine-0123456789' })),
    element(
      'sourceComponentId',
      ...constants({ location: 'db1', component: 'DB', subComponent: 'log', processId: '42' }),
    ),
    element('msgDataElement', element('msgCatalogTokens', constant('value', 't')), constant('msgId', 'E1')),
    element(
      'situation',
      element('situationType', element('ConnectSituation', constant('successDisposition', 'SUCCESSFUL'))),
    ),
    ...constants({ creationTime: TIME, globalInstanceId: ID, severity: '30', extensionName: 'Login' }),
    attribute('msg', {}),
  );
  const read = () => run(adapter({ rules }), 'ann is in\n');

  it("has TDI's names in an entry, and its own in the object", () => {
    const { entries, events } = read();
    const associatedEvents = [{ resolvedEvents: ID, associationEngine: 'engine-0123456789' }];
    expect(JSON.parse(JSON.stringify(entries[0]))).to.eql({
      CreationTime: TIME,
      GlobalInstanceId: ID,
      Message: 'ann is in',
      ExtensionName: 'Login',
      Severity: '30',
      'SCI.location': 'db1',
      'SCI.component': 'DB',
      'SCI.subcomponent': 'log',
      'SCI.processId': '42',
      'situation.CategoryName': 'ConnectSituation',
      'connectSituation.successDisposition': 'SUCCESSFUL',
      'msgData.msgId': 'E1',
      'msgData.msgCatalogTokens': ['t'],
      'context.order': '77',
      user: 'ann',
      associatedEvents,
    });
    expect(events[0]).to.eql({
      creationTime: TIME,
      globalInstanceId: ID,
      msg: 'ann is in',
      extensionName: 'Login',
      severity: 30,
      sourceComponentId: { location: 'db1', component: 'DB', subComponent: 'log', processId: '42' },
      situation: {
        categoryName: 'ConnectSituation',
        situationType: { type: 'ConnectSituation', successDisposition: 'SUCCESSFUL' },
      },
      msgDataElement: { msgId: 'E1', msgCatalogTokens: ['t'] },
      contextDataElements: [{ name: 'order', type: 'key', contextValue: '77' }],
      extendedDataElements: [{ name: 'user', type: 'string', values: ['ann'] }],
      associatedEvents,
    });
  });

  it("is written in the schema's order, with what the schema requires filled in", () => {
    const { children } = parseXml(cbeToXml(read().events[0])).root;
    expect(children.map(({ name }) => name).join(' ')).to.equal(
      'contextDataElements extendedDataElements associatedEvents sourceComponentId msgDataElement situation',
    );
    expect(children[3].attributes).to.include({ locationType: 'Unknown', componentType: 'Unknown' });
    expect({ ...children[5].children[0].attributes }).to.eql({
      'xsi:type': 'ConnectSituation',
      reasoningScope: 'EXTERNAL',
      successDisposition: 'SUCCESSFUL',
      situationDisposition: 'Unknown',
    });
  });

  it('keeps as extended data what an XML attribute cannot hold', () => {
    const msg = `a${'😀'.repeat(1500)}`;
    const { attributes, children } = parseXml(cbeToXml({ creationTime: TIME, msg, severity: 99 })).root;
    expect({ ...attributes }).to.eql({ creationTime: TIME, msg: msg.slice(0, 1023) });
    expect(children.slice(0, 2).map((data) => [data.attributes.name, data.children.length, data.text])).to.eql([
      ['msg', 2, msg],
      ['severity', 1, '99'],
    ]);
  });

  it('gives any text back from its XML, apart from the characters that XML forbids', () => {
    const property = fc.property(
      fc.string({ unit: fc.constantFrom(...'a<>&"\'] \t\n\r\0\x1b\x85\uffffé'.split('')) }),
      (msg) => {
        const written = cbeToXml({ msg, extendedDataElements: [{ name: 'x', values: [msg] }] });
        const { attributes, children } = parseXml(written).root;
        const expected = msg.replace(/[\0\x1b\uffff]/g, '\ufffd');
        expect([attributes.msg, children[0].text, written.includes('\n')]).to.eql([expected, expected, false]);
      },
    );
    fc.assert(property, { seed: 6 });
  });

  it('becomes an event that has all of the entry', async () => {
    const running = await startContainer(makeHome());
    const events = running.collect('out');
    const eventsOf = (entries) =>
      running.send({ via: ['cbe-to-event'], to: ['out'] }, entries).then(() => events.splice(0));
    const entry = {
      CreationTime: TIME,
      Message: 'm',
      ExtensionName: '',
      Severity: '50',
      'SCI.location': 'db1',
      'SCI.component': 'DB',
      'X.audit': 'true',
      user: 'ann',
      category: 'db',
    };
    expect((await eventsOf([entry]))[0]).to.eql({
      logTimestamp: TIME,
      logMessage: 'm',
      severity: 'ERROR',
      category: 'db',
      logSource: { 'host.name': 'db1', 'app.name': 'DB' },
      customInfo: { Severity: '50', audit: 'true', user: 'ann' },
    });
    const severities = ['0', '5', '10', '20', '30', '40', '60', 'warn'].map((Severity) => ({ Severity }));
    expect((await eventsOf(severities)).map(({ severity }) => severity)).to.eql([
      undefined,
      'DEBUG',
      'INFO',
      'INFO',
      'WARN',
      'ERROR',
      'FATAL',
      'WARN',
    ]);
  });
});
