import { messageOf } from '../common/errors.js';
import { decodeBatch } from '../records/batch-codec.js';
import type { Batch } from '../records/batch.js';
import type { Segment, StoredFrame } from './journal-format.js';
import type { JournalReader } from './journal-reader.js';

/** Keeps a batch's stored form well within the 32-bit lengths of a frame. */
const MAX_BATCH_BYTES = 512 * 2 ** 20;

export function checkSize({ byteSize }: Batch): void {
  if (byteSize <= MAX_BATCH_BYTES) return;
  throw new RangeError(`a batch of ${byteSize} bytes cannot be stored: the limit is ${MAX_BATCH_BYTES}`);
}

/** The batch in a frame. One that cannot be decoded is set aside, so that it holds up no other. */
export async function batchIn(frame: StoredFrame, segment: Segment, reader: JournalReader): Promise<Batch | undefined> {
  const [body] = frame.body;
  try {
    return decodeBatch(body);
  } catch (error) {
    await reader.setAside(segment, frame.endOffset - body.length, body, `cannot be decoded (${messageOf(error)})`);
    return undefined;
  }
}
