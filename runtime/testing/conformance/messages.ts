// A message is one word of letters and digits, so that no protocol has to escape it and it can be found in any text.
import { randomBytes } from 'node:crypto';

/** Consecutive messages of about `bytes` each. */
export interface Run {
  first: number;
  count: number;
  bytes: number;
}

function numbersOf({ first, count }: Run): number[] {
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

/** Numbers the messages that are sent, and judges those that arrive. */
export class Tally {
  private next = 0;
  private readonly arrivals: number[] = [];
  private readonly seen = new Set<number>();

  issue(count: number, bytes = 50): Run {
    this.next += count;
    return { first: this.next - count, count, bytes };
  }

  note(numbers: readonly number[]): void {
    for (const number of numbers) {
      this.arrivals.push(number);
      this.seen.add(number);
    }
  }

  missing(runs: readonly Run[]): number {
    return runs.flatMap(numbersOf).filter((number) => !this.seen.has(number)).length;
  }

  /** Throws if a message of these runs has arrived twice. */
  expectOnce(runs: readonly Run[]): void {
    const arrived = this.arrivalsOf(runs);
    const repeats = arrived.length - new Set(arrived).size;
    if (repeats > 0) throw new Error(`${repeats} messages arrived twice`);
  }

  expectInOrder(runs: readonly Run[]): void {
    const arrived = this.arrivalsOf(runs);
    const late = arrived.findIndex((number, index) => number < arrived[index - 1]);
    if (late >= 0) throw new Error(`message ${arrived[late]} arrived after message ${arrived[late - 1]}`);
  }

  private arrivalsOf(runs: readonly Run[]): number[] {
    const wanted = new Set(runs.flatMap(numbersOf));
    return this.arrivals.filter((number) => wanted.has(number));
  }
}
