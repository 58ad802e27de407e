import { hash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import type { Database, Insertion, Rows } from './database.js';
import { pruneBlocks, storeBlock, type Block } from './text-blocks.js';

/** What is committed as one. */
export interface Change {
  rows?: Rows;
  markers?: readonly string[];
  /** The IDs of rows, in ascending order. */
  remove?: readonly number[];
  blocks?: readonly Block[];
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
const NOTHING: Insertion = { added: 0, clashes: [] };

/** Commits a lone change at once, and all that arrived meanwhile in the next transaction. */
export class Writer {
  private readonly waiting: Waiting[] = [];
  private isBusy = false;

  constructor(private readonly connect: () => Promise<Database>) {}

  commit(change: Change): Promise<Insertion> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ change, resolve, reject });
      if (!this.isBusy) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    this.isBusy = true;
    while (this.waiting.length > 0) {
      // Lets in the messages that came during the last transaction.
      await setImmediate();
      try {
        const database = await this.connect();
        await this.write(database, this.nextGroup());
      } catch (error) {
        for (const { reject } of this.waiting.splice(0)) reject(error);
      }
    }
    this.isBusy = false;
  }

  private nextGroup(): Waiting[] {
    let count = 0;
    for (let bytes = 0; count < this.waiting.length && bytes < TRANSACTION_BYTES; count++) {
      bytes += this.waiting[count].change.rows?.events.bytes.length ?? 0;
    }
    return this.waiting.splice(0, count);
  }

  private async write(database: Database, group: readonly Waiting[]): Promise<void> {
    try {
      const insertions = await database.transaction(() => apply(database, group));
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
    const { markers = [], remove = [], blocks = [] } = change;
    for (const marker of markers) {
      await query('INSERT INTO audit_markers VALUES ($1, $2) ON CONFLICT DO NOTHING', hash('sha256', marker), marker);
    }
    for (const block of blocks) await storeBlock(database, block);
    if (remove.length === 0) continue;
    await query(`DELETE FROM events WHERE id IN (SELECT value FROM ${dialect.list('$1')})`, remove);
    await pruneBlocks(database, remove[0], remove.at(-1)!);
    await database.reclaim();
  }
  return insertions;
}
