import { expect } from 'chai';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { GB, KB, MB, STORING, eachCase, gzipped, joined, numbered, post, repeated, withContainer } from './support.ts';

const GZIP = { headers: { 'content-encoding': 'gzip' } };
const OTLP = { path: '/v1/logs', headers: { 'content-type': 'application/json' } };
const PROTOBUF = { path: '/v1/logs', headers: { 'content-type': 'application/x-protobuf' } };
const LOGS = ['{"resourceLogs":[{"scopeLogs":[{"logRecords":[', '{}]}]}]}'];

async function withInput(use, settings = {}) {
  const port = await freePort();
  await withContainer({ ...STORING, 'etc/http.input-a.cfg': { port, ...settings } }, (running) => use(port, running));
}

describe('the limits of the HTTP input, into the store', () => {
  const nested = (depth) => `{"a":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`;
  const fields = (count) => `{${numbered(count, (n) => `"f${n}":1`)}}`;
  const underscored = numbered(2000, (n) => `"${'_'.repeat(n)}a":1`);
  eachCase(
    [
      ['a record of 15 MB', () => joined(repeated('{"msg":"', 'some text ', 15 * MB, '"}')), /^200/],
      ['a record of 15 MB of escapes', () => joined(repeated('{"msg":"', 'é\\n\\"', 15 * MB, '"}')), /^200/],
      ['a body of 1 GB', () => repeated('', '{"a":1}\n', GB), /^413 .*limit/],
      ['a body that unpacks to 1 GB', () => gzipped(repeated('', ' ', GB)), /^413 .*limit/, GZIP],
      ['100,000 records', () => joined(repeated('', `{"msg":"${'x'.repeat(149)}"}\n`, 16e6)), /^200 .*100000/],
      ['5 million records', () => joined(repeated('', '{}\n', 15e6)), /^413 .*100000 records/],
      [
        '100,000 records with keys of their own, at worst',
        () => numbered(100_000, (n) => `{"a${n}":1,"b${n}":"x"}`, '\n'),
        /^200/,
      ],
      ['128 levels', () => nested(128), /^200/],
      ['5 million levels', () => nested(5e6), /^400 .*128 levels/],
      ['10,000 fields', () => fields(10_000), /^200/],
      ['names that differ only in their underscores', () => `{${underscored},"customInfo":{${underscored}}}`, /^200/],
      ['a million fields', () => fields(1e6), /^400 .*10000 fields/],
      [
        '15 MB of records of 10,000 fields, at worst',
        () => joined(repeated('', fields(10_000), 15 * MB)),
        /^413 .*names of their own/,
      ],
      ['a million fields in a nested map', () => `{"a":${fields(1e6)}}`, /^400 .*values/],
      ['a list of 5 million maps', () => joined(repeated('{"a":[', '{},', 15e6, '{}]}')), /^400 .*values/],
      ['a list of 200,000 maps', () => joined(repeated('{"a":[', '{},', 600_000, '{}]}')), /^200/],
      [
        '15 MB of records with lists of maps, at worst',
        () => joined(repeated('', `{"a":[${numbered(1000, () => '{}')}]}`, 15e6)),
        /^(200|413)/,
      ],
      ['a number of 308 digits', () => `{"a":${'1'.repeat(308)}}`, /^200/],
      ['a number of 15 million digits', () => `{"a":${'1'.repeat(15e6)}}`, /^400 .*too large/],
      ['headers of 15 KB', () => '{}', /^200/, { headers: { note: 'x'.repeat(15 * KB) } }],
      ['headers of 60 KB', () => '{}', /^431/, { headers: { note: 'x'.repeat(60 * KB) } }],
      [
        '100,000 OTLP records',
        () => joined(repeated(LOGS[0], '{"body":{"stringValue":"x"}},', 29 * 99_999, LOGS[1])),
        /^200/,
        OTLP,
      ],
      ['2 million OTLP records, at worst', () => joined(repeated(LOGS[0], '{},', 6e6, LOGS[1])), /^413/, OTLP],
      ['5 million OTLP records', () => joined(repeated(LOGS[0], '{},', 15e6, LOGS[1])), /^413/, OTLP],
      ['2.4 million protobuf messages, at worst', () => joined(repeated('', '\n\0', 4.8e6)), /^(200|413)/, PROTOBUF],
      ['8 million protobuf messages', () => joined(repeated('', '\n\0', 16e6)), /^413/, PROTOBUF],
    ],
    (body, answer, options) =>
      withInput(async (port) => expect(await post(port, await body(), options)).to.match(answer)),
  );

  it('20 bodies of 15 MB at once, at worst', () =>
    withInput(
      async (port) => {
        const body = joined(repeated('', `{"msg":"${'x'.repeat(1000)}"}\n`, 15 * MB));
        for (const answer of await Promise.all(Array.from({ length: 20 }, () => post(port, body))))
          expect(answer).to.match(/^200/);
      },
      { to: 'sink' },
    ));

  it('4,000 requests that wait', () =>
    withInput(async (port, { client }) => {
      await client('route:stop eventloggingagent');
      const answers = [];
      const posts = Array.from({ length: 4000 }, async () => answers.push(await post(port, '{}')));
      await until(() => answers.length === 4000 - 2048);
      await client('route:start eventloggingagent');
      await Promise.all(posts);
      expect(answers.filter((answer) => answer.startsWith('200'))).to.have.length(2048);
    }));

  it('12,000 silent connections', () =>
    withInput(async (port, { logs }) => {
      for (let count = 0; count < 12_000; count++) await connectTo(port);
      await logs('connections');
    }));

  it('senders that stall in the middle of large bodies', () =>
    withInput(async (port) => {
      const head = `POST / HTTP/1.1\r\nhost: localhost\r\ncontent-length: ${16 * MB}\r\n\r\n`;
      for (let count = 0; count < 2; count++) {
        const socket = await connectTo(port);
        await new Promise((resolve) => socket.write(joined(repeated(head, ' ', 15 * MB)), resolve));
      }
      expect(await post(port, '{}')).to.match(/^200/);
    }));
});
