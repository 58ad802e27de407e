import type { Context, Decoder } from 'keelson';
import { withHeaderBytes, type DecodedBatch, type DecodeOptions, type StreamPosition } from 'keelson/codec';
import type { Content } from './content.js';

export type NewDecoder = (options?: DecodeOptions) => Promise<Decoder>;

export interface Reading extends DecodeOptions {
  signal?: AbortSignal;
  /** Runs before the last record, which may lack its end, is taken to be whole. */
  beforeEnd?(this: void): Promise<void>;
}

export const skipCounter = (ctx: Pick<Context, 'dropped'>) => (setting: string) => ctx.dropped(setting, 1);

/** The ledger knows only where a file's header stands. */
async function resumable(content: Content, position: StreamPosition | undefined) {
  const header = position?.header;
  return header ? withHeaderBytes(position, await content.read(header.offset, header.length)) : position;
}

/** The records of a file. A `DecodeError` follows the last good one. */
export async function* decoded(
  content: Content,
  newDecoder: NewDecoder,
  { signal, beforeEnd, ...options }: Reading,
): AsyncGenerator<DecodedBatch> {
  const decoder = await newDecoder({ ...options, from: await resumable(content, options.from), lazy: true });
  for await (const chunk of content.chunks(options.from?.offset)) {
    signal?.throwIfAborted();
    yield* decoder.decode(chunk);
  }
  await beforeEnd?.();
  yield* decoder.end();
}
