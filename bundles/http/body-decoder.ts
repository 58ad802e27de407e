import { DecodeError, HttpError, type Batch, type Decoder } from 'keelson';
import { decodeAll, joined, type DecodedBatch } from 'keelson/codec';
import { MAP_NAMES } from 'keelson/records';

/**
 * A request is decoded whole, and very small records take many times their size in memory.
 * @limit HTTP | Records in a request | {count} | It gets a 413.
 */
export const MAX_RECORDS = 100_000;
/**
 * Of the fields that get no column, as the batch measures them. They cost ten times that on their way.
 * @limit HTTP | Fields with rare names in a request | {bytes} | It gets a 413.
 */
const MAX_OVERFLOW_BYTES = 32 * 2 ** 20;
/** A large body is joined only into pieces of this size, which are freed one by one and leave no holes in memory. */
const PIECE_BYTES = 192 * 1024;
const [LF, CR, OPEN_MAP, CLOSE_MAP] = [0x0a, 0x0d, 0x7b, 0x7d];

export function tooManyRecords(): HttpError {
  return new HttpError(413, `the body has more than ${MAX_RECORDS} records; send them in several requests`);
}

/** The size of a body that may be decoded together with others: it is small, and has no array around its records. */
export function joinableBytes(chunks: readonly Buffer[]): number | undefined {
  const bytes = chunks.reduce((sum, { length }) => sum + length, 0);
  if (bytes === 0 || bytes > PIECE_BYTES || chunks[0][0] !== OPEN_MAP) return undefined;
  const tail = chunks[chunks.length - 1];
  let last = tail.length - 1;
  while (tail[last] === LF || tail[last] === CR) last--;
  return tail[last] === CLOSE_MAP ? bytes : undefined;
}

export interface JoinableBody {
  chunks: Buffer[];
  bytes: number;
}

export class BodyDecoder {
  constructor(
    private readonly decoder: Decoder,
    private readonly keepRaw: boolean,
  ) {}

  /** All the records of a body, or a 400 that says where it is wrong. It empties `chunks`. */
  decode(chunks: Buffer[]): Batch[] {
    const { decoder, keepRaw } = this;
    const batches: Batch[] = [];
    let overflowBytes = 0;
    const take = (decoded: Iterable<Batch>) => {
      for (const batch of decoded) {
        if (decoder.position.records > MAX_RECORDS) throw tooManyRecords();
        for (const level of ['top', ...MAP_NAMES] as const) overflowBytes += batch.overflow(level)?.byteSize ?? 0;
        if (overflowBytes > MAX_OVERFLOW_BYTES)
          throw new HttpError(413, 'the body has too many fields with names of their own; send it in several requests');
        // A plain batch, since a decoded one holds on to the undecoded bytes as well.
        batches.push(batch.withOrigin(undefined));
      }
    };
    try {
      decoder.restart({ keepRaw });
      for (let pieceBytes = PIECE_BYTES; chunks.length > 0;) {
        const before = batches.length;
        take(decoder.decode(takePiece(chunks, pieceBytes)));
        // A record that spans many pieces would be copied again and again.
        if (batches.length === before) pieceBytes = Infinity;
      }
      take(decoder.end());
      return batches;
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      throw new HttpError(400, error.message, { details: { line: error.line ?? null, column: error.column ?? null } });
    }
  }

  /** The records of all bodies, and how many each has. Nothing, if any of them would not be good by itself. */
  decodeTogether(bodies: readonly JoinableBody[]): { batches: Batch[]; counts: number[] } | undefined {
    let batches: DecodedBatch[];
    try {
      batches = decodeAll(this.decoder, joined(bodies.flatMap(({ chunks }) => chunks)), { keepRaw: this.keepRaw });
    } catch (error) {
      if (error instanceof DecodeError) return undefined;
      throw error;
    }
    const counts: number[] = [];
    let nextBody = 0;
    for (const batch of batches) {
      for (const offset of batch.offsets()) {
        // A record has run on into the next body.
        if (offset > nextBody) return undefined;
        if (offset === nextBody) nextBody += bodies[counts.push(0) - 1].bytes;
        counts[counts.length - 1]++;
      }
    }
    if (counts.length < bodies.length) return undefined;
    return { batches: batches.map((batch) => batch.withOrigin(undefined)), counts };
  }
}

function takePiece(chunks: Buffer[], pieceBytes: number): Buffer {
  let count = 0;
  for (let bytes = 0; count < chunks.length && bytes < pieceBytes; count++) bytes += chunks[count].length;
  return joined(chunks.splice(0, count));
}
