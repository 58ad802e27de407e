import { hash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { storeSummary, type NewSummary } from '../search/summaries.js';
import { pruneBlocks, storeBlock, type Block } from '../search/text-blocks.js';
import type { Access, Database, Insertion, Rows, Target } from './database.js';

/** What is committed as one. */
export interface Change {
  rows?: Rows;
  markers?: readonly string[];
  /** The IDs of rows, in ascending order. */
  remove?: readonly number[];
  blocks?: readonly Block[];
  summaries?: readonly NewSummary[];
}

/** The large buffers of a change, which pass between threads without a copy. */
export function bulkOf({ rows, blocks = [] }: Change): Uint8Array[] {
  const cells = rows ? [rows.events, rows.uuids, rows.categories] : [];
  return [...cells.map(({ bytes }) => bytes), ...blocks.map(({ filter }) => filter)];
}

/** An error that trying again will not cure, since the database refuses one of the rows. */
export class RowsRefused extends Error {
  override name = 'RowsRefused';
}

interface Waiting {
  change: Change;
  resolve(this: void, insertion: Insertion): void;
  reject(this: void, error: unknown): void;
}

/** Less than senders keep in flight, so that they prepare the next transaction while this one is written. */
const TRANSACTION_BYTES = 3 * 2 ** 20;
const ALONE_MS = 60_000;
const NOTHING: Insertion = { added: 0, clashes: [] };

/**
 * Commits a lone change at once, and all that arrived meanwhile in the next transaction. Given two connections, it
 * fills that transaction while the last one waits for the disk. They still commit in order.
 */
export class Writer {
  private readonly waiting: Waiting[] = [];
  /** The last to be used comes first, so a second connection is opened only under load. */
  private readonly idle: Connection[];
  private busy = 0;
  private aloneUntil = 0;
  private isFilling = false;
  private committing: Promise<unknown> | undefined;

  constructor(connections: readonly Connection[]) {
    this.idle = [...connections];
  }

  commit(change: Change): Promise<Insertion> {
    return new Promise((resolve, reject) => {
      // Blocks go first: the next ones are not begun until these are stored.
      this.waiting[change.blocks ? 'unshift' : 'push']({ change, resolve, reject });
      this.advance();
    });
  }

  private advance(): void {
    if (this.isFilling || this.waiting.length === 0 || this.idle.length === 0) return;
    if (this.busy > 0 && performance.now() < this.aloneUntil) return;
    this.isFilling = true;
    void this.writeNextGroup(this.idle.shift()!);
  }

  private async writeNextGroup(connection: Connection): Promise<void> {
    let isFilling = true;
    const letNextBegin = () => {
      if (isFilling) this.isFilling = isFilling = false;
      this.advance();
    };
    const isSecond = this.busy++ > 0;
    let database: Database | undefined;
    try {
      // Lets in the messages that came during the last transaction.
      await setImmediate();
      database = await connection.open();
      await this.write(database, this.nextGroup(), letNextBegin);
    } catch (error) {
      // A database may have no room for a second connection, and the first is enough.
      if (isSecond && !database) this.aloneUntil = performance.now() + ALONE_MS;
      else for (const { reject } of this.waiting.splice(0)) reject(error);
    }
    this.busy--;
    this.idle[database ? 'unshift' : 'push'](connection);
    letNextBegin();
  }

  private nextGroup(): Waiting[] {
    let count = 0;
    for (let bytes = 0; count < this.waiting.length && bytes < TRANSACTION_BYTES; count++) {
      bytes += this.waiting[count].change.rows?.events.bytes.length ?? 0;
    }
    return this.waiting.splice(0, count);
  }

  private async write(database: Database, group: readonly Waiting[], onFilled?: () => void): Promise<void> {
    const earlier = this.committing;
    const transaction: Promise<Insertion[]> = database.transaction(async () => {
      const insertions = await apply(database, group);
      await earlier;
      this.committing = transaction;
      onFilled?.();
      return insertions;
    });
    try {
      const insertions = await transaction.finally(
        () => this.committing === transaction && (this.committing = undefined),
      );
      for (const { change, resolve } of group) resolve(change.rows ? insertions.shift()! : NOTHING);
    } catch (error) {
      if (!database.blamesRows(error)) {
        for (const { reject } of group) reject(error);
        throw error;
      }
      if (group.length === 1) return group[0].reject(new RowsRefused((error as Error).message));
      for (const one of group) await this.write(database, [one]).catch(() => {});
    }
  }
}

async function apply(database: Database, group: readonly Waiting[]): Promise<Insertion[]> {
  const { query, dialect } = database;
  const parts = group.flatMap(({ change }) => change.rows ?? []);
  const insertions = parts.length > 0 ? await database.insert(parts) : [];
  for (const { change } of group) {
    const { markers = [], remove = [], blocks = [], summaries = [] } = change;
    for (const marker of markers) {
      await query('INSERT INTO audit_markers VALUES ($1, $2) ON CONFLICT DO NOTHING', hash('sha256', marker), marker);
    }
    for (const block of blocks) await storeBlock(database, block);
    for (const summary of summaries) await storeSummary(database, summary);
    if (remove.length === 0) continue;
    await query(`DELETE FROM events WHERE id IN (SELECT value FROM ${dialect.list('$1')})`, remove);
    await pruneBlocks(database, remove[0], remove.at(-1)!);
    await database.reclaim();
  }
  return insertions;
}

/** Connects when it is first needed, and again once the connection is lost. */
export class Connection {
  private attempt: Promise<Database> | undefined;

  constructor(
    private readonly target: Target,
    private readonly access: Access,
  ) {}

  /** A snapshot is never opened again: it would be another one. */
  async open(): Promise<Database> {
    const attempt = (this.attempt ??= this.connect());
    const forget = () => this.attempt === attempt && (this.attempt = undefined);
    const database = await attempt.catch((error: unknown) => {
      forget();
      throw error;
    });
    if (!database.isBroken || this.access === 'snapshot') return database;
    forget();
    return this.open();
  }

  async close(): Promise<void> {
    await this.attempt?.then((database) => database.close()).catch(() => {});
  }

  private async connect(): Promise<Database> {
    const { target, access } = this;
    if (target.kind === 'sqlite') return (await import('./sqlite.js')).openSqlite(target, access);
    return (await import('./postgres.js')).openPostgres(target, access);
  }
}
