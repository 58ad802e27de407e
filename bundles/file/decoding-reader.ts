import {
  Batch,
  Column,
  DecodeError,
  LineSplitter,
  asBuffer,
  formatTime,
  stretchesOf,
  toText,
  useDecoder,
  type Context,
  type DateParser,
  type DecodedBatch,
  type Decoder,
  type StreamPosition,
  type Stretch,
  type Value,
} from 'keelson';
import { dateParserOf, timeFault } from './fields.js';
import { tooLong } from './framing.js';
import { FAULT_FIELD, type RecordReader, type Rows } from './reader.js';
import { TIME_FIELD, type TailSettings } from './settings.js';

const START: StreamPosition = { offset: 0, line: 1, column: 1, records: 0 };

/** Where the named format stands in a file. A position of another format would mean nothing to it. */
type State = { format: string; position: StreamPosition };

/** Reads files in a format. One decoder serves them all: it resumes from the position that each stretch brings. */
export class DecodingReader implements RecordReader {
  private readonly splitter: LineSplitter;
  private readonly dates: DateParser | undefined;

  private constructor(
    private readonly format: string,
    private readonly decoder: Decoder,
    private readonly config: TailSettings,
  ) {
    this.splitter = new LineSplitter({ charset: config.charset, maxBytes: config['record.max'] });
    this.dates = config['time.format'] === undefined ? undefined : dateParserOf(config);
  }

  static async open(ctx: Context<TailSettings>, format: string): Promise<DecodingReader> {
    const newDecoder = await useDecoder(ctx, format);
    return new DecodingReader(format.toLowerCase(), await newDecoder(), ctx.config);
  }

  async read(stretch: Stretch) {
    const { offset, bytes } = stretch;
    const maxBytes = this.config['record.max'];
    const parts: Rows[] = [];
    let position = await this.positionAt(stretch);
    if (this.dates) this.dates.writtenBy = stretch.modified;
    // The decoder never sees more than one record may take, so what is too long does not depend on how it arrives.
    while (position.offset < offset + bytes.length) {
      const rest = bytes.subarray(position.offset - offset);
      const isLast = rest.length <= maxBytes;
      let fault: string | undefined;
      this.decoder.restart({ from: position, keepBad: 'all', keepRaw: this.config['keep.raw'] });
      let reached = position;
      try {
        const keep = (batch: DecodedBatch) => {
          parts.push(this.rowsOf(batch));
          reached = batch.next;
        };
        for (const batch of this.decoder.decode(rest.subarray(0, maxBytes))) keep(batch);
        if (isLast && stretch.ended) for (const batch of this.decoder.end()) keep(batch);
        reached = this.decoder.position;
        if (!isLast && reached.offset === position.offset) fault = `line ${position.line}: ${tooLong(this.config)}`;
      } catch (error) {
        if (!(error instanceof DecodeError)) throw error;
        fault = error.message;
      }
      position = fault === undefined ? reached : this.stepOverLine(stretch, reached, fault, parts);
      if (fault === undefined ? isLast : position === reached) break;
    }
    const state: State = { format: this.format, position };
    return { parts, ack: stretch.take(position.offset - offset, state as unknown as Value) };
  }

  private async positionAt({ state, offset, path }: Stretch): Promise<StreamPosition> {
    const saved = state as Partial<State> | undefined;
    if (saved?.format === this.format && saved.position) return saved.position;
    if (offset === 0) return START;
    // Reading begins in the middle, but the format may need a header from the start.
    try {
      this.decoder.restart({ keepBad: 'all' });
      for await (const { bytes } of stretchesOf(path)) {
        Array.from(this.decoder.decode(bytes.subarray(0, offset)));
        break;
      }
      return { ...this.decoder.position, offset };
    } catch {
      return { ...START, offset };
    }
  }

  /** Keeps the next line as a flagged row. It returns `from` if that line is not all there yet. */
  private stepOverLine(stretch: Stretch, from: StreamPosition, fault: string, parts: Rows[]): StreamPosition {
    const rest = stretch.bytes.subarray(from.offset - stretch.offset);
    const window = rest.subarray(0, this.config['record.max'] + 4);
    const ended = stretch.ended && window.length === rest.length;
    const lines = this.splitter.split({ ...stretch, bytes: window, offset: from.offset, ended });
    if (lines.count === 0) return from;
    const text = lines.bytes.toString('utf8', lines.starts[0], lines.ends[0]);
    if (text.trim() !== '') {
      const batch = Batch.from([{ raw: text, [FAULT_FIELD]: fault, logMessage: text }]);
      parts.push({ batch, positions: Float64Array.of(from.offset), flagged: 1 });
    }
    const line = from.line + Number(lines.flaws.get(0) !== 'cut');
    return { ...from, offset: from.offset + lines.offsets[1], line, column: 1 };
  }

  private rowsOf(decoded: DecodedBatch): Rows {
    const rows: Rows = { batch: decoded, positions: decoded.offsets(), flagged: decoded.faults.length };
    const raw = decoded.column('raw');
    if (raw && rows.flagged > 0) {
      const messages = Array.from<Value | undefined>({ length: decoded.length });
      for (const { row } of decoded.faults) {
        const cell = raw.get(row) ?? '';
        // As base64, nobody could read it and no route could mask it.
        messages[row] = cell instanceof Uint8Array ? asBuffer(cell).toString() : toText(cell);
      }
      rows.batch = decoded.fill('logMessage', Column.of(messages));
    }
    if (this.dates) this.parseTimes(this.dates, decoded, rows);
    return rows;
  }

  /** A time that does not fit stays as it is. */
  private parseTimes(dates: DateParser, decoded: DecodedBatch, rows: Rows): void {
    const texts = decoded.column(TIME_FIELD)?.cells();
    if (!texts) return;
    const times = Float64Array.from(texts, (cell) => (cell === undefined ? NaN : dates.parse(toText(cell))));
    const isBad = (row: number) => texts[row] !== undefined && Number.isNaN(times[row]);
    const bad = texts.filter((_, row) => isBad(row)).length;
    if (bad === 0) {
      rows.batch = rows.batch.with(TIME_FIELD, Column.times(times));
      return;
    }
    const cells = texts.map((cell, row) => (Number.isNaN(times[row]) ? cell : formatTime(times[row])));
    const faults = texts.map((_, row) =>
      isBad(row) ? `line ${decoded.line(row)}: ${timeFault(this.config)}` : undefined,
    );
    rows.batch = rows.batch.with(TIME_FIELD, Column.of(cells)).fill(FAULT_FIELD, Column.of(faults));
    rows.flagged += bad;
  }
}
