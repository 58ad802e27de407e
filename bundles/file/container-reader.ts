import { ByteWriter, type Batch, type Value } from 'keelson';
import { tookTooLong, type Charset } from 'keelson/codec';
import type { Stretch } from 'keelson/files';
import { Column, viewOf } from 'keelson/records';
import type { Clock } from 'keelson/time';
import { ContainerSplitter, STRAY, STREAMS, waitingAt, type ContainerLine, type Progress } from './container-lines.js';
import { FileClocks } from './fields.js';
import { tooLong, type Records } from './framing.js';
import { LineTexts, isBlank, type Texts } from './line-texts.js';
import { RecordStarts, Role, isMultiline } from './multiline.js';
import { withFaults, type FieldSource, type RecordReader, type Rows } from './reader.js';
import { TIME_FIELD, type TailSettings } from './settings.js';

/**
 * The checkpoint stays before the oldest part that is not sent. Lines of the other stream may have been sent beyond
 * that, so `sent` says for each stream where it goes on. `lines` counts those before the checkpoint, if all were seen.
 */
type State = { lines?: number; clock?: number; sent?: Progress[] };

/** Reads the files in which a container runtime keeps what a container prints. */
export class ContainerReader implements RecordReader {
  readonly charset: Charset;
  readonly numbering = ':container';
  private readonly splitter: ContainerSplitter;
  private readonly starts: RecordStarts | undefined;
  private readonly clocks = new FileClocks();
  private readonly joined = new ByteWriter();

  constructor(
    private readonly config: TailSettings,
    private readonly fields: FieldSource,
    signal: AbortSignal,
  ) {
    this.splitter = new ContainerSplitter(config);
    this.charset = this.splitter.charset;
    this.starts = isMultiline(config) ? new RecordStarts(config, signal) : undefined;
  }

  async read(stretch: Stretch) {
    const { config, splitter } = this;
    const { offset, idle } = stretch;
    const saved: State = typeof stretch.state === 'number' ? { lines: stretch.state } : { ...(stretch.state as State) };
    const linesBefore = offset === 0 ? 0 : saved.lines;
    const sent = saved.sent?.slice() ?? nothingSent();
    const end = stretch.ended ? offset + stretch.bytes.length : undefined;
    // A rotation may fall between the parts of a line.
    const sequel = stretch.bytes.at(-1) === 0x0a ? stretch.sequel : undefined;
    const bytes = sequel ? Buffer.concat([stretch.bytes, sequel.bytes]) : stretch.bytes;

    const { lines, texts, unfinished } = splitter.split({ bytes, offset, sent, end });
    const lineTexts = new LineTexts(textsOf(texts, lines));
    const { ready, waiting } = groupLines(lines, {
      roles: await this.rolesOf(lines, lineTexts),
      isBlank: (line) => lineTexts.isBlank(line),
      maxBytes: config['record.max'],
      maxSpread: splitter.maxSpread,
      timeoutMicros: 1000 * config['multiline.timeout'],
      idle,
      end,
    });
    const records = ready.filter(({ isEmpty }) => !isEmpty);
    if (end !== undefined) keepWithin(end, records);
    const clock = this.clocks.resume(stretch, saved.clock);
    const parts = records.length > 0 ? [await this.rowsOf(records, texts, stretch, clock, linesBefore)] : [];

    for (const stream of sent.keys()) {
      const last = ready.findLast((record) => record.lines[0].stream === stream)?.lines.at(-1);
      if (last) sent[stream] = [last.next, last.isCut];
    }
    const hold = [...unfinished, ...waiting.map((record) => record.lines[0])].reduce((a, b) =>
      a.start < b.start ? a : b,
    );
    const lineCount = linesBefore === undefined || sequel ? undefined : linesBefore + hold.linesBefore;
    const state: State = { lines: lineCount, clock: this.clocks.save(stretch, clock), sent };
    const acks = [stretch.take((end ?? hold.start) - offset, state as Value)];
    if (sequel)
      acks.push(sequel.take(0, { sent: sent.map(([next, isCut]) => [Math.max(next - end!, 0), isCut]) } as Value));
    return { parts, ack: () => acks.forEach((ack) => ack()) };
  }

  private rolesOf(lines: readonly ContainerLine[], texts: LineTexts): Promise<Uint8Array> | undefined {
    if (!this.starts) return undefined;
    const aboves = new Int32Array(lines.length);
    const latest = [-1, -1, -1];
    lines.forEach(({ stream, isOpening }, index) => {
      aboves[index] = latest[stream];
      if (!isOpening && !texts.isBlank(index)) latest[stream] = index;
    });
    const text = (index: number) => (index < 0 ? '' : texts.line(index));
    return this.starts.rolesOf({ count: lines.length, text, above: (index) => text(aboves[index]) });
  }

  private async rowsOf(
    records: ContainerRecord[],
    texts: Buffer,
    stretch: Stretch,
    clock: Clock,
    before?: number,
  ): Promise<Rows> {
    const joined = this.join(records, texts);
    const batch = withEnvelope(await this.fields.batchOf(joined, stretch.modified, clock), records);
    const positions = new Float64Array(records.length);
    for (let row = 0; row < records.length; row++) positions[row] = records[row].position;
    return withFaults({ batch, positions }, joined.faults, (row) => {
      const [{ start, linesBefore }] = records[row].lines;
      return before === undefined ? `byte ${start}` : `line ${before + linesBefore + 1}`;
    });
  }

