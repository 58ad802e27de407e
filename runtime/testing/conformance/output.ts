import { numbersIn, type Run } from './messages.js';
import { Rig } from './rig.js';
import type { Destination, OutputSubject } from './subject.js';
import { Offer, confirmedRuns, expectBoundedMemory, floodOf, flowThrough } from './traffic.js';
import { openValve } from './valve.js';

/** How many parts of a flood are unconfirmed at a time, as with an input's window. */
const WINDOW = 4;

/**
 * Runs an output through the conformance suite, and resolves with the names of the checks. It rejects at the first
 * fault. Back-pressure needs a destination that can stall, and an outage one that can be cut off.
 */
export function checkOutput(subject: OutputSubject): Promise<string[]> {
  return Rig.run(subject, async (rig) => {
    const made = await subject.destination(rig.bench, (text) => rig.tally.note(numbersIn(text)));
    const destination = typeof made === 'number' ? await openValve(rig.bench, made) : (made ?? undefined);
    // Without a buffer, a send is confirmed when the output's own write is.
    await rig.deploy({ ...(await subject.settings(rig.bench)), buffer: 'none' });
    const { routes } = (await rig.container.ask('component', subject.cfg))!;
    const checks = new OutputChecks(
      subject,
      rig,
      destination,
      routes.find((id) => !id.includes(':'))!,
    );
    return {
      reload: () => checks.reload(),
      ...(destination && { 'back-pressure': () => checks.backPressure() }),
      ...(destination?.cut && { outage: () => checks.outage() }),
      acknowledgement: () => checks.acknowledgement(),
      stop: () => checks.stop(),
    };
  });
}

class OutputChecks {
  private readonly send = (run: Run) => this.rig.container.ask('send', this.route, run);

  constructor(
    private readonly subject: OutputSubject,
    private readonly rig: Rig,
    private readonly destination: Destination | undefined,
    private readonly route: string,
  ) {}

  /** Nothing is lost, doubled or reordered by an edit or new code, also while the destination is slow to answer. */
  async reload(): Promise<void> {
    const { rig, destination } = this;
    await flowThrough(rig, this.send, [
      () => rig.edit({ buffer: 'memory' }),
      () => rig.reload(),
      () => rig.edit({ buffer: 'none' }),
      async () => {
        await destination?.stall();
        await rig.reload();
        await destination?.resume();
      },
    ]);
  }

  /** While the destination takes nothing, its writes stop resolving and its memory stays bounded. */
  async backPressure(): Promise<void> {
    const { rig, destination } = this;
    const runs = floodOf(rig);
    const waiting = [...runs];
    const feed = async () => {
      for (let run; (run = waiting.shift());) await this.send(run);
    };
    let fed = Promise.resolve<unknown>(undefined);
    await destination?.stall();
    await expectBoundedMemory(
      rig,
      () => void (fed = Promise.all(Array.from({ length: WINDOW }, feed))).catch(() => {}),
      () => waiting.length,
    );
    if (waiting.length === 0) throw new Error('its writes went on resolving while the destination took nothing');
    await destination?.resume();
    await rig.arrival(runs);
    await rig.within(fed, 'its writes did not resolve again');
    rig.tally.expectOnce(runs);
  }

  /** It outlasts a destination that is down, also through a reload, and sends again what was not confirmed. */
  async outage(): Promise<void> {
    const { rig, destination } = this;
    const offer = await this.offerStalled();
    await destination?.cut?.();
    await rig.watch(offer.answered);
    await rig.reload();
    const meanwhile = new Offer(rig.tally.issue(100), this.send);
    await rig.watch(meanwhile.answered);
    await destination?.resume();
    await rig.within(Promise.all([offer.answered, meanwhile.answered]), 'its writes did not resolve');
    if (this.subject.acknowledges ?? true) await rig.arrival([offer.run]);
    await rig.arrival([meanwhile.run]);
  }

  /** What it confirmed survives `kill -9` and the loss of all that the destination had not taken. */
  async acknowledgement(): Promise<void> {
    const { rig, destination } = this;
    const offer = await this.offerStalled();
    await rig.kill();
    await destination?.cut?.();
    await rig.start();
    await destination?.resume();
    if (this.subject.acknowledges ?? true) await rig.arrival(confirmedRuns([offer]), 'acknowledged messages');
    await flowThrough(rig, this.send, []);
  }

  /** A stop does not wait for a stalled destination, and loses nothing. A removal leaves nothing open. */
  async stop(): Promise<void> {
    const { rig, destination } = this;
    await rig.edit({ buffer: 'memory' });
    const offer = await this.offerStalled();
    await rig.stop();
    await destination?.resume();
    await rig.start();
    await rig.arrival([offer.run]);
    await flowThrough(rig, this.send, []);
    await rig.remove();
  }

  private async offerStalled(): Promise<Offer> {
    await this.destination?.stall();
    const offer = new Offer(this.rig.tally.issue(100), this.send);
    if (this.destination) await this.rig.watch(offer.answered);
    else await this.rig.within(offer.answered, 'its write did not resolve');
    return offer;
  }
}
