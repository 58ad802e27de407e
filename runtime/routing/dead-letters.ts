import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { codeOf, messageOf, userFramesOf } from '../common/errors.js';
import { counted } from '../common/words.js';
import { Batch } from '../records/batch.js';
import { decodeFields, type CorruptRecord } from '../records/columns/lazy-column.js';
import { numberedOrigin } from '../records/origin.js';
import { RecordStore } from '../storage/record-store.js';
import type { StorageLog } from '../storage/storage-log.js';
import { isCancelled } from './collected-file.js';
import { ARRIVED, type Itinerary, type Position } from './itinerary.js';
import type { Failure, Plan } from './route.js';

/** What is kept with a dead letter: where it failed, and why. */
export interface DeadLetterNote extends Position {
  readonly reason: string;
  /** Where in the user's code it was thrown. */
  readonly frames: readonly string[];
  /** ISO 8601. */
  readonly time: string;
}

/** No route has this ID. No later version of any route could take such a record, so its replay fails at once. */
export const UNDECODABLE: Position = { route: 'decode:corrupt', ahead: ARRIVED };
/** The source in the origin of a letter that had none of its own. */
export const DEAD_LETTERS = 'dead-letters';

/** @limit Delivery | Dead letters | {bytes} | A failing route slows its senders until you replay or purge them. */
const MAX_BYTES = 2 ** 30;
const MAX_REASON_LENGTH = 2000;
/** Mapping a stack trace to its source takes long, so only the first few reasons of a batch get one. */
const TRACED_RUNS = 16;
const LOG_EVERY_MS = 5000;

/** The records that a route failed on, each with its reason and the routes that were still ahead. */
export class DeadLetters {
  private readonly lastLogged = new Map<string, number>();

  private constructor(
    readonly store: RecordStore<DeadLetterNote>,
    readonly log: StorageLog,
  ) {}

  static async open(dataFolder: string, log: StorageLog): Promise<DeadLetters> {
    return new DeadLetters(await RecordStore.open(join(dataFolder, 'dead-letters'), { log, maxBytes: MAX_BYTES }), log);
  }

  /** Resolves when the failed rows are safe. One that cannot be decoded is stored as its bytes. */
  async add(lazy: Batch, failures: readonly Failure[], position: Position): Promise<void> {
    const known = withKnownRoutes(position, lazy.select(failures.map(({ row }) => row)));
    const { batch, corrupt } = decodeFields(lazy);
    const sound = failures.filter(({ row }) => !corrupt.has(row));
    const faults = failures.flatMap(({ row }) => corrupt.get(row) ?? []);
    await Promise.all([this.writeCorrupt(faults), this.write(batch, sound, known)]);
  }

  addAll(batch: Batch, error: unknown, position: Position): Promise<void> {
    const failures = Array.from({ length: batch.length }, (_, row) => ({ row, error }));
    return this.add(batch, failures, position);
  }

  /** Decodes every field and returns the sound rows. The others are safe once what this adds to `writes` resolves. */
  takeCorrupt(lazy: Batch, writes: Promise<void>[]): Batch {
    const { batch, corrupt } = decodeFields(lazy);
    if (corrupt.size === 0) return batch;
    const rows = [...corrupt.keys()].filter((row) => !isCancelled(batch, row)).sort((a, b) => a - b);
    writes.push(this.writeCorrupt(rows.map((row) => corrupt.get(row)!)));
    return batch.filter((row) => !corrupt.has(row));
  }

  private writeCorrupt(faults: readonly CorruptRecord[]): Promise<void> {
    const letters = Batch.from(faults.map(({ raw, message }) => ({ raw, decodingError: message })));
    const failures = faults.map((error, row) => ({ row, error }));
    return this.write(letters, failures, UNDECODABLE);
  }

  private async write(batch: Batch, failures: readonly Failure[], position: Position): Promise<void> {
    if (failures.length === 0) return;
    const time = new Date().toISOString();
    const runs: { reason: string; error: unknown; rows: number[] }[] = [];
    for (const { row, error } of failures) {
      const last = runs.at(-1);
      const reason = last && last.error === error ? last.reason : messageOf(error).slice(0, MAX_REASON_LENGTH);
      if (last?.reason === reason) last.rows.push(row);
      else runs.push({ reason, error, rows: [row] });
    }
    this.logNowAndThen(position.route, failures.length, runs[0].error);
    await Promise.all(
      runs.map(({ reason, error, rows }, index) =>
        this.store.add(withOwnIdentity(batch, rows), {
          ...position,
          reason,
          frames: index < TRACED_RUNS ? userFramesOf(error) : [],
          time,
        }),
      ),
    );
  }

  private logNowAndThen(route: string, count: number, error: unknown): void {
    const now = Date.now();
    if (now - (this.lastLogged.get(route) ?? 0) < LOG_EVERY_MS) return;
    this.lastLogged.set(route, now);
    // The message stays with the dead letter, since it may quote the record.
    const kind = codeOf(error) ?? (error instanceof Error ? error.name : 'a throw');
    const cause = [kind, ...userFramesOf(error).slice(0, 1)].join(' ');
    this.log.warn(`${counted(count, 'record')} failed at route ${route} (see dlq:list): ${cause}`);
  }
}

/** The rows keep their origin, unless one shares its position with a row that went on and may get the same UUID. */
function withOwnIdentity(batch: Batch, rows: readonly number[]): Batch {
  const letters = batch.select(rows);
  const positions = batch.origin?.positions;
  const isAlone = (row: number) => positions![row] !== positions![row - 1] && positions![row] !== positions![row + 1];
  if (positions && rows.every(isAlone)) return letters;
  return letters.withOrigin(numberedOrigin(DEAD_LETTERS, randomUUID(), 0, rows.length));
}

/** Notes what the plan says of the records as they are by now, so that a replay can tell an edit from their changes. */
function withKnownRoutes(position: Position, failed: Batch): Position {
  const { choice } = position;
  if (typeof choice?.plan !== 'function') return position;
  const known = partsOf(choice.plan as Plan, failed).flatMap(([, { via }]) => via);
  return { ...position, choice: { ...choice, known } };
}

/** None if the plan cannot read the records, which may be why they failed. */
export function partsOf(plan: Plan, batch: Batch): (readonly [Batch, Itinerary])[] {
  try {
    return [...plan(batch)];
  } catch {
    return [];
  }
}
