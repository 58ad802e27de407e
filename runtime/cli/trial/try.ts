import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { DecodeError } from '../../codec/format.js';
import { messageOf } from '../../common/errors.js';
import { counted } from '../../common/words.js';
import { idOfFile, readConfigFile } from '../../config/config-file.js';
import { formatDiagnostic } from '../../config/diagnostic.js';
import type { Container } from '../../container/container.js';
import type { Context } from '../../container/context.js';
import type { Home } from '../../container/home.js';
import {
  applyInputSettings,
  isInput,
  itineraryOf,
  type Input,
  type InputSettings,
} from '../../container/host/input.js';
import { Slot } from '../../container/lifecycle/slot.js';
import { describeStartFailure } from '../../container/lifecycle/start-failure.js';
import { Batch } from '../../records/batch.js';
import { ByteWriter } from '../../records/byte-writer.js';
import { writeJsonRows } from '../../records/encode/json-rows.js';
import { toJson, toText } from '../../records/value.js';
import type { Itinerary } from '../../routing/itinerary.js';
import { Counter, type Meter } from '../../routing/meters.js';
import { printLogEntry } from '../../shell/log-line.js';
import { outputTo, printTo, whenDrained } from '../../shell/output.js';
import { meantFile, readerOf } from '../../shell/pids.js';
import { didYouMean } from '../../shell/lookup.js';
import type { Arguments } from '../../shell/syntax.js';
import { Expectation } from './expectation.js';
import { TrialRoutes } from './routes.js';
import { readSample, startRouteOf } from './sample.js';
import { readStandardInput, standardInputName, type Reader } from './standard-input.js';
import { withTrial } from './trial.js';

const MAX_REPORTED_FAULTS = 20;
const MAX_QUOTED_RECORD = 1000;

const stderr = outputTo(process.stderr);

export function tryInput(home: Home, { args: [cfg, file], options }: Arguments): Promise<number> {
  const inputName = standardInputName(file, options.name);
  const givenPath = inputName === undefined ? readablePath(home, file) : undefined;
  const expectedPath = typeof options.expect === 'string' ? readablePath(home, options.expect) : undefined;
  const ignored = String(options.ignore ?? '').match(/[^\s,]+/g) ?? [];
  return withTrial(home, async (container) => {
    const expectation =
      expectedPath === undefined ? undefined : await Expectation.open(container, expectedPath, ignored);
    const faults = new TrialFaults(container, inputName ?? file);
    const readWith = async (read: Reader) =>
      faults.noting(givenPath ? read(givenPath) : await readStandardInput(container, inputName!, read));
    const feed = async (itinerary: Itinerary, batches: AsyncIterable<Batch>, prepare = (batch: Batch) => batch) => {
      const started = new TrialRoutes(container, itinerary, {
        result: (batch) => (expectation ? expectation.compare(jsonLines(batch)) : print(jsonLines(batch))),
        aside: printAside,
      });
      container.kernel.logBook.history.follow((entry) => {
        // Dead letters get a fuller report than the log's, and the container's own steps are no news.
        const isNews = entry.logger !== 'keelson.routing' && (entry.logger !== 'keelson' || entry.level !== 'info');
        if (isNews) printLogEntry(stderr, entry);
      });
      for await (const batch of batches) {
        await started.send(prepare(batch));
        await faults.noteDeadLetters();
      }
      return started;
    };
    const configPath = configPathOf(container, cfg);
    const component = readerOf(container, idOfFile(configPath))?.component;
    let routes: TrialRoutes;
    if (component && !isInput(component)) {
      const { id, warnings } = await startRouteOf(container, configPath);
      for (const warning of warnings) printTo(stderr, `warning: ${warning}`, 'warning');
      routes = await feed({ via: [id], to: [] }, await readWith((path) => readSample(container, path)));
    } else {
      routes = await withInput(container, configPath, async (input, ctx) => {
        if (!input.read) throw new Error(`the input ${input.pid} cannot read a file`);
        const batches = await readWith((path) => input.read!(ctx, path));
        return feed(itineraryOf(input, ctx.config), batches, (batch) => applyInputSettings(batch, ctx.config));
      });
    }
    // A component's meters go when it stops.
    const meters = container.kernel.meters.all();
    await routes.finish();
    await faults.noteDeadLetters();
    for (const note of [...routes.notes(), ...dropNotes(meters)]) printTo(stderr, note, 'faint');
    const asExpected = (await expectation?.finish(outputTo(process.stdout))) ?? true;
    return faults.finish() && asExpected ? 0 : 1;
  });
}

