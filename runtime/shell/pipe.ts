import type { Tone } from '../container/command.js';
import type { Line, Stage } from './filters.js';
import type { Output } from './output.js';

const LINES_AT_ONCE = 1024;

/** Hands the lines of one command to the filter after it, many at a time. */
export class Pipe implements Output {
  private lines: Line[] = [];
  private failure: { error: unknown } | undefined;

  constructor(
    private readonly stage: Stage,
    private readonly next: Output,
    private readonly enough: () => void,
  ) {}

  write(line: string, tone?: Tone): void {
    const held = this.lines.push([line, tone]);
    if (held === 1) queueMicrotask(() => this.flush());
    else if (held === LINES_AT_ONCE) this.flush();
  }

  drained(): Promise<void> {
    this.flush();
    return this.next.drained();
  }

  /** Throws what the filter threw, now or earlier. */
  end(): void {
    this.flush();
    if (this.failure) throw this.failure.error;
    this.stage.end?.();
  }

  private flush(): void {
    const { lines } = this;
    this.lines = [];
    try {
      if (lines.length > 0 && !this.failure) this.stage.take(lines);
    } catch (error) {
      this.failure = { error };
      this.enough();
    }
  }
}
