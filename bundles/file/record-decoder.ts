import { useDecoder, type Batch, type Context } from 'keelson';
import { useColumnDecoder, type ColumnDecoder } from 'keelson/codec';
import { Column } from 'keelson/records';
import type { Clock, DateParser } from 'keelson/time';
import { MESSAGE_FIELD, dateParserOf, timeFault, withTimes } from './fields.js';
import type { Records } from './framing.js';
import type { FieldSource } from './reader.js';
import type { TailSettings } from './settings.js';

/** The decoder counts from the start of what it was given, which is no place in the file. */
const PLACE = /^(line \d+, )?column \d+: /;

/** Decodes records that are already told apart, each of which must hold one record of the format. */
export class RecordDecoder implements FieldSource {
  private readonly dates: DateParser | undefined;

  private constructor(
    private readonly decoder: ColumnDecoder,
    private readonly config: TailSettings,
  ) {
    this.dates = config['time.format'] === undefined ? undefined : dateParserOf(config);
  }

  static async open(ctx: Context<TailSettings>, format: string): Promise<RecordDecoder> {
    const settings = { ...ctx.config, charset: 'utf-8' };
    const { charset } = await (await useDecoder(ctx, format, settings))();
    if (!charset) throw new Error(`decoder: ${format} is a binary format, and a container log holds text`);
    return new RecordDecoder(await useColumnDecoder(ctx, format, settings), ctx.config);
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
