// Run by the workload `sqlite`: the same events, ready made, inserted into the same schema with nothing else to do.
// The same settings and syncs apply, and the text filters are not built.
import { Batch } from 'keelson';
import { uuidsFor } from 'keelson/event';
import { Column } from 'keelson/records';
import { openSqlite } from '#bundles/server/store/sqlite.js';
import { usageOf } from './programs.ts';
import { eventAt } from './syslog-lines.ts';

const [path, records] = [process.argv[2], Number(process.argv[3])];
const PER_STATEMENT = 100;
const PER_TRANSACTION = 5000;

function valuesFrom(first, count) {
  const now = new Date().toISOString();
  const uuids: Column = uuidsFor(Batch.blank(count));
  return Array.from({ length: count }, (_, row) => {
    const { priority, time, host, app, pid, message } = eventAt(first + row);
    const event = {
      logTimestamp: new Date(time).toISOString(),
      severity: 'INFO',
      logMessage: message,
      category: 'system',
      eventUUID: uuids.get(row),
      agentId: 'agent1',
      agentTimestamp: now,
      audit: false,
      serverTimestamp: now,
      logSource: { 'host.name': host, 'app.name': app, 'process.id': pid },
      customInfo: { 'syslog.facility': priority >> 3, 'syslog.severity': priority & 7 },
    };
    return [event.eventUUID, time * 1000, Date.now() * 1000, event.category, 0, JSON.stringify(event)];
  });
}

const database = openSqlite({ kind: 'sqlite', path }, 'write');
const result = { seconds: 0, cpuSeconds: 0 };
for (let first = 0; first < records; first += PER_TRANSACTION) {
  const rows = valuesFrom(first, Math.min(PER_TRANSACTION, records - first));
  const statements = [];
  for (let at = 0; at < rows.length; at += PER_STATEMENT) {
    const some = rows.slice(at, at + PER_STATEMENT);
    const places = some.map(() => '(?, ?, ?, ?, ?, ?)').join();
    statements.push([
      `INSERT INTO events (uuid, time, stored, category, audit, event) VALUES ${places}`,
      ...some.flat(),
    ]);
  }
  const [began, cpu] = [performance.now(), process.cpuUsage()];
  await database.transaction(async () => {
    for (const statement of statements) await database.query(...statement);
  });
  const { user, system } = process.cpuUsage(cpu);
  result.seconds += (performance.now() - began) / 1000;
  result.cpuSeconds += (user + system) / 1e6;
}
const [[count]] = await database.query('SELECT count(*) FROM events');
if (count !== records) throw new Error(`${String(count)} of ${records} rows were inserted`);
console.log(JSON.stringify({ ...result, peakBytes: usageOf(process.pid).peakBytes }));
