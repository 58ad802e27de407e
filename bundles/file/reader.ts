import type { Batch, Stretch } from 'keelson';

export const FAULT_FIELD = 'decodingError';

/** Some rows, and the byte at which each starts in its file. */
export interface Rows {
  batch: Batch;
  positions: Float64Array;
  /** How many of them have a `decodingError`. */
  flagged: number;
}

/** Takes the complete records of a stretch. */
export interface RecordReader {
  read(stretch: Stretch): Promise<{ parts: Rows[]; ack(this: void): void }>;
}
