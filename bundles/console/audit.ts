import { messageOf, type Container } from 'keelson';
import type { AgentTrail, Verification } from './api.js';
import { noServer } from './events.js';

/** A verification that took longer is repeated only when the operator asks. */
const QUICK_MS = 10_000;

/** Runs the shell's own `audit:verify`, once for all who ask at the same time. */
export class Auditor {
  private latest: Verification | undefined;
  private running: Promise<Verification> | undefined;

  constructor(
    private readonly container: Container,
    private readonly signal: AbortSignal,
  ) {}

  async verification(again: boolean): Promise<Verification> {
    if (this.latest && this.latest.tookMs > QUICK_MS && !again && !this.running) return this.latest;
    this.running ??= this.verify().finally(() => (this.running = undefined));
    return (this.latest = await this.running);
  }

  private async verify(): Promise<Verification> {
    const { commands, home, logBook } = this.container.kernel;
    const command = commands.get('audit:verify')?.item;
    if (!command) throw noServer();
    const started = new Date();
    const agents: AgentTrail[] = [];
    let fault: string | undefined;
    try {
      await command.run({
        args: [],
        options: { json: true },
        repeated: {},
        home: home.root,
        cwd: home.root,
        signal: this.signal,
        print: (line) => void agents.push(JSON.parse(line) as AgentTrail),
        drained: () => Promise.resolve(),
        table() {},
      });
    } catch (error) {
      fault = logBook.mask(messageOf(error));
    }
    return { time: started.toISOString(), tookMs: Date.now() - started.getTime(), agents, fault };
  }
}
