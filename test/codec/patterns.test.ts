import { isIP } from 'node:net';
import { expect } from 'chai';
import fc from 'fast-check';
import { PatternReader, capturesOf } from 'keelson/codec';
import { Column } from 'keelson/records';
import { GROK_NAMES } from '#runtime/config/grok-names.js';
import { compilePattern } from '#runtime/config/patterns.js';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';

const SEEDED = { seed: 20_270_104, numRuns: 500 };

async function read(settings, ...texts) {
  const all = { 'pattern.timeout': 1000, 'time.zone': 'Europe/Paris', ...settings };
  const { batch, faults } = await new PatternReader(all, new AbortController().signal).decode(Column.of(texts));
  return batch.records().map((record, row) => (faults.has(row) ? { ...record, fault: faults.get(row) } : record));
}

const grok = (pattern, ...texts) => read({ pattern: compilePattern(pattern) }, ...texts);

describe('grok names', () => {
  it('give typed fields, and keep each row in its place', async () => {
    const pattern = '^%{IP:client} %{NOTSPACE:ms:int} %{NUMBER:[a][b]:float} (?<rest>.*)';
    const texts = ['::1 12 .5 é', undefined, 'no', '10.0.0.1 - 1 ', '::2 9007199254740993 2 x', '::3 1.5 2 x'];
    expect(await grok(pattern, ...texts)).to.deep.equal([
      { client: '::1', ms: 12, 'a.b': 0.5, rest: 'é' },
      {},
      { fault: 'the record does not match pattern' },
      { client: '10.0.0.1', 'a.b': 1, rest: '' },
      { client: '::2', ms: 9007199254740993n, 'a.b': 2, rest: 'x' },
      { client: '::3', 'a.b': 2, rest: 'x', fault: 'ms is not a whole number' },
    ]);
  });

  it('may fill one field in several ways, and know the form of their times', async () => {
    const pattern = '^(%{HTTPDATE:at:date}|%{TIMESTAMP_ISO8601:at}) %{WORD:logSource.app.name}';
    const expected = { at: '2024-03-01T09:00:00.000Z', logSource: { 'app.name': 'a' } };
    const records = await grok(pattern, '01/Mar/2024:09:00:00 +0000 a', '2024-03-01 10:00:00 a');
    expect(records).to.deep.equal([expected, expected]);
  });

  it('all compile, also with the flag u', () => {
    for (const name of Object.keys(GROK_NAMES))
      expect(capturesOf(compilePattern(`\\p{L}%{${name}:x}`))[0].field, name).to.equal('x');
  });

  it('leave escapes, classes and repeats alone', () => {
    for (const source of ['%\\{A}', '[%{A}]', 'a%{2}']) expect(compilePattern(source).source).to.equal(source);
  });

  it('take as an address exactly what Node does', () => {
    const address = compilePattern('^%{IP}$');
    const pieces = fc.array(fc.constantFrom('1', 'ab:', 'ffff:', '0:', ':', '::', '1.2.3.4', '256', '.'), {
      maxLength: 12,
    });
    const texts = fc.oneof(
      fc.ipV4(),
      fc.ipV6(),
      pieces.map((all) => all.join('')),
    );
    const agrees = (text) => address.test(text) === (isIP(text) !== 0);
    fc.assert(fc.property(texts, agrees), { ...SEEDED, numRuns: 5000 });
  });

  for (const [pattern, cause, column] of [
    ['a %{ipv:x}', 'there are IPV4, IPV6', 5],
    ['%{IP:a:number}', 'expected one of the types', 8],
    ['%{IP:a b}', 'expected the name of a field', 6],
    ['x %{IP:a %{INT}', 'lacks its }', 3],
    ['(?i)%{IP:a} (b (c) d', 'Unterminated group', 13],
    ['%{IP:a} b) c', "Unmatched ')'", 10],
    ['(a [b', 'Unterminated character class', 4],
    ['a\\\\\\Z', 'has no meaning', 4],
    ['%{IP}'.repeat(1000), 'stand for more than', undefined],
  ] as const) {
    it(`refuse ${pattern.slice(0, 30)}`, () => {
      expect(() => compilePattern(pattern)).to.throw(cause);
      expect(() => compilePattern(pattern)).to.throw(`(column ${column ?? ''}`);
    });
  }

  it('compile, or name a column inside the pattern', () => {
    const piece = fc.constantFrom('%{', 'INT', '}', ':', 'a', '(', ')', '[', ']', '\\', '*', '(?<', '>', '%{IP:a}');
    const property = fc.property(fc.array(piece), (pieces) => {
      try {
        compilePattern(pieces.join(''));
      } catch (error) {
        expect(Number(/column (\d+)/.exec(error.message)[1])).to.be.within(1, pieces.join('').length);
      }
    });
    fc.assert(property, SEEDED);
  });
});

const ACCESS = '[01/Mar/2024:10:00:00 +0100] "GET /a?b=\\"c HTTP/1.1" 200';
const AT = '2024-03-01T09:00:00.000Z';
const HAPROXY = '2001:db8::1:5000 [01/Mar/2024:10:00:00.000] web~ be/s1';

