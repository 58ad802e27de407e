import {
  BatchBuilder,
  Column,
  DateParser,
  formatTime,
  toText,
  type Batch,
  type Clock,
  type SpanCells,
  type Stretch,
} from 'keelson';
import { tookTooLong, type Records } from './framing.js';
import { LineTexts } from './line-texts.js';
import { isMultiline } from './multiline.js';
import { RecordPattern } from './pattern.js';
import type { FieldSource } from './reader.js';
import { TIME_FIELD, type TailSettings } from './settings.js';
import { SlowMatches } from './slow-matches.js';

export const MESSAGE_FIELD = 'logMessage';
const NO_MATCH = 'the record does not match pattern';

export function dateParserOf(config: TailSettings): DateParser {
  return new DateParser(config['time.format'] ?? 'ISO8601', { zone: config['time.zone'] });
}

export function timeFault(config: TailSettings): string {
  return `${TIME_FIELD} does not fit time.format (${config['time.format'] ?? 'ISO 8601'})`;
}

/** Applies `time.format` to a decoded field. A time that does not fit stays as it is. */
export function withTimes(batch: Batch, dates: DateParser, clock: Clock, onMisfit: (row: number) => unknown): Batch {
  const texts = batch.column(TIME_FIELD)?.cells();
  if (!texts) return batch;
  const parse = (text: string) => dates.parse(text, 0, text.length, clock);
  const times = Float64Array.from(texts, (cell) => (cell === undefined ? NaN : parse(toText(cell))));
  const misfits = [...texts.keys()].filter((row) => texts[row] !== undefined && Number.isNaN(times[row]));
  if (misfits.length === 0) return batch.with(TIME_FIELD, Column.times(times));
  for (const row of misfits) onMisfit(row);
  const cells = texts.map((cell, row) => (Number.isNaN(times[row]) ? cell : formatTime(times[row])));
  return batch.with(TIME_FIELD, Column.of(cells));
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
  private readonly pattern: RecordPattern | undefined;
  private readonly slow: SlowMatches | undefined;
  private readonly dates: DateParser;

  constructor(
    private readonly config: TailSettings,
    signal: AbortSignal,
  ) {
    const { pattern, 'pattern.timeout': milliseconds } = config;
    const multiline = isMultiline(config);
    this.pattern = pattern && new RecordPattern(pattern, multiline);
    this.slow = pattern && new SlowMatches({ pattern, multiline, milliseconds }, signal);
    this.dates = dateParserOf(config);
  }

  async batchOf(framed: Records, modified: number, clock: Clock): Promise<Batch> {
    const { lines, firsts, lasts, faults } = framed;
    const builder = new BatchBuilder(lines.bytes, firsts.length);
    const keepWhole = (cells: SpanCells, row: number) =>
      cells.set(row, lines.starts[firsts[row]], lines.ends[lasts[row]]);
    const fillWhole = (cells: SpanCells) => {
      for (let row = 0; row < firsts.length; row++) keepWhole(cells, row);
    };
    this.dates.writtenBy = modified;
    if (this.pattern) await this.match(this.pattern, framed, builder, clock);
    const message = builder.spans(MESSAGE_FIELD);
    if (!this.pattern?.groups.some(({ name }) => name === MESSAGE_FIELD)) fillWhole(message);
    for (const row of faults.keys()) keepWhole(message, row);
    if (this.config['keep.raw']) fillWhole(builder.spans('raw'));
    return builder.build(firsts.length);
  }

  private async match(pattern: RecordPattern, framed: Records, builder: BatchBuilder, clock: Clock): Promise<void> {
    const { lines, firsts, lasts, faults } = framed;
    const { starts, ends, bytes } = lines;
    const { dates, config } = this;
    const texts = new LineTexts(lines);
    const times = new Float64Array(firsts.length).fill(NaN);
    const timeSpans = new Int32Array(2 * firsts.length).fill(-1);
    const columns = pattern.groups.map(({ name }) => {
      if (name !== TIME_FIELD) return builder.spans(name);
      builder.column(name, Column.times(times));
    });
    const places = new Int32Array(2 * columns.length);
    const messageAt = 2 * pattern.groups.findIndex(({ name }) => name === MESSAGE_FIELD);
    const flag = (row: number, fault: string) => faults.has(row) || faults.set(row, fault);

    const messages = new Map<number, string>();
    const textOf = (row: number) => texts.text(starts[firsts[row]], ends[lasts[row]]);

    const fillRow = (row: number, record: string, beyond: string) => {
      const start = starts[firsts[row]];
      const end = ends[lasts[row]];
      if (record.length !== end - start) toByteOffsets(record, places);
      for (let group = 0; group < columns.length; group++) {
        if (places[2 * group] < 0) continue;
        const from = start + places[2 * group];
        const to = start + places[2 * group + 1];
        const cells = columns[group];
        if (cells) cells.set(row, from, to);
        else {
          timeSpans[2 * row] = from;
          timeSpans[2 * row + 1] = to;
        }
      }
      if (beyond === '' || messageAt < 0) return;
      // A stack trace below a line that ends in another field still belongs to the message.
      const message = bytes.toString('utf8', start + places[messageAt], start + places[messageAt + 1]);
      messages.set(row, Buffer.from(message + beyond).toString());
    };
    const matchRow = (row: number) => {
      const record = textOf(row);
      if (pattern.locate(record, places)) fillRow(row, record, pattern.beyond);
      else flag(row, NO_MATCH);
    };
    for (const [row, found] of await this.slow!.after(firsts.length, matchRow, textOf)) {
      if (typeof found === 'object') {
        places.set(found.places);
        fillRow(row, textOf(row), found.beyond);
      } else flag(row, found === undefined ? tookTooLong('pattern', config) : NO_MATCH);
    }
    // Slow matches come late, and the clock must see the times in the file's order.
    for (let row = 0; row < times.length; row++) {
      if (timeSpans[2 * row] < 0) continue;
      times[row] = dates.parseBytes(bytes, timeSpans[2 * row], timeSpans[2 * row + 1], clock);
      if (Number.isNaN(times[row])) flag(row, timeFault(config));
    }
    for (const [row, message] of [...messages].sort(([a], [b]) => a - b)) {
      if (!faults.has(row)) builder.set(row, MESSAGE_FIELD, message);
    }
  }
}

function toByteOffsets(text: string, places: Int32Array): void {
  let [characters, bytes] = [0, 0];
  for (let index = 0; index < places.length; index++) {
    if (places[index] < 0) continue;
    if (places[index] < characters) characters = bytes = 0;
    // A dot can match half of an emoji. All four bytes then go to the first half.
    for (; characters < places[index]; characters++) {
      const code = text.charCodeAt(characters);
      bytes += code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0xd800 || code > 0xdfff ? 3 : code < 0xdc00 ? 4 : 0;
    }
    places[index] = bytes;
  }
}
