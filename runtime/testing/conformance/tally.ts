import { numbersOf, type Run } from './messages.js';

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
