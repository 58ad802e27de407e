import type { Lines, Stretch, TextRules } from 'keelson/files';
import type { Clock } from 'keelson/time';
import { FieldFinder, FileClocks } from './fields.js';
import { Framer, type Framed } from './framing.js';
import { withFaults, type RecordReader, type Rows } from './reader.js';
import type { TailSettings } from './settings.js';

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
