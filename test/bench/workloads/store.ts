// Syslog over TCP, through the agent and the server, into a database. Keelson's clock runs until every event is
// committed and its text filter is built. CPU seconds include those of PostgreSQL.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { makeHome } from '../../support/home.ts';
import { connectTo, freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';
import { startClock, startRsyslog } from '../programs.ts';
import { postgres, startStoring } from '../stores.ts';
import { checkJson, eventAt, syslogBytes } from '../syslog-lines.ts';
import { checkEachOnce } from '../traffic.ts';

const CHECKED_AT_ONCE = 50_000;

async function checkTable(ask, select, records, check) {
  const numbers = [];
  for (let id = 0; id <= records; id += CHECKED_AT_ONCE) {
    for (const text of await ask(`${select} WHERE id > ${id} AND id <= ${id + CHECKED_AT_ONCE}`))
      numbers.push(check(text));
  }
  checkEachOnce(numbers, records, Number);
}

async function timed(pid, database, work) {
  const [stopClock, before] = [startClock(pid), database?.cpuSeconds() ?? 0];
  await work();
  const result = stopClock();
  return { ...result, cpuSeconds: result.cpuSeconds + (database?.cpuSeconds() ?? 0) - before };
}

async function keelson({ records, prepared }, database?) {
  const { pid, socket, holds, ask } = await startStoring(database);
  const result = await timed(pid, database, () => {
    socket.write(prepared);
    return holds(records);
  });
  await checkTable(ask, 'SELECT event FROM events', records, (json) => checkJson(json));
  return result;
}

async function bareInserts({ records }) {
  const args = [join(import.meta.dirname, '../bare-inserts.ts'), makeHome().path('bare.db'), String(records)];
  return JSON.parse((await promisify(execFile)(process.execPath, [...process.execArgv, ...args])).stdout);
}

/** The columns that ompgsql's own template fills, with no index but the key. It commits 2,048 rows at a time. */
async function rsyslog({ records, prepared }) {
  const [database, port] = [await postgres(), await freePort()];
  const { server, ask } = database;
  await ask(`CREATE TABLE SystemEvents (id serial PRIMARY KEY, ReceivedAt timestamp, DeviceReportedTime timestamp,
    Facility smallint, Priority smallint, FromHost varchar(60), Message text, InfoUnitID int, SysLogTag varchar(60))`);
  const { pid } = startRsyslog(`
    module(load="imptcp" threads="1")
    module(load="ompgsql")
    input(type="imptcp" address="127.0.0.1" port="${port}")
    action(type="ompgsql" server="127.0.0.1" port="${server.port}" db="postgres" user="${server.user}" pass="${server.password}")`);
  const socket = await until(() => connectTo(port), 'rsyslog to listen');
  const reaches = (what) =>
    until(async () => Number((await ask(`SELECT ${what} FROM SystemEvents`))[0]) >= records, what, 600_000);
  const result = await timed(pid, database, async () => {
    socket.write(prepared);
    await reaches('max(id)');
    await reaches('count(*)');
  });
  await checkTable(ask, 'SELECT Message FROM SystemEvents', records, (message) => {
    const number = Number(/^#(\d+)/.exec(message)[1]);
    if (message !== eventAt(number).message) throw new Error(`this was not sent: ${message}`);
    return number;
  });
  return result;
}

export default [
  {
    name: 'sqlite',
    target: { peer: 'bare inserts', ratio: 0.5 },
    prepare: syslogBytes,
    programs: { keelson: (trial) => keelson(trial), 'bare inserts': bareInserts },
  },
  {
    name: 'postgres',
    records: 500_000,
    target: { peer: 'rsyslog', ratio: 3 },
    prepare: syslogBytes,
    programs: { keelson: async (trial) => keelson(trial, await postgres()), rsyslog },
  },
];