function dropNotes(meters: readonly Meter[]): string[] {
  return meters.flatMap((meter) =>
    meter instanceof Counter && meter.name === 'keelson_dropped_records_total'
      ? `${counted(meter.value, 'record')} left out: ${meter.labels.reason}`
      : [],
  );
}

/** A relative path starts at the current folder, or else at the home. */
function readablePath(home: Home, text: string): string {
  const path = [resolve(text), resolve(home.root, text)].find((candidate) => existsSync(candidate));
  if (path === undefined) throw new Error(`there is no file ${text}`);
  if (statSync(path).isDirectory()) throw new Error(`${text} is a folder, not a file`);
  return path;
}

/** A path, the name of a file in etc/ with or without `.cfg`, or the NAME of the only input or step that has it. */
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
  const step = container.deployer.bundles
    .slots()
    .find(({ name, wanted: { component } }) => name === text && component.instances && !component.wiring);
  if (named.length === 0 && step?.wanted.entry) return step.wanted.entry.path;
  const ids = inputs.map(({ id }) => id);
  const hint =
    didYouMean(text.replace(/^etc\/|\.cfg$/g, ''), ids) || (ids.length > 0 ? `; the inputs are ${ids.join(', ')}` : '');
  throw new Error(`there is no cfg file ${text}${hint}`);
}

/** Gives the input a context as the container would, without opening it. */
async function withInput<Result>(
  container: Container,
  path: string,
  use: (input: Input, ctx: Context<InputSettings>) => Promise<Result>,
): Promise<Result> {
  const content = await readConfigFile(path);
  const { id, label, instance = id } = content;
  const { code, component } = readerOf(container, id) ?? {};
  if (!code || !component || !isInput(component))
    throw new Error(`no bundle reads ${label}${meantFile(container, id)}`);
  let ctx!: Context<InputSettings>;
  const start = (given: Context) => component.check?.((ctx = given as typeof ctx));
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
  try {
    if ('failure' in prepared) throw new Error(describeStartFailure(prepared.failure));
    for (const warning of prepared.binding.warnings)
      printTo(stderr, `warning: ${formatDiagnostic(warning)}`, 'warning');
    return await use(component.input, ctx);
  } finally {
    // The providers of the services that it used would wait for it at the stop.
    await prepared.activation?.withdraw();
    await prepared.activation?.retire();
  }
}

function jsonLines(batch: Batch): Buffer {
  const out = new ByteWriter();
  writeJsonRows(batch, out);
  return out.take();
}

async function printAside(place: string, batch: Batch): Promise<void> {
  for (const line of jsonLines(batch).toString().split('\n').slice(0, -1)) printTo(stderr, `${place}: ${line}`);
  await whenDrained(process.stderr);
}

async function print(lines: Buffer): Promise<void> {
  if (!process.stdout.isTTY) process.stdout.write(lines);
  else printTo(outputTo(process.stdout), lines.toString().slice(0, -1));
  await whenDrained(process.stdout);
}

const withText = (message: string, text: string) =>
  text === '' ? message : `${message}\n    ${text.slice(0, MAX_QUOTED_RECORD)}`;

/** Reports the first records that went wrong on stderr, and counts them all. */
class TrialFaults {
  private count = 0;
  private cutShort = false;

  constructor(
    private readonly container: Container,
    private readonly file: string,
  ) {}

  /** What an input reads, up to the error that ends the reading. */
  async *noting(intakes: AsyncIterable<Batch | readonly object[]>): AsyncIterable<Batch> {
    try {
      for await (const intake of intakes) {
        const batch = intake instanceof Batch ? intake : Batch.from(intake);
        for (const { decodingError, raw } of batch.column('decodingError') ? batch.records() : []) {
          if (decodingError === undefined) continue;
          this.add(() => withText(`${this.file}: ${toText(decodingError)}`, toText(raw ?? '')));
        }
        yield batch;
      }
    } catch (error) {
      this.cutShort = true;
      this.print(withText(`${this.file}: ${messageOf(error)}`, error instanceof DecodeError ? error.excerpt : ''));
    }
  }

  async noteDeadLetters(): Promise<void> {
    const deadLetters = this.container.kernel.deadLetters.store;
    if (deadLetters.records === 0) return;
    const seen: number[] = [];
    for await (const { ids, batch, note } of deadLetters.entries()) {
      const cause = [`dead letter at route ${note.route}: ${note.reason}`, ...note.frames.slice(0, 1)].join(' ');
      ids.forEach((id, row) => {
        seen.push(id);
        this.add(() => withText(cause, toJson(batch.record(row))));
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
