import { Batch, DecodeError, toText, useDecoder, type Context, type Decoder, type Value } from 'keelson';
import {
  spellOutStrayBytes,
  useColumnDecoder,
  withHeaderBytes,
  withoutHeaderBytes,
  type Charset,
  type ColumnDecoder,
  type DecodedBatch,
  type StreamPosition,
} from 'keelson/codec';
import { LineSplitter, stretchesOf, type Header, type Stretch } from 'keelson/files';
import { Column, asBuffer } from 'keelson/records';
import type { Clock } from 'keelson/time';
import { FileClocks, MESSAGE_FIELD, timeReaderOf, type TimeReader } from './fields.js';
import { tooLong, type Records } from './framing.js';
import { FAULT_FIELD, withFaults, type FieldSource, type RecordReader, type Rows } from './reader.js';
import type { TailSettings } from './settings.js';

const START: StreamPosition = { offset: 0, line: 1, column: 1, records: 0 };
/** The decoder counts from the start of what it was given, which is no place in the file. */
const PLACE = /^(line \d+, )?column \d+: /;

/**
 * Where the named format stands in a file. A position of another format would mean nothing to it. The decoder sees no
 * holes and no byte order marks, so its offset may be less than the file's.
 */
type State = { format: string; position: StreamPosition; clock?: number };

/** A stretch as the decoder sees it. `offset` is the decoder's, and `inFile` turns such an offset into the file's. */
type View = Stretch & { inFile(this: void, offset: number): number };

/** Reads files in a format. One decoder serves them all: it resumes from the position that each stretch brings. */
export class DecodingReader implements RecordReader {
  readonly charset: Charset | undefined;
  private readonly splitter: LineSplitter;
  private readonly withTimes: TimeReader | undefined;
  private readonly clocks = new FileClocks();
  private clock: Clock = { last: undefined };

  private constructor(
    private readonly format: string,
    private readonly decoder: Decoder,
    private readonly config: TailSettings,
    private readonly onSkip: (setting: string) => void,
  ) {
    this.charset = decoder.charset;
    this.splitter = new LineSplitter({ charset: config.charset, maxBytes: config['record.max'] });
    this.withTimes = timeReaderOf(config);
  }

  static async open(ctx: Context<TailSettings>, format: string): Promise<DecodingReader> {
    const newDecoder = await useDecoder(ctx, format);
    return new DecodingReader(format.toLowerCase(), await newDecoder(), ctx.config, (setting) =>
      ctx.dropped(setting, 1),
    );
  }

