import { messagesOf, type Run } from './messages.js';
import type { Sink } from './probe.js';
import { Rig } from './rig.js';
import type { InputSubject, Send } from './subject.js';
import { Offer, confirmedRuns, expectBoundedMemory, floodOf, flowThrough } from './traffic.js';

/** Runs an input through the conformance suite, and resolves with the names of the checks. It rejects at the first fault. */
export function checkInput(subject: InputSubject): Promise<string[]> {
  return Rig.run(subject, async (rig) => {
    const checks = new InputChecks(subject, rig);
    await rig.deploy({ ...(await subject.settings(rig.bench)), to: 'conformance' satisfies Sink });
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
    private readonly rig: Rig,
  ) {}

  async connect(): Promise<void> {
    const { bench, container } = this.rig;
    const over = new AbortController();
    void container.ended.then(() => over.abort());
    this.connection = { over, send: await this.subject.connect({ ...bench, signal: over.signal }) };
  }

  /** Nothing is lost, doubled or reordered by an edit or new code, also while messages wait downstream. */
  async reload(): Promise<void> {
    const { rig } = this;
    await flowThrough(rig, this.send, [
      () => rig.edit({ category: 'edited' }),
      () => rig.reload(),
      async () => {
        await rig.container.ask('holdSink', true);
        await this.someWait();
        await rig.reload();
        await rig.reload();
        await rig.container.ask('holdSink', false);
      },
    ]);
  }

  /** While nothing is taken downstream, it slows its sender or counts what it drops, and its memory stays bounded. */
  async backPressure(): Promise<void> {
    const { rig } = this;
    const runs = floodOf(rig);
    let offers: Offer[] = [];
    await rig.container.ask('holdSink', true);
    await expectBoundedMemory(
      rig,
      () => (offers = runs.map((run) => new Offer(run, this.send))),
      () => confirmedRuns(offers).length,
    );
    await rig.reload();
    await rig.container.ask('holdSink', false);
    if (this.subject.slowsSenders ?? true) await rig.arrival(runs);
    else {
      await rig.until(async () => {
        const unaccounted = rig.tally.missing(runs) - (await rig.container.ask('dropped'));
        return unaccounted > 0 && `${unaccounted} messages neither arrived nor were counted as dropped`;
      });
    }
    await rig.within(Promise.all(offers.map(({ answered }) => answered)), 'its sender was not let go');
    rig.tally.expectOnce(runs);
  }

  /** What it confirmed survives `kill -9`, though nothing downstream had taken it. */
  async acknowledgement(): Promise<void> {
    const { rig } = this;
    const offer = await this.offerHeld();
    await rig.watch(offer.answered);
    await rig.kill();
    await this.startAgain();
    if (this.subject.acknowledges ?? true) await rig.arrival(confirmedRuns([offer]), 'acknowledged messages');
  }

  /** A stop in the midst of traffic is prompt, and loses and doubles nothing. A removal leaves nothing open. */
  async stop(): Promise<void> {
    const { rig } = this;
    const offers = [await this.offerHeld()];
    const stopping = rig.stop();
    // Without acknowledgements, a sender cannot know whether it came too late.
    if (this.subject.acknowledges ?? true) offers.push(new Offer(rig.tally.issue(100), this.send));
    await stopping;
    await this.startAgain();
    await rig.arrival(confirmedRuns(offers));
    rig.tally.expectOnce(offers.map(({ run }) => run));
    this.connection.over.abort();
    await rig.remove();
  }

  private async offerHeld(): Promise<Offer> {
    await this.rig.container.ask('holdSink', true);
    const offer = new Offer(this.rig.tally.issue(100), this.send);
    await this.someWait();
    return offer;
  }

  private someWait(): Promise<void> {
    return this.rig.until(async () => (await this.rig.container.ask('waitingAtSink')) === 0 && 'it yields nothing');
  }

  private async startAgain(): Promise<void> {
    await this.rig.start();
    await this.connect();
    await flowThrough(this.rig, this.send, []);
  }
}
