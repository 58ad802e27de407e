import { createReadStream } from 'node:fs';
import { Batch } from '../records/batch.js';
import { spellOutStrayBytes } from './charset.js';
import {
  DecodeError,
  decodeAll,
  useDecoder,
  type DecodeOptions,
  type DecodedBatch,
  type Decoder,
  type FormatHost,
} from './format.js';

/** Below these sizes, copying a batch into a shared one costs less than routing it alone. */
const SMALL_ROWS = 16;
const SMALL_BYTES = 32 * 1024;

/**
 * Joins neighbouring small batches, as they come from senders of one event at a time. Each result lists the parts that
 * it was made from, for their acknowledgements. Joined rows have no origin.
 */
export function gatherSmall<Part extends { batch: Batch }>(parts: readonly Part[]): { batch: Batch; parts: Part[] }[] {
  const runs: Part[][] = [];
  let open = false;
  for (const part of parts) {
    const small = part.batch.length < SMALL_ROWS && part.batch.byteSize < SMALL_BYTES;
    if (small && open) runs.at(-1)!.push(part);
    else runs.push([part]);
    open = small;
  }
  return runs.map((run) => ({
    batch: run.length === 1 ? run[0].batch : Batch.from(run.flatMap(({ batch }) => batch.records())),
    parts: run,
  }));
}

/**
 * Decodes texts that lie end to end in one go, which costs far less than one by one. Nothing, unless each is one good
 * record. `starts` says where each begins.
 */
export function decodeTogether(
  decoder: Decoder,
  texts: Buffer,
  starts: readonly number[],
  options: DecodeOptions,
): DecodedBatch[] | undefined {
  const batches = attempt(decoder, texts, options);
  if (typeof batches === 'string') return undefined;
  let row = 0;
  const areInPlace = batches.every((batch) => batch.offsets().every((offset) => offset === starts[row++]));
  return areInPlace && row === starts.length ? batches : undefined;
}

/** `decodeAll`, or the message of its `DecodeError`. */
function attempt(decoder: Decoder, bytes: Buffer, options: DecodeOptions): DecodedBatch[] | string {
  try {
    return decodeAll(decoder, bytes, options);
  } catch (error) {
    if (error instanceof DecodeError) return error.message;
    throw error;
  }
}

/**
 * One row for each of these lines, in order. To refuse a bad one would make its sender repeat it for ever, so it is kept
 * as `logMessage`, with a `decodingError`.
 */
export function decodeEach(
  decoder: Decoder,
  lines: Buffer,
  starts: readonly number[],
  options: DecodeOptions,
): Batch[] {
  const all = starts.length === 0 ? [] : decodeTogether(decoder, lines, starts, options);
  if (all) return all;
  const records = starts.map((start, row) => {
    const bytes = lines.subarray(start, (starts[row + 1] ?? lines.length) - 1);
    const one = attempt(decoder, bytes, options);
    if (typeof one !== 'string' && one.length === 1 && one[0].length === 1) return { batch: one[0] };
    const decodingError = typeof one === 'string' ? one : 'expected one record in { }';
    return { batch: Batch.from([{ logMessage: spellOutStrayBytes(bytes).toString(), decodingError }]) };
  });
  return gatherSmall(records).map(({ batch }) => batch);
}

/** Copies only if there are several. */
export function joined(chunks: readonly Buffer[]): Buffer {
  return chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
}

/** The `read` of an input that takes JSON: one file stands for what it would receive. */
export async function* readJsonFile(host: FormatHost, path: string): AsyncIterable<Batch> {
  const { charset, 'keep.raw': keepRaw } = host.config;
  const decoder = await (await useDecoder(host, 'json', { charset }))({ keepRaw: keepRaw === true });
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) yield* decoder.decode(chunk);
  yield* decoder.end();
}
