import { Batch } from '../records/batch.js';
import { CorruptRecord } from '../records/columns/lazy-column.js';
import { Charset, type Utf8Stream } from './charset.js';
import { Clocks } from '../time/time-zone.js';
import { excerpt, excerptAround } from './excerpt.js';
import {
  DecodeError,
  describeFault,
  type DecodedBatch,
  type DecodeOptions,
  type Decoder,
  type RowFault,
  type StreamPosition,
} from './format.js';
import { ScannedBatch, StreamCursor, rawColumn, withBadRows } from './scanned-batch.js';
import { Scan, lineEnd, type Fault, type Scanner } from './scanner.js';

/** A larger chunk is scanned in parts, so that a batch pins little memory. */
const WINDOW_BYTES = 2 ** 20;
/** A partial record is scanned again from its start. Past this size, that waits until it has grown by half. */
const SMALL_RECORD_BYTES = 16 * 1024;
/** How often one such record is scanned sooner, because a chunk ended as a record does. */
const EARLY_SCANS = 4;
/** What a scanner may need to see beyond the longest record: its line end. */
const LOOK_AHEAD_BYTES = 3;
const SIGNATURE_BYTES = 4;
const BOM = Buffer.from('\ufeff');
const NO_BYTES = Buffer.alloc(0);
const START: StreamPosition = { offset: 0, line: 1, column: 1, records: 0 };

/** The settings that a `StreamDecoder` obeys. */
export interface StreamSettings {
  charset?: string;
  'record.max': number;
}

/** Makes a `Decoder` of a `Scanner`. */
export class StreamDecoder implements Decoder {
  position = START;
  readonly charset: Charset | undefined;
  private readonly maxRecordBytes: number;
  /** No scan sees more, so what is too long, and where it is cut, does not depend on how it arrives. */
  private readonly maxScanBytes: number;
  private options: DecodeOptions = {};
  private warn: (doubt: string) => void = () => {};
  private utf8: Utf8Stream | undefined;
  /** The bytes after `position`. */
  private pending: Buffer[] = [];
  private pendingBytes = 0;
  private scanAtBytes = 0;
  private earlyScans = 0;
  /** The first bytes of the stream, until there are enough of them to show a wrong charset. */
  private signature: Buffer | undefined;
  private inOversizedLine = false;
  private failure: DecodeError | undefined;

  constructor(
    private readonly scanner: Scanner,
    settings: StreamSettings,
    options?: DecodeOptions,
  ) {
    this.charset = scanner.binary ? undefined : new Charset(settings.charset);
    this.maxRecordBytes = settings['record.max'];
    this.maxScanBytes = this.maxRecordBytes + LOOK_AHEAD_BYTES;
    this.restart(options);
  }

  restart(options: DecodeOptions = {}): void {
    this.options = options;
    this.warn = options.warn ?? this.warn;
    this.position = options.from ?? START;
    this.utf8 = this.charset?.isUtf8 === false ? this.charset.toUtf8() : undefined;
    this.signature = this.charset && this.position.offset === 0 ? NO_BYTES : undefined;
    this.inOversizedLine = false;
    this.failure = undefined;
    this.keep(NO_BYTES);
    const { state, header, line, offset } = this.position;
    const headerText =
      header?.bytes === undefined ? undefined : this.charset?.decode(Buffer.from(header.bytes, 'base64'));
    // Only a byte order mark can be that short.
    const isAtStart = line === 1 && offset <= SIGNATURE_BYTES;
    this.scanner.begin(header && headerText === undefined ? undefined : state, isAtStart, headerText);
  }

  *decode(chunk: Buffer): Generator<DecodedBatch> {
    if (this.signature) this.checkSignature(this.signature, chunk, false);
    if (this.failure) throw this.failure;
    for (let at = 0; at < chunk.length; at += WINDOW_BYTES) {
      const part = chunk.length > WINDOW_BYTES ? chunk.subarray(at, at + WINDOW_BYTES) : chunk;
      this.add(this.utf8 ? this.utf8.write(part) : part);
      if (this.signature && !this.endsLikeRecord()) continue;
      // Whoever follows a file or a socket must get a large record once it is whole, even if no more bytes come.
      const mayBeWhole = at + WINDOW_BYTES >= chunk.length && this.endsLikeRecord();
      const isDue = this.pendingBytes >= this.scanAtBytes || (mayBeWhole && this.earlyScans++ < EARLY_SCANS);
      if (isDue) yield* this.scanPending(false);
    }
  }

  *end(): Generator<DecodedBatch> {
    if (this.signature) this.checkSignature(this.signature, NO_BYTES, true);
    if (this.failure) throw this.failure;
    if (this.utf8) this.add(this.utf8.end());
    yield* this.scanPending(true);
  }

