// A thread of the store, with one connection. See thread.ts for the other end.
import { setImmediate } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { Connection, Writer, bulkOf, type Change } from './writer.js';
import {
  release,
  type Access,
  type Database,
  type Insertion,
  type Parameter,
  type Sql,
  type Target,
} from './database.js';
import { isWorthKeeping, type Run } from './fresh-rows.js';
import { countEvents, histogramOf } from '../search/count.js';
import { eventsAround, eventsStored, getEvent, newestId, searchEvents } from '../search/search.js';
import { eventsOf } from './heads.js';
import { markersAfter, rowsAfter, trailAfter } from '../sweep.js';
import { BlockBuilder, buildSummaries, type Block } from '../search/text-blocks.js';

export type Request = { id: number; name: keyof Operations; args: unknown[] } | { abort: number } | 'close';
export type Reply = { id: number; result?: unknown; error?: { name: string; message: string; code: unknown } };

const operations = {
  open: () => undefined,
  commit,
  usedBytes: async () => (await connection.open()).usedBytes(),
  settledId: (sql: Sql) => sql.settledId(),
  buildBlocks,
  buildSummaries,
  getEvent,
  newestId,
  searchEvents,
  eventsAround,
  eventsStored,
  countEvents,
  histogramOf,
  rowsAfter,
  eventsOf,
  trailAfter,
  markersAfter,
};
export type Operations = typeof operations;

/** How long one call may keep the thread from the others, and from hearing of an abort. */
const TURN_MS = 5;

const { target, access } = workerData as { target: Target; access: Access };
const port = parentPort!;
const connection = new Connection(target, access);
/** SQLite lets one connection write at a time. */
const connections = target.kind === 'sqlite' ? [connection] : [connection, new Connection(target, access)];
const writer = new Writer(connections);
/** What a builder holds may not be true of the database that a later connection reaches. */
const builders = new WeakMap<Database, BlockBuilder>();
const running = new Set<number>();

async function buildBlocks(sql: Sql, runs: readonly Run[]): Promise<Block[]> {
  const database = await connection.open();
  if (!builders.has(database)) builders.set(database, new BlockBuilder());
  return builders.get(database)!.build(sql, runs);
}

/** Hands the events back if their text filters can be built from them. */
async function commit(_: Sql, change: Change): Promise<Insertion & { run: Run | undefined }> {
  let run: Run | undefined;
  try {
    const insertion = await writer.commit(change);
    const [{ firstId }, { rows }] = [insertion, change];
    if (firstId !== undefined && rows && isWorthKeeping(rows))
      run = { firstId, events: rows.events, times: rows.times };
    return { ...insertion, run };
  } finally {
    for (const bytes of bulkOf(change)) if (bytes !== run?.events.bytes) release(bytes);
  }
}

/** The database as one call sees it: its statements take turns with those of others, and end with an abort. */
function viewFor(database: Database, id: number): Sql {
  let turnEnds = performance.now() + TURN_MS;
  const query: Sql['query'] = async <Row extends unknown[]>(statement: string, ...parameters: Parameter[]) => {
    if (performance.now() > turnEnds) {
      await setImmediate();
      turnEnds = performance.now() + TURN_MS;
    }
    if (!running.has(id)) throw new Error('aborted');
    return database.query<Row>(statement, ...parameters);
  };
  return { dialect: database.dialect, joinedEvents: database.joinedEvents, settledId: database.settledId, query };
}

async function answer(id: number, name: keyof Operations, args: unknown[]): Promise<Reply> {
  running.add(id);
  try {
    const operation = operations[name] as (sql: Sql, ...args: unknown[]) => unknown;
    return { id, result: await operation(viewFor(await connection.open(), id), ...args) };
  } catch (error) {
    const { name, message, code } = error as NodeJS.ErrnoException;
    return { id, error: { name, message, code } };
  } finally {
    running.delete(id);
  }
}

/** The large buffers among the results: the filters of blocks, and the events of a run. */
function transferOf({ result }: Reply): ArrayBuffer[] {
  return ([result].flat() as ((Partial<Block> & { run?: Run }) | undefined)[])
    .map((item) => item?.run?.events.bytes ?? item?.filter)
    .flatMap((bytes) => (bytes instanceof Uint8Array ? [bytes.buffer as ArrayBuffer] : []));
}

async function close(): Promise<void> {
  await Promise.all(connections.map((one) => one.close()));
  port.close();
}

port.on('message', (request: Request) => {
  if (request === 'close') void close();
  else if ('abort' in request) running.delete(request.abort);
  else void answer(request.id, request.name, request.args).then((reply) => port.postMessage(reply, transferOf(reply)));
});
