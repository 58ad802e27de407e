import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { EventTime, FluentClient } from '@fluent-org/logger';
import { expect } from 'chai';
import { tlsFiles } from '../support/certificates.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

async function start(settings = {}, files = {}) {
  const [port, sink] = [await freePort(), await lineSink()];
  const home = makeHome({
    ...files,
    'etc/forward.input-in.cfg': { port, to: 'out', ...settings },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, format: 'json' },
  });
  await runKeelson(home);
  const client = ({ socket = {}, ...options }) => {
    const made = new FluentClient('app', {
      socket: { host: '127.0.0.1', port, ...socket },
      ack: {},
      onSocketError() {},
      ...options,
    });
    afterTest(() => made.shutdown());
    return made;
  };
  const received = async (count) => (await until(() => sink.lines.length >= count), sink.records());
  return { home, port, client, received };
}

describe("Fluent's own loggers", () => {
  it('deliver from Node in all four modes, with acknowledgements', async () => {
    const { client, received } = await start();
    const expected = [];
    for (const eventMode of ['Message', 'Forward', 'PackedForward', 'CompressedPackedForward']) {
      const logger = client({ eventMode, flushInterval: 5 });
      const time = new EventTime(1_700_000_000, 123_456_000);
      const records = Array.from({ length: 50 }, (_, n) => ({ n, cart: { items: ['é', 1.5, null] } }));
      await Promise.all(records.map((record) => logger.emit(eventMode, { message: 'paid "€5"', ...record }, time)));
      const logSource = { 'fluent.tag': `app.${eventMode}`, 'host.name': '127.0.0.1' };
      const shared = { logMessage: 'paid "€5"', logTimestamp: '2023-11-14T22:13:20.123456Z', logSource };
      expected.push(...records.map((record) => ({ ...record, ...shared })));
    }
    expect(await received(200)).to.eql(expected);
  });

  it('log in with a shared key and a password over TLS, and the operator sees who cannot', async () => {
    const files = tlsFiles();
    const secrets = { 'shared.key': 'open sesame', 'user.web.password': 'swordfish' };
    const running = await start({ ...secrets, 'ssl.cert': 'tls/server.pem', 'ssl.key': 'tls/server.key' }, files);
    const emit = (changes, message) => {
      const security = {
        clientHostname: 'web-1',
        sharedKey: 'open sesame',
        username: 'web',
        password: 'swordfish',
        ...changes,
      };
      const socket = { tls: { ca: files['tls/ca.pem'] } };
      return running.client({ security, socket }).emit({ message });
    };
    const shown = (line) => keelson(running.home, 'client', line).then(({ stdout }) => stdout);
    for (const [reason, changes] of Object.entries({
      'the shared key is not the same': { sharedKey: 'other' },
      'the login is not known': { password: 'other' },
    })) {
      emit(changes, 'refused').catch(() => {});
      await until(async () => (await shown('bundle:diag')).includes(reason));
    }
    await emit({}, 'admitted');
    expect((await running.received(1)).map(({ logMessage }) => logMessage)).to.eql(['admitted']);
    expect(await shown('config:list'))
      .to.include('shared.key')
      .and.not.match(/sesame|swordfish/);
  });

  it('deliver from Python', async () => {
    const { port, received } = await start();
    const program = `
from fluent.sender import FluentSender
logger = FluentSender('py', host='127.0.0.1', port=${port}, nanosecond_precision=True)
assert logger.emit_with_time('job', 1700000000.5, {'message': 'zoë', 'level': 'error', 'big': 2**53, 'raw': b'ab'})
logger.close()`;
    await promisify(execFile)('/usr/bin/python3', ['-c', program]);
    expect(await received(1)).to.eql([
      {
        logMessage: 'zoë',
        severity: 'ERROR',
        big: 2 ** 53,
        raw: 'ab',
        logTimestamp: '2023-11-14T22:13:20.500Z',
        logSource: { 'fluent.tag': 'py.job', 'host.name': '127.0.0.1' },
      },
    ]);
  });
});
