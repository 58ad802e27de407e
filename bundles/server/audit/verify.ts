import { Batch, type CommandCall, type ValueMap } from 'keelson';
import { verifyAudit, type AuditTrail, type VerifyingContainer } from 'keelson/audit';
import { TIME_FIELDS } from 'keelson/event';
import { textOf, type Target } from '../store/database.js';
import { rowsOf } from '../store/rows.js';
import { parseEvent } from '../store/stored-event.js';
import type { TrailRow } from '../sweep.js';
import { DEFAULT_URL, explainFailure, resolveTarget } from '../store/target.js';
import { Thread } from '../store/thread.js';

/** The verb `verify`. `--db` is a URL, or just the path of a SQLite file. */
export async function verifyDatabase(call: CommandCall): Promise<void> {
  const { db } = call.options;
  const [url, folder] =
    typeof db === 'string' ? [/^\w{2,}:/.test(db) ? db : `sqlite:${db}`, call.cwd] : [DEFAULT_URL, call.home];
  const files = { dependsOn: () => Promise.resolve(), log: { warn: call.print } };
  await verifyStore(await resolveTarget(files, url, folder), call);
}

export async function verifyStore(target: Target, call: CommandCall, container?: VerifyingContainer): Promise<void> {
  const snapshot = new Thread(target, 'snapshot');
  const { signal } = call;
  const explained = (error: unknown): never => {
    throw new Error(explainFailure(target, error), { cause: error });
  };
  const trail: AuditTrail = {
    async *events() {
      const pageAfter = (id: number) => snapshot.call('trailAfter', [id], { signal }).catch(explained);
      for (let page = await pageAfter(0); page; page = await pageAfter(page.next)) yield auditEventsOf(page.rows);
    },
    async *markers() {
      const pageAfter = (hash: string) => snapshot.call('markersAfter', [hash], { signal }).catch(explained);
      for (let page = await pageAfter(''); page.length > 0; page = await pageAfter(page.at(-1)![0]))
        yield page.map(([, marker]) => marker);
    },
  };
  try {
    await verifyAudit(trail, call, container);
  } finally {
    await snapshot.close();
  }
}

/**
 * A search goes by the other columns, so changing one would hide an event from it. Such an event gains a field that
 * says so, and then no longer fits its seal.
 */
function auditEventsOf(rows: readonly TrailRow[]): ValueMap[] {
  const audited = rows
    .map((row) => ({ row, event: parseEvent(row[4]) }))
    .filter(({ row, event }) => row[3] || event.audit === true);
  const keyFields = ['eventUUID', 'category', 'audit', ...TIME_FIELDS];
  const keysOf = (event: ValueMap) => Object.fromEntries(keyFields.map((name) => [name, event[name]]));
  const due = rowsOf(Batch.from(audited.map(({ event }) => keysOf(event))));
  return audited.map(({ row: [uuid, time, category, audit], event }, row) => {
    const agrees =
      uuid === textOf(due.uuids, row) &&
      category === textOf(due.categories, row) &&
      time === due.times[row] &&
      audit === due.audit[row];
    return agrees
      ? event
      : { ...event, customInfo: { ...Object(event.customInfo), storedAs: { uuid, time, category, audit } } };
  });
}
