import type { DecodedBatch, DecodeOptions, Decoder } from 'keelson';
import type { Content } from './content.js';

export type NewDecoder = (options?: DecodeOptions) => Promise<Decoder>;

export interface Reading extends DecodeOptions {
  signal?: AbortSignal;
  /** Runs before the last record, which may lack its end, is taken to be whole. */
  beforeEnd?(this: void): Promise<void>;
}

/** The records of a file. A `DecodeError` follows the last good one. */
export async function* decoded(
  content: Content,
  newDecoder: NewDecoder,
  { signal, beforeEnd, ...options }: Reading,
): AsyncGenerator<DecodedBatch> {
  const decoder = await newDecoder({ ...options, lazy: true });
  for await (const chunk of content.chunks(options.from?.offset)) {
    signal?.throwIfAborted();
    yield* decoder.decode(chunk);
  }
  await beforeEnd?.();
  yield* decoder.end();
}