const CASES = {
  apache: [
    [
      `a.example - - ${ACCESS} -`,
      { client: 'a.example', logTimestamp: AT, path: '/a?b=\\"c', status: 200, bytes: undefined },
    ],
    [
      `www:443 ::1 - ann ${ACCESS} 5 "-" "x \\"y\\""`,
      { virtualHost: 'www:443', client: '::1', user: 'ann', userAgent: 'x \\"y\\"' },
    ],
    ['::1 - - [01/Mar/2024:10:00:00 +0100] "-" 408 0 "-" "-"', { status: 408, request: undefined }],
    [
      '[Fri Mar 01 10:00:00.000000 2024] [core:trace3] [pid 7:tid 140] [client 10.0.0.1:80] AH1: no',
      {
        logTimestamp: AT,
        module: 'core',
        severity: 'DEBUG',
        pid: 7,
        client: '10.0.0.1',
        port: 80,
        logMessage: 'AH1: no',
      },
    ],
    [
      '[Fri Mar  1 10:00:00 2024] [notice] up',
      { logTimestamp: AT, level: 'notice', severity: 'INFO', logMessage: 'up' },
    ],
  ],
  nginx: [
    [
      `10.0.0.1 - a b ${ACCESS} 5 "http://r/" "é" "10.0.0.2"`,
      { user: 'a b', bytes: 5, referrer: 'http://r/', forwardedFor: '10.0.0.2' },
    ],
    [
      '10.0.0.1 - - [01/Mar/2024:10:00:00 +0100] "\\x16\\x03" 400 1 "-" "-"',
      { request: '\\x16\\x03', method: undefined },
    ],
    [
      '2024/03/01 10:00:00 [crit] 7#7: *3 no, client: ::1, server: a',
      { logTimestamp: AT, severity: 'FATAL', connection: 3, client: '::1' },
    ],
  ],
  haproxy: [
    [
      `Jan  1 00:00:00 lb haproxy[7]: ${HAPROXY} 1/2/-1/4/+5 503 +6 - - sC-- 1/2/3/4/+1 0/9 {a|b} {c} "GET /a HTTP/2.0"`,
      {
        logTimestamp: AT,
        client: '2001:db8::1',
        port: 5000,
        connectMs: -1,
        totalMs: 5,
        retries: 1,
        responseHeaders: 'c',
        path: '/a',
      },
    ],
    [
      `${HAPROXY} 1/2/3 44 -- 1/1/0/0/0 0/0`,
      { frontend: 'web~', server: 's1', totalMs: 3, bytes: 44, status: undefined },
    ],
    ['2024-03-01T09:00:00Z lb haproxy[7]: Proxy web started.', { logTimestamp: AT, logMessage: 'Proxy web started.' }],
  ],
  sshd: [
    [
      'Failed password for invalid user a from 10.9.9.9 port 1 from 10.0.0.1 port 22 ssh2',
      { result: 'Failed', user: 'a from 10.9.9.9 port 1', client: '10.0.0.1', port: 22 },
    ],
    [
      '2024-03-01T10:00:00.000000+01:00 gw sshd-session[9]: Accepted publickey for ann from ::1 port 5 ssh2: ED25519 SHA256:a',
      { logTimestamp: AT, method: 'publickey', user: 'ann', client: '::1' },
    ],
    ['message repeated 5 times: [ Failed password for root from 10.0.0.1 port 2 ssh2]', { repeats: 5, user: 'root' }],
    ['Connection closed by authenticating user root 10.0.0.1 port 2 [preauth]', { user: 'root', client: '10.0.0.1' }],
    ['Server listening on :: port 22.', { logMessage: 'Server listening on :: port 22.', client: undefined }],
  ],
  postgresql: [
    [
      '2024-03-01 10:00:00.000 CET [7] LOG:  duration: 1.5 ms  statement: x',
      { logTimestamp: AT, severity: 'INFO', durationMs: 1.5 },
    ],
    [
      '2024-03-01 12:00:00 +03 [7] ann@shop ERROR:  a@b c',
      { logTimestamp: AT, user: 'ann', database: 'shop', logMessage: 'a@b c' },
    ],
  ],
  klog: [
    [
      'W0301 10:00:00.123456      12 pod.go:34] "Slow" a=1',
      { severity: 'WARN', file: 'pod.go', line: 34, logMessage: '"Slow" a=1' },
    ],
  ],
};

describe('presets', () => {
  for (const [preset, cases] of Object.entries(CASES)) {
    it(`${preset} reads each form of line`, async () => {
      const records = await read({ preset }, ...cases.map(([line]) => line));
      cases.forEach(([line, expected], row) => {
        for (const [name, value] of Object.entries({ fault: undefined, ...(expected as object) }))
          expect(records[row][name], `${name} of ${line as string}`).to.equal(value);
      });
    });
  }

  it('join the lines of a PostgreSQL statement in file.tail', async () => {
    const sample = '2024-03-01 09:00:00.000 UTC [7] STATEMENT:  select\r\n\t1\r\nother\r\n';
    const home = makeHome({ 'etc/file.tail-pg.cfg': 'path = in/*\npreset = PostgreSQL', sample });
    const { stdout } = await keelson(home, 'try', 'file.tail-pg.cfg', home.path('sample'));
    const [first, second] = stdout.split('\n', 2).map((line) => JSON.parse(line));
    expect(first).to.include({ logTimestamp: AT, level: 'STATEMENT', logMessage: 'select\n\t1' });
    expect(second).to.include({
      logMessage: 'other',
      decodingError: 'line 3: the record does not match preset postgresql',
    });
  });
});
