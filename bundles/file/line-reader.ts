import { Column, type Lines, type Stretch, type TextRules } from 'keelson';
import { FieldFinder } from './fields.js';
import { Framer, type Framed } from './framing.js';
import { FAULT_FIELD, type RecordReader, type Rows } from './reader.js';
import type { TailSettings } from './settings.js';

/** Reads lines and multi-line records. Its state in a file is the number of lines so far, if it has seen them all. */
export class LineReader implements RecordReader {
  readonly charset: TextRules;
  private readonly framer: Framer;
  private readonly fields: FieldFinder;

  constructor(config: TailSettings, signal: AbortSignal) {
    this.framer = new Framer(config, signal);
    this.charset = this.framer.splitter;
    this.fields = new FieldFinder(config, signal);
  }

  async read(stretch: Stretch) {
    const { sequel } = stretch;
    const carried = sequel && (await this.framer.continuation(sequel));
    const more = sequel && carried?.lines ? sequel.bytes.subarray(carried.start, carried.end) : undefined;
    const framed = await this.framer.frame(
      more ? { ...stretch, bytes: Buffer.concat([stretch.bytes, more]) } : stretch,
    );
    const linesBefore = stretch.offset === 0 ? 0 : typeof stretch.state === 'number' ? stretch.state : undefined;
    const parts = framed.firsts.length > 0 ? [await this.rowsOf(framed, stretch, linesBefore)] : [];

    const { lines, used } = framed;
    const state = linesBefore === undefined ? undefined : linesBefore + lineEndsBefore(lines, used);
    const acks = [stretch.take(Math.min(lines.offsets[used], stretch.bytes.length), state)];
    if (sequel && carried?.lines) acks.push(sequel.take(carried.end, carried.lines));
    return { parts, ack: () => acks.forEach((ack) => ack()) };
  }

  private async rowsOf(framed: Framed, stretch: Stretch, linesBefore: number | undefined): Promise<Rows> {
    const { lines, firsts, faults } = framed;
    const batch = await this.fields.batchOf(framed, stretch.modified);
    const positions = new Float64Array(firsts.length);
    for (let row = 0; row < firsts.length; row++) positions[row] = stretch.offset + lines.offsets[firsts[row]];
    if (faults.size === 0) return { batch, positions, flagged: 0 };

    const messages = Array.from<string | undefined>({ length: firsts.length });
    for (const [row, fault] of faults) {
      const line = linesBefore === undefined ? undefined : linesBefore + lineEndsBefore(lines, firsts[row]) + 1;
      messages[row] = `${line === undefined ? `byte ${positions[row]}` : `line ${line}`}: ${fault}`;
    }
    const firstFault = messages.find(Boolean);
    return { batch: batch.with(FAULT_FIELD, Column.of(messages)), positions, flagged: faults.size, firstFault };
  }
}

/** The pieces of a long line count as one. */
function lineEndsBefore({ flaws }: Lines, line: number): number {
  let count = line;
  for (const [flawed, flaw] of flaws) if (flaw === 'cut' && flawed < line) count--;
  return count;
}