  async read(source: Stretch) {
    let { position, header } = await this.placeAt(source);
    const stretch = this.viewOf(source, position.offset);
    const { offset, bytes } = stretch;
    const { onSkip } = this;
    const maxBytes = this.config['record.max'];
    const parts: Rows[] = [];
    this.clock = this.clocks.resume(source, (source.state as Partial<State> | undefined)?.clock);
    // The decoder never sees more than one record may take, so what is too long does not depend on how it arrives.
    while (position.offset < offset + bytes.length) {
      const rest = bytes.subarray(position.offset - offset);
      const isLast = rest.length <= maxBytes;
      let fault: string | undefined;
      this.decoder.restart({ from: position, keepBad: 'all', keepRaw: this.config['keep.raw'], live: true, onSkip });
      let reached = position;
      try {
        const keep = (batch: DecodedBatch) => {
          parts.push(this.rowsOf(batch, stretch));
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
    header = headerIn(stretch, position) ?? header;
    const clock = this.clocks.save(source, this.clock);
    const state: State = { format: this.format, position: withoutHeaderBytes(position), clock };
    const taken = stretch.inFile(position.offset) - source.offset;
    return { parts, ack: source.take(taken, state as unknown as Value, header) };
  }

  private viewOf(source: Stretch, offset: number): View {
    const { bytes, sourceOf } = this.charset ? this.splitter.withoutPadding(source) : { ...source, sourceOf: Number };
    return { ...source, bytes, offset, inFile: (at) => source.offset + sourceOf(at - offset) };
  }

  private async placeAt(source: Stretch): Promise<{ position: StreamPosition; header?: Header }> {
    const { state, offset, path, header } = source;
    const saved = state as Partial<State> | undefined;
    if (saved?.format === this.format && saved.position)
      return { position: withHeaderBytes(saved.position, header?.bytes), header };
    if (offset === 0) return { position: START };
    // Reading begins in the middle, but the format may need a header from the start.
    try {
      this.decoder.restart({ keepBad: 'all' });
      let view: View | undefined;
      for await (const start of stretchesOf(path)) {
        view = this.viewOf({ ...start, bytes: start.bytes.subarray(0, offset) }, 0);
        Array.from(this.decoder.decode(view.bytes));
        break;
      }
      // A short file's header is not judged until its end.
      if (!this.decoder.position.state) Array.from(this.decoder.end());
      const { position } = this.decoder;
      return { position: { ...position, offset }, header: view && headerIn(view, position) };
    } catch {
      return { position: { ...START, offset } };
    }
  }

  /** Keeps the next line as a flagged row. It returns `from` if that line is not all there yet. */
  private stepOverLine(stretch: View, from: StreamPosition, fault: string, parts: Rows[]): StreamPosition {
    const rest = stretch.bytes.subarray(from.offset - stretch.offset);
    const window = rest.subarray(0, this.config['record.max'] + 4);
    const ended = stretch.ended && window.length === rest.length;
    const lines = this.splitter.split({ ...stretch, bytes: window, before: Buffer.alloc(0), ended });
    if (lines.count === 0) return from;
    const text = lines.bytes.toString('utf8', lines.starts[0], lines.ends[0]);
    if (text.trim() !== '') {
      const batch = Batch.from([{ raw: text, [FAULT_FIELD]: fault, logMessage: text }]);
      parts.push({
        batch,
        positions: Float64Array.of(stretch.inFile(from.offset)),
        flagged: 1,
        firstFault: fault,
      });
    }
    const line = from.line + Number(lines.flaws.get(0) !== 'cut');
    return { ...from, offset: from.offset + lines.offsets[1], line, column: 1 };
  }

  private rowsOf(decoded: DecodedBatch, view: View): Rows {
    const offsets = decoded.offsets();
    const rows: Rows = { batch: decoded, positions: offsets.map(view.inFile), flagged: decoded.faults.length };
    const raw = decoded.column('raw');
    if (raw && rows.flagged > 0) {
      const texts = Array.from<Value | undefined>({ length: decoded.length });
      for (const { row } of decoded.faults)
        texts[row] = this.textOf(raw.get(row) ?? '', view.bytes.subarray(offsets[row] - view.offset));
      rows.batch = decoded.fill('logMessage', Column.of(texts));
      if (this.charset)
        rows.batch = rows.batch.with('raw', Column.of(raw.cells().map((cell, row) => texts[row] ?? cell)));
    }
    rows.firstFault = decoded.faults[0]?.message;
    if (!this.withTimes) return rows;
    const faults = new Map<number, string>();
    const batch = this.withTimes(rows.batch, faults, view.modified, this.clock);
    const timed = withFaults({ ...rows, batch }, faults, (row) => `line ${decoded.line(row)}`);
    return { ...timed, flagged: rows.flagged + timed.flagged, firstFault: rows.firstFault ?? timed.firstFault };
  }

  /** The text of a refused record that starts at `source`. As base64, nobody could read it and no route could mask it. */
  private textOf(raw: Value, source: Buffer): string {
    if (raw instanceof Uint8Array) return spellOutStrayBytes(asBuffer(raw)).toString();
    const [text, { charset }] = [toText(raw), this];
    if (!charset || charset.isUtf8 || !text.includes('\ufffd')) return text;
    // The conversion to UTF-8 has replaced the stray bytes, which the file still has.
    return charset.read(source.subarray(0, charset.sourceLength(Buffer.from(text)))).utf8.toString();
  }
}

/** The position's header, if it stands in this view. */
function headerIn({ offset, inFile }: View, { header }: StreamPosition): Header | undefined {
  if (header?.bytes === undefined || header.offset < offset) return undefined;
  return { offset: inFile(header.offset), bytes: Buffer.from(header.bytes, 'base64') };
}

/** Decodes records that are already told apart, each of which must hold one record of the format. */
export class RecordDecoder implements FieldSource {
  private readonly withTimes: TimeReader | undefined;

  private constructor(
    private readonly decoder: ColumnDecoder,
    private readonly config: TailSettings,
  ) {
    this.withTimes = timeReaderOf(config);
  }

  static async open(ctx: Context<TailSettings>, format: string): Promise<RecordDecoder> {
    const settings = { ...ctx.config, charset: 'utf-8' };
    const { charset } = await (await useDecoder(ctx, format, settings))();
    if (!charset) throw new Error(`decoder: ${format} is a binary format, and a container log holds text`);
    return new RecordDecoder(await useColumnDecoder(ctx, format, settings), ctx.config);
  }

  batchOf(records: Records, modified: number, clock: Clock): Batch {
    const { lines, faults } = records;
    let batch = this.decode(records);
    if (this.withTimes) batch = this.withTimes(batch, faults, modified, clock);
    const offsets = new Int32Array(2 * batch.length).fill(-1);
    const textsOf = (rows: Iterable<number>) => {
      for (const row of rows) [offsets[2 * row], offsets[2 * row + 1]] = [lines.starts[row], lines.ends[row]];
      return Column.spans(lines.bytes, offsets.slice());
    };
    if (faults.size > 0) batch = batch.fill(MESSAGE_FIELD, textsOf(faults.keys()));
    return this.config['keep.raw'] ? batch.with('raw', textsOf(lines.starts.keys())) : batch;
  }

  /** A record that is flagged already is left alone. */
  private decode({ lines: { bytes, starts, ends }, faults }: Records): Batch {
    const offsets = new Int32Array(2 * starts.length).fill(-1);
    for (let row = 0; row < starts.length; row++) {
      if (faults.has(row)) continue;
      offsets[2 * row] = starts[row];
      offsets[2 * row + 1] = ends[row];
    }
    const decoded = this.decoder.decode(Column.spans(bytes, offsets));
    for (const [row, fault] of decoded.faults) faults.set(row, fault.replace(PLACE, ''));
    return decoded.batch;
  }
}
