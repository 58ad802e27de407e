import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { Value } from '../records/value.js';
import type { Charset } from '../codec/charset.js';
import { isPacked, unpacked } from './archives.js';
import { Content, factsOf } from './content.js';

/** What the follower must know of a file's text. A `Charset` or a `LineSplitter` will do. */
export type TextRules = Pick<Charset, 'unit' | 'objectionTo'>;

/** How much of a file is read at a time. From about 1 MB on, Node keeps its text outside the heap, which costs more. */
export const CHUNK_BYTES = 960 * 1024;

/** Earlier bytes that a reader needs in order to go on. They may be a record, so a checkpoint holds only their place. */
export interface Header {
  offset: number;
  bytes: Buffer;
}

/**
 * The bytes of one file from the first that has not been taken. The reader takes the whole records at their start, and
 * gets the rest again with whatever follows. It must take something once the rest has outgrown its limit for a record.
 *
 * After a crash, what was not acknowledged comes again with the same generation and offsets. It may be cut elsewhere,
 * but `idle`, `ended` and `sequel` recur at the same places, so a reader that depends on the bytes alone makes the same
 * records.
 */
export interface Stretch {
  /** The name under which the file is followed. A rotation does not change it. */
  readonly path: string;
  /** Names the content, wherever it is moved or copied. A truncated file gets a new one. */
  readonly generation: string;
  /** Where `bytes` start in the file. */
  readonly offset: number;
  /** They never change. */
  readonly bytes: Buffer;
  /** The file's first two bytes, and the two before `offset`. Fewer where it has none. */
  readonly opening: Buffer;
  readonly before: Buffer;
  /** When the file was last written to, in milliseconds since 1970. */
  readonly modified: number;
  /** What came with the last `take`. */
  readonly state: Value | undefined;
  readonly header?: Header;
  /** Nothing was added for `idleMs`, or the file has ended: a record that waits for more lines is complete. */
  readonly idle: boolean;
  /** The file was rotated away, or is read once: its last line needs no line end. */
  readonly ended: boolean;
  /** With `ended`: the start of the file that took this one's place, where the last record may go on. */
  readonly sequel?: Stretch;
  /**
   * Consumes `count` bytes, at most once and before the next stretch is asked for. The result moves the checkpoint
   * there, with `state` (plain JSON): call it when the records are safe, in the order of taking.
   */
  take(count: number, state?: Value, header?: Header): () => void;
}

export async function* readStretches(path: string, charset?: TextRules): AsyncGenerator<Stretch> {
  const stats = await stat(path, { bigint: true });
  if (stats.isDirectory()) throw new Error(`${path} is a folder`);
  const { identity, size, modified } = factsOf(stats);
  const content = charset && size > 0 && !isPacked(path) ? await Content.open(path, identity) : undefined;
  let length = Infinity;
  try {
    if (content) length = await content.textEnd(0, size, charset!.unit);
  } finally {
    await content?.close();
  }
  if (length === 0) return;
  const file = createReadStream(path, { highWaterMark: CHUNK_BYTES, end: length - 1 });
  const chunks: AsyncIterable<Buffer> = isPacked(path) ? unpacked(path, file) : file;
  const none: Buffer = Buffer.alloc(0);
  const place = { offset: 0, bytes: none, opening: none, before: none, state: undefined as Value | undefined };
  const take = (count: number, state?: Value, header?: Header) => {
    place.before = lastTwo(place.before, place.bytes.subarray(0, count));
    Object.assign(place, { offset: place.offset + count, bytes: place.bytes.subarray(count), state, header });
    return () => {};
  };
  const stretch = (ended: boolean) => ({
    ...place,
    path,
    generation: '',
    modified,
    idle: ended,
    ended,
    take,
  });
  for await (const chunk of chunks) {
    place.bytes = Buffer.concat([place.bytes, chunk]);
    if (place.offset === 0) place.opening = openingOf(place.bytes, charset);
    yield stretch(false);
  }
  if (place.bytes.length > 0) yield stretch(true);
}

/** What a stretch shows of a file that starts so. It throws if that cannot be text in the charset. */
export function openingOf(start: Buffer, charset: TextRules | undefined): Buffer {
  const objection = charset?.objectionTo(start);
  if (objection) throw new Error(objection);
  return detached(start.subarray(0, 2));
}

export function lastTwo(earlier: Buffer, later: Buffer): Buffer {
  return detached(Buffer.concat([earlier, later.subarray(-2)]).subarray(-2));
}

/** A copy that keeps no larger buffer alive. */
export function detached(bytes: Buffer): Buffer {
  const copy = Buffer.alloc(bytes.length);
  copy.set(bytes);
  return copy;
}
