import { messageOf } from '../common/errors.js';
import { settlesWithin, whenAborted } from '../common/promises.js';
import type { ConfigChanges } from '../config/edit.js';
import { looksSecret, maskUrls } from '../config/secrets.js';
import type { Command } from '../container/command.js';
import type { Container } from '../container/container.js';
import { builtInCommands } from './commands/index.js';
import { completeLine } from './completion.js';
import { FILTERS, Pipe, findFilter } from './filters.js';
import { invoke, type Surroundings } from './invoke.js';
import { parseLine, type Pipeline } from './line.js';
import { UnknownCommand, findCommand } from './lookup.js';
import { printTo, type Output } from './output.js';
import type { Completions, Outcome } from './protocol.js';
import { parseArguments } from './syntax.js';

/** The process in which a shell runs. */
export interface ShellHost {
  readonly container: Container;
  /** Resolves when the first deployment pass is over. */
  readonly started: Promise<void>;
  shutDown(this: void): void;
}

/** Changes to one cfg file that wait for `config:update`. */
export interface Draft {
  readonly id: string;
  readonly changes: ConfigChanges;
}

/** How long a command has to finish by itself once its signal is aborted. */
const GRACE_MS = 1000;
/** Loose, since a mistyped command holds the secret too. */
const SETS_A_VALUE = /pro\w{2,8}-(se|ap)|\bf\w{3,8}[:\s-]i\w{4,8}/gi;

/** One operator's shell. */
export class Session {
  draft: Draft | undefined;
  /** How many of the values that the current line sets have turned out to be no secret. */
  plainValues = 0;
  leaving = false;
  private readonly builtIn: readonly Command[];

  constructor(readonly host: ShellHost) {
    this.builtIn = builtInCommands(this);
  }

  /** The built-in ones, then those that bundles have at this moment. */
  commands(): Command[] {
    return [...this.builtIn, ...this.host.container.kernel.commands.list().map(({ item }) => item)];
  }

  /** Runs a line that the operator has given, and says how it went. */
  async execute(line: string, surroundings: Omit<Surroundings, 'home'>): Promise<Outcome> {
    const { logBook, home } = this.host.container.kernel;
    const { signal } = surroundings;
    let error: string | undefined;
    this.plainValues = 0;
    try {
      await this.runLine(line, { ...surroundings, home: home.root });
    } catch (cause) {
      const lead = cause instanceof UnknownCommand ? '' : 'Error executing command: ';
      error = logBook.mask(lead + messageOf(cause));
    }
    const confidential =
      (line.match(SETS_A_VALUE)?.length ?? 0) > this.plainValues ||
      (error !== undefined && looksSecret(line)) ||
      maskUrls(logBook.mask(line)) !== line;
    return { error, interrupted: signal.aborted, confidential, editing: this.draft?.id, leaving: this.leaving };
  }

  /** Runs the pipelines of a line until one fails. */
  async runLine(line: string, surroundings: Surroundings): Promise<void> {
    for (const pipeline of parseLine(line)) {
      if (!surroundings.signal.aborted && !this.leaving) await this.run(pipeline, surroundings);
    }
  }

  complete(line: string, cwd: string): Promise<Completions> {
    return completeLine(line, cwd, this.commands());
  }

  private async run([[name, ...words], ...filters]: Pipeline, surroundings: Surroundings): Promise<void> {
    const command = await this.find(name, surroundings.signal);
    const given = parseArguments(command, words);
    const readers = new AbortController();
    const enough = () => readers.abort();
    const pipes: Pipe[] = [];
    for (const [filterName, ...filterWords] of filters.toReversed()) {
      const filter = findFilter(filterName);
      const filterGiven = parseArguments(filter, filterWords);
      if (typeof filterGiven === 'string') return printTo(surroundings.output, filterGiven);
      const next = pipes.at(0) ?? surroundings.output;
      pipes.unshift(new Pipe(filter.open(filterGiven, next, enough), next, enough));
    }

    const output = pipes.at(0) ?? surroundings.output;
    if (typeof given === 'string') printTo(output, given);
    else {
      const signal = AbortSignal.any([surroundings.signal, readers.signal]);
      const gate = gated(output);
      const work = invoke(command, given, { ...surroundings, output: gate, signal }).catch((error: unknown) => {
        if (!signal.aborted) throw error;
      });
      try {
        await Promise.race([work, whenAborted(signal).then(() => settlesWithin(work, GRACE_MS))]);
      } finally {
        gate.close();
        enough();
      }
    }
    for (const pipe of pipes) pipe.end();
  }

  /** During start-up, a command that is not there yet may belong to a bundle that is about to start. */
  private async find(name: string, signal: AbortSignal): Promise<Command> {
    const isBuiltIn = this.builtIn.some((command) => command.name === name || command.aliases?.includes(name));
    if (!isBuiltIn) await Promise.race([this.host.started, whenAborted(signal)]);
    return findCommand(name, this.commands(), FILTERS);
  }
}

/** What a command prints after its end must not turn up in the output of the next one. */
function gated(output: Output): Output & { close(): void } {
  let open = true;
  return {
    screen: output.screen,
    colour: output.colour,
    write(line, tone) {
      if (open) output.write(line, tone);
    },
    drained: () => output.drained(),
    close: () => void (open = false),
  };
}
