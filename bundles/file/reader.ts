import type { Batch, Stretch, TextRules } from 'keelson';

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
  read(stretch: Stretch): Promise<{ parts: Rows[]; ack(this: void): void }>;
}
