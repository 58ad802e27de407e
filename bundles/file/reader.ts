import type { Batch } from 'keelson';
import type { Stretch, TextRules } from 'keelson/files';
import { Column } from 'keelson/records';
import type { Clock } from 'keelson/time';
import type { Records } from './framing.js';

export const FAULT_FIELD = 'decodingError';

/** Some rows, and the byte at which each starts in its file. */
export interface Rows {
  batch: Batch;
  positions: Float64Array;
  /** How many of them have a `decodingError`. */
  flagged: number;
  /** The place and the cause of the first, for the log. The column may hold a record's own field of that name. */
  firstFault?: string;
}

/** Takes the complete records of a stretch. */
export interface RecordReader {
  /** A binary format has none. */
  readonly charset: TextRules | undefined;
  /** Set if its positions are no byte offsets, so that they are never compared with another reader's. */
  readonly numbering?: string;
  read(stretch: Stretch): Promise<{ parts: Rows[]; ack(this: void): void }>;
}

/** Makes a row of each record, and adds to their `faults`. */
export interface FieldSource {
  batchOf(records: Records, modified: number, clock: Clock): Batch | Promise<Batch>;
}

export function withFaults(
  { batch, positions }: Pick<Rows, 'batch' | 'positions'>,
  faults: ReadonlyMap<number, string>,
  placeOf: (row: number) => string,
): Rows {
  if (faults.size === 0) return { batch, positions, flagged: 0 };
  const messages = Array.from<string | undefined>({ length: batch.length });
  for (const [row, fault] of faults) messages[row] = `${placeOf(row)}: ${fault}`;
  const firstFault = messages.find(Boolean);
  return { batch: batch.fill(FAULT_FIELD, Column.of(messages)), positions, flagged: faults.size, firstFault };
}
