import { compressionAlgorithms } from '@grpc/grpc-js';
import { expect } from 'chai';
import { pack } from '../forward/support.ts';
import { grpcClient, saying } from '../otlp/grpc-client.ts';
import { afterTest } from '../support/cleanup.ts';
import { connectTo, freePort } from '../support/network.ts';
import { RELP_OPEN, relpFrame } from '../syslog/relp-peers.ts';
import { GB, MB, eachCase, gzipped, joined, numbered, post, repeated, send, withContainer } from './support.ts';

async function withInput(pid, use, settings = {}) {
  const port = await freePort();
  await withContainer({ [`etc/${pid}-a.cfg`]: { port, to: 'sink', ...settings } }, (running) =>
    use({ ...running, port }),
  );
}

describe('the limits of RELP', () => {
  it('a message of 900 MB', () => {
    const use = async ({ port, sunk }) => {
      await send(await connectTo(port), [
        RELP_OPEN,
        ...repeated('2 syslog 900000000 ', 'x', 9e8, '\n'),
        relpFrame(3, 'syslog', 'next'),
      ]);
      await sunk(2);
    };
    return withInput('syslog.input', use, { proto: 'relp' });
  });
});

describe('the limits of forward.input', () => {
  const entries = (record, size) => joined(repeated('', pack([1, record]), size));
  const listOf = (count, item) =>
    Buffer.concat([Buffer.from(`dd${count.toString(16).padStart(8, '0')}`, 'hex'), Buffer.alloc(count, item)]);
  const lone = (record) => Buffer.concat([Buffer.of(0x93), pack('tag', 1), record]);
  eachCase(
    [
      ['a chunk of 63 MB, at worst', () => pack(['tag', entries({ log: 'x'.repeat(200) }, 63 * MB)]), 300_000],
      ['3 million empty records', () => pack(['tag', entries({}, 9e6)]), 3e6],
      ['a record of 15 MB of control characters, at worst', () => pack(['tag', 1, { log: '\x01'.repeat(15 * MB) }]), 1],
      ['a record of 15 MB that is not text, at worst', () => pack(['tag', 1, { log: Buffer.alloc(15 * MB, 0xff) }]), 1],
      ['a record of 15 million maps, at worst', () => lone(listOf(15e6, 0x80)), 1],
      ['a record of a million levels', () => lone(Buffer.concat([Buffer.alloc(1e6, 0x91), Buffer.of(1)])), 1],
      [
        'a chunk that unpacks to 1 GB',
        async () => pack(['tag', await gzipped(repeated('', 'x', GB)), { compressed: 'gzip' }]),
        'raise max.message',
      ],
    ],
    (bytes, outcome) =>
      withInput('forward.input', async ({ port, sunk, logs }) => {
        await send(await connectTo(port), [await bytes()]);
        await (typeof outcome === 'number' ? sunk(outcome) : logs(outcome));
      }),
  );
});

describe('the limits of otlp.input', () => {
  it('60 packed requests of 30 MB at once, while nothing is taken, at worst', () => {
    const use = async ({ port }) => {
      const client = grpcClient(port, { 'grpc.default_compression_algorithm': compressionAlgorithms.gzip });
      afterTest(client.close);
      const request = saying(['x'.repeat(30 * MB)]);
      const answers = Array.from({ length: 60 }, () => client.send(request).catch(({ details }) => details));
      for (const answer of await Promise.all(answers)) expect(answer).to.match(/is busy|are waiting/);
    };
    return withInput('otlp.input', use, { to: 'missing' });
  });
});

describe("the limits of Splunk's collector", () => {
  eachCase(
    [
      [
        '100,000 events with a field of their own name each, at worst',
        '',
        () => numbered(1e5, (n) => `{"event":{"e${n}":1},"fields":{"f${n}":1},"t${n}":1}`, ''),
        200,
      ],
      ['8 million raw lines', '/raw', () => 'x\n'.repeat(8e6), 413],
    ],
    (path, body, status) =>
      withInput('http.input', async ({ port }) => {
        expect(await post(port, body(), { path: `/services/collector${path}` })).to.match(new RegExp(`^${status} `));
      }),
  );
});
