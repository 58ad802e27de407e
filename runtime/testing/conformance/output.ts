import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { numbersIn, type Run } from './messages.js';
import { Harness } from './harness.js';
import type { Bench, Destination, OutputSubject } from './subject.js';
import { Offer, confirmedRuns, expectBoundedMemory, floodOf, flowThrough } from './traffic.js';

/** How many parts of a flood are unconfirmed at a time, as with an input's window. */
const WINDOW = 4;

/**
 * Runs an output through the conformance suite, and resolves with the names of the checks. It rejects at the first
 * fault. Back-pressure needs a destination that can stall, and an outage one that can be cut off.
 */
export function checkOutput(subject: OutputSubject): Promise<string[]> {
  return Harness.run(subject, async (harness) => {
    const made = await subject.destination(harness.bench, (text) => harness.tally.note(numbersIn(text)));
    const destination = typeof made === 'number' ? await openProxy(harness.bench, made) : (made ?? undefined);
    // Without a buffer, a send is confirmed when the output's own write is.
    await harness.deploy({ ...(await subject.settings(harness.bench)), buffer: 'none' });
    const { routes } = (await harness.container.ask('component', subject.cfg))!;
    const checks = new OutputChecks(
      subject,
      harness,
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
  private readonly send = (run: Run) => this.harness.container.ask('send', this.route, run);

  constructor(
    private readonly subject: OutputSubject,
    private readonly harness: Harness,
    private readonly destination: Destination | undefined,
    private readonly route: string,
  ) {}

  /** Nothing is lost, doubled or reordered by an edit or new code, also while the destination is slow to answer. */
  async reload(): Promise<void> {
    const { harness, destination } = this;
    await flowThrough(harness, this.send, [
      () => harness.edit({ buffer: 'memory' }),
      () => harness.reload(),
      () => harness.edit({ buffer: 'none' }),
      async () => {
        await destination?.stall();
        await harness.reload();
        await destination?.resume();
      },
    ]);
  }

  /** While the destination takes nothing, its writes stop resolving and its memory stays bounded. */
  async backPressure(): Promise<void> {
    const { harness, destination } = this;
    const runs = floodOf(harness);
    const waiting = [...runs];
    const feed = async () => {
      for (let run; (run = waiting.shift());) await this.send(run);
    };
    let fed = Promise.resolve<unknown>(undefined);
    await destination?.stall();
    await expectBoundedMemory(
      harness,
      () => void (fed = Promise.all(Array.from({ length: WINDOW }, feed))).catch(() => {}),
      () => waiting.length,
    );
    if (waiting.length === 0) throw new Error('its writes went on resolving while the destination took nothing');
    await destination?.resume();
    await harness.arrival(runs);
    await harness.within(fed, 'its writes did not resolve again');
    harness.tally.expectOnce(runs);
  }

  /** It outlasts a destination that is down, also through a reload, and sends again what was not confirmed. */
  async outage(): Promise<void> {
    const { harness, destination } = this;
    const offer = await this.offerStalled();
    await destination?.cut?.();
    await harness.watch(offer.answered);
    await harness.reload();
    const meanwhile = new Offer(harness.tally.issue(100), this.send);
    await harness.watch(meanwhile.answered);
    await destination?.resume();
    await harness.within(Promise.all([offer.answered, meanwhile.answered]), 'its writes did not resolve');
    if (this.subject.acknowledges ?? true) await harness.arrival([offer.run]);
    await harness.arrival([meanwhile.run]);
  }

  /** What it confirmed survives `kill -9` and the loss of all that the destination had not taken. */
  async acknowledgement(): Promise<void> {
    const { harness, destination } = this;
    const offer = await this.offerStalled();
    await harness.kill();
    await destination?.cut?.();
    await harness.start();
    await destination?.resume();
    if (this.subject.acknowledges ?? true) await harness.arrival(confirmedRuns([offer]), 'acknowledged messages');
    await flowThrough(harness, this.send, []);
  }

  /** A stop does not wait for a stalled destination, and loses nothing. A removal leaves nothing open. */
  async stop(): Promise<void> {
    const { harness, destination } = this;
    await harness.edit({ buffer: 'memory' });
    const offer = await this.offerStalled();
    await harness.stop();
    await destination?.resume();
    await harness.start();
    await harness.arrival([offer.run]);
    await flowThrough(harness, this.send, []);
    await harness.remove();
  }

  private async offerStalled(): Promise<Offer> {
    await this.destination?.stall();
    const offer = new Offer(this.harness.tally.issue(100), this.send);
    if (this.destination) await this.harness.watch(offer.answered);
    else await this.harness.within(offer.answered, 'its write did not resolve');
    return offer;
  }
}

/** Passes the connections to `bench.port` on to a server, and makes that server seem to stall or to fail. */
async function openProxy({ port, signal }: Bench, serverPort: number): Promise<Destination> {
  const links = new Map<Socket, Socket>();
  let stalled = false;
  const cut = () => {
    server.close();
    for (const [near, far] of links) {
      near.destroy();
      far.destroy();
    }
    links.clear();
  };
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
    const far = connect({ port: serverPort, host: '127.0.0.1', allowHalfOpen: true, noDelay: true });
    links.set(near, far);
    near.on('error', () => far.end());
    far.on('error', () => near.destroy()).on('close', () => links.delete(near));
    far.pipe(near);
    if (!stalled) near.pipe(far);
  });
  const listen = () => once(server.listen(port, '127.0.0.1'), 'listening');
  await listen();
  signal.addEventListener('abort', cut);
  return {
    cut,
    stall() {
      stalled = true;
      for (const [near, far] of links) near.unpipe(far);
    },
    async resume() {
      stalled = false;
      for (const [near, far] of links) near.pipe(far);
      if (!server.listening) await listen();
    },
  };
}
