// parse: an application's log, a regex with five groups and a date pattern, JSON lines out over TCP.
// tail-plain, tail-cri and tail-docker: the same messages as plain lines and as container logs, with no pattern.
// big-file and many-files report the memory, descriptors and idle cost of following.
import assert from 'node:assert/strict';
import { appendFileSync, mkdirSync, readFileSync, readdirSync, renameSync } from 'node:fs';
import { appendFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { afterTest } from '../../support/cleanup.ts';
import { makeHome } from '../../support/home.ts';
import { freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';
import { startClock, startFluentBit, startKeelson, startRsyslog, usageOf } from '../programs.ts';
import { eventAt } from '../syslog-lines.ts';
import { checkEachOnce, receiver } from '../traffic.ts';

const PATTERN = String.raw`^(?<logTimestamp>\S+ \S+) (?<severity>\w+) \[(?<thread>[^\]]*)\] (?<logger>[^:]+): (?<logMessage>.*)$`;
const SEVERITIES = ['FATAL', 'FATAL', 'FATAL', 'ERROR', 'WARN', 'INFO', 'INFO', 'DEBUG'];

export function recordAt(number) {
  const { priority, time, app, pid, message } = eventAt(number);
  return {
    logTimestamp: new Date(time).toISOString(),
    severity: SEVERITIES[priority % 8],
    thread: `worker-${Number(pid) % 64}`,
    logger: `com.example.${app}.Service`,
    logMessage: message,
  };
}

function lineAt(number) {
  const { logTimestamp, severity, thread, logger, logMessage } = recordAt(number);
  const time = logTimestamp.slice(0, -1).replace('T', ' ').replace('.', ',');
  return `${time} ${severity} [${thread}] ${logger}: ${logMessage}\n`;
}

export function logBytes(from, to, line = lineAt) {
  const chunks = [];
  for (let first = from; first < to; first += 10_000) {
    const length = Math.min(10_000, to - first);
    chunks.push(Buffer.from(Array.from({ length }, (_, index) => line(first + index)).join('')));
  }
  return Buffer.concat(chunks);
}

/** The peers are not asked to convert the time. */
function check(line, withTime) {
  const record = JSON.parse(line);
  const number = Number.parseInt(record.logMessage.slice(1));
  for (const [name, value] of Object.entries(recordAt(number))) {
    if (withTime || name !== 'logTimestamp') assert.equal(record[name], value);
  }
  return number;
}

const PARSING = { pattern: PATTERN, 'time.format': 'yyyy-MM-dd HH:mm:ss,SSS', 'time.zone': 'UTC' };

function keelson(path, port, settings: object = PARSING) {
  return startKeelson({
    'etc/file.tail-app.cfg': { path, ...settings, to: 'out' },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', port, format: 'json' },
  });
}

export function rsyslog(path, port) {
  return startRsyslog(String.raw`
    module(load="imfile")
    module(load="mmnormalize")
    input(type="imfile" file="${path}" tag="app")
    template(name="line" type="string" string="%$!%\n")
    action(type="mmnormalize" useRawMsg="on"
      rule=["rule=:%date:word% %time:word% %severity:word% [%thread:char-to:]%] %logger:char-to:\\x3a%: %logMessage:rest%"])
    action(type="omfwd" target="127.0.0.1" port="${port}" protocol="tcp" template="line")`);
}

function fluentBit(path, port) {
  const sizes = { buffer_chunk_size: '1M', buffer_max_size: '1M', mem_buf_limit: '64M' };
  const sections = () => [
    ['SERVICE', { flush: 0.1 }],
    ['INPUT', { name: 'tail', path, read_from_head: 'on', parser: 'app', ...sizes }],
    ['OUTPUT', { name: 'tcp', match: '*', host: '127.0.0.1', port, format: 'json_lines' }],
  ];
  const time = { time_key: 'logTimestamp', time_format: '%Y-%m-%d %H:%M:%S,%L' };
  return startFluentBit(sections, { name: 'app', format: 'regex', regex: PATTERN, ...time });
}

/** The first line shows that the program is ready. The clock runs from the write of all the others. */
export const parseWith =
  (start, checkLine = (line) => check(line, start === keelson), firstLine = lineAt(0)) =>
  async ({ records, prepared }) => {
    const path = makeHome({ 'app.log': firstLine }).path('app.log');
    const out = await receiver(records);
    const { pid } = await start(path, out.port);
    await until(() => !out.lines().next().done, 'the first record');
    const stopClock = startClock(pid);
    await appendFile(path, prepared);
    const result = stopClock(await out.done);
    checkEachOnce(out.lines(), records, checkLine);
    return result;
  };

const WRAPPINGS = {
  plain: (text) => text,
  cri: (text, time) => `${time} stdout F ${text}`,
  docker: (text, time) => JSON.stringify({ log: `${text}\n`, stream: 'stdout', time }),
};

function tailWorkload([name, wrap]) {
  const wrapped = (number) => {
    const { logMessage, logTimestamp } = recordAt(number);
    return `${wrap(logMessage, logTimestamp.replace('Z', '000123Z'))}\n`;
  };
  const start = (path, port) => keelson(path, port, { container: name !== 'plain' });
  const checkLine = (line) => {
    const { logMessage } = JSON.parse(line);
    const number = Number.parseInt(logMessage.slice(1));
    assert.equal(logMessage, recordAt(number).logMessage);
    return number;
  };
  return {
    name: `tail-${name}`,
    prepare: (records) => logBytes(1, records, wrapped),
    programs: { keelson: parseWith(start, checkLine, wrapped(0)) },
  };
}

/** A receiver that keeps nothing. */
async function counter() {
  const sink = { port: await freePort(), lines: 0, lastAt: 0 };
  const server = createServer((socket) => {
    afterTest(() => socket.destroy());
    socket.on('error', () => {});
    socket.on('data', (chunk) => {
      for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) sink.lines++;
      sink.lastAt = performance.now();
    });
  }).listen(sink.port, '127.0.0.1');
  afterTest(() => void server.close());
  return sink;
}

const megabytes = (bytes) => `${Math.round(bytes / 2 ** 20)} MB`;

async function bigFile() {
  const home = makeHome();
  const block = logBytes(0, 100_000);
  const blocks = Math.ceil((5 * 2 ** 30) / block.length);
  for (let count = 0; count < blocks; count++) appendFileSync(home.path('next'), block);
  const sink = await counter();
  const { pid } = await keelson(home.path('app.log'), sink.port);
  const stopClock = startClock(pid);
  renameSync(home.path('next'), home.path('app.log'));
  await until(() => sink.lines >= blocks * 100_000, 'all records', 600_000);
  assert.equal(sink.lines, blocks * 100_000);
  const { seconds, peakBytes } = stopClock(sink.lastAt);
  return {
    '5 GB': `${seconds.toFixed(1)} s, ${Math.round(sink.lines / seconds).toLocaleString('en')} records/s`,
    'peak memory': megabytes(peakBytes),
  };
}

async function manyFiles() {
  const [files, linesEach, idleSeconds] = [5000, 20, 20];
  const home = makeHome();
  const pathOf = (file) => home.path(`logs/${file}.log`);
  mkdirSync(home.path('logs'));
  const append = (file, count) => appendFileSync(pathOf(file), logBytes(file * count, (file + 1) * count));
  for (let file = 0; file < files; file++) append(file, linesEach);
  const sink = await counter();
  const began = performance.now();
  const { pid } = await keelson(pathOf('*'), sink.port);
  await until(() => sink.lines === files * linesEach, 'all records');
  const firstPass = sink.lastAt - began;

  const waits = [];
  for (let file = 0; file < files; file += 25) {
    await delay(10);
    const [before, sentAt] = [sink.lines, performance.now()];
    append(file, 1);
    await until(() => sink.lines > before, 'a lone line');
    waits.push(sink.lastAt - sentAt);
  }
  waits.sort((a, b) => a - b);

  await delay(5000);
  const stopClock = startClock(pid);
  await delay(idleSeconds * 1000);
  const descriptors = readdirSync(`/proc/${pid}/fdinfo`);
  const watches = descriptors.flatMap(
    (fd) => readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'utf8').match(/^inotify/gm) ?? [],
  );
  return {
    'start and first pass over 5,000 files': `${(firstPass / 1000).toFixed(2)} s`,
    'a lone line': `median ${waits[100].toFixed(1)} ms, 99th percentile ${waits[198].toFixed(1)} ms`,
    idle: `${((100 * stopClock().cpuSeconds) / idleSeconds).toFixed(1)}% of a core`,
    'descriptors, inotify watches': `${descriptors.length}, ${watches.length}`,
    'peak memory': megabytes(usageOf(pid).peakBytes),
  };
}

export default [
  {
    name: 'parse',
    target: { peer: 'rsyslog', ratio: 5 },
    prepare: (records) => logBytes(1, records),
    programs: { keelson: parseWith(keelson), rsyslog: parseWith(rsyslog), 'fluent-bit': parseWith(fluentBit) },
  },
  ...Object.entries(WRAPPINGS).map(tailWorkload),
  { name: 'big-file', optional: true, report: bigFile },
  { name: 'many-files', optional: true, report: manyFiles },
];
