// Runs the real command under a cap on memory. The cap on time is the test's timeout.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, readFileSync, writeSync } from 'node:fs';
import { request } from 'node:http';
import { dirname } from 'node:path';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { createGzip } from 'node:zlib';
import { expect } from 'chai';
import { afterTest } from '../support/cleanup.ts';
import { bundle, makeHome } from '../support/home.ts';
import { KEELSON, runKeelson } from '../support/keelson.ts';
import { residentMegabytes } from '../support/resources.ts';
import { until } from '../support/waiting.ts';

export const [KB, MB, GB] = [2 ** 10, 2 ** 20, 2 ** 30];
const USUAL_CAP_MB = 256;
/** For the tests whose title ends in "at worst": their input is made to cost as much memory as the limits allow. */
const WORST_CASE_CAP_MB = 600;
/** Past this the process is killed, to spare the machine. */
const HARD_CAP_MB = 1500;

let capMb;

beforeEach(function () {
  capMb = this.currentTest.title.endsWith('at worst') ? WORST_CASE_CAP_MB : USUAL_CAP_MB;
});

/** Returns what checks the peak so far. */
function watch(pid) {
  let peak = 0;
  const look = () => {
    peak = Math.max(peak, residentMegabytes(pid).peak);
    if (peak > HARD_CAP_MB && residentMegabytes(pid).now > 0) process.kill(pid, 'SIGKILL');
  };
  const timer = setInterval(look, 10);
  afterTest(() => clearInterval(timer));
  return () => {
    look();
    clearInterval(timer);
    console.log(`      peak ${peak} MB`);
    expect(peak, 'peak memory in MB').to.be.below(capMb);
  };
}

/** A test for each row, which holds its title and then the arguments for `run`. */
export function eachCase(rows, run) {
  for (const [title, ...given] of rows) it(title, () => run(...given));
}

export const STORING = { 'etc/org.talend.eventlogging.agent.cfg': '', 'etc/org.talend.eventlogging.server.cfg': '' };

/** Gives `use` a running container, with a route `sink` that takes anything. Afterwards it must still be well. */
export async function withContainer(files, use) {
  const home = makeHome({ 'deploy/sink.ts': bundle('sink', `ctx.batchRoute('sink', () => {});`), ...files });
  const running = await runKeelson(home);
  const checkPeak = watch(running.pid);
  const total = async (id) => (await running.rows('route:list')).find((route) => route.id === id).total;
  const logs = (wanted) => until(() => running.output().includes(wanted), `${wanted} in the log`);
  await use({ ...running, home, total, logs, sunk: (count) => until(async () => (await total('sink')) >= count) });
  await running.client('bundle:list');
  checkPeak();
}

/** Runs one verb to its end. Gives its exit code, the number of lines on stdout, and the start of all that it printed. */
export async function capped(home, args, { input = '' } = {}) {
  const child = spawn(process.execPath, [KEELSON, args[0], '--home', home.root, ...args.slice(1)]);
  afterTest(() => child.kill('SIGKILL'));
  const checkPeak = watch(child.pid);
  child.stdin.on('error', () => {}).end(input);
  let [lines, start] = [0, ''];
  child.stdout.on('data', (chunk) => {
    for (let at = -1; (at = chunk.indexOf('\n', at + 1)) >= 0;) lines++;
    if (start.length < 2000) start += chunk.toString('utf8', 0, 2000);
  });
  const [errors, [code]] = await Promise.all([text(child.stderr), once(child, 'close')]);
  checkPeak();
  return { code, lines, printed: errors.slice(0, 4000) + start };
}

/** `unit` over and over, for about `size` bytes, between two other texts. */
export function* repeated(before, unit, size, after = '') {
  const unitBytes = Buffer.byteLength(unit);
  const block = Buffer.alloc(unitBytes * Math.ceil(MB / unitBytes), unit);
  yield Buffer.from(before);
  for (let left = size - (size % unitBytes); left > 0; left -= block.length) yield block.subarray(0, left);
  yield Buffer.from(after);
}

export const joined = (chunks) => Buffer.concat([...chunks]);
export const gzipped = (chunks, pack = createGzip) => buffer(Readable.from(chunks).pipe(pack({ level: 1 })));
export const numbered = (count, make, separator = ',') =>
  Array.from({ length: count }, (_, n) => make(n)).join(separator);

export function writeChunks(path, chunks) {
  mkdirSync(dirname(path), { recursive: true });
  const file = openSync(path, 'w');
  for (const chunk of typeof chunks === 'string' || Buffer.isBuffer(chunks) ? [Buffer.from(chunks)] : chunks)
    writeSync(file, chunk);
  closeSync(file);
  return path;
}

export const example = (name) => readFileSync(new URL(`../../etc/examples/${name}`, import.meta.url), 'utf8');

/** The status and the answer as one text. */
export async function post(port, body, options = {}) {
  const sent = request({ host: '127.0.0.1', port, method: 'POST', agent: false, ...options }).on('error', () => {});
  if (typeof body === 'string' || Buffer.isBuffer(body)) sent.end(body);
  else Readable.from(body).pipe(sent);
  const [response] = await once(sent, 'response');
  const answer = `${response.statusCode} ${await text(response)}`;
  sent.destroy();
  return answer;
}

export async function send(socket, chunks) {
  for (const chunk of chunks) if (!socket.write(chunk)) await once(socket, 'drain');
}
