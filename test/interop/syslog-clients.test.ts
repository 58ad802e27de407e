import { execFile, spawn } from 'node:child_process';
import { hostname } from 'node:os';
import { promisify } from 'node:util';
import { expect } from 'chai';
import lumberjack from 'lumberjack-protocol';
import { tlsFiles } from '../support/certificates.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { numbered } from '../syslog/peers.ts';

async function startWith(settings, files = {}) {
  const [port, sink] = [await freePort(), await lineSink()];
  const home = makeHome({
    ...files,
    'etc/syslog.input-in.cfg': { port, to: 'out', ...settings },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, format: 'json' },
  });
  await runKeelson(home);
  return { port, received: (count) => until(() => sink.lines.length >= count && sink.records(), `${count} records`) };
}

describe('logger', () => {
  for (const proto of ['tcp', 'udp']) {
    it(`is understood over ${proto}, in both RFCs`, async () => {
      const { port, received } = await startWith({ proto, 'time.zone': 'Asia/Tokyo' });
      const common = [`--${proto}`, '-n', '127.0.0.1', '-P', `${port}`, '-t', 'shop', '--id=42', '-p', 'local3.warn'];
      const kinds = [
        ['--rfc5424', '--msgid', 'PAY', '--sd-id', 'cart@32473', '--sd-param', 'item="a \\"b\\""'],
        ['--rfc3164'],
        ...(proto === 'tcp' ? [['--octet-count'], ['--octet-count', '--rfc3164']] : []),
      ];
      for (const [index, kind] of kinds.entries()) {
        await promisify(execFile)('logger', [...common, ...kind, 'paid: 12 €'], {
          env: { ...process.env, TZ: 'JST-9' },
        });
        const { logMessage, logSource, logTimestamp, severity, customInfo } = (await received(index + 1))[index];
        expect([logMessage, severity, customInfo['syslog.facility']]).to.deep.equal(['paid: 12 €', 'WARN', 19]);
        expect(logSource).to.include({ 'app.name': 'shop', 'process.id': '42' });
        expect(hostname()).to.include(logSource['host.name']);
        expect(Date.parse(logTimestamp)).to.be.closeTo(Date.now(), 600_000);
        if (index === 0) expect(customInfo).to.include({ 'syslog.msgid': 'PAY', 'cart@32473.item': 'a "b"' });
      }
    });
  }
});

describe('Lumberjack clients', () => {
  it('lumberjack-client sends v2 in compressed frames', async () => {
    const { port, received } = await startWith({ proto: 'lumberjack' });
    // It reconnects for ever and cannot be closed, so it gets a process of its own.
    const script = `const client = new (require('lumberjack-client'))({ host: '127.0.0.1', port: ${port} });
      const send = (first) => { for (let n = first; n < first + 250; n++) client.log({ message: 'm' + n, n }); };
      send(0);
      client.socket.once('connect', () => send(250));`;
    const child = spawn(process.execPath, ['-e', script], { cwd: import.meta.dirname, stdio: 'inherit' });
    afterTest(() => child.kill());
    expect((await received(500)).map(({ logMessage }) => logMessage)).to.deep.equal(numbered(500));
  });

  it('lumberjack-protocol sends v1 over TLS, and has all of it acknowledged', async () => {
    const files = tlsFiles();
    const tls = { 'ssl.cert': 'tls/server.pem', 'ssl.key': 'tls/server.key' };
    const { port, received } = await startWith({ proto: 'lumberjack', ...tls }, files);
    const client = lumberjack.client(
      { host: 'localhost', port, ca: [files['tls/ca.pem']] },
      { windowSize: 5, maxQueueSize: 100 },
    );
    afterTest(() => client.close());
    for (const line of numbered(23)) client.writeDataFrame({ line, host: 'forwarder' });
    const records = await received(23);
    expect(records.map(({ logMessage }) => logMessage)).to.deep.equal(numbered(23));
    expect(records[0].logSource).to.deep.equal({ 'host.name': 'forwarder' });
    await until(() => client._socket.lastAck === 23, 'the last acknowledgement');
  });
});
