// A thread of the store, with one connection. See thread.ts for the other end.
import { setImmediate } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import type { Access, Database, Parameter, Sql, Target } from './database.js';
import { release } from './release.js';
import { countEvents, getEvent, searchEvents } from './search.js';
import { eventsOf } from './heads.js';
import { markersAfter, rowsAfter, trailAfter } from './sweep.js';
import { buildBlocks, type Block } from './text-blocks.js';
import { Writer, bulkOf, type Change } from './writer.js';

export type Request = { id: number; name: keyof Operations; args: unknown[] } | { abort: number } | 'close';
export type Reply = { id: number; result?: unknown; error?: { name: string; message: string; code: unknown } };

const operations = {
  open: () => undefined,
  commit: (_: Sql, change: Change) => writer.commit(change).finally(() => bulkOf(change).forEach(release)),
  settledId: async () => (await connect()).settledId(),
  usedBytes: async () => (await connect()).usedBytes(),
  buildBlocks,
  getEvent,
  searchEvents,
  countEvents,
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
const writer = new Writer(connect);
const running = new Set<number>();
let connection: Promise<Database> | undefined;

async function open(): Promise<Database> {
  if (target.kind === 'sqlite') return (await import('./sqlite.js')).openSqlite(target, access);
  return (await import('./postgres.js')).openPostgres(target, access);
}

/** A snapshot is never opened again: it would be another one. */
async function connect(): Promise<Database> {
  const attempt = (connection ??= open());
  const forget = () => connection === attempt && (connection = undefined);
  const database = await attempt.catch((error: unknown) => {
    forget();
    throw error;
  });
  if (!database.isBroken || access === 'snapshot') return database;
  forget();
  return connect();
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
  return { dialect: database.dialect, joinedEvents: database.joinedEvents, query };
}

async function answer(id: number, name: keyof Operations, args: unknown[]): Promise<Reply> {
  running.add(id);
  try {
    const operation = operations[name] as (sql: Sql, ...args: unknown[]) => unknown;
    return { id, result: await operation(viewFor(await connect(), id), ...args) };
  } catch (error) {
    const { name, message, code } = error as NodeJS.ErrnoException;
    return { id, error: { name, message, code } };
  } finally {
    running.delete(id);
  }
}

function transferOf({ result }: Reply): ArrayBuffer[] {
  return Array.isArray(result)
    ? result.flatMap((item: Partial<Block>) =>
        item.filter instanceof Uint8Array ? [item.filter.buffer as ArrayBuffer] : [],
      )
    : [];
}

async function close(): Promise<void> {
  await connection?.then((database) => database.close()).catch(() => {});
  port.close();
}

port.on('message', (request: Request) => {
  if (request === 'close') void close();
  else if ('abort' in request) running.delete(request.abort);
  else void answer(request.id, request.name, request.args).then((reply) => port.postMessage(reply, transferOf(reply)));
});
