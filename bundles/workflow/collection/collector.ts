import { posix } from 'node:path';
import { counted, messageOf, type CollectedFile } from 'keelson';
import { Alarm } from 'keelson/tasks';
import { Disposal } from './disposal.js';
import type { Intakes, Tools } from './feed.js';
import { FileBatch } from './file-batch.js';
import type { NamedFile } from './history.js';
import { Layout } from './layout.js';
import { deliveredSoFar, nameNow, type Recollection } from './ledger.js';
import { Overlaps } from '../overlaps.js';
import { isSame, type Place, type Visit } from '../places/place.js';
import { Recognition, Scanner } from './scanner.js';
import type { AgentStatus, CollectingAgent } from '../running.js';

/** At a file that has changed since it was listed. */
const LOOK_AGAIN_MS = 500;
const MAX_WARNINGS = 10_000;

/** Runs a workflow: once or again and again, one file at a time, until it is stopped or aborts. */
export class Collector implements CollectingAgent {
  readonly kind = 'collection';
  readonly name: string;
  private readonly layout: Layout;
  private readonly disposal: Disposal;
  private readonly scanner: Scanner;
  private readonly recognition: Recognition;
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
    this.layout = new Layout(tools.ctx.config, tools.ctx.home);
    this.disposal = new Disposal(tools.ctx, tools.ledger, this.layout);
    this.scanner = new Scanner(tools.ctx.config, this.layout, (message) => this.warnOnce(message));
    this.recognition = new Recognition(tools.ctx, tools.ledger, this.scanner);
  }

  async *run(): Intakes {
    const { ctx, ledger } = this.tools;
    const { signal, config } = ctx;
    signal.addEventListener('abort', () => this.round?.abort());
    while (!signal.aborted) {
      const { halt } = ledger.state;
      if (halt?.is === 'aborted') this.report(`aborted until workflow:start ${this.name}: ${halt.reason}`);
      if (halt || this.hasRunOnce) {
        const watches = !halt && ledger.state.watched.length > 0;
        await this.alarm.wait(watches ? 1000 * config['repeat.seconds'] : Infinity, signal);
        if (watches && !signal.aborted) await this.lookAfterOnlyRun();
        continue;
      }
      const round = (this.round = new AbortController());
      const visit = this.place.visit(round.signal);
      let settling = Infinity;
      this.hasRunOnce = config.run === 'once';
      try {
        settling = yield* this.collectAll(visit, round.signal);
        if (!ledger.state.halt) this.reportUnreadable();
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
    if (!this.layout.takes(name)) {
      throw new Error(`${fileName} is not a name that this workflow collects from ${this.place.describe()}`);
    }
    if (ledger.state.current && nameNow(ledger.state.current) === name)
      throw new Error(`${name} is being collected now`);
    const visit = this.place.visit(ctx.signal);
    // Noted first, or a run could find the file and take it for a repair.
    const wish: Recollection = { name, skip };
    ledger.noteAgain(name, wish);
    let from: string;
    try {
      from = await this.disposal.fetchBack(visit, name);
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

  /** With `run = once`, no later run watches the files that were put away. */
  private async lookAfterOnlyRun(): Promise<void> {
    const { signal } = this.tools.ctx;
    const visit = this.place.visit(signal);
    try {
      if (await this.disposal.lookAfter(visit)) this.hasRunOnce = false;
    } catch (error) {
      if (!signal.aborted) this.warnOnce(`${this.place.describe()}: ${messageOf(error)}`);
    } finally {
      visit.end();
    }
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
    // Its failure is reported after the run, since it must not hold up new files.
    let failure: Error | undefined;
    await this.disposal.lookAfter(visit).catch((error: Error) => (failure = error));
    const listing = await this.scanner.list(visit);
    await this.recognition.followCollected(visit, listing);
    const listed: NamedFile[] = [];
    for (const file of listing) if (await this.isNew(visit, file)) listed.push(file);
    const waits = listed.map((file) => this.scanner.millisecondsToSettle(file.name));
    let settling = waits.reduce((least, wait) => (wait > 0 ? Math.min(least, wait) : least), Infinity);
    await ledger.history.tidy();
    this.waiting = listed.length;
    let overlaps: Overlaps | undefined;
    for (const file of listed.filter((_, index) => waits[index] <= 0)) {
      if (state.halt) break;
      signal.throwIfAborted();
      const objection = (overlaps ??= new Overlaps(this.tools.ctx)).objectionTo(file.name);
      if (objection) {
        failure ??= new Error(objection);
        continue;
      }
      try {
        if (await this.isBeingWritten(visit, file)) {
          if (this.tools.ctx.config.run === 'once') settling = Math.min(settling, LOOK_AGAIN_MS);
          continue;
        }
        this.waiting--;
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
    await this.finishCurrent(visit);
    const { current } = ledger.state;
    if (!current) return 0;
    const name = nameNow(current);
    const path = this.place.pathOf(name);
    const stamp = await visit.stat(path);
    if (!isSame(stamp, current)) {
      await this.scanner.list(visit);
      const unsettled = this.scanner.millisecondsToSettle(name);
      if (unsettled > 0) return unsettled;
    }
    if (stamp && (await this.isBeingWritten(visit, { name, ...stamp }))) return LOOK_AGAIN_MS;
    if (stamp) yield* this.collect(visit, { name, ...stamp }, signal);
    if (!ledger.state.current) return 0;
    if (name !== nameNow(current) || (stamp && !isSame(await visit.stat(path), stamp))) return LOOK_AGAIN_MS;
    const delivered = deliveredSoFar(current);
    const records = counted(delivered.count, 'record');
    ctx.log.warn(`${name} was edited, replaced or removed when it had delivered at least ${records}`);
    ledger.noteUnfinished(delivered);
    ledger.state.current = undefined;
    return 0;
  }

  /** False if the file turned out to be changing still. */
  private async *collect(visit: Visit, file: NamedFile, signal: AbortSignal): Intakes<boolean> {
    this.batch = new FileBatch(this.tools, visit, file, signal);
    yield* this.batch.collect();
    const outcome = this.tools.ledger.state.current?.outcome;
    await this.finishCurrent(visit);
    return outcome !== undefined && outcome.is !== 'left';
  }

  private async finishCurrent(visit: Visit): Promise<void> {
    const { current } = this.tools.ledger.state;
    if (current) await this.recognition.followCurrent(visit, current);
    await this.disposal.finishCurrent(visit);
  }

  private async isBeingWritten(visit: Visit, { name }: NamedFile): Promise<boolean> {
    const writer = await visit.writerOf(this.place.pathOf(name));
    if (writer !== undefined) this.warnOnce(`${name} waits until process ${writer} has finished writing it`);
    return writer !== undefined;
  }

  private async isNew(visit: Visit, file: NamedFile): Promise<boolean> {
    const { ctx, ledger } = this.tools;
    if (ledger.recollectionOf(file) || !(await this.recognition.wasCollected(visit, file))) return true;
    if (ctx.config.after !== 'ignore') {
      this.warnOnce(`${file.name} was collected before, so it stays; see workflow:recollect`);
    }
    return false;
  }

  private reportUnreadable(): void {
    const [first, ...others] = this.scanner.unreadable;
    const more = others.length > 0 ? `; nor can ${counted(others.length, 'other folder')}` : '';
    this.report(first && `${this.place.describe()}: ${first}${more}`);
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
