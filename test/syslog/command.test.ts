import { readFileSync, readdirSync } from 'node:fs';
import { expect } from 'chai';
import { tlsFiles } from '../support/certificates.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { at, lumberjackServer, numbered, serve } from './peers.ts';

describe('syslog through the real command', () => {
  it('runs on with one of two outputs dead, and catches the other up with the lines as they came', async () => {
    const [port, live, dead] = [await freePort(), await lineSink(), { port: await freePort() }];
    const running = await runKeelson(
      makeHome({
        'etc/syslog.input-in.cfg': { port, to: 'live, dead', 'keep.raw': true },
        'etc/syslog.output-live.cfg': { destination: at(live), fields: 'logMessage' },
        'etc/syslog.output-dead.cfg': { destination: at(dead), fields: 'raw', connect_retry_interval_ms: 50 },
      }),
    );
    const lines = numbered(60_000).map((text) => `<189>7: *Aug  3 01:02:03: %SYS-5-X: ${text.padEnd(100)}`);
    (await connectTo(port)).write(`${lines.join('\n')}\n`);
    await until(() => live.lines.length === lines.length);
    const [down, up] = await running.rows('syslog:status');
    expect(down).to.include({ output: 'dead', state: 'down', sent: 0 });
    expect(up).to.include({ destination: at(live), state: 'connected', acknowledged: 60_000, compressionRatio: 1 });
    const back = await lineSink(dead.port);
    await until(() => back.lines.length === lines.length);
    expect(back.lines.join() === lines.join()).to.equal(true);
    expect(await running.stop()).to.equal(0);
  });

  it('sends rfc5424 over TLS with byte counts, ASCII header fields and short names', async () => {
    let received = '';
    const [port, files, long] = [await freePort(), tlsFiles(), 'n'.repeat(40)];
    const tls = { cert: files['tls/server.pem'], key: files['tls/server.key'] };
    const server = await serve((socket) => socket.setEncoding('utf8').on('data', (text) => (received += text)), {
      tls,
    });
    await runKeelson(
      makeHome({
        ...files,
        'etc/syslog.input-in.cfg': { port, to: 'out' },
        'etc/syslog.output-out.cfg': { destination: at(server), format: 'rfc5424', 'ssl.ca': 'tls/ca.pem' },
      }),
    );
    const line = `<14>1 - zürich ${'a'.repeat(60)} - - [${long}@32473 ${long}1="é" ${long}2="b"] zoë\n`;
    (await connectTo(port)).end(line.repeat(2000));
    await until(() => received.split('zoë').length > 2000);
    const [first, count, message, one, two] =
      /^(\d+) (<14>1 - z_rich a{48} - - \[n{17}~\w{8}@32473 (n{23}~\w{8})="é" (n{23}~\w{8})="b"\] zoë)/.exec(received);
    expect(Number(count)).to.equal(Buffer.byteLength(message));
    expect(one).not.to.equal(two);
    expect(received === first.repeat(2000)).to.equal(true);
  });

  it('leaves a Lumberjack server that only sends keep-alives, and sets aside what the standby will not take', async () => {
    const [port, taken] = [await freePort(), new Set()];
    const busy = await lumberjackServer((_, ack) => {
      const timer = setInterval(() => ack(0), 20);
      afterTest(() => clearInterval(timer));
    });
    const standby = await lumberjackServer((events, ack, socket) => {
      if (events.some(({ logMessage }) => logMessage.length > 100_000)) return socket.destroy();
      for (const { logMessage } of events) taken.add(logMessage);
      ack(events.length);
    });
    const failOver = {
      destination: at(busy, standby),
      'destination.1.send_timeout_ms': 500,
      'destination.2.group': 'b',
    };
    const running = await runKeelson(
      makeHome({
        'etc/syslog.input-in.cfg': { port, to: 'out' },
        'etc/syslog.output-out.cfg': { proto: 'lumberjack', format: 'json', ...failOver },
      }),
    );
    (await connectTo(port)).end([...numbered(50), 'x'.repeat(200_000), ...numbered(50, 50), ''].join('\n'));
    await until(() => taken.size === 100);
    await until(async () => (await running.client('dlq:list')).includes('takes other records'));
    expect(running.output()).to.include(`${at(busy)} is stalled`);
  });

  it('tries a file as the input would read it, with a byte order mark and CRLF', async () => {
    const home = makeHome({
      'etc/syslog.input-in.cfg': { port: 514, 'time.zone': 'UTC' },
      'saved.log': '\ufeff<11>Aug  3 2021 01:02:03 gw sshd[9]: one\r\n\r\ntwo',
    });
    const { code, stdout } = await keelson(home, 'try', home.path('etc/syslog.input-in.cfg'), home.path('saved.log'));
    const records = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect([code, ...records.map(({ logMessage }) => logMessage)]).to.deep.equal([0, 'one', 'two']);
    expect(records[0]).to.include({ severity: 'ERROR', logTimestamp: '2021-08-03T01:02:03.000Z' });
  });

  it('finds the time, the host and the tag where each could pass for its neighbour', async () => {
    const home = makeHome({
      'etc/syslog.input-in.cfg': { port: 514, 'time.zone': 'UTC' },
      'saved.log': '<11>Aug  3 01:02:03:7 2021 GMT+1 2003:db8::9 Mail Helper[9]: one\n',
    });
    const { stdout } = await keelson(home, 'try', 'syslog.input-in', home.path('saved.log'));
    expect(JSON.parse(stdout)).to.deep.include({
      logTimestamp: '2021-08-03T00:02:03.007Z',
      logSource: { 'host.name': '2003:db8::9', 'app.name': 'Mail Helper', 'process.id': '9' },
      logMessage: 'one',
    });
  });

  it('accepts the shipped files and the examples', async () => {
    const shipped = ['etc', 'etc/examples'].flatMap((folder) => {
      const url = new URL(`../../${folder}/`, import.meta.url);
      const names = readdirSync(url).filter((name) => /^syslog\.|eventlogging\.(agent|server)\.cfg/.test(name));
      return names.map((name) => [`etc/${name}`, readFileSync(new URL(name, url))]);
    });
    expect(shipped.length).to.be.above(6);
    const { code, stdout, stderr } = await keelson(
      makeHome({ ...tlsFiles(), ...Object.fromEntries(shipped) }),
      'check',
    );
    expect(code, stdout + stderr).to.equal(0);
  });
});