  private checkSignature(known: Buffer, chunk: Buffer, isLast: boolean): void {
    const start = known.length === 0 ? chunk : Buffer.concat([known, chunk.subarray(0, SIGNATURE_BYTES)]);
    this.signature = start.length < SIGNATURE_BYTES && !isLast ? start : undefined;
    const objection = this.signature ? undefined : this.charset?.objectionTo(start);
    if (objection) this.failure = new DecodeError(objection, START);
  }

  private endsLikeRecord(): boolean {
    const byte = this.pending.at(-1)?.at(-1);
    return byte === 0x0a || byte === 0x0d || byte === 0x7d;
  }

  private *scanPending(isLast: boolean): Generator<DecodedBatch> {
    for (let hasMore = true; hasMore;) {
      const bytes = this.takePending();
      const isFull = bytes.length >= this.maxScanBytes;
      const scan = this.newScan(isFull ? bytes.subarray(0, this.maxScanBytes) : bytes, isLast && !isFull);
      const batch = this.conclude(scan, this.runScanner(scan));
      this.keep(scan.position === bytes.length ? NO_BYTES : bytes.subarray(scan.position));
      if (batch) yield batch;
      if (this.failure) throw this.failure;
      hasMore = scan.hasMore || isFull;
    }
  }

  private newScan(bytes: Buffer, isLast: boolean): Scan {
    const { position: start, charset } = this;
    const { keepBad, lazy, name } = this.options;
    const named = (message: string) => (name === undefined ? message : `${name}, ${message}`);
    let cursor = new StreamCursor(bytes, start, charset);
    let reached = 0;
    const corruptRecord = (row: number, reason: string) => {
      const [from, to] = scan.bounds.slice(2 * row, 2 * row + 2);
      if (from < reached) cursor = new StreamCursor(bytes, start, charset);
      const place = cursor.moveTo((reached = from)).placeOf(from, start.records + row);
      return new CorruptRecord(named(describeFault(reason, place)), bytes.subarray(from, to));
    };
    const scan = new Scan(bytes, isLast, keepBad === 'all', this.isText, (doubt) => this.warn(named(doubt)));
    scan.isFull = bytes.length === this.maxScanBytes;
    scan.isLive = this.options.live === true;
    if (start.clocks) scan.clocks = new Clocks(start.clocks);
    if (lazy) scan.corruptRecord = corruptRecord;
    return scan;
  }

  private runScanner(scan: Scan): Batch {
    if (!this.inOversizedLine) {
      const batch = this.scanner.scan(scan);
      if (scan.rows > 0 || scan.position > 0 || !scan.isFull) return batch;
    }
    if (this.charset && scan.keepsBad) {
      // The line is handed on in pieces, none of which may pass for a record.
      let end = lineEnd(scan.bytes, this.inOversizedLine ? 0 : 1);
      this.inOversizedLine = end === scan.bytes.length;
      if (this.inOversizedLine && !scan.isLast) end = scan.isFull ? characterStart(scan.bytes, this.maxRecordBytes) : 0;
      scan.position = end;
      scan.hasMore = !this.inOversizedLine;
      if (end > 0) scan.addRow(0, end);
      if (end > 0) scan.reject(0, this.tooLong());
    } else {
      scan.fail(this.tooLong(), 0);
    }
    return Batch.blank(scan.rows);
  }

  /** Moves past what was scanned, as far as the first bad record that is not kept. */
  private conclude(scan: Scan, scanned: Batch): DecodedBatch | undefined {
    const { charset, position: start } = this;
    const { bytes, bounds } = scan;
    if (scan.position === 0 && scan.rows === 0) return undefined;
    const newCursor = () => new StreamCursor(bytes, start, charset);
    const cursor = newCursor();
    const kept: RowFault[] = [];
    let length = scan.rows;
    for (const fault of this.faultsOf(scan)) {
      const { row, at, reason, severity } = fault;
      if (kept.at(-1)?.row === row) continue;
      const place = cursor.moveTo(bounds[2 * row]).placeOf(at, start.records + row);
      if (severity === 'fatal' || !scan.keepsBad) {
        this.failure = new DecodeError(reason, place, this.excerptOf(fault, scan));
        scan.position = bounds[2 * row];
        length = row;
        break;
      }
      kept.push({ row, message: describeFault(reason, place) });
    }
    const lines = kept.length > 0 || this.failure ? undefined : scan.lines;
    this.position = cursor.moveTo(scan.position, lines).position(start.records + length, this.scanner.state);
    const header = scan.header ? this.headerOf(scan, scan.header, newCursor()) : start.header;
    if (header) this.position.header = header;
    for (const { setting, at } of scan.skipped) if (at < scan.position) this.options.onSkip?.(setting);
    const clocks = scan.clocks.state;
    if (clocks) this.position.clocks = clocks;
    if (length === 0) return undefined;
    let batch = scanned.slice(0, length);
    if (this.options.keepRaw) batch = batch.with('raw', rawColumn(scan, length, !charset));
    if (kept.length > 0) batch = withBadRows(batch, scan, kept, !charset);
    return new ScannedBatch(batch, this.position, kept, bounds, newCursor, charset !== undefined);
  }

