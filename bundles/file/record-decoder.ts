import {
  Batch,
  Column,
  DecodeError,
  useDecoder,
  type Clock,
  type Context,
  type DateParser,
  type DecodedBatch,
  type Decoder,
  type ValueMap,
} from 'keelson';
import { MESSAGE_FIELD, dateParserOf, timeFault, withTimes } from './fields.js';
import type { Records } from './framing.js';
import type { FieldSource } from './reader.js';
import type { TailSettings } from './settings.js';

/** The decoder counts from the start of what it was given, which is no place in the file. */
const PLACE = /^line \d+, column \d+: /;

/** Decodes records that are already told apart, each of which must hold one record of the format and end in a line feed. */
export class RecordDecoder implements FieldSource {
  private readonly dates: DateParser | undefined;

  private constructor(
    private readonly decoder: Decoder,
    private readonly config: TailSettings,
  ) {
    this.dates = config['time.format'] === undefined ? undefined : dateParserOf(config);
  }

  static async open(ctx: Context<TailSettings>, format: string): Promise<RecordDecoder> {
    const decoder = await (await useDecoder(ctx, format, { ...ctx.config, charset: 'utf-8' }))();
    if (!decoder.charset) throw new Error(`decoder: ${format} is a binary format, and a container log holds text`);
    return new RecordDecoder(decoder, ctx.config);
  }

  batchOf(records: Records, modified: number, clock: Clock): Batch {
    const { lines, faults } = records;
    const { dates, config } = this;
    let batch = this.decode(records);
    if (dates) {
      dates.writtenBy = modified;
      batch = withTimes(batch, dates, clock, (row) => faults.has(row) || faults.set(row, timeFault(config)));
    }
    const offsets = new Int32Array(2 * batch.length).fill(-1);
    const textsOf = (rows: Iterable<number>) => {
      for (const row of rows) [offsets[2 * row], offsets[2 * row + 1]] = [lines.starts[row], lines.ends[row]];
      return Column.spans(lines.bytes, offsets.slice());
    };
    if (faults.size > 0) batch = batch.fill(MESSAGE_FIELD, textsOf(faults.keys()));
    return config['keep.raw'] ? batch.with('raw', textsOf(lines.starts.keys())) : batch;
  }

  /** All at once is far quicker. A record that does not come out as one good row is decoded again by itself. */
  private decode({ lines: { bytes, starts, ends }, faults }: Records): Batch {
    const { batches } = this.attempt(bytes);
    // A header would make a record's fields depend on where a read begins.
    const together = this.decoder.position.header ? [] : batches;
    const found = rowsAt(starts, together);
    const alone = new Map<number, ValueMap>();
    for (let row = 0; row < starts.length; row++) {
      if (found[row] && !faults.has(row)) continue;
      const result = faults.get(row) ?? this.decodeAlone(bytes.subarray(starts[row], ends[row] + 1));
      if (typeof result === 'string') faults.set(row, result);
      alone.set(row, typeof result === 'string' ? {} : result);
    }
    if (together.length === 1 && alone.size === 0) return together[0];
    return Batch.from(Array.from(starts, (_, row) => alone.get(row) ?? found[row]!.batch.record(found[row]!.row)));
  }

  /** The record, or the cause. */
  private decodeAlone(text: Buffer): ValueMap | string {
    const { batches, failure } = this.attempt(text);
    const fault = batches.flatMap((batch) => batch.faults).at(0)?.message ?? failure;
    if (fault !== undefined) return fault.replace(PLACE, '');
    const rows = batches.flatMap((batch) => batch.records());
    return rows.length === 1 ? rows[0] : `the text holds ${rows.length} records for decoder, and must hold one`;
  }

  private attempt(bytes: Buffer): { batches: DecodedBatch[]; failure?: string } {
    const batches: DecodedBatch[] = [];
    try {
      this.decoder.restart({ keepBad: 'all' });
      for (const batch of this.decoder.decode(bytes)) batches.push(batch);
      for (const batch of this.decoder.end()) batches.push(batch);
      return { batches };
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      return { batches, failure: error.reason };
    }
  }
}

/** For each record, the good row that starts with it, if the next row starts with the next record. */
function rowsAt(starts: Int32Array, batches: readonly DecodedBatch[]) {
  const found: ({ batch: Batch; row: number } | undefined)[] = [];
  let [record, previous] = [0, -1];
  for (const batch of batches) {
    const faulty = new Set(batch.faults.map(({ row }) => row));
    const offsets = batch.offsets();
    for (let row = 0; row < batch.length; row++) {
      while (starts[record] < offsets[row]) record++;
      const isAligned = starts[record] === offsets[row];
      if (previous >= 0 && !(isAligned && record === previous + 1)) found[previous] = undefined;
      previous = isAligned ? record : -1;
      if (isAligned && !faulty.has(row)) found[record] = { batch, row };
    }
  }
  if (previous >= 0 && previous < starts.length - 1) found[previous] = undefined;
  return found;
}
