import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { run } from './support.ts';

const shipped = (name) => readFileSync(new URL(`../../etc/examples/adapters/${name}`, import.meta.url), 'utf8');

function entriesOf(name, log = shipped(`${name}.log`)) {
  const { entries } = run(shipped(`${name}.adapter`).replace('pauseInterval=', 'timezone="UTC" $&'), log);
  expect(entries.filter((entry) => entry.decodingError)).to.eql([]);
  return entries;
}

const table = (entries, ...names) => entries.map((entry) => names.map((name) => entry[name]));

describe('the shipped adapters', () => {
  it('read db2diag.log, whose zones count minutes', () => {
    const entries = entriesOf('db2diag');
    expect(table(entries, 'CreationTime', 'Severity', 'situation.CategoryName', 'db', 'probe')).to.eql([
      ['2024-03-11T14:15:02.104Z', '10', 'StartSituation', undefined, '911'],
      ['2024-03-11T14:42:57.880Z', '50', 'ReportSituation', 'LEDGER', '2860'],
      ['2024-03-11T14:50:10.000Z', '30', 'ReportSituation', 'LEDGER', '20'],
    ]);
    expect(entries[1]).to.include({
      recordID: 'E360E702',
      proc: 'db2sysc 0',
      eduName: 'db2agent (LEDGER) 0',
      function: 'sqlpgResSpace',
      'SCI.location': 'ledger-db-1',
      'SCI.subcomponent': 'data protection services',
      'SCI.processId': '20502',
      'msgData.msgId': 'ADM1823E',
    });
    expect(entries[1].Message).to.match(/^ADM1823E {2}The active log[^]*104857600 bytes$/);
  });

  it('read an Apache access log', () => {
    const entries = entriesOf('apache-access');
    expect(table(entries, 'CreationTime', 'Severity', 'user', 'url', 'status', 'bytes', 'userAgent')).to.eql([
      ['2024-03-11T08:15:02.000Z', '10', undefined, '/index.html', '200', '5120', 'Mozilla/5.0 (X11; Linux x86_64)'],
      ['2024-03-11T08:15:07.000Z', '10', 'billing', '/api/invoices?draft=1', '201', '87', 'curl/8.5.0'],
      ['2024-03-11T08:16:40.000Z', '30', undefined, '/search?q=\\"red\\"', '404', '196', 'Crawler \\"beta\\"'],
      ['2024-03-11T08:17:11.000Z', '50', undefined, '/report', '503', undefined, undefined],
      ['2024-03-11T08:18:00.000Z', '30', undefined, undefined, '408', undefined, undefined],
    ]);
  });

  it('read an Apache error log', () => {
    const entries = entriesOf('apache-error');
    expect(table(entries, 'CreationTime', 'Severity', 'SCI.subcomponent', 'SCI.processId', 'client')).to.eql([
      ['2024-03-11T09:15:01.482Z', '10', 'mpm_event', '811', undefined],
      ['2024-03-11T09:16:40.009Z', '50', 'authz_core', '814', '192.0.2.17:51514'],
      ['2024-03-11T09:17:11.730Z', '30', 'cgid', '815', '203.0.113.80:40022'],
      ['2024-03-11T09:20:33.000Z', '60', 'httpd', undefined, '198.51.100.4'],
    ]);
    expect(entries[2].Message.split('\n')).to.have.length(3);
  });

  it('read a log4j log with stack traces', () => {
    const entries = entriesOf('log4j');
    expect(entries.map(({ Severity }) => Severity)).to.eql(['10', '5', '30', '50', '10']);
    expect(entries[3]).to.include({ exception: 'java.lang.IllegalStateException', 'SCI.threadId': 'worker-1' });
    expect(entries[3].Message).to.match(/^Payment for cart 7781 failed\njava[^]*\t\.\.\. 2 more$/);
  });

  it('read the other Java layouts that the log4j adapter names', () => {
    const lines = [
      '2024-03-11 09:15:02,104 WARN [t 1] a.B: ERROR [x] y',
      '2024-03-11 09:15:02.104 [t 1] WARN  a.B - ERROR [x] y',
      '2024-03-11T10:15:02,104+01:00 WARN a.B: ERROR [x] y',
      '[2024-03-11 09:15:02,104] WARN ERROR [x] y (a.B)',
      'WARN  [t 1] 2024-03-11 09:15:02,104 a.B - ERROR [x] y',
      '11-Mar-2024 09:15:02.104 WARNING [t 1] a.B ERROR [x] y',
    ];
    const entries = entriesOf('log4j', lines.join('\n'));
    const expected = ['2024-03-11T09:15:02.104Z', '30', 'a.B', 'ERROR [x] y'];
    expect(table(entries, 'CreationTime', 'Severity', 'SCI.subcomponent', 'Message')).to.eql(lines.map(() => expected));
    expect(table(entries, 'SCI.threadId').flat()).to.eql(['t 1', 't 1', undefined, undefined, 't 1', 't 1']);
  });
});
