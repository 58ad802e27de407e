import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { RSYSLOG_TEMPLATES } from '../bench/pipelines.ts';
import { startRsyslog } from '../bench/programs.ts';
import { eventAt, rfc5424 } from '../bench/syslog-lines.ts';
import { tlsFiles } from '../support/certificates.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const LINES = [
  '<165>1 2025-03-14T09:26:53.123456Z node1 ledger w-2 TX7 [job@32473 dir="D:\\\\" say="\\"\\]"][origin ip="1" ip="2"] zoë',
  ...Array.from({ length: 3000 }, (_, number) => rfc5424(eventAt(number))),
];
const TLS = 'StreamDriver.Name="gtls" StreamDriver.Mode="1" StreamDriver.AuthMode="x509/certvalid"';
const credentials = (name) => ({ 'ssl.ca': 'tls/ca.pem', 'ssl.cert': `tls/${name}.pem`, 'ssl.key': `tls/${name}.key` });

const imptcp = (port, more = '') =>
  `module(load="imptcp" threads="1") input(type="imptcp" address="127.0.0.1" port="${port}" ${more})`;
const omfwd = (port, more) => `action(type="omfwd" protocol="tcp" target="127.0.0.1" port="${port}" ${more})`;

function rsyslog(home, name, body) {
  const global = Object.entries({ CAFile: 'ca.pem', CertFile: `${name}.pem`, KeyFile: `${name}.key` })
    .map(([key, file]) => `defaultNetstreamDriver${key}="${home.path(`tls/${file}`)}"`)
    .join(' ');
  startRsyslog(`${RSYSLOG_TEMPLATES} ${body}`, { global });
}

async function send(port, lines) {
  (await until(() => connectTo(port), 'the first hop to listen')).end(`${lines.join('\n')}\n`);
}

describe('rsyslog', () => {
  const files = tlsFiles();

  const SENDING = {
    'TCP with line ends': [{}, ''],
    'TCP with byte counts': [{}, 'TCP_Framing="octet-counted"'],
    'TLS with certificates on both sides': [
      credentials('server'),
      'TCP_Framing="octet-counted" StreamDriver="gtls" StreamDriverMode="1" StreamDriverAuthMode="x509/certvalid"',
    ],
    'a compressed stream': [{ compression: true }, 'compression.mode="stream:always" zipLevel="6"'],
  };
  for (const [way, [settings, action]] of Object.entries<[object, string]>(SENDING)) {
    it(`sends to Keelson over ${way}`, async () => {
      const [first, second, sink] = [await freePort(), await freePort(), await lineSink()];
      const home = makeHome({
        ...files,
        'etc/syslog.input-in.cfg': { port: second, to: 'out', ...settings },
        'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, format: 'rfc5424' },
      });
      await runKeelson(home);
      rsyslog(home, 'client', `${imptcp(first)} ${omfwd(second, `template="rfc5424" ${action}`)}`);
      await send(first, LINES);
      await until(() => sink.lines.length >= LINES.length);
      expect(sink.lines.toSorted()).to.deep.equal(LINES.toSorted());
    });

    it(`loses no message over ${way} when Keelson has restarted`, async () => {
      const [first, second, sink] = [await freePort(), await freePort(), await lineSink()];
      const home = makeHome({
        ...files,
        'etc/syslog.input-in.cfg': { port: second, to: 'out', ...settings },
        'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, format: 'rfc5424' },
      });
      const running = await runKeelson(home);
      const retrying = 'action.resumeRetryCount="-1" action.resumeInterval="1"';
      rsyslog(home, 'client', `${imptcp(first)} ${omfwd(second, `template="rfc5424" ${retrying} ${action}`)}`);
      await send(first, [LINES[1]]);
      await until(() => sink.lines.length === 1);
      expect(await running.stop()).to.equal(0);
      await runKeelson(home);
      await send(first, [LINES[2]]);
      await until(() => expect(sink.lines).to.deep.equal([LINES[1], LINES[2]]));
    });
  }

  /** Sends `lines` through Keelson to rsyslog, and returns what that wrote by the template. */
  async function received(lines, settings, input, template) {
    const [first, second] = [await freePort(), await freePort()];
    const home = makeHome({
      ...files,
      'etc/syslog.input-in.cfg': { port: first, to: 'out' },
      'etc/syslog.output-out.cfg': {
        host: 'localhost',
        port: second,
        connect_retry_interval_ms: 50,
        format: 'rfc5424',
        ...settings,
      },
    });
    rsyslog(
      home,
      'server',
      `${input(second)} ${template} action(type="omfile" file="${home.path('out')}" template="t")`,
    );
    await runKeelson(home);
    await send(first, lines);
    const read = () => readFileSync(home.path('out'), 'utf8').split('\n').slice(0, -1);
    await until(() => read().length >= lines.length);
    return read().toSorted();
  }
  const template = (text) => `template(name="t" type="string" string="${text}\\n")`;
  const PARTS = template(
    '<%pri%>1 %timereported:::date-rfc3339% %hostname% %app-name% %procid% %msgid% %structured-data% %msg%',
  );

  const RECEIVING = {
    'TCP with line ends': [{}, imptcp],
    'TCP with byte counts': [{ framing: 'octet' }, imptcp],
    'TLS with certificates on both sides': [
      credentials('client'),
      (port) => `module(load="imtcp" ${TLS}) input(type="imtcp" address="127.0.0.1" port="${port}")`,
    ],
    'a compressed stream': [{ compression: true }, (port) => imptcp(port, 'compression.mode="stream:always"')],
  };
  for (const [way, [settings, input]] of Object.entries(RECEIVING)) {
    it(`reads every part of what Keelson sends over ${way}`, async () => {
      expect(await received(LINES, settings, input, PARTS)).to.deep.equal(LINES.toSorted());
    });
  }

  it('reads the RFC 3164 that Keelson sends', async () => {
    const parts = template('%pri%|%timereported%|%hostname%|%programname%|%procid%|%msg%');
    const lines = await received([LINES[0]], { format: 'rfc3164', 'time.zone': 'Asia/Tokyo' }, imptcp, parts);
    expect(lines).to.deep.equal(['165|Mar 14 18:26:53|node1|ledger|w-2| zoë']);
  });
});