  /** Puts the lines of each record together, and a line feed after each. */
  private join(records: readonly ContainerRecord[], texts: Buffer): Records {
    const { joined, config } = this;
    const view = viewOf(texts);
    const [starts, ends] = [new Int32Array(records.length), new Int32Array(records.length)];
    const rows: number[] = [];
    const faults = new Map<number, string>();
    for (const { lines, isCut, isUnknown } of records) {
      const row = rows.push(rows.length) - 1;
      let fault = isUnknown ? tookTooLong('multiline.start', config) : isCut ? tooLong(config) : undefined;
      starts[row] = joined.position;
      for (const line of lines) {
        joined.copyText(view, line.from, line.to);
        if (line === lines[0] || !isBlank(texts, line.from, line.to)) ends[row] = joined.position;
        joined.byte(0x0a);
        fault ??= line.fault;
      }
      if (fault) faults.set(row, fault);
    }
    return { lines: { bytes: joined.take(), starts, ends }, firsts: rows, lasts: rows, faults };
  }
}

function nothingSent(): Progress[] {
  return STREAMS.map(() => [0, false]);
}

function textsOf(bytes: Buffer, lines: readonly ContainerLine[]): Texts {
  const [starts, ends] = [new Int32Array(lines.length), new Int32Array(lines.length)];
  for (let index = 0; index < lines.length; index++) {
    starts[index] = lines[index].from;
    ends[index] = lines[index].to;
  }
  return { bytes, starts, ends };
}

/** A file that has ended may still grow. Its new lines would pass for a replay if positions had gone beyond its end. */
function keepWithin(end: number, records: readonly ContainerRecord[]): void {
  const late = records.filter(({ position }) => position >= waitingAt(end, 0) - 1);
  for (const [index, record] of late.entries())
    record.position = Math.min(waitingAt(end, 0) - 1 + index, waitingAt(end, 1));
}

/** What the text itself says comes first. */
function withEnvelope(batch: Batch, records: readonly ContainerRecord[]): Batch {
  const [times, streams] = [new Float64Array(records.length), new Uint8Array(records.length)];
  let hasAttrs = false;
  for (let row = 0; row < records.length; row++) {
    const first = records[row].lines[0];
    times[row] = first.time;
    streams[row] = first.stream;
    hasAttrs ||= first.attrs !== undefined;
  }
  const filled = batch.fill(TIME_FIELD, Column.times(times)).fill('stream', Column.dictionary(STREAMS, streams));
  return hasAttrs ? filled.fill('attrs', Column.of(records.map(({ lines }) => lines[0].attrs))) : filled;
}

/** Lines of one stream. It takes its place among the others by its last line. */
export interface ContainerRecord {
  lines: ContainerLine[];
  position: number;
  length: number;
  /** An unfinished line follows that may belong to it. */
  isHeld: boolean;
  /** The line after it belongs to it too, and did not fit. */
  isCut: boolean;
  /** The pattern did not finish on its first line. */
  isUnknown: boolean;
  /** A blank line between records. It makes no row, but a replay must pass over it too. */
  isEmpty: boolean;
}

export interface Grouping {
  /** By line. Without them, each line is a record. */
  roles: Uint8Array | undefined;
  isBlank(this: void, line: number): boolean;
  maxBytes: number;
  maxSpread: number;
  timeoutMicros: number;
  idle: boolean;
  /** Where the file has ended. A line from there on is the next file's, and only counts if it continues a record. */
  end: number | undefined;
}

/** The records that can be sent, in order of position, and those that have to wait. */
function groupLines(lines: readonly ContainerLine[], grouping: Grouping) {
  const { roles, isBlank, maxBytes, maxSpread, timeoutMicros, idle, end = Infinity } = grouping;
  const complete: ContainerRecord[] = [];
  const open: (ContainerRecord | undefined)[] = [undefined, undefined, undefined];
  const close = (stream: number) => {
    if (open[stream]) complete.push(open[stream]);
    open[stream] = undefined;
  };

  for (let index = 0; index < lines.length; index++) {
    const line = lines[index];
    const { stream } = line;
    // A busy stream keeps the file from ever being idle, so its times tell that the other has fallen silent.
    for (let other = 0; roles && other < STRAY; other++) {
      const record = open[other];
      if (!record || record.isHeld || other === stream) continue;
      const isSilent = line.lastTime - record.lines.at(-1)!.lastTime > timeoutMicros;
      if (isSilent || line.next - record.lines[0].start > maxSpread) close(other);
    }
    const record = open[stream];
    const continues = record !== undefined && roles?.[index] === Role.Continues;
    if (line.isOpening) {
      if (continues && line.start < end) record.isHeld = true;
      continue;
    }
    const length = line.to - line.from;
    if (continues && record.length + 1 + length <= maxBytes && line.next - record.lines[0].start <= maxSpread) {
      record.lines.push(line);
      record.length += 1 + length;
      record.position = line.position;
      record.isHeld = false;
      continue;
    }
    if (record) {
      // Later records of the other stream may have left meanwhile.
      if (record.isHeld) record.position = line.position - 1;
      record.isCut = continues;
      close(stream);
    }
    if (line.start >= end) continue;
    const [isUnknown, isEmpty] = [roles?.[index] === Role.Unknown, isBlank(index)];
    open[stream] = { lines: [line], position: line.position, length, isHeld: false, isCut: false, isUnknown, isEmpty };
    if (!roles || stream === STRAY || isEmpty) close(stream);
  }

  let frontier = Infinity;
  for (const [stream, record] of open.entries()) {
    if (!record || record.isHeld) continue;
    if (idle) close(stream);
    else frontier = Math.min(frontier, record.position);
  }
  if (roles) complete.sort((a, b) => a.position - b.position);
  const later = complete.splice(complete.findLastIndex(({ position }) => position < frontier) + 1);
  return { ready: complete, waiting: [...later, ...open.flatMap((record) => record ?? [])] };
}
