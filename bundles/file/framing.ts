import { Charset, LineSplitter, type LineFlaw, type Lines, type Stretch } from 'keelson';
import { LineTexts } from './line-texts.js';
import type { TailSettings } from './settings.js';
import { SlowMatches } from './slow-matches.js';

/** The complete records at the start of a stretch. Blank lines between and after them belong to none. */
export interface Framed {
  lines: Lines;
  /** The first and the last line of each record. */
  firsts: number[];
  lasts: number[];
  /** What is wrong with a record, by its index. */
  faults: Map<number, string>;
  /** How many lines are used up. */
  used: number;
}

const enum Role {
  Continues,
  Begins,
  /** The pattern did not finish on it. */
  Unknown,
}

/** Groups lines into records. */
export class Framer {
  readonly splitter: LineSplitter;
  private readonly start: RegExp | undefined;
  private readonly slow: SlowMatches | undefined;
  private readonly flawTexts: Record<LineFlaw, string>;

  constructor(
    private readonly config: TailSettings,
    signal: AbortSignal,
  ) {
    const { charset, 'record.max': maxBytes } = config;
    this.start = config['multiline.start'];
    this.slow = this.start && new SlowMatches({ pattern: this.start, milliseconds: config['pattern.timeout'] }, signal);
    this.splitter = new LineSplitter({ charset, maxBytes, joinable: this.start !== undefined });
    this.flawTexts = {
      cut: tooLong(config),
      remainder: 'this is the rest of a line that was cut',
      charset: new Charset(charset).fault,
    };
  }

  async frame(stretch: Stretch): Promise<Framed> {
    const lines = this.splitter.split(stretch);
    const framed: Framed = { lines, firsts: [], lasts: [], faults: new Map(), used: lines.count };
    if (this.start) await this.gather(framed, stretch);
    else this.oneEach(framed);
    return framed;
  }

  /** The lines at the start of a new file that continue the last record of the old one. */
  async continuation(sequel: Stretch): Promise<{ start: number; end: number; lines: number }> {
    const lines = this.splitter.split(sequel);
    const found = (await this.rolesOf(lines)).findIndex((role) => role !== Role.Continues);
    const count = found < 0 ? lines.count : found;
    return { start: lines.offsets[0], end: lines.offsets[count], lines: count };
  }

  private oneEach({ lines, firsts, lasts, faults }: Framed): void {
    const texts = new LineTexts(lines);
    for (let line = 0; line < lines.count; line++) {
      if (texts.isBlank(line)) continue;
      const flaw = lines.flaws.size > 0 ? lines.flaws.get(line) : undefined;
      if (flaw) faults.set(firsts.length, this.flawTexts[flaw]);
      firsts.push(line);
      lasts.push(line);
    }
  }

  private async gather(framed: Framed, stretch: Stretch): Promise<void> {
    const { lines, firsts, lasts, faults } = framed;
    const { count, offsets, endOffsets, flaws } = lines;
    const texts = new LineTexts(lines);
    const roles = await this.rolesOf(lines);
    const maxBytes = this.config['record.max'];
    for (let first = 0, next; first < count; first = next) {
      next = first + 1;
      if (texts.isBlank(first)) continue;
      while (next < count && roles[next] === Role.Continues && endOffsets[next] - offsets[first] <= maxBytes) next++;
      // A hole that is larger than a record may be ends one.
      const mayGoOn = offsets[next] - endOffsets[next - 1] <= maxBytes;
      if (next === count && mayGoOn && !(await this.isOver(stretch, offsets[count]))) {
        framed.used = first;
        return;
      }
      let last = next - 1;
      while (texts.isBlank(last)) last--;
      let flaw: LineFlaw | undefined = next < count && mayGoOn && roles[next] === Role.Continues ? 'cut' : undefined;
      for (let line = first; flaws.size > 0 && line <= last; line++) flaw ??= flaws.get(line);
      if (flaw) faults.set(firsts.length, this.flawTexts[flaw]);
      if (roles[first] === Role.Unknown) faults.set(firsts.length, tookTooLong('multiline.start', this.config));
      firsts.push(first);
      lasts.push(last);
    }
  }

  /** Whether the last record is complete. It is not while a half-written line that may belong to it follows. */
  private async isOver(stretch: Stretch, wholeBytes: number): Promise<boolean> {
    if (!stretch.idle || wholeBytes === stretch.bytes.length) return stretch.idle;
    const half = this.splitter.split({ ...stretch, ended: true });
    return (await this.rolesOf(half, half.count - 1))[0] !== Role.Continues;
  }

  private async rolesOf(lines: Lines, from = 0): Promise<Uint8Array> {
    const { starts, ends, flaws } = lines;
    const start = this.start!;
    const texts = new LineTexts(lines);
    const roles = new Uint8Array(lines.count - from);
    const textOf = (index: number) => texts.text(starts[from + index], ends[from + index]);
    const note = (index: number, begins: boolean) =>
      (roles[index] = begins && flaws.get(from + index) !== 'remainder' ? Role.Begins : Role.Continues);
    const classify = (index: number) => note(index, start.test(textOf(index)));
    for (const [index, begins] of await this.slow!.after(roles.length, classify, textOf)) {
      if (begins === undefined) roles[index] = Role.Unknown;
      else note(index, begins === true);
    }
    return roles;
  }
}

export function tookTooLong(key: string, config: TailSettings): string {
  return `${key} took too long, and was given up (pattern.timeout is ${config['pattern.timeout']} ms)`;
}

export function tooLong(config: TailSettings): string {
  return `the record is longer than record.max (${config['record.max']} bytes), and goes on in the next`;
}
