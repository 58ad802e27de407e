// A backlog gathers on disk while its destination is down. The container is killed, starts again and drains it: to a TCP
// peer, or into SQLite. BACKLOG_GB sets its size.
import { once } from 'node:events';
import { mkdirSync, rmdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { afterTest } from '../../support/cleanup.ts';
import { runKeelson } from '../../support/keelson.ts';
import { connectTo, freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';
import { startKeelson, usageOf } from '../programs.ts';
import { sqlite } from '../stores.ts';
import { rfc5424, syslogBytes } from '../syslog-lines.ts';

const ROUND_LINES = 50_000;
const MARK = '@';
const PATIENCE_MS = 1_800_000;

const megabytes = (pid) => `${Math.round(usageOf(pid).peakBytes / 2 ** 20)} MB`;
const backlogOf = async (running) => (await running.rows('queue:list')).toSorted((a, b) => b.bytes - a.bytes)[0];

/** Sends the same lines over and over, each with its place among all, until the journal has about that many bytes. */
async function gather(running, port, bytes) {
  const round = syslogBytes(ROUND_LINES, (event) => `${rfc5424(event)} ${MARK}000000000\n`);
  const socket = await connectTo(port);
  let records = 0;
  for (
    let backlog, rounds = 1;
    ;
    rounds = Math.ceil(((bytes - backlog.bytes) * records) / backlog.bytes / ROUND_LINES)
  ) {
    if (rounds <= 0) return { records, bytes: backlog.bytes };
    while (rounds-- > 0) {
      for (let end = round.indexOf(10); end >= 0; end = round.indexOf(10, end + 1))
        for (let at = end - 1, left = records++; at >= end - 9; at--, left = Math.floor(left / 10))
          round[at] = 48 + (left % 10);
      await new Promise((resolve) => socket.write(round, resolve));
    }
    await until(async () => (backlog = await backlogOf(running)).records === records, 'the journal to have them all');
  }
}

/** Checks that the lines come once and in order, and keeps none. */
async function receiveInOrder(port, records) {
  const server = createServer().listen(port, '127.0.0.1');
  afterTest(() => void server.close());
  const [socket] = await once(server, 'connection');
  let [due, rest] = [0, ''];
  for await (const chunk of socket) {
    const text = rest + chunk.toString('latin1');
    for (let end = text.indexOf('\n'); end >= 0; end = text.indexOf('\n', end + 1)) {
      if (Number(text.slice(end - 9, end)) !== due++) throw new Error(`record ${due - 1} is missing or out of order`);
    }
    if (due === records) return;
    rest = text.slice(text.lastIndexOf('\n') + 1);
  }
  throw new Error(`only ${due} of ${records} records arrived`);
}

async function report(gigabytes, files, drain, hinder?) {
  const port = await freePort();
  const first = await startKeelson(files(port));
  const allow = hinder?.(first.home);
  const { records, bytes } = await gather(first, port, Number(process.env.BACKLOG_GB ?? gigabytes) * 2 ** 30);
  const whileGathering = megabytes(first.pid);
  await first.kill();
  allow?.();

  const began = performance.now();
  const { pid } = await runKeelson(first.home);
  const ready = performance.now();
  await drain(records, first.home);
  const seconds = (performance.now() - ready) / 1000;
  return {
    backlog: `${records.toLocaleString('en')} records, ${(bytes / 2 ** 30).toFixed(2)} GB`,
    'ready after kill -9': `${Math.round(ready - began)} ms (goal: 5,000)`,
    drained: `${seconds.toFixed(1)} s, ${Math.round(records / seconds).toLocaleString('en')} records a second`,
    'peak memory': `${whileGathering} gathering, ${megabytes(pid)} draining (goal: 256)`,
  };
}

async function toPeer() {
  const outPort = await freePort();
  const files = (port) => ({
    'etc/syslog.input-in.cfg': { port, to: 'out' },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: outPort, format: 'rfc5424', 'buffer.max': '100GB' },
  });
  return report(5, files, (records) => receiveInOrder(outPort, records));
}

function intoSqlite() {
  const file = 'data/events/events.db';
  const files = (port) => ({
    'etc/syslog.input-in.cfg': { port },
    'etc/org.talend.eventlogging.agent.cfg': { 'agent.receiver.buffer.default': 'jms', 'agent.buffer.max': '100GB' },
    'etc/org.talend.eventlogging.server.cfg': {},
  });
  const drain = async (records, home) => {
    const ask = sqlite(home.path(file));
    await until(async () => (await ask('SELECT max(id) FROM events'))[0] >= records, 'the store', PATIENCE_MS);
    const [last] = await ask(`SELECT event ->> 'logMessage' FROM events WHERE id = ${records}`);
    if (Number(last.slice(-9)) !== records - 1) throw new Error(`the last row is not the last record: ${last}`);
  };
  // A folder in the place of its file keeps the store from opening.
  const hinder = (home) => {
    mkdirSync(home.path(file), { recursive: true });
    return () => rmdirSync(home.path(file));
  };
  return report(1, files, drain, hinder);
}

export default [
  { name: 'backlog', optional: true, report: toPeer },
  { name: 'backlog-sqlite', optional: true, report: intoSqlite },
];
