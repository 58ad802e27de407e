import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { Tail, boundsOf } from '#bundles/syslog/output/tail.js';
import { tlsFiles } from '../support/certificates.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { SEEDED } from './codec.ts';
import { at, lumberjackServer, numbered, serve, startOutput } from './peers.ts';

const SAVED = 'data/components/syslog.output-out/repeats';
const padded = (count) => numbered(count).map((text) => text.padEnd(200, '.'));
const expectAll = async (received, texts) => {
  await until(() => received.length >= texts.length && received.at(-1) === texts.at(-1), 'the last line');
  expect([...new Set(received)].join() === texts.join()).to.equal(true);
};

async function relayTo(server, texts, settings = {}, files = {}) {
  const port = await freePort();
  const home = makeHome({
    ...files,
    'etc/syslog.input-in.cfg': { port, to: 'out' },
    'etc/syslog.output-out.cfg': {
      destination: at(server),
      fields: 'logMessage',
      connect_retry_interval_ms: 50,
      ...settings,
    },
  });
  const running = await runKeelson(home);
  (await connectTo(port)).end(`${texts.join('\n')}\n`);
  const status = async () => (await running.rows('syslog:status'))[0];
  return { home, running, status };
}

describe('the tail of a TCP output', () => {
  it('reaches the successor of a receiver that died unread, in order, also across kill -9', async () => {
    const [deaf, texts] = [await serve((socket) => socket.pause()), padded(5000)];
    const { home, running, status } = await relayTo(deaf, texts);
    await until(async () => (await status()).acknowledged === texts.length);
    deaf.close();
    await until(() => existsSync(home.path(SAVED)));
    expect(await status()).to.include({ state: 'down', acknowledged: 0, inDoubt: 5000 });
    await running.kill();
    const [sink, next] = [await lineSink(deaf.port), await runKeelson(home)];
    await expectAll(sink.lines, texts);
    expect((await next.rows('syslog:status'))[0]).to.include({ repeated: 5000, acknowledged: 5000, inDoubt: 0 });
    expect(await next.stop()).to.equal(0);
    expect(existsSync(home.path(SAVED))).to.equal(false);
  });

  for (const secure of [false, true]) {
    it(`outlasts a stop while a${secure ? ' TLS' : ''} peer is stalled, and then writes`, async () => {
      const [files, texts, received] = [tlsFiles(), padded(60_000), []];
      const tls = secure && { cert: files['tls/server.pem'], key: files['tls/server.key'] };
      const read = (socket) => {
        let rest = '';
        socket.on('data', (bytes) => {
          const lines = (rest + bytes).split('\n');
          rest = lines.pop();
          received.push(...lines);
        });
      };
      const server = await serve((socket) => server.sockets.length > 1 && read(socket), { tls });
      const settings = { send_timeout_ms: 100, ...(secure && { 'ssl.ca': 'tls/ca.pem' }) };
      const { home, running, status } = await relayTo(server, texts, settings, files);
      await until(async () => (await status()).state === 'stalled');
      expect((await status()).acknowledged).to.equal(0);
      expect(await running.stop()).to.equal(0);
      const refusal = await new Promise((resolve) => server.sockets[0].write('x', resolve));
      expect(refusal ?? server.sockets[0].errored).to.have.property('code', 'ECONNRESET');
      await runKeelson(home);
      await expectAll(received, texts);
    });
  }

  it('goes to a standby in the framing of that one', async () => {
    const [deaf, lines, events] = [await serve((socket) => socket.pause()), await lineSink(), []];
    const beats = await lumberjackServer((window, ack) => events.push(...window) && ack(window.length));
    const output = await startOutput({
      destination: at(deaf, lines, beats),
      'destination.1.group': 'main',
      'destination.1.framing': 'octet',
      'destination.3.proto': 'lumberjack',
    });
    await output.states('connected', 'connected', 'connected');
    await output.put(['a\nb', 'a\nb']);
    deaf.close();
    await until(() => lines.lines.length + events.length === 2);
    expect([lines.lines, events]).to.deep.equal([['a#012b'], [{ message: 'a\nb' }]]);
  });

  it('is not sent for ever to a peer that breaks off at the same record', async () => {
    let text = '';
    const server = await serve((socket) =>
      socket.on('data', (bytes) => (bytes.includes('poison') ? socket.resetAndDestroy() : (text += bytes))),
    );
    const output = await startOutput({ destination: at(server) });
    await output.put(['poison']);
    await until(() => server.sockets.length === 11);
    await output.put(['next']);
    expect(await until(() => text)).to.equal('next\n');
  });

  it('is sent as far as its file is sound', async () => {
    const deaf = await serve((socket) => socket.pause());
    const output = await startOutput({ destination: at(deaf) });
    for (const text of ['a', 'b']) await output.put([text.repeat(300_000)]);
    await output.stop();
    deaf.close();
    writeFileSync(output.home.path(SAVED), readFileSync(output.home.path(SAVED)).subarray(0, -1));
    const [sink, next] = [await lineSink(deaf.port), await runKeelson(output.home)];
    expect(await until(() => sink.lines[0])).to.equal('a'.repeat(300_000));
    expect(next.output()).to.include('repeats is damaged');
  });

  it('holds whole records, at least resend.max of them and little more, that are young enough', () => {
    const holds = (sizes, maxBytes) => {
      const tail = new Tail({ target: { 'resend.max': maxBytes, 'resend.time': 1e6, acked: true, framing: 'octet' } });
      const texts = sizes.map((size, index) => `${index} \n`.padEnd(size, 'x'));
      tail.add(Buffer.from('3 old'), 1, 1e6 + 1000);
      for (const text of texts) tail.add(Buffer.from(`${text.length} ${text}`), 1, 0);
      const { stretches, records } = tail.take(1e6);
      const kept = stretches.flatMap((stretch) => {
        const bounds = boundsOf(stretch);
        return Array.from({ length: bounds.length / 2 }, (_, n) =>
          stretch.bytes.toString('latin1', bounds[2 * n], bounds[2 * n + 1]),
        );
      });
      const size = stretches.reduce((sum, { bytes }) => sum + bytes.length, 0);
      expect(kept.join() === texts.slice(-records).join()).to.equal(true);
      expect(size).to.be.within(records === texts.length ? 0 : maxBytes, maxBytes + 2e6);
    };
    const sizes = fc.array(fc.nat(1_500_000), { minLength: 1 });
    fc.assert(fc.property(sizes, fc.integer({ min: 1, max: 4e6 }), holds), { ...SEEDED, numRuns: 30 });
  });
});
