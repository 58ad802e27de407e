// Decoding the text that one field holds in each row of a batch, such as JSON in a syslog message.
import { Batch } from '../records/batch.js';
import { SpanColumn, type Column } from '../records/columns/column.js';
import { spansOf, type Spans } from '../records/columns/spans.js';
import { toText } from '../records/value.js';
import {
  DecodeError,
  decodeAll,
  watchedFormat,
  type ColumnDecoder,
  type DecodedColumn,
  type Decoder,
  type FormatHost,
} from './format.js';
import { withoutRows } from './scanned-batch.js';
import { Scan } from './scanner.js';
import type { StreamSettings } from './stream-decoder.js';

/** The part of a `ColumnDecoder` that knows a format. */
export interface RowScanner {
  /** Reads the rows that `scan.bounds` lists, and rejects the bad ones. A row that starts at -1 has no text. */
  scanRows(scan: Scan): Batch;
}

/** As `useDecoder`. It takes any format that can be read, though one without `columnDecoder` is far slower. */
export async function useColumnDecoder(host: FormatHost, name: string, config = host.config): Promise<ColumnDecoder> {
  const [format, settings] = await watchedFormat(host, name, config);
  if (format.columnDecoder) return format.columnDecoder(settings);
  if (!format.decoder) throw new Error(`the format ${format.name} can be written, but not read`);
  const decoder = await format.decoder(settings);
  return { decode: (texts) => decodeEach(decoder, texts) };
}

/** Makes a `ColumnDecoder` of a `RowScanner`. Text that lies in bytes is scanned where it lies. */
export function columnDecoderOf(scanner: RowScanner, { 'record.max': maxBytes }: StreamSettings): ColumnDecoder {
  return {
    decode(column) {
      const faults = new Map<number, string>();
      const { bytes, offsets } = textsOf(column, faults);
      const scan = new Scan(bytes, true, true, isText, ignore);
      [scan.bounds, scan.rows] = [offsets.slice(), column.length];
      for (let row = 0; row < scan.rows && bytes.length > maxBytes; row++) {
        if (offsets[2 * row + 1] - offsets[2 * row] <= maxBytes) continue;
        faults.set(row, `the text is longer than ${maxBytes} bytes (record.max)`);
        scan.bounds.fill(-1, 2 * row, 2 * row + 2);
      }
      const batch = scanner.scanRows(scan);
      for (const { row, at, reason } of scan.faults) {
        if (faults.has(row) || scan.bounds[2 * row] < 0) continue;
        faults.set(row, `column ${bytes.toString('utf8', offsets[2 * row], at).length + 1}: ${reason}`);
      }
      // A scanner may leave cells in a bad row, and a declared type's name in one without text.
      const blank: number[] = [];
      if (faults.size > 0 || column.countPresent() < column.length)
        for (let row = 0; row < scan.rows; row++) if (faults.has(row) || offsets[2 * row] < 0) blank.push(row);
      return { batch: blank.length > 0 ? withoutRows(batch, blank) : batch, faults };
    },
  };
}

const isText = () => true;
const ignore = () => {};

/** The cells as UTF-8. One that is no text is a fault, and absent. */
export function textsOf(column: Column, faults: Map<number, string>): Spans {
  if (column instanceof SpanColumn) return column;
  const texts = column.cells().map((cell, row) => {
    if (cell === undefined || cell === null) return undefined;
    if (cell instanceof Uint8Array) return Buffer.from(cell).toString();
    if (typeof cell !== 'object') return toText(cell).toWellFormed();
    faults.set(row, 'the field holds no text');
    return undefined;
  });
  return spansOf(texts);
}

function decodeEach(decoder: Decoder, column: Column): DecodedColumn {
  const faults = new Map<number, string>();
  const records = column.cells().map((cell, row) => {
    if (cell === undefined || cell === null) return {};
    try {
      const text = cell instanceof Uint8Array ? cell : toText(cell);
      const bytes = typeof text === 'string' && decoder.charset ? decoder.charset.encode(text) : Buffer.from(text);
      const found = decodeAll(decoder, bytes).flatMap((batch) => batch.records());
      if (found.length === 1) return found[0];
      faults.set(row, `the text holds ${found.length} records instead of one`);
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      faults.set(row, error.message);
    }
    return {};
  });
  return { batch: Batch.from(records), faults };
}
