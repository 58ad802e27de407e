import { posix } from 'node:path';
import { counted, messageOf, type CollectedFile } from 'keelson';
import { Alarm } from './alarm.js';
import { Disposal } from './disposal.js';
import type { Intakes, Tools } from './feed.js';
import { FileBatch, finishCurrent } from './file-batch.js';
import type { NamedFile } from './history.js';
import { deliveredSoFar, type Recollection } from './ledger.js';
import { isSame, type Place, type Visit } from './place.js';
import type { AgentStatus, CollectingAgent } from './running.js';
import { Survey } from './survey.js';

/** At a file that has changed since it was listed. */
const LOOK_AGAIN_MS = 500;
const MAX_WARNINGS = 10_000;

/** Runs a workflow: once or again and again, one file at a time, until it is stopped or aborts. */
export class Collector implements CollectingAgent {
  readonly kind = 'collection';
  readonly name: string;
  private readonly disposal: Disposal;
  private readonly survey: Survey;
  private readonly alarm = new Alarm();
  private readonly warned = new Set<string>();
  private round: AbortController | undefined;
  private batch: FileBatch | undefined;
  private waiting = 0;
  private hasRunOnce = false;
  private problem: string | undefined;

  constructor(
    private readonly tools: Tools,
    private readonly place: Place,
  ) {
    this.name = tools.ctx.name;
    this.disposal = new Disposal(tools.ctx, place);
    this.survey = new Survey(tools.ctx.config, this.disposal, (message) => this.warnOnce(message));
  }

  async *run(): Intakes {
    const { ctx, ledger } = this.tools;
    const { signal, config } = ctx;
    signal.addEventListener('abort', () => this.round?.abort());
    while (!signal.aborted) {
      const { halt } = ledger.state;
      if (halt?.is === 'aborted') this.report(`aborted until workflow:start ${this.name}: ${halt.reason}`);
      if (halt || this.hasRunOnce) {
        await this.alarm.wait(Infinity, signal);
        continue;
      }
      const round = (this.round = new AbortController());
      const visit = this.place.visit(round.signal);
      let settling = Infinity;
      this.hasRunOnce = config.run === 'once';
      try {
        settling = yield* this.collectAll(visit, round.signal);
        if (!ledger.state.halt) this.report(undefined);
      } catch (error) {
        if (!round.signal.aborted) this.report(`${this.place.describe()}: ${messageOf(error)}`);
      } finally {
        visit.end();
        this.round = this.batch = undefined;
      }
      if (settling < Infinity) this.hasRunOnce = false;
      if (round.signal.aborted || ledger.state.halt || this.hasRunOnce) continue;
      await this.alarm.wait(Math.min(1000 * config['repeat.seconds'], settling), signal);
    }
  }

  isReading({ batchCount, fileName }: CollectedFile): boolean {
    const { current } = this.tools.ledger.state;
    return current?.batchCount === batchCount && current.name === fileName && !current.outcome;
  }

  async start(): Promise<void> {
    const { ledger } = this.tools;
    if (ledger.state.halt?.is === 'aborted') ledger.state.cancelledInRow = 0;
    ledger.state.halt = undefined;
    this.report(undefined);
    await this.runAgain();
  }

  async stop(): Promise<void> {
    this.tools.ledger.state.halt ??= { is: 'stopped' };
    this.round?.abort();
    await this.tools.ledger.save();
  }

  async recollect(fileName: string, skip: number): Promise<string> {
    const { ctx, ledger } = this.tools;
    const name = posix.normalize(fileName);
    const steps = name.split('/');
    const isListed = steps.every((step) => /^[^.]/.test(step)) && (steps.length === 1 || ctx.config.subfolders);
    if (!isListed || !this.survey.selects(posix.basename(name))) {
      throw new Error(`${fileName} is not a name that this workflow collects from ${this.place.describe()}`);
    }
    if (ledger.state.current?.name === name) throw new Error(`${name} is being collected now`);
    const visit = this.place.visit(ctx.signal);
    // Noted first, or a run could find the file and take it for a repair.
    const wish: Recollection = { name, skip };
    ledger.noteAgain(name, wish);
    const movedTo = ledger.state.moved.find((entry) => entry.name === name)?.path;
    let from: string;
    try {
      from = await this.disposal.fetchBack(visit, name, movedTo);
      wish.stamp = await visit.stat(this.place.pathOf(name));
    } catch (error) {
      ledger.noteAgain(name, undefined);
      throw error;
    } finally {
      visit.end();
    }
    await this.runAgain();
    return this.place.describe(from);
  }

