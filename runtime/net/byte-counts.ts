// The hosts count records. Bytes are known only to the component that reads or writes them.
import type { Context } from '../container/context.js';
import type { Counter, Labels } from '../routing/meters.js';

type Counting = Pick<Context, 'counter'>;

/** The counter of the bytes that an input has read. */
export function bytesIn({ counter }: Counting, labels?: Labels): Counter {
  return counter('input_bytes_total', 'Bytes that a component has read from its sources.', labels);
}

/** The counter of the bytes that an output has written. */
export function bytesOut({ counter }: Counting, labels?: Labels): Counter {
  return counter('output_bytes_total', 'Bytes that a component has sent, before compression and with repeats.', labels);
}
