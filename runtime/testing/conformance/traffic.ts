// The loads that the checks of inputs and outputs share.
import { setTimeout as delay } from 'node:timers/promises';
import type { Run } from './messages.js';
import type { Harness } from './harness.js';

const MIB = 2 ** 20;
const FLOOD = { runs: 64, count: 64, bytes: 16 * 1024 };
/** Of a flood of 64 MiB. */
const MAX_RETAINED_BYTES = 48 * MIB;
/** Few enough for the buffer of a UDP socket. */
const MAX_UNDER_WAY = 100;

/** Messages that were handed over, and whether the other side has confirmed them so far. */
export class Offer {
  confirmed = false;
  readonly answered: Promise<unknown>;

  constructor(
    readonly run: Run,
    send: (run: Run) => Promise<unknown>,
  ) {
    this.answered = send(run).then(() => (this.confirmed = true));
    this.answered.catch(() => {});
  }
}

export function confirmedRuns(offers: readonly Offer[]): Run[] {
  return offers.filter(({ confirmed }) => confirmed).map(({ run }) => run);
}

/** Sends without a break while each step is taken, and then expects every message once and in order. */
export async function flowThrough(
  harness: Harness,
  send: (run: Run) => Promise<unknown>,
  steps: readonly (() => Promise<unknown>)[],
): Promise<void> {
  const runs: Run[] = [];
  const state = { flowing: true };
  const sendNext = async () => {
    runs.push(harness.tally.issue(10));
    await harness.within(send(runs.at(-1)!), 'messages were not confirmed');
  };
  const flow = async () => {
    while (state.flowing) {
      if (harness.tally.missing(runs) < MAX_UNDER_WAY) await sendNext();
      await delay(2);
    }
  };
  const takeSteps = async () => {
    for (const step of steps) {
      await harness.arrival([...runs]);
      await step();
    }
  };
  await Promise.all([flow(), takeSteps()].map((work) => work.finally(() => (state.flowing = false))));
  // Whatever comes twice has come before this does.
  await sendNext();
  await harness.arrival(runs);
  harness.tally.expectOnce(runs);
  harness.tally.expectInOrder(runs);
}

export function floodOf(harness: Harness): Run[] {
  return Array.from({ length: FLOOD.runs }, () => harness.tally.issue(FLOOD.count, FLOOD.bytes));
}

/** Calls `flood`, and watches the container until its memory and `progress` stand still. */
export async function expectBoundedMemory(harness: Harness, flood: () => void, progress: () => number): Promise<void> {
  const before = await harness.container.ask('retainedBytes');
  flood();
  for (let [retained, done] = [-MIB, -1]; ;) {
    await harness.watch();
    const now = (await harness.container.ask('retainedBytes')) - before;
    if (now > MAX_RETAINED_BYTES) throw new Error(`it holds ${Math.round(now / MIB)} MiB that it cannot pass on`);
    if (now - retained < MIB && progress() === done) return;
    [retained, done] = [now, progress()];
  }
}
