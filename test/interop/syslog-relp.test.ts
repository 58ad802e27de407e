import { existsSync, readFileSync } from 'node:fs';
import { expect } from 'chai';
import { startRsyslog } from '../bench/programs.ts';
import { eventAt, rfc5424 } from '../bench/syslog-lines.ts';
import { tlsFiles } from '../support/certificates.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const LINES = [
  `<165>1 2025-03-14T09:26:53.123456Z node1 ledger w-2 TX7 [job@32473 step="4"] zoë ${'x'.repeat(30_000)}`,
  ...Array.from({ length: 3000 }, (_, number) => rfc5424(eventAt(number))),
];
const TEMPLATE = `template(name="t" type="string"
  string="<%pri%>1 %timereported:::date-rfc3339% %hostname% %app-name% %procid% %msgid% %structured-data% %msg%\\n")`;

const ourTls = (name) => ({ 'ssl.ca': 'tls/ca.pem', 'ssl.cert': `tls/${name}.pem`, 'ssl.key': `tls/${name}.key` });
const theirTls = (home, name) =>
  `tls="on" tls.authMode="certvalid" tls.caCert="${home.path('tls/ca.pem')}"
   tls.myCert="${home.path(`tls/${name}.pem`)}" tls.myPrivKey="${home.path(`tls/${name}.key`)}"`;

async function send(port) {
  (await until(() => connectTo(port), 'the first hop to listen')).end(`${LINES.join('\n')}\n`);
}

describe("rsyslog's RELP", () => {
  const files = tlsFiles();

  async function fromRsyslog(secure) {
    const [first, port, sink] = [await freePort(), await freePort(), await lineSink()];
    const home = makeHome({
      ...files,
      'etc/syslog.input-in.cfg': { proto: 'relp', port, to: 'out', ...(secure && ourTls('server')) },
      'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, format: 'rfc5424', buffer: 'none' },
    });
    const running = await runKeelson(home);
    startRsyslog(`${TEMPLATE} module(load="imptcp") module(load="omrelp")
      input(type="imptcp" address="127.0.0.1" port="${first}")
      action(type="omrelp" target="127.0.0.1" port="${port}" template="t" ${secure ? theirTls(home, 'client') : ''}
        action.resumeRetryCount="-1" action.resumeInterval="1")`);
    return { first, sink, home, running };
  }

  async function toRsyslog(secure, isDefault = false) {
    const [first, port] = [await freePort(), await freePort()];
    const output = { proto: 'relp', host: 'localhost', port, format: 'rfc5424', connect_retry_interval_ms: 50 };
    const home = makeHome({
      ...files,
      'etc/syslog.input-in.cfg': { port: first, to: 'out' },
      'etc/syslog.output-out.cfg': {
        ...output,
        ...(!isDefault && { 'max.message': '64k' }),
        ...(secure && ourTls('client')),
      },
    });
    const start = () =>
      startRsyslog(
        `${TEMPLATE} module(load="imrelp")
        input(type="imrelp" address="127.0.0.1" port="${port}" ${secure ? theirTls(home, 'server') : ''})
        action(type="omfile" file="${home.path('out')}" template="t")`,
        isDefault ? { size: '' } : {},
      );
    const read = () =>
      existsSync(home.path('out')) ? readFileSync(home.path('out'), 'utf8').split('\n').slice(0, -1) : [];
    return { first, start, read, running: await runKeelson(home) };
  }

  for (const [way, secure] of Object.entries({ TCP: false, 'TLS with certificates on both sides': true })) {
    it(`sends to Keelson over ${way}`, async () => {
      const { first, sink } = await fromRsyslog(secure);
      await send(first);
      await until(() => sink.lines.length >= LINES.length);
      expect(sink.lines.toSorted()).to.eql(LINES.toSorted());
    });

    it(`takes what waited in Keelson over ${way}, and acknowledges it`, async () => {
      const { first, start, read, running } = await toRsyslog(secure);
      await send(first);
      await until(async () => (await running.client('bundle:diag')).includes('cannot send to localhost'));
      start();
      await until(() => read().length >= LINES.length);
      expect(read().toSorted()).to.eql(LINES.toSorted());
      await until(async () => (await running.rows('syslog:status'))[0].acknowledged === LINES.length);
    });
  }

  it('has no record cut under the defaults of both sides', async () => {
    const { first, start, read, running } = await toRsyslog(false, true);
    const [fits, tooLong] = [8096, 8097].map((length) => LINES[0].replace('ë', 'e').slice(0, length));
    start();
    (await until(() => connectTo(first))).end(`${tooLong}\n${fits}\n`);
    await until(() => read().length > 0);
    expect(read()).to.eql([fits]);
    await until(async () => (await running.client('dlq:list --json')).includes('has 8097 bytes'));
  });

  it('repeats what a killed Keelson had not acknowledged', async () => {
    const { first, sink, home, running } = await fromRsyslog(false);
    await running.client('route:stop out');
    await send(first);
    await until(async () => (await running.rows('route:list')).some(({ id, waiting }) => id === 'out' && waiting > 0));
    await running.kill();
    await (await runKeelson(home)).client('route:start out');
    await until(() => new Set(sink.lines).size >= LINES.length);
    expect([...new Set(sink.lines)].toSorted()).to.eql(LINES.toSorted());
  });
});
