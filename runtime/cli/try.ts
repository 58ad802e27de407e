import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { readConfigFile } from '../config/config-file.js';
import { formatDiagnostic } from '../config/diagnostic.js';
import type { Container } from '../container/container.js';
import type { Context } from '../container/context.js';
import type { Home } from '../container/home.js';
import { applyInputSettings, isInput, itineraryOf, type InputSettings } from '../container/input.js';
import { describeSetback } from '../container/setback.js';
import { Slot } from '../container/slot.js';
import { Batch } from '../records/batch.js';
import { ByteWriter } from '../records/byte-writer.js';
import { writeJsonRows } from '../records/json-rows.js';
import { toJson, toText } from '../records/value.js';
import { messageOf } from '../routing/errors.js';
import { printLogEntry } from '../shell/log-line.js';
import { counted, outputTo, printTo, whenDrained } from '../shell/output.js';
import { meantFile, readerOf } from '../shell/pids.js';
import { didYouMean } from '../shell/suggest.js';
import type { Arguments } from '../shell/syntax.js';
import { Expectation } from './expectation.js';
import { TrialRoutes } from './trial-routes.js';
import { withTrial } from './trial.js';

const MAX_REPORTED_FAULTS = 20;
const MAX_QUOTED_RECORD = 1000;

const stderr = outputTo(process.stderr);

export function tryInput(home: Home, { args: [cfg, file], options }: Arguments): Promise<number> {
  const path = readablePath(home, file);
  const expectedPath = typeof options.expect === 'string' ? readablePath(home, options.expect) : undefined;
  return withTrial(home, async (container) => {
    const { input, ctx, run } = await openInput(container, configPathOf(container, cfg));
    if (!input.read) throw new Error(`the input ${input.pid} cannot read a file`);
    const ignored = String(options.ignore ?? '').match(/[^\s,]+/g) ?? [];
    const expectation =
      expectedPath === undefined ? undefined : await Expectation.open(container, expectedPath, ignored);
    const routes = new TrialRoutes(container, itineraryOf(input, ctx.config).via, (batch) => {
      const out = new ByteWriter();
      writeJsonRows(batch, out);
      return expectation ? expectation.compare(out.take()) : print(out.take());
    });
    const faults = new Faults(container, file);
    container.kernel.logBook.history.follow((entry) => {
      const isNews = entry.logger !== 'keelson.routing' && (entry.logger !== 'keelson' || entry.level !== 'info');
      if (isNews) printLogEntry(stderr, entry);
    });

    const batches = run(() => input.read!(ctx, path)[Symbol.asyncIterator]());
    for (;;) {
      const next = await run(() => batches.next()).catch((error: unknown) => faults.unreadable(error));
      if (!next || next.done) break;
      const batch = next.value instanceof Batch ? next.value : Batch.from(next.value);
      faults.noteUndecoded(batch);
      await routes.send(applyInputSettings(batch, ctx.config));
      await faults.noteDeadLetters();
    }
    for (const note of routes.notes()) printTo(stderr, note, 'faint');
    const asExpected = (await expectation?.finish(outputTo(process.stdout))) ?? true;
    return faults.finish() && asExpected ? 0 : 1;
  });
}

/** A relative path starts at the current folder, or else at the home. */
function readablePath(home: Home, text: string): string {
  const path = [resolve(text), resolve(home.root, text)].find((candidate) => existsSync(candidate));
  if (path === undefined) throw new Error(`there is no file ${text}`);
  if (statSync(path).isDirectory()) throw new Error(`${text} is a folder, not a file`);
  return path;
}

/** A path, the name of a file in etc/ with or without `.cfg`, or the NAME of the only input that has it. */
function configPathOf(container: Container, text: string): string {
  const { root, etc } = container.kernel.home;
  const paths = [resolve(text), resolve(root, text), join(etc, text), join(etc, `${text}.cfg`)];
  const found = paths.find((path) => /\.cfg$/i.test(path) && existsSync(path));
  if (found !== undefined) return found;
  const inputs = container.deployer.configs.all().filter(({ id }) => {
    const component = readerOf(container, id)?.component;
    return component && isInput(component);
  });
  const named = inputs.filter(({ id }) => id.toLowerCase() === text.toLowerCase() || id.endsWith(`-${text}`));
  if (named.length === 1) return named[0].path;
  const ids = inputs.map(({ id }) => id);
  const hint =
    didYouMean(text.replace(/^etc\/|\.cfg$/g, ''), ids) || (ids.length > 0 ? `; the inputs are ${ids.join(', ')}` : '');
  throw new Error(`there is no cfg file ${text}${hint}`);
}

/** Gives the input a context as the container would, without opening it. */
async function openInput(container: Container, path: string) {
  const content = await readConfigFile(path);
  const { id, label, instance = id } = content;
  const { code, component } = readerOf(container, id) ?? {};
  if (!code || !component) throw new Error(`no bundle reads ${label}${meantFile(container, id)}`);
  if (!isInput(component)) throw new Error(`${label} does not configure an input`);
  let ctx!: Context<InputSettings>;
  const start = (given: Context) => void (ctx = given as typeof ctx);
  const entry = { id, path, fingerprint: '', content };
  const wanted = {
    key: id,
    id,
    name: instance,
    label: id,
    code,
    component: { ...component, start },
    listed: false,
    entry,
  };
  const prepared = await new Slot(container.kernel, wanted, () => {}).prepare(wanted, []);
  if ('setback' in prepared) throw new Error(describeSetback(prepared.setback));
  for (const warning of prepared.binding.warnings) printTo(stderr, `warning: ${formatDiagnostic(warning)}`, 'warning');
  return { input: component.input, ctx, run: <Result>(work: () => Result) => prepared.activation.run(work) };
}

async function print(lines: Buffer): Promise<void> {
  if (!process.stdout.isTTY) process.stdout.write(lines);
  else printTo(outputTo(process.stdout), lines.toString().slice(0, -1));
  await whenDrained(process.stdout);
}

/** Reports the first records that went wrong on stderr, and counts them all. */
class Faults {
  private count = 0;
  private cutShort = false;

  constructor(
    private readonly container: Container,
    private readonly file: string,
  ) {}

  unreadable(error: unknown): undefined {
    this.cutShort = true;
    this.print(`${this.file}: ${messageOf(error)}`);
    return undefined;
  }

  noteUndecoded(batch: Batch): void {
    if (!batch.column('decodingError')) return;
    for (const { decodingError } of batch.records()) {
      if (decodingError !== undefined) this.add(() => `${this.file}: ${toText(decodingError)}`);
    }
  }

  async noteDeadLetters(): Promise<void> {
    const { deadLetters } = this.container.sidings;
    if (deadLetters.records === 0) return;
    const seen: number[] = [];
    for await (const { ids, batch, note } of deadLetters.entries()) {
      const cause = [`dead letter at route ${note.route}: ${note.reason}`, ...note.frames.slice(0, 1)].join(' ');
      ids.forEach((id, row) => {
        seen.push(id);
        this.add(() => `${cause}\n    ${toJson(batch.record(row)).slice(0, MAX_QUOTED_RECORD)}`);
      });
    }
    await deadLetters.remove(seen);
  }

  /** True if nothing went wrong. */
  finish(): boolean {
    if (this.count > 0) this.print(`${counted(this.count, 'record')} failed`);
    return this.count === 0 && !this.cutShort;
  }

  private add(describe: () => string): void {
    if (++this.count <= MAX_REPORTED_FAULTS) this.print(describe());
  }

  private print(text: string): void {
    printTo(stderr, this.container.kernel.logBook.mask(text), 'bad');
  }
}
