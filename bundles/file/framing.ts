import { Charset, tookTooLong } from 'keelson/codec';
import { LineSplitter, type LineFlaw, type Lines, type Stretch, type TextRules } from 'keelson/files';
import type { Clock } from 'keelson/time';
import { FieldFinder, FileClocks } from './fields.js';
import { LineTexts, type Texts } from './line-texts.js';
import { RecordStarts, Role, isMultiline } from './multiline.js';
import { withFaults, type RecordReader, type Rows } from './reader.js';
import type { TailSettings } from './settings.js';

export interface Records {
  lines: Texts;
  /** The first and the last line of each record. */
  firsts: number[];
  lasts: number[];
  /** What is wrong with a record, by its index. */
  faults: Map<number, string>;
}

/** The complete records at the start of a stretch. Blank lines between and after them belong to none. */
export interface Framed extends Records {
  lines: Lines;
  /** How many lines are used up. */
  used: number;
}

export const REMAINDER = 'this is the rest of a line that was cut';

/** Groups lines into records. */
class Framer {
  readonly splitter: LineSplitter;
  private readonly starts: RecordStarts | undefined;
  private readonly flawTexts: Record<LineFlaw, string>;

  constructor(
    private readonly config: TailSettings,
    signal: AbortSignal,
  ) {
    const { charset, 'record.max': maxBytes } = config;
    this.starts = isMultiline(config) ? new RecordStarts(config, signal) : undefined;
    this.splitter = new LineSplitter({ charset, maxBytes, joinable: this.starts !== undefined });
    this.flawTexts = {
      cut: tooLong(config),
      remainder: REMAINDER,
      charset: new Charset(charset).fault,
    };
  }

  async frame(stretch: Stretch): Promise<Framed> {
    const lines = this.splitter.split(stretch);
    const framed: Framed = { lines, firsts: [], lasts: [], faults: new Map(), used: lines.count };
    if (this.starts) await this.gather(framed, stretch);
    else this.oneEach(framed);
    return framed;
  }

  /** The lines at the start of a new file that continue the last record of the old one. */
  async continuation(old: Stretch, sequel: Stretch): Promise<{ start: number; end: number; lines: number }> {
    const lines = this.splitter.split(sequel);
    const oldLines = this.splitter.split(old);
    const above = lineAbove(new LineTexts(oldLines), oldLines.count);
    const found = (await this.rolesOf(lines, 0, above)).findIndex((role) => role !== Role.Continues);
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

  private async rolesOf(lines: Lines, from = 0, aboveFirst = ''): Promise<Uint8Array> {
    const texts = new LineTexts(lines);
    const roles = await this.starts!.rolesOf({
      count: lines.count - from,
      text: (index) => texts.line(from + index),
      above: (index) => lineAbove(texts, from + index) ?? aboveFirst,
    });
    for (const [line, flaw] of lines.flaws) {
      if (flaw === 'remainder' && roles[line - from] === Role.Begins) roles[line - from] = Role.Continues;
    }
    return roles;
  }
}

function lineAbove(texts: LineTexts, line: number): string | undefined {
  let above = line - 1;
  while (above >= 0 && texts.isBlank(above)) above--;
  return above < 0 ? undefined : texts.line(above);
}

export function tooLong(config: TailSettings): string {
  return `the record is longer than record.max (${config['record.max']} bytes), and goes on in the next`;
}

/** The number of lines so far, if the reader has seen them all. Within a repeated hour, the last time comes with it. */
type State = number | undefined | { lines: number | undefined; clock: number };

/** Reads lines and multi-line records. */
export class LineReader implements RecordReader {
  readonly charset: TextRules;
  private readonly framer: Framer;
  private readonly fields: FieldFinder;
  private readonly clocks = new FileClocks();

  constructor(config: TailSettings, signal: AbortSignal) {
    this.framer = new Framer(config, signal);
    this.charset = this.framer.splitter;
    this.fields = new FieldFinder(config, signal);
  }

  async read(stretch: Stretch) {
    const { sequel } = stretch;
    const carried = sequel && (await this.framer.continuation(stretch, sequel));
    const more = sequel && carried?.lines ? sequel.bytes.subarray(carried.start, carried.end) : undefined;
    const framed = await this.framer.frame(
      more ? { ...stretch, bytes: Buffer.concat([stretch.bytes, more]) } : stretch,
    );
    const saved = stretch.state as State;
    const counted = typeof saved === 'object' ? saved.lines : saved;
    const linesBefore = stretch.offset === 0 ? 0 : counted;
    const clock = this.clocks.resume(stretch, typeof saved === 'object' ? saved.clock : undefined);
    const parts = framed.firsts.length > 0 ? [await this.rowsOf(framed, stretch, linesBefore, clock)] : [];

    const { lines, used } = framed;
    const linesAfter = linesBefore === undefined ? undefined : linesBefore + lineEndsBefore(lines, used);
    const last = this.clocks.save(stretch, clock);
    const state: State = last === undefined ? linesAfter : { lines: linesAfter, clock: last };
    const acks = [stretch.take(Math.min(lines.offsets[used], stretch.bytes.length), state)];
    if (sequel && carried?.lines) acks.push(sequel.take(carried.end, carried.lines));
    return { parts, ack: () => acks.forEach((ack) => ack()) };
  }

  private async rowsOf(framed: Framed, stretch: Stretch, linesBefore: number | undefined, clock: Clock): Promise<Rows> {
    const { lines, firsts, faults } = framed;
    const batch = await this.fields.batchOf(framed, stretch.modified, clock);
    const positions = new Float64Array(firsts.length);
    for (let row = 0; row < firsts.length; row++) positions[row] = stretch.offset + lines.offsets[firsts[row]];
    return withFaults({ batch, positions }, faults, (row) =>
      linesBefore === undefined
        ? `byte ${positions[row]}`
        : `line ${linesBefore + lineEndsBefore(lines, firsts[row]) + 1}`,
    );
  }
}

/** The pieces of a long line count as one. */
function lineEndsBefore({ flaws }: Lines, line: number): number {
  let count = line;
  for (const [flawed, flaw] of flaws) if (flaw === 'cut' && flawed < line) count--;
  return count;
}