  status(): AgentStatus {
    const { batchCount, cancelled, records, current, halt } = this.tools.ledger.state;
    const reading = current?.outcome ? undefined : current;
    const position = reading?.safe.position;
    const ended = this.problem === undefined ? 'finished' : 'aborted';
    const idle = this.problem === undefined ? 'idle' : 'retrying';
    return {
      name: this.name,
      kind: this.kind,
      state: halt?.is ?? (this.batch ? 'collecting' : this.hasRunOnce && !this.round ? ended : idle),
      directory: this.place.describe(),
      files: batchCount - (reading ? 1 : 0),
      cancelled,
      records: records + (reading && position ? position.records - reading.skip : 0),
      waiting: this.waiting,
      file: this.batch?.file.name ?? reading?.name,
      bytesDone: reading && (reading.safe.rawOffset ?? position?.offset ?? 0),
      bytes: this.batch?.bytes,
      problem: this.problem,
    };
  }

  private async runAgain(): Promise<void> {
    await this.tools.ledger.save();
    this.hasRunOnce = false;
    this.alarm.ring();
  }

  /** Returns how soon a file that is still changing may have settled. */
  private async *collectAll(visit: Visit, signal: AbortSignal): Intakes<number> {
    const { ledger } = this.tools;
    const { state } = ledger;
    const before = state.current ?? state.batchCount;
    const unsettled = yield* this.resume(visit, signal);
    if (unsettled > 0) return unsettled;
    const listed = (await this.survey.list(visit)).filter((file) => this.isNew(file));
    const waits = listed.map((file) => this.survey.millisecondsToSettle(file));
    let settling = waits.reduce((least, wait) => (wait > 0 ? Math.min(least, wait) : least), Infinity);
    let failure: Error | undefined;
    await ledger.history.tidy();
    this.waiting = listed.length;
    for (const file of listed.filter((_, index) => waits[index] <= 0)) {
      if (state.halt) break;
      signal.throwIfAborted();
      this.waiting--;
      try {
        if (!(yield* this.collect(visit, file, signal))) settling = Math.min(settling, LOOK_AGAIN_MS);
      } catch (error) {
        // A file that cannot even be opened must not hold up the others. A server that is gone ends the run.
        failure ??= new Error(`${file.name}: ${messageOf(error)}`);
        if (state.current) throw failure;
        await visit.files();
      }
    }
    if ((state.current ?? state.batchCount) !== before) await ledger.save();
    if (failure) throw failure;
    return settling;
  }

  /** Takes up the file that a stop, a crash or an error has interrupted, or returns how long it has yet to settle. */
  private async *resume(visit: Visit, signal: AbortSignal): Intakes<number> {
    const { ctx, ledger } = this.tools;
    await finishCurrent(this.tools, visit, this.disposal);
    const { current } = ledger.state;
    if (!current) return 0;
    const stamp = await visit.stat(this.place.pathOf(current.name));
    if (!isSame(stamp, current)) {
      // If the directory itself is away, this throws, and the file may well come back.
      await this.survey.list(visit);
      const unsettled = this.survey.millisecondsToSettle(current);
      if (unsettled > 0) return unsettled;
    }
    if (stamp) yield* this.collect(visit, { name: current.name, ...stamp }, signal);
    if (!ledger.state.current) return 0;
    if (stamp && !isSame(await visit.stat(this.place.pathOf(current.name)), stamp)) return LOOK_AGAIN_MS;
    const delivered = deliveredSoFar(current);
    const records = counted(delivered.count, 'record');
    ctx.log.warn(`${current.name} was edited, replaced or removed when it had delivered at least ${records}`);
    ledger.noteUnfinished(delivered);
    ledger.state.current = undefined;
    return 0;
  }

  /** False if the file turned out to be changing still. */
  private async *collect(visit: Visit, file: NamedFile, signal: AbortSignal): Intakes<boolean> {
    this.batch = new FileBatch(this.tools, visit, file, signal);
    yield* this.batch.collect();
    const outcome = this.tools.ledger.state.current?.outcome;
    await finishCurrent(this.tools, visit, this.disposal);
    return outcome !== undefined && outcome.is !== 'left';
  }

  private isNew(file: NamedFile): boolean {
    const { ctx, ledger } = this.tools;
    if (!ledger.history.has(file) || ledger.recollectionOf(file)) return true;
    if (ctx.config.after !== 'ignore') {
      this.warnOnce(`${file.name} was collected before and has not changed, so it stays; see workflow:recollect`);
    }
    return false;
  }

  private report(problem: string | undefined): void {
    this.tools.ctx.problem((this.problem = problem));
  }

  private warnOnce(message: string): void {
    if (this.warned.has(message) || this.warned.size >= MAX_WARNINGS) return;
    this.warned.add(message);
    this.tools.ctx.log.warn(message);
  }
}
