/** A shell command. Arguments and options are spelled as commander spells them. */
export interface Command {
  /** `scope:name`. The shell also takes the name alone where that is unambiguous. */
  name: string;
  description: string;
  aliases?: readonly string[];
  /** Such as `<id>`, `[text]` or `[ids...]`. */
  arguments?: readonly CommandParameter[];
  /** Such as `--all` or `-n, --limit <n>`. */
  options?: readonly CommandParameter[];
  /** A listing command takes `--json`, which makes `table` print one JSON object a line. */
  lists?: boolean;
  /** Its rows hold settings, such as addresses or paths, so `table` masks the secrets in their texts. */
  showsSettings?: boolean;
  /** A throw fails the command with that message. Text that it returns is printed. */
  run(call: CommandCall): void | string | Promise<void | string>;
}

/** An argument or an option of a shell command. */
export interface CommandParameter {
  usage: string;
  description: string;
  /** An option that may be given several times. Its values are in `repeated`. */
  repeats?: boolean;
  /** The values that Tab offers. */
  complete?(this: void, line: LineSoFar): Iterable<string> | Promise<Iterable<string>>;
}

/** A command line that is being completed. */
export interface LineSoFar {
  readonly args: readonly string[];
  /** Those that have a value, by their long name. */
  readonly options: Readonly<Record<string, string | undefined>>;
  /** The start of the word that is being completed. */
  readonly typed: string;
  readonly cwd: string;
}

/** One run of a shell command: what was typed, and the ways to answer. */
export interface CommandCall {
  /** The words that are not options. */
  readonly args: readonly string[];
  /** By the option's long name in camel case: its text, or true for a switch. */
  readonly options: Readonly<Record<string, string | boolean | undefined>>;
  /** The values of each option that `repeats`, named in the same way. Left out for one that was not given. */
  readonly repeated: Readonly<Record<string, readonly string[] | undefined>>;
  /** The home folder, as an absolute path. */
  readonly home: string;
  /** Where the operator's relative paths start. */
  readonly cwd: string;
  /** Left out when the output goes to a pipe or a file. */
  readonly screen?: Screen | undefined;
  /** Aborted by Ctrl-C, or when nobody reads on. */
  readonly signal: AbortSignal;
  /** Asks for a line, and gives `undefined` after Ctrl-C. Left out unless the operator is at a terminal. */
  ask?(this: void, question: string, options?: { secret?: boolean }): Promise<string | undefined>;
  /** Prints text and a line end. Control characters are shown, not obeyed. A terminal shows the tone as a colour. */
  print(this: void, text: string, tone?: Tone): void;
  /** Resolves once the reader has caught up. Long output awaits it now and then. */
  drained(this: void): Promise<void>;
  /** Prints a table with these headings, or with `--json` the rows themselves. One that `continues` adds to the last. */
  table<Row extends object>(
    this: void,
    rows: Iterable<Row>,
    columns: TableColumns<Row>,
    options?: { continues?: boolean },
  ): void;
}

/** The columns of a command's listing: how each heading gets its cell from a row. */
export type TableColumns<Row> = Readonly<Record<string, (row: Row) => string | number | boolean | undefined>>;

/** How a command's text is to stand out on a terminal. */
export type Tone = 'good' | 'warning' | 'bad' | 'faint' | 'strong';

/** The terminal of a command that draws on all of it. */
export interface Screen {
  readonly columns: number;
  readonly rows: number;
  clear(): void;
}
