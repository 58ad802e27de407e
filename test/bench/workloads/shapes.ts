// enrich again, with data and routes that a design of batches and columns may handle badly.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { afterTest } from '../../support/cleanup.ts';
import { connectTo, freePort } from '../../support/network.ts';
import { keelson, keelsonFiles, rsyslog } from '../pipelines.ts';
import { startClock, startKeelson } from '../programs.ts';
import { checkJson, eventAt, rfc5424, syslogBytes } from '../syslog-lines.ts';
import { checkEachOnce, receiver, throughTcp } from '../traffic.ts';

const CYRILLIC_AND_HAN = 'абвгдежзийклмнопр日志事件管道运行中';
const CATEGORIES = ['system', 'security', 'billing', 'web', 'db'];
const EVENTS_PER_POST = 500;

/** `alter` changes each message before it is sent. */
function messages(name, records, alter) {
  const program = (start) => (trial) =>
    throughTcp({
      bytes: trial.prepared,
      records: trial.records,
      start: (inPort, outPort) => start(inPort, outPort, { json: true }),
      check: (line) => checkJson(line, alter),
    });
  const prepare = (count) => syslogBytes(count, (event) => `${rfc5424({ ...event, message: alter(event.message) })}\n`);
  return { name, records, prepare, programs: { keelson: program(keelson), rsyslog: program(rsyslog) } };
}

/** `handler` is the source of a route, and `holds` tests what it made of an event. */
function route(name, handler, holds) {
  const bundle = `import { defineBundle } from 'keelson';
    export default defineBundle({ name: 'mask', start: (ctx) => ctx.route('mask', ${handler}) });`;
  const start = (inPort, outPort) =>
    startKeelson({ ...keelsonFiles(inPort, outPort, { json: true, mask: true }), 'deploy/mask.ts': bundle });
  const check = (line) => (assert.ok(holds(JSON.parse(line)), line), checkJson(line));
  const run = ({ records, prepared }) => throughTcp({ bytes: prepared, records, start, check });
  return { name, records: 500_000, prepare: syslogBytes, programs: { keelson: run } };
}

/** JSON over HTTP, with the fields that `extraAt` gives each event. `holds` tests that they came out. */
function posted(name, extraAt, holds, agent = {}) {
  const lineAt = (number) => {
    const { time, host, app, pid, message } = eventAt(number);
    const logSource = { 'host.name': host, 'app.name': app, 'process.id': pid };
    return `${JSON.stringify({ logTimestamp: new Date(time), logSource, logMessage: message, ...extraAt(number) })}\n`;
  };
  const prepare = (records) =>
    Array.from({ length: Math.ceil(records / EVENTS_PER_POST) }, (_, post) => {
      const first = post * EVENTS_PER_POST;
      const length = Math.min(EVENTS_PER_POST, records - first);
      return Buffer.from(Array.from({ length }, (_, row) => lineAt(first + row)).join(''));
    });
  const run = async ({ records, prepared }) => {
    const [port, out] = [await freePort(), await receiver(records)];
    const { 'etc/syslog.input-in.cfg': _, ...files } = keelsonFiles(0, out.port, { json: true });
    Object.assign(files['etc/org.talend.eventlogging.agent.cfg'], agent);
    const { pid } = await startKeelson({ ...files, 'etc/http.input-in.cfg': { port } });
    const stopClock = startClock(pid);
    const bodies = prepared.values();
    const client = async () => {
      const socket = await connectTo(port);
      for (const body of bodies) {
        socket.write(`POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: ${body.length}\r\n\r\n`);
        socket.write(body);
        assert.match(String(await once(socket, 'data')), /^HTTP\/1.1 200/);
      }
    };
    await Promise.all([...Array.from({ length: 8 }, client), out.done]);
    const result = stopClock();
    checkEachOnce(out.lines(), records, (line) => {
      const number = checkJson(line);
      assert.ok(holds(JSON.parse(line), extraAt(number)), line);
      return number;
    });
    return result;
  };
  return { name, records: 300_000, prepare, programs: { keelson: run } };
}

/** From the write of one line to its arrival, at 1,000 lines a second, through the agent's memory buffer. */
async function latency() {
  const [count, warmUp] = [12_000, 2000];
  const [sent, taken] = [[], []];
  const [inPort, outPort] = [await freePort(), await freePort()];
  const server = createServer((socket) => {
    afterTest(() => socket.destroy());
    socket.on('data', (chunk) => {
      const now = performance.now();
      for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) taken.push(now - sent[taken.length]);
      if (taken.length === count) server.emit('done');
    });
  });
  afterTest(() => void server.close());
  await once(server.listen(outPort, '127.0.0.1'), 'listening');
  await keelson(inPort, outPort, { json: true });
  const socket = (await connectTo(inPort)).setNoDelay(true);
  const began = performance.now();
  const timer = setInterval(() => {
    while (sent.length < Math.min(performance.now() - began, count)) {
      const line = `${rfc5424(eventAt(sent.length))}\n`;
      sent.push(performance.now());
      socket.write(line);
    }
  }, 1);
  afterTest(() => clearInterval(timer));
  await once(server, 'done');
  const sorted = taken.slice(warmUp).sort((a, b) => a - b);
  const at = (share) => `${sorted[Math.ceil(share * sorted.length) - 1].toFixed(2)} ms`;
  return { median: at(0.5), p99: at(0.99), 'p99.9': at(0.999), longest: at(1) };
}

export default [
  {
    ...messages('large-messages', 5000, (message) => message.padEnd(60_000, ` ${message}`).trimEnd()),
    target: { peer: 'rsyslog', ratio: 2 },
  },
  messages('non-ascii', 500_000, (message) =>
    message.replace(/[a-z]/g, (letter) => CYRILLIC_AND_HAN[letter.charCodeAt(0) - 97]),
  ),
  route(
    'async-route',
    `async (event) => { event.subject = await Promise.resolve('x'); }`,
    (one) => one.subject === 'x',
  ),
  route(
    'map-route',
    `(event) => { event.customInfo.site = event.logSource['host.name'].slice(-15, -12); }`,
    ({ customInfo }) => /^dc\d$/.test(customInfo.site),
  ),
  route('copy-route', `(event) => ({ ...event, subject: 'x' })`, (one) => one.subject === 'x'),
  posted(
    'changing-keys',
    (number) => ({ [`key${number}`]: number, [`item${number % 1000}`]: 'a', [`user${number % 97}`]: true }),
    ({ customInfo }, extra) => Object.entries(extra).every(([key, value]) => customInfo[key] === value),
  ),
  posted(
    'mixed-categories',
    (number) => ({ category: CATEGORIES[number % 5], audit: number % 7 === 0 }),
    (one, { category, audit }) => one.category === category && one.audit === audit,
    { 'agent.receiver.buffer.billing': 'jms' },
  ),
  { name: 'latency', report: latency },
];
