import { messagesOf, type Run } from './messages.js';
import type { Sink } from './probe.js';
import { Harness } from './harness.js';
import type { InputSubject, Send } from './subject.js';
import { Offer, confirmedRuns, expectBoundedMemory, floodOf, flowThrough } from './traffic.js';

/** Runs an input through the conformance suite, and resolves with the names of the checks. It rejects at the first fault. */
export function checkInput(subject: InputSubject): Promise<string[]> {
  return Harness.run(subject, async (harness) => {
    const checks = new InputChecks(subject, harness);
    await harness.deploy({ ...(await subject.settings(harness.bench)), to: 'conformance' satisfies Sink });
    await checks.connect();
    return {
      reload: () => checks.reload(),
      'back-pressure': () => checks.backPressure(),
      acknowledgement: () => checks.acknowledgement(),
      stop: () => checks.stop(),
    };
  });
}

class InputChecks {
  private connection!: { send: Send; over: AbortController };
  private readonly send = async (run: Run) => this.connection.send(messagesOf(run));

  constructor(
    private readonly subject: InputSubject,
    private readonly harness: Harness,
  ) {}

  async connect(): Promise<void> {
    const { bench, container } = this.harness;
    const over = new AbortController();
    void container.ended.then(() => over.abort());
    this.connection = { over, send: await this.subject.connect({ ...bench, signal: over.signal }) };
  }

  /** Nothing is lost, doubled or reordered by an edit or new code, also while messages wait downstream. */
  async reload(): Promise<void> {
    const { harness } = this;
    await flowThrough(harness, this.send, [
      () => harness.edit({ category: 'edited' }),
      () => harness.reload(),
      async () => {
        await harness.container.ask('holdSink', true);
        await this.someWait();
        await harness.reload();
        await harness.reload();
        await harness.container.ask('holdSink', false);
      },
    ]);
  }

  /** While nothing is taken downstream, it slows its sender or counts what it drops, and its memory stays bounded. */
  async backPressure(): Promise<void> {
    const { harness } = this;
    const runs = floodOf(harness);
    let offers: Offer[] = [];
    await harness.container.ask('holdSink', true);
    await expectBoundedMemory(
      harness,
      () => (offers = runs.map((run) => new Offer(run, this.send))),
      () => confirmedRuns(offers).length,
    );
    await harness.reload();
    await harness.container.ask('holdSink', false);
    if (this.subject.slowsSenders ?? true) await harness.arrival(runs);
    else {
      await harness.until(async () => {
        const unaccounted = harness.tally.missing(runs) - (await harness.container.ask('dropped'));
        return unaccounted > 0 && `${unaccounted} messages neither arrived nor were counted as dropped`;
      });
    }
    await harness.within(Promise.all(offers.map(({ answered }) => answered)), 'its sender was not let go');
    harness.tally.expectOnce(runs);
  }

  /** What it confirmed survives `kill -9`, though nothing downstream had taken it. */
  async acknowledgement(): Promise<void> {
    const { harness } = this;
    const offer = await this.offerHeld();
    await harness.watch(offer.answered);
    await harness.kill();
    await this.startAgain();
    if (this.subject.acknowledges ?? true) await harness.arrival(confirmedRuns([offer]), 'acknowledged messages');
  }

  /** A stop in the midst of traffic is prompt, and loses and doubles nothing. A removal leaves nothing open. */
  async stop(): Promise<void> {
    const { harness } = this;
    const offers = [await this.offerHeld()];
    const stopping = harness.stop();
    // Without acknowledgements, a sender cannot know whether it came too late.
    if (this.subject.acknowledges ?? true) offers.push(new Offer(harness.tally.issue(100), this.send));
    await stopping;
    await this.startAgain();
    await harness.arrival(confirmedRuns(offers));
    harness.tally.expectOnce(offers.map(({ run }) => run));
    this.connection.over.abort();
    await harness.remove();
  }

  private async offerHeld(): Promise<Offer> {
    await this.harness.container.ask('holdSink', true);
    const offer = new Offer(this.harness.tally.issue(100), this.send);
    await this.someWait();
    return offer;
  }

  private someWait(): Promise<void> {
    return this.harness.until(
      async () => (await this.harness.container.ask('waitingAtSink')) === 0 && 'it yields nothing',
    );
  }

  private async startAgain(): Promise<void> {
    await this.harness.start();
    await this.connect();
    await flowThrough(this.harness, this.send, []);
  }
}
