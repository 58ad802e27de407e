// Starts the programs that race, and reads what they use from Linux's /proc.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';

/** The program is not installed, so it sits the race out. */
export class Unavailable extends Error {}

export const settings = { profile: false, checks: true, command: undefined };
const CLOCK_TICKS = 100;

export function findProgram(name) {
  const folders = [...process.env.PATH.split(delimiter), '/usr/sbin'];
  const path = folders.map((folder) => join(folder, name)).find(existsSync);
  if (!path) throw new Unavailable(`${name} is not installed`);
  return path;
}

function cpuSecondsIn(statFile) {
  const [user, system] = readFileSync(statFile, 'utf8').split(') ')[1].split(' ').slice(11, 13).map(Number);
  return (user + system) / CLOCK_TICKS;
}

export function usageOf(pid) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  // A process that has just ended has no memory figures.
  const field = (name) => Number(new RegExp(`${name}:\\s+(\\d+)`).exec(status)?.[1] ?? 0);
  return {
    cpuSeconds: cpuSecondsIn(`/proc/${pid}/stat`),
    mainSeconds: cpuSecondsIn(`/proc/${pid}/task/${pid}/stat`),
    peakBytes: field('VmHWM') * 1024,
    residentBytes: field('VmRSS') * 1024,
    threads: field('Threads'),
  };
}

/** Starts the clock. The result of the function that it returns is what a race wants from a program. */
export function startClock(pid) {
  const [began, before] = [performance.now(), usageOf(pid)];
  return (ended = performance.now()) => {
    const { cpuSeconds, mainSeconds, peakBytes } = usageOf(pid);
    return {
      seconds: (ended - began) / 1000,
      cpuSeconds: cpuSeconds - before.cpuSeconds,
      mainSeconds: mainSeconds - before.mainSeconds,
      peakBytes,
    };
  };
}

/** The real command in a home of these files. */
export function startKeelson(files) {
  return startKeelsonIn(makeHome(files));
}

/** With --profile it leaves a .cpuprofile in the current folder. */
export async function startKeelsonIn(home) {
  const { profile, command } = settings;
  const running = await runKeelson(home, { nodeOptions: profile ? ['--cpu-prof'] : [], command });
  if (profile) afterTest(running.stop);
  return { ...running, home };
}

/** `configure(folder)` gives the text of the peer's configuration, and `args(file, folder)` its command line. */
export function startPeer(name, configure, args) {
  const program = findProgram(name);
  const home = makeHome();
  home.write('peer.conf', configure(home.root));
  const child = spawn(program, args(home.path('peer.conf'), home.root), { stdio: ['ignore', 'ignore', 'inherit'] });
  const exited = once(child, 'exit');
  afterTest(() => child.kill('SIGKILL') && exited);
  return { pid: child.pid, home };
}

const RSYSLOG_MEMORY_QUEUE =
  'queue.type="FixedArray" queue.size="100000" queue.workerThreads="2" queue.timeoutEnqueue="600000"';

/** rsyslog with large batches and two workers. `body` holds its modules, inputs and actions. */
export function startRsyslog(body, { disk = false, global = '', size = 'maxMessageSize="64k"' } = {}) {
  const queue = (folder) =>
    disk
      ? `queue.type="Disk" queue.filename="backlog" queue.spoolDirectory="${folder}" queue.maxFileSize="64m"`
      : RSYSLOG_MEMORY_QUEUE;
  const configure = (folder) => `
    global(workDirectory="${folder}" ${size} parser.escapeControlCharactersOnReceive="off" ${global})
    main_queue(${queue(folder)} queue.dequeueBatchSize="2048")
    ${body}\n`;
  return startPeer('rsyslogd', configure, (file, folder) => ['-n', '-f', file, '-i', join(folder, 'pid')]);
}

export function startSyslogNg(configure) {
  const args = (file, folder) => [
    '-F',
    '--no-caps',
    '-f',
    file,
    '-R',
    join(folder, 'persist'),
    '-p',
    join(folder, 'pid'),
    '-c',
    join(folder, 'ctl'),
  ];
  return startPeer('syslog-ng', (folder) => `@version: current\n${configure(folder)}\n`, args);
}

/** `sections` is a list of `[name, settings]`. */
export function startFluentBit(sections, parser) {
  const render = (list) =>
    list
      .map(
        ([name, keys]) =>
          `[${name}]\n${Object.entries(keys)
            .map(([key, value]) => `    ${key} ${String(value)}\n`)
            .join('')}`,
      )
      .join('');
  const parsers = makeHome({ parsers: render([['PARSER', parser]]) }).path('parsers');
  return startPeer(
    'fluent-bit',
    (folder) => render(sections(folder)),
    (file) => ['-q', '-R', parsers, '-c', file],
  );
}

/** The OpenTelemetry Collector with one pipeline for logs. JSON is YAML. */
export function startCollector(receivers, exporters) {
  const logs = { receivers: Object.keys(receivers), exporters: Object.keys(exporters) };
  const service = { pipelines: { logs }, telemetry: { logs: { level: 'error' }, metrics: { level: 'none' } } };
  const configure = () => JSON.stringify({ receivers, exporters, service });
  return startPeer('otelcol-contrib', configure, (file) => ['--config', `file:${file}`]);
}
