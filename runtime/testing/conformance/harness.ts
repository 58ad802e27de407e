import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, realpath, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../../common/errors.js';
import { Deferred, settlesWithin } from '../../common/promises.js';
import { Tally, type Run } from './messages.js';
import type { Order, Orders, Report } from './probe.js';
import type { Bench, Check, Settings, Subject } from './subject.js';

const PROBE = fileURLToPath(new URL('probe.js', import.meta.url));
const DEFAULT_PATIENCE_MS = 30_000;
const DEFAULT_WATCH_MS = 250;
/** A container's own deadlines end any stop well within this. */
const STOP_MS = 60_000;
const POLL_MS = 10;
const PACKAGE_ROOT = dirname(createRequire(import.meta.url).resolve('keelson/package.json'));
const MAX_LOG_CHARACTERS = 20_000;

type Checks = Partial<Record<Check, () => Promise<void>>>;

/** A scratch home in which the subject runs, through as many containers as the checks need. */
export class Harness {
  readonly tally = new Tally();
  private latest: ContainerProcess | undefined;
  private settings: Settings = {};
  /** What the container holds open without the subject. */
  private idleHandles: string[] = [];

  private constructor(
    private readonly subject: Subject,
    readonly bench: Bench,
  ) {}

  /** Runs the checks that `prepare` returns, in order, and resolves with their names. */
  static async run(subject: Subject, prepare: (harness: Harness) => Promise<Checks>): Promise<string[]> {
    const over = new AbortController();
    const home = await realpath(await mkdtemp(join(tmpdir(), 'keelson-conformance-')));
    const harness = new Harness(subject, { home, port: subject.port ?? (await freePort()), signal: over.signal });
    const passed: string[] = [];
    let doing = 'does not start';
    try {
      await harness.prepareHome();
      for (const [name, check] of Object.entries(await prepare(harness))) {
        if (subject.only?.every((wanted) => wanted !== name)) continue;
        doing = `fails the ${name} check`;
        await check();
        await harness.expectNoFaults();
        passed.push(name);
      }
      return passed;
    } catch (error) {
      const log = harness.latest?.log.trimEnd().split('\n').slice(-15) ?? [];
      const lines = log.map((line) => `  ${line.slice(0, 300)}`);
      throw new Error([`${subject.cfg} ${doing}: ${messageOf(error)}`, ...lines].join('\n'), { cause: error });
    } finally {
      await harness.latest?.end('SIGKILL');
      over.abort();
      await rm(home, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  get container(): ContainerProcess {
    return this.latest!;
  }

  /** Starts the first container, and then gives it the subject's cfg file. */
  async deploy(settings: Settings): Promise<void> {
    await this.start();
    this.idleHandles = await this.container.ask('handles');
    await this.edit(settings);
    const { cfg } = this.subject;
    const component = await this.container.ask('component', cfg);
    if (component?.state === 'Active') return;
    const diagnostics = await this.container.ask('diagnostics');
    throw new Error(diagnostics.join('; ') || `no bundle reads etc/${cfg}.cfg`);
  }

  async start(): Promise<void> {
    this.latest = new ContainerProcess(this.bench.home, (numbers) => this.tally.note(numbers));
    this.subject.onStdout?.(this.container.stdout);
    await this.container.started();
  }

  /** Changes keys of the cfg file, and resolves when that is live. */
  async edit(changes: Settings): Promise<void> {
    Object.assign(this.settings, changes);
    const lines = Object.entries(this.settings).map(([key, value]) => `${key} = ${value}\n`);
    await writeFile(join(this.bench.home, 'next.cfg'), lines.join(''));
    await rename(join(this.bench.home, 'next.cfg'), this.cfgPath);
    await this.container.ask('refresh');
  }

  async reload(): Promise<void> {
    await this.container.ask('reload', this.subject.cfg);
  }

  async kill(): Promise<void> {
    await this.container.end('SIGKILL');
  }

  async stop(): Promise<void> {
    const code = await this.within(this.container.end('SIGTERM'), 'the container did not stop', STOP_MS);
    if (code !== 0) throw new Error(`the container ended with the code ${String(code)}`);
    this.expectCleanLog();
  }

  /** Deletes the cfg file, after which the subject must hold nothing open. */
  async remove(): Promise<void> {
    await rm(this.cfgPath);
    await this.container.ask('refresh');
    await this.until(async () => {
      const idle = [...this.idleHandles];
      const isIdle = (kind: string) => idle.includes(kind) && idle.splice(idle.indexOf(kind), 1);
      const left = (await this.container.ask('handles')).filter((kind) => !isIdle(kind));
      return left.length > 0 && `without its cfg file, it still holds ${left.join(', ')}`;
    });
  }

  /** Its patience begins anew whenever some have arrived, so a slow subject passes. */
  async arrival(runs: readonly Run[], what = 'messages'): Promise<void> {
    for (let missing; (missing = this.tally.missing(runs)) > 0;) {
      const before = missing;
      await this.until(() => this.tally.missing(runs) === before && `${before} ${what} did not arrive`);
    }
  }

  /** Waits until `complaint` has nothing to say, and throws what it says last. */
  async until(complaint: () => string | false | Promise<string | false>): Promise<void> {
    const deadline = performance.now() + this.patienceMs;
    for (let isLate = false, last; (last = await complaint()); await delay(POLL_MS)) {
      await this.expectNoFaults();
      if (isLate) throw new Error(last);
      isLate = performance.now() > deadline;
    }
  }

  async within<Result>(pending: Promise<Result>, complaint: string, limitMs = this.patienceMs): Promise<Result> {
    if (!(await settlesWithin(pending, limitMs))) throw new Error(complaint);
    return pending;
  }

  /**
   * Gives what must not happen, such as an early answer, the time to happen. The time counts from when the container
   * has caught up. A slow machine can still hide a fault, but cannot invent one.
   */
  async watch(answer: Promise<unknown> = new Promise(() => {})): Promise<void> {
    await this.container.ask('catchUp');
    await settlesWithin(answer, this.subject.watchMs ?? DEFAULT_WATCH_MS);
    await this.container.ask('catchUp');
  }

  private get patienceMs(): number {
    return this.subject.patienceMs ?? DEFAULT_PATIENCE_MS;
  }

  private get cfgPath(): string {
    return join(this.bench.home, 'etc', `${this.subject.cfg}.cfg`);
  }

  private async prepareHome(): Promise<void> {
    const deploy = join(this.bench.home, 'deploy');
    await Promise.all([mkdir(deploy), mkdir(join(this.bench.home, 'etc'))]);
    await symlink(PROBE, join(deploy, 'conformance-probe.js'));
    for (const path of this.subject.bundles ?? []) {
      await symlink(await realpath(resolve(path)), join(deploy, basename(path)));
    }
  }

  private async expectNoFaults(): Promise<void> {
    const deadLetters = await this.container.ask('deadLetters');
    if (deadLetters > 0) throw new Error(`${deadLetters} messages became dead letters`);
    this.expectCleanLog();
  }

  private expectCleanLog(): void {
    const { faults, log } = this.container;
    const fault = faults.at(0) ?? /[^|\n]* did not (?:end|finish) .*/.exec(log)?.[0].trim();
    if (fault) throw new Error(fault);
  }
}

/** It lies below the range that outgoing connections draw from, so it stays free while no container runs. */
async function freePort(): Promise<number> {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 22_000);
    const server = createServer().listen(port, '127.0.0.1');
    const [listening] = await Promise.allSettled([once(server, 'listening')]);
    await new Promise((closed) => server.close(closed));
    if (listening.status === 'fulfilled') return port;
  }
}

/** `keelson run` on a home in which the probe is deployed. A process of its own can be killed, and weighed. */
class ContainerProcess {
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