  private headerOf({ bytes }: Scan, [start, end]: [number, number], cursor: StreamCursor): StreamPosition['header'] {
    const { offset } = cursor.moveTo(start);
    const source = this.charset!.encode(bytes.toString('utf8', start, end));
    return { offset, length: cursor.moveTo(end).offset - offset, bytes: source.toString('base64') };
  }

  private excerptOf({ row, at, value }: Fault, { bytes, bounds }: Scan): string {
    if (value !== undefined) return excerpt(value);
    if (bounds[2 * row + 1] > at)
      return excerptAround(bytes.subarray(bounds[2 * row], bounds[2 * row + 1]), at - bounds[2 * row], !this.charset);
    // The record's end is not known.
    if (!this.charset) return excerptAround(bytes.subarray(at), 0, true);
    const above = bytes.subarray(0, at);
    const start = Math.max(above.lastIndexOf(0x0a), above.lastIndexOf(0x0d)) + 1;
    return excerptAround(bytes.subarray(start, lineEnd(bytes, at)), at - start, false);
  }

  /** The scanner's faults and those that any format can have, by row. */
  private faultsOf({ bytes, bounds, rows, faults }: Scan): Fault[] {
    const textEnd = rows === 0 ? 0 : bounds[2 * rows - 1];
    const allText = this.isText(textEnd === bytes.length ? bytes : bytes.subarray(0, textEnd));
    const common: Fault[] = [];
    for (let row = 0; row < rows && (!allText || bytes.length > this.maxRecordBytes); row++) {
      const [start, end] = [bounds[2 * row], bounds[2 * row + 1]];
      if (end - start > this.maxRecordBytes) {
        common.push({ row, at: start, reason: this.tooLong(), severity: 'record' });
      } else if (!allText && !this.isText(bytes.subarray(start, end))) {
        const text = bytes.toString('utf8', start, end);
        const at = start + Buffer.byteLength(text.slice(0, text.indexOf('\ufffd')));
        common.push({ row, at, reason: this.charset!.fault, severity: 'record' });
      }
    }
    const fatal = (fault: Fault) => Number(fault.severity === 'fatal');
    return common.concat(faults).sort((a, b) => a.row - b.row || fatal(b) - fatal(a));
  }

  private readonly isText = (bytes: Buffer): boolean => this.charset?.wasValid(bytes) ?? true;

  private tooLong(): string {
    return `the record is longer than ${this.maxRecordBytes} bytes (record.max), or its end is missing`;
  }

  private add(bytes: Buffer): void {
    if (bytes.length === 0) return;
    const last = this.pending.at(-1);
    if (last?.buffer === bytes.buffer && last.byteOffset + last.length === bytes.byteOffset) {
      this.pending[this.pending.length - 1] = Buffer.from(last.buffer, last.byteOffset, last.length + bytes.length);
    } else {
      this.pending.push(bytes);
    }
    this.pendingBytes += bytes.length;
  }

  private takePending(): Buffer {
    const bytes = this.pending.length > 1 ? Buffer.concat(this.pending) : (this.pending[0] ?? NO_BYTES);
    if (!this.charset || this.position.offset > 0 || bytes[0] !== BOM[0] || !BOM.equals(bytes.subarray(0, 3)))
      return bytes;
    this.position = { ...this.position, offset: this.charset.sourceLength(BOM) };
    return bytes.subarray(BOM.length);
  }

  private keep(rest: Buffer): void {
    if (rest.length < this.pendingBytes) this.earlyScans = 0;
    this.pending = rest.length > 0 ? [rest] : [];
    this.pendingBytes = rest.length;
    this.scanAtBytes = rest.length < SMALL_RECORD_BYTES ? 0 : Math.min(1.5 * rest.length, this.maxScanBytes);
  }
}

/** Where the character begins that the byte `at` belongs to. */
export function characterStart(utf8: Buffer, at: number): number {
  let start = at;
  while (start > at - 3 && (utf8[start] & 0xc0) === 0x80) start--;
  return start;
}
