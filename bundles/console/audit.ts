import { messageOf } from 'keelson';
import type { Admin } from 'keelson/admin';
import type { AgentTrail, Verification } from './api.js';
import { noServer } from './events.js';

/** A verification that took longer is repeated only when the operator asks. */
const QUICK_MS = 10_000;

/** Runs the shell's own `audit:verify`, once for all who ask at the same time. */
export class Auditor {
  private latest: Verification | undefined;
  private running: Promise<Verification> | undefined;

  constructor(
    private readonly container: Admin,
    private readonly signal: AbortSignal,
  ) {}

  async verification(again: boolean): Promise<Verification> {
    if (this.latest && this.latest.tookMs > QUICK_MS && !again && !this.running) return this.latest;
    this.running ??= this.verify().finally(() => (this.running = undefined));
    return (this.latest = await this.running);
  }

  private async verify(): Promise<Verification> {
    const { container } = this;
    const command = container.command('audit:verify');
    if (!command) throw noServer();
    const started = new Date();
    const agents: AgentTrail[] = [];
    let fault: string | undefined;
    try {
      await command.run({
        args: [],
        options: { json: true },
        repeated: {},
        home: container.home,
        cwd: container.home,
        signal: this.signal,
        print: (line) => void agents.push(JSON.parse(line) as AgentTrail),
        drained: () => Promise.resolve(),
        table() {},
      });
    } catch (error) {
      fault = container.mask(messageOf(error));
    }
    return { time: started.toISOString(), tookMs: Date.now() - started.getTime(), agents, fault };
  }
}
