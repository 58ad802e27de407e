import { BatchBuilder, Column, DateParser, forEachWithin, type Batch, type SpanCells } from 'keelson';
import { tookTooLong, type Framed } from './framing.js';
import { LineTexts } from './line-texts.js';
import { RecordPattern } from './pattern.js';
import { TIME_FIELD, type TailSettings } from './settings.js';

const MESSAGE_FIELD = 'logMessage';

export function dateParserOf(config: TailSettings): DateParser {
  return new DateParser(config['time.format'] ?? 'ISO8601', { zone: config['time.zone'] });
}

export function timeFault(config: TailSettings): string {
  return `${TIME_FIELD} does not fit time.format (${config['time.format'] ?? 'ISO 8601'})`;
}

/** Turns records into rows whose fields are spans over the bytes that were read. It adds to their `faults`. */
export class FieldFinder {
  private readonly pattern: RecordPattern | undefined;
  private readonly dates: DateParser;

  constructor(
    private readonly config: TailSettings,
    private readonly signal: AbortSignal,
  ) {
    this.pattern = config.pattern && new RecordPattern(config.pattern, config['multiline.start'] !== undefined);
    this.dates = dateParserOf(config);
  }

  async batchOf(framed: Framed, modified: number): Promise<Batch> {
    const { lines, firsts, lasts, faults } = framed;
    const builder = new BatchBuilder(lines.bytes, firsts.length);
    const keepWhole = (cells: SpanCells, row: number) =>
      cells.set(row, lines.starts[firsts[row]], lines.ends[lasts[row]]);
    const fillWhole = (cells: SpanCells) => {
      for (let row = 0; row < firsts.length; row++) keepWhole(cells, row);
    };
    this.dates.writtenBy = modified;
    if (this.pattern) await this.match(this.pattern, framed, builder);
    const message = builder.spans(MESSAGE_FIELD);
    if (!this.pattern?.groups.some(({ name }) => name === MESSAGE_FIELD)) fillWhole(message);
    for (const row of faults.keys()) keepWhole(message, row);
    if (this.config['keep.raw']) fillWhole(builder.spans('raw'));
    return builder.build(firsts.length);
  }

  private async match(pattern: RecordPattern, framed: Framed, builder: BatchBuilder): Promise<void> {
    const { lines, firsts, lasts, faults } = framed;
    const { starts, ends } = lines;
    const { dates, config } = this;
    const texts = new LineTexts(lines);
    const times = new Float64Array(firsts.length).fill(NaN);
    const groups = pattern.groups.map(({ name, number }) => {
      if (name === TIME_FIELD) builder.column(name, Column.times(times));
      return { number, cells: name === TIME_FIELD ? undefined : builder.spans(name) };
    });
    const flag = (row: number, fault: string) => faults.has(row) || faults.set(row, fault);

    const matchRow = (row: number) => {
      const start = starts[firsts[row]];
      const end = ends[lasts[row]];
      const record = texts.text(start, end);
      const match = pattern.exec(record);
      if (!match) return flag(row, 'the record does not match pattern');
      const isAscii = record.length === end - start;
      let searchFrom = match.index;
      for (const { number, cells } of groups) {
        const text = match[number];
        if (text === undefined) continue;
        if (cells) {
          // Asking the engine for offsets triples its cost, and any place with the same text will do.
          let at = record.endsWith(text) ? record.length - text.length : record.indexOf(text, searchFrom);
          if (at < 0) at = record.indexOf(text);
          searchFrom = at + text.length;
          if (isAscii) cells.set(row, start + at, start + searchFrom);
          else cells.set(row, start + byteOffset(record, at), start + byteOffset(record, searchFrom));
        } else {
          times[row] = dates.parse(text);
          if (Number.isNaN(times[row])) flag(row, timeFault(config));
          searchFrom += text.length;
        }
      }
    };
    await forEachWithin(firsts.length, matchRow, {
      milliseconds: config['pattern.timeout'],
      signal: this.signal,
      onOverrun: (row) => flag(row, tookTooLong('pattern', config)),
    });
  }
}

/** A dot can match half of an emoji. The whole of it then goes to the earlier group. */
function byteOffset(text: string, index: number): number {
  const splitsPair = (text.charCodeAt(index) & 0xfc00) === 0xdc00;
  return Buffer.byteLength(text.slice(0, splitsPair ? index + 1 : index));
}
