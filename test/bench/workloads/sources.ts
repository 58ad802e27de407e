// Events in through Forward, Splunk's collector or the journal, then the agent, and JSON lines out over TCP.
import { readdirSync, renameSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { eventTime, pack } from '../../forward/support.ts';
import { call } from '../../http/support.ts';
import { writeJournal } from '../../interop/peers/journal-files.ts';
import { makeHome } from '../../support/home.ts';
import { connectTo, freePort } from '../../support/network.ts';
import { keelsonFiles } from '../pipelines.ts';
import { findProgram, startClock, startKeelson } from '../programs.ts';
import { eventAt } from '../syslog-lines.ts';
import { checkEachOnce, receiver } from '../traffic.ts';

const RECORDS_EACH = 1000;

const each = (count, make) => Array.from({ length: count }, (_, number) => make(number));
const inGroups = (records, make) =>
  each(Math.ceil(records / RECORDS_EACH), (index) =>
    each(Math.min(RECORDS_EACH, records - index * RECORDS_EACH), (row) => make(index * RECORDS_EACH + row)),
  );

/** `arrange(prepared, port)` gives the input's settings, and what sends once the clock runs. */
function workload(name, pid, prepare, arrange, records = 500_000) {
  const keelson = async (trial) => {
    const port = await freePort();
    const { settings = { port }, send } = arrange(trial.prepared, port);
    const out = await receiver(trial.records);
    const { 'etc/syslog.input-in.cfg': _, ...files } = keelsonFiles(0, out.port, { json: true });
    const running = await startKeelson({ ...files, [`etc/${pid}-in.cfg`]: settings });
    const stopClock = startClock(running.pid);
    await send();
    const result = stopClock(await out.done);
    checkEachOnce(out.lines(), trial.records, (line) => {
      const { customInfo, logMessage } = JSON.parse(line);
      const number = Number(customInfo.NUMBER);
      if (logMessage !== eventAt(number).message) throw new Error(`changed: ${line}`);
      return number;
    });
    return result;
  };
  return { name, records, prepare, programs: { keelson } };
}

function entryAt(number) {
  const { time, host, app, pid, message } = eventAt(number);
  return [eventTime(Math.floor(time / 1000), (time % 1000) * 1e6), { message, host, app, pid, NUMBER: number }];
}

function forward(name, messagesOf) {
  const prepare = (records) => Buffer.concat(inGroups(records, entryAt).map(messagesOf));
  return workload(name, 'forward.input', prepare, (bytes, port) => ({
    send: async () => (await connectTo(port)).resume().write(bytes),
  }));
}

function splunk(name, eventOf) {
  const envelopeAt = (number) => {
    const { time, host, app, message } = eventAt(number);
    return JSON.stringify({ time: time / 1000, host, sourcetype: app, ...eventOf(message, number) });
  };
  const prepare = (records) => inGroups(records, envelopeAt).map((envelopes) => Buffer.from(envelopes.join('')));
  return workload(name, 'http.input', prepare, (all, port) => {
    const bodies = all.values();
    const client = async () => {
      for (const body of bodies) await call(`http://127.0.0.1:${port}/services/collector`, { body });
    };
    return { send: () => Promise.all(each(4, client)) };
  });
}

function journalEntryAt(number) {
  const { priority, host, app, pid, message } = eventAt(number);
  const process = { _PID: pid, _UID: 0, _GID: 0, _COMM: app, _EXE: `/usr/bin/${app}`, _SYSTEMD_UNIT: `${app}.service` };
  const machine = { _HOSTNAME: host, _MACHINE_ID: 'c'.repeat(32), _TRANSPORT: 'stdout' };
  return { MESSAGE: message, PRIORITY: priority % 8, SYSLOG_IDENTIFIER: app, ...process, ...machine, NUMBER: number };
}

export default [
  forward('forward-in', (entries) => pack(['app', pack(...entries), { chunk: 'c' }])),
  forward('forward-gzip', (entries) => pack(['app', gzipSync(pack(...entries)), { chunk: 'c', compressed: 'gzip' }])),
  forward('forward-lone', (entries) => pack(...entries.map((entry) => ['app', ...entry]))),
  splunk('splunk-in', (event, NUMBER) => ({ event, fields: { NUMBER } })),
  splunk('splunk-objects', (message, NUMBER) => ({ event: { message, NUMBER } })),
  // The CPU time leaves out journalctl's.
  workload(
    'journal-in',
    'journal.input',
    (records) => each(records, journalEntryAt),
    (entries) => {
      findProgram('journalctl');
      const { path } = makeHome({ 'read/empty': '' });
      writeJournal(path('written/a.journal'), entries);
      // The files that were rotated come first, and a.journal last.
      const [newest, ...older] = readdirSync(path('written')).sort();
      const send = () =>
        [...older, newest].forEach((name) => renameSync(path(`written/${name}`), path(`read/${name}`)));
      return { settings: { directory: path('read') }, send };
    },
    100_000,
  ),
];
