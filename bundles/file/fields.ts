import { Batch, toText } from 'keelson';
import { PatternReader } from 'keelson/codec';
import type { Stretch } from 'keelson/files';
import { Column } from 'keelson/records';
import { DateParser, formatTime, type Clock } from 'keelson/time';
import type { Records } from './framing.js';
import { LineTexts } from './line-texts.js';
import { isMultiline } from './multiline.js';
import type { FieldSource } from './reader.js';
import { TIME_FIELD, type TailSettings } from './settings.js';

export const MESSAGE_FIELD = 'logMessage';

/** Applies `time.format` to a decoded field. A time that does not fit stays as it is, and adds to `faults`. */
export type TimeReader = (batch: Batch, faults: Records['faults'], writtenBy: number, clock: Clock) => Batch;

export function timeReaderOf({ 'time.format': format, 'time.zone': zone }: TailSettings): TimeReader | undefined {
  if (format === undefined) return undefined;
  const dates = new DateParser(format, { zone });
  return (batch, faults, writtenBy, clock) => {
    const texts = batch.column(TIME_FIELD)?.cells();
    if (!texts) return batch;
    dates.writtenBy = writtenBy;
    const parse = (text: string) => dates.parse(text, 0, text.length, clock);
    const times = Float64Array.from(texts, (cell) => (cell === undefined ? NaN : parse(toText(cell))));
    const misfits = [...texts.keys()].filter((row) => texts[row] !== undefined && Number.isNaN(times[row]));
    if (misfits.length === 0) return batch.with(TIME_FIELD, Column.times(times));
    for (const row of misfits)
      if (!faults.has(row)) faults.set(row, `${TIME_FIELD} does not fit time.format (${format})`);
    const cells = texts.map((cell, row) => (Number.isNaN(times[row]) ? cell : formatTime(times[row])));
    return batch.with(TIME_FIELD, Column.of(cells));
  };
}

/** A file that is rotated in a repeated hour hands its clock to the one that takes its name. */
export class FileClocks {
  private readonly inRepeatedHour = new Map<string, { generation: string; last: number }>();

  /** `saved` is what `save` gave for the stretch before. */
  resume({ path, generation, offset }: Stretch, saved: number | undefined): Clock {
    const earlier = this.inRepeatedHour.get(path);
    return { last: saved ?? (offset === 0 && earlier?.generation !== generation ? earlier?.last : undefined) };
  }

  save({ path, generation }: Stretch, { last }: Clock): number | undefined {
    if (last === undefined) this.inRepeatedHour.delete(path);
    else this.inRepeatedHour.set(path, { generation, last });
    return last;
  }
}

/** Turns records into rows whose fields are spans over the bytes that were read. It adds to their `faults`. */
export class FieldFinder implements FieldSource {
  private readonly pattern: PatternReader | undefined;

  constructor(
    private readonly config: TailSettings,
    signal: AbortSignal,
  ) {
    this.pattern = (config.pattern ?? config.preset) && new PatternReader(config, signal, isMultiline(config));
  }

  async batchOf({ lines, firsts, lasts, faults }: Records, writtenBy: number, clock: Clock): Promise<Batch> {
    const offsets = new Int32Array(2 * firsts.length);
    for (let row = 0; row < firsts.length; row++) {
      offsets[2 * row] = lines.starts[firsts[row]];
      offsets[2 * row + 1] = lines.ends[lasts[row]];
    }
    const whole = Column.spans(lines.bytes, offsets, '', true);
    let batch = Batch.blank(firsts.length);
    if (this.pattern) {
      const texts = new LineTexts(lines);
      const textOf = (row: number) => texts.text(offsets[2 * row], offsets[2 * row + 1]);
      ({ batch } = await this.pattern.read({ bytes: lines.bytes, offsets }, { textOf, faults, writtenBy, clock }));
    }
    batch = batch.with(MESSAGE_FIELD, this.messagesOf(batch.column(MESSAGE_FIELD), whole, faults));
    return this.config['keep.raw'] ? batch.with('raw', whole) : batch;
  }

  /** A flagged record is its own message. So is one in a form for which the pattern or preset has no message. */
  private messagesOf(found: Column | undefined, whole: Column, faults: Records['faults']): Column | undefined {
    const fillsAbsent = this.config.preset !== undefined || !this.pattern?.fills(MESSAGE_FIELD);
    if (!found && fillsAbsent) return whole;
    const rows = new Set(faults.keys());
    for (let row = 0; fillsAbsent && row < whole.length; row++) if (!found!.has(row)) rows.add(row);
    if (rows.size === 0) return found;
    const sorted = [...rows].sort((a, b) => a - b);
    return (found ?? Column.constant(whole.length, undefined)).patch({
      rows: sorted,
      cells: sorted.map((row) => whole.get(row)),
    });
  }
}
