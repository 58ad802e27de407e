// A message is one word of letters and digits, so that no protocol has to escape it and it can be found in any text.
import { randomBytes } from 'node:crypto';

/** Consecutive messages of about `bytes` each. */
export interface Run {
  first: number;
  count: number;
  bytes: number;
}

export function numbersOf({ first, count }: Run): number[] {
  return Array.from({ length: count }, (_, index) => first + index);
}

/** Their filling is random, or a compressed flood would fit into the buffers of a socket. */
export function messagesOf(run: Run): string[] {
  return numbersOf(run).map((number) => `check${number}x${randomBytes(run.bytes / 2).toString('hex')}z${run.bytes}e`);
}

/** The numbers of the messages that stand whole in a text. */
export function numbersIn(text: string): number[] {
  return [...text.matchAll(/check(\d+)x([\da-f]*)z(\d+)e/g)]
    .filter(([, , filling, bytes]) => filling.length === Number(bytes))
    .map(([, number]) => Number(number));
}
