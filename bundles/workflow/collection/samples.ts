// Whether a file that has another name, size or time is still the same one. Reading all of each file a second time
// would cost too much, so a few stretches of it stand for the whole.
import type { Content } from './content.js';
import { digestOf } from '../format-settings.js';

export interface Samples {
  /** Of the content that they were spread over. */
  size: number;
  digest: string;
}

const SAMPLE_BYTES = 4096;
const SAMPLE_COUNT = 16;

/** Of the first `size` bytes, from their very start to their very end. */
export async function samplesOf(content: Content, size = content.size): Promise<Samples> {
  const offsetOf = (index: number) => Math.floor((index * (size - SAMPLE_BYTES)) / (SAMPLE_COUNT - 1));
  const reads =
    size <= SAMPLE_COUNT * SAMPLE_BYTES
      ? [content.read(0, size)]
      : Array.from({ length: SAMPLE_COUNT }, (_, index) => content.read(offsetOf(index), SAMPLE_BYTES));
  return { size, digest: digestOf(Buffer.concat(await Promise.all(reads))) };
}

/** True of a file that was only touched, or has grown. */
export async function startsWith(content: Content, earlier: Samples | undefined): Promise<boolean> {
  return earlier !== undefined && (await samplesOf(content, earlier.size)).digest === earlier.digest;
}
