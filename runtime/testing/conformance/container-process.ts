import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { Deferred } from '../../common/promises.js';
import type { Order, Orders, Report } from './probe.js';

const PACKAGE_ROOT = dirname(createRequire(import.meta.url).resolve('keelson/package.json'));
const MAX_LOG_CHARACTERS = 20_000;

/** `keelson run` on a home in which the probe is deployed. A process of its own can be killed, and weighed. */
export class ContainerProcess {
  /** The end of what it has printed. */
  log = '';
  /** Changes that failed or were refused, and components that crashed. */
  readonly faults: string[] = [];
  /** Resolves with the exit code. */
  readonly ended: Promise<unknown>;
  private readonly child: ChildProcess;
  private readonly ready = new Deferred();
  private readonly answers: ((result: unknown) => void)[] = [];

  constructor(home: string, onArrival: (numbers: number[]) => void) {
    this.child = fork(join(PACKAGE_ROOT, 'bin/keelson.js'), ['run', '--home', home], {
      execArgv: ['--expose-gc'],
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    this.ended = once(this.child, 'close').then(([code]: unknown[]) => code);
    for (const stream of [this.child.stdout!, this.child.stderr!]) {
      stream
        .setEncoding('utf8')
        .on('data', (text: string) => (this.log = (this.log + text).slice(-MAX_LOG_CHARACTERS)));
    }
    this.child.on('message', (report: Report) => {
      if ('arrived' in report) onArrival(report.arrived);
      else if ('fault' in report) this.faults.push(report.fault);
      else if ('ready' in report) this.ready.resolve();
      else this.answers[report.id](report.result);
    });
  }

  get stdout(): Readable {
    return this.child.stdout!;
  }

  started(): Promise<void> {
    return this.unlessEnded(this.ready.promise);
  }

  /** Has the probe do something, and resolves with its result. */
  ask<Name extends keyof Orders>(
    name: Name,
    ...args: Parameters<Orders[Name]>
  ): Promise<Awaited<ReturnType<Orders[Name]>>> {
    const answer = new Promise((resolve) => {
      this.child.send({ id: this.answers.push(resolve) - 1, name, args } satisfies Order, () => {});
    });
    return this.unlessEnded(answer as Promise<Awaited<ReturnType<Orders[Name]>>>);
  }

  end(signal: 'SIGTERM' | 'SIGKILL'): Promise<unknown> {
    this.child.kill(signal);
    return this.ended;
  }

  private unlessEnded<Result>(pending: Promise<Result>): Promise<Result> {
    return Promise.race([pending, this.ended.then(() => Promise.reject(new Error('the container has ended')))]);
  }
}
