import { SlowMatches } from 'keelson/codec';
import type { MultilinePreset, TailSettings } from './settings.js';

export const enum Role {
  Continues,
  Begins,
  /** The pattern did not finish on it. */
  Unknown,
}

/** Some lines. `above` is the last line of the same stream before this one that is not blank, or else empty. */
export interface LineSource {
  count: number;
  text(this: void, index: number): string;
  above(this: void, index: number): string;
}

/** A line that matches `line` belongs to the record before it, provided that the line above it matches `below`. */
interface Rule {
  line: RegExp;
  below?: RegExp;
}

const INDENTED = /^([ \t]|$)/;
/** A logger prints a trace below its message, but one that writes JSON has put it inside. */
const NO_JSON = /^(?!\{")/;
/** The type of an exception, with its package or namespace. */
const EXCEPTION = /^[\w$]+\.[\w$.`]*(Exception|Error|Throwable|Failure|Fault)[\w$]{0,80}( \([\w-]+\))?(:|$)/;
const PYTHON_CHAIN = /^(During handling of the above exception|The above exception was the direct cause)/;
const GO_CALL = /^([\w./%~-]+\.[^\s(]*(\(\*[^\s()]+\)[^\s(]*)?|panic)\([^()]*\)$/;

const PRESETS: Record<MultilinePreset, Rule[]> = {
  java: [
    { line: /^(Caused by|Suppressed|Wrapped by): |^\.\.\. \d+ (more|common frames omitted)/ },
    { line: EXCEPTION, below: NO_JSON },
    // java.util.logging takes two lines for each message.
    { line: /^(SEVERE|WARNING|INFO|CONFIG|FINE|FINER|FINEST): /, below: /^\w{3} \d\d, \d{4} \d\d?:\d\d:\d\d\s[AP]M / },
  ],
  python: [
    { line: /^Traceback \(most recent call last\):/, below: NO_JSON },
    { line: PYTHON_CHAIN },
    // The exception follows its frames. Those of a group are all indented, with bars.
    { line: /^[A-Za-z_][\w.<>]*(: |:?$)/, below: /^ {2}(File "|\[Previous line| {2,}[^ |+])/ },
  ],
  go: [
    { line: /^(goroutine \d+ [^[]*\[|\[signal |runtime stack:|created by |\.\.\.(\d+|additional) frames elided)/ },
    { line: GO_CALL, below: /^(\t|goroutine |runtime stack:|\.\.\.)/ },
    { line: /^exit status \d+$/, below: /^\t/ },
  ],
  node: [
    { line: /^[}\]]+$/, below: /^[ \t]/ },
    // An uncaught error comes below its place, its line of source and a caret.
    { line: /^/, below: /^(\/|file:|node:|[A-Z]:\\|\[eval\])\S*:\d+$|^\s*\^+$/ },
    { line: /^\^+$|^Node\.js v\d|^Require stack:$/ },
    { line: /^- /, below: /^(Require stack:$|- )/ },
  ],
  dotnet: [{ line: /^--- (End of|Fin de|Ende der) |^---> / }, { line: EXCEPTION, below: NO_JSON }],
};

export function isMultiline(config: TailSettings): boolean {
  return (config.multiline ?? config['multiline.start']) !== undefined;
}

/** Tells which lines begin a record, by `multiline.start` or by a preset. */
export class RecordStarts {
  private readonly start: RegExp | undefined;
  private readonly slow: SlowMatches | undefined;
  private readonly rules: Rule[];

  constructor(config: TailSettings, signal: AbortSignal) {
    this.start = config['multiline.start'];
    this.slow = this.start && new SlowMatches({ pattern: this.start, milliseconds: config['pattern.timeout'] }, signal);
    this.rules = config.multiline ? [{ line: INDENTED }, ...PRESETS[config.multiline]] : [];
  }

  async rolesOf(lines: LineSource): Promise<Uint8Array> {
    const { start, slow } = this;
    const { count, text } = lines;
    const roles = new Uint8Array(count);
    const note = (index: number, begins: boolean) => (roles[index] = begins ? Role.Begins : Role.Continues);
    if (!start || !slow) {
      for (let index = 0; index < count; index++) note(index, !this.fitsRule(lines, index));
      return roles;
    }
    for (const [index, begins] of await slow.after(count, (at) => note(at, start.test(text(at))), text)) {
      if (begins === undefined) roles[index] = Role.Unknown;
      else note(index, begins === true);
    }
    return roles;
  }

  private fitsRule({ text, above }: LineSource, index: number): boolean {
    const start = startOf(text(index));
    for (const { line, below } of this.rules) {
      if (line.test(start) && (!below || below.test(startOf(above(index))))) return true;
    }
    return false;
  }
}

/** A preset sees no more of a line, which bounds its time. */
function startOf(line: string): string {
  return line.length > 1000 ? line.slice(0, 1000) : line;
}
