import { captureNamed, type Capture } from '../../config/patterns.js';
import { Batch } from '../../records/batch.js';
import { Column, type Cell, type Patch } from '../../records/columns/column.js';
import { parseField } from '../../records/field.js';
import { plainNumber } from '../../records/numbers.js';
import type { Spans } from '../../records/columns/spans.js';
import type { Clock } from '../../time/time-zone.js';
import { textsOf } from '../column-decoder.js';
import type { DecodedColumn } from '../format.js';
import { DateParser } from '../../time/java-dates.js';
import { severityNamed } from '../../event/event.js';
import { presetPattern, type PresetName } from './presets.js';
import { RecordPattern } from './record-pattern.js';
import { SlowMatches } from './slow-matches.js';

const TIME_FIELD = 'logTimestamp';
const MESSAGE_FIELD = 'logMessage';
/** klog's letters, and PostgreSQL's word for an ordinary message. */
const OTHER_SEVERITIES = new Map(Object.entries({ I: 'INFO', W: 'WARN', E: 'ERROR', F: 'FATAL', LOG: 'INFO' }));

/** The keys of a cfg file that a `PatternReader` obeys. One of the first two must be set. */
export interface PatternSettings {
  pattern?: RegExp;
  preset?: PresetName;
  'pattern.timeout': number;
  'time.format'?: string;
  'time.zone'?: string;
}

/** What the reader of a file knows about its records. */
export interface ReadOptions {
  /** A quicker way to a row's text. */
  textOf?(this: void, row: number): string;
  /** The faults that are known already, which are added to. */
  faults?: Map<number, string>;
  /** See `DateParser`. */
  writtenBy?: number;
  clock?: Clock;
}

/** Where one field stands in each row, and which group found it there. */
interface Found {
  offsets: Int32Array;
  groups: Uint16Array;
}

type NumberType = 'int' | 'long' | 'float' | 'double';
type Flag = (row: number, fault: string) => void;

/** Finds the typed fields of `pattern` or `preset` in texts, under a deadline. Its text fields share their bytes. */
export class PatternReader {
  private readonly pattern: RecordPattern;
  private readonly slow: SlowMatches;
  /** Several groups may fill one field. The last that takes part in a match counts. */
  private readonly types = new Map<string, Capture['type']>();
  /** For each group. */
  private readonly fieldNumbers: number[];
  private readonly dates: ({ parser: DateParser; fault: string } | undefined)[];
  private readonly noMatch: string;

  /** `multiline` is as for `RecordPattern`. */
  constructor(
    private readonly settings: PatternSettings,
    signal: AbortSignal,
    multiline = false,
  ) {
    const { preset, 'pattern.timeout': milliseconds } = settings;
    const pattern = preset ? presetPattern(preset) : settings.pattern!;
    this.pattern = new RecordPattern(pattern, multiline);
    this.slow = new SlowMatches({ pattern, multiline, milliseconds }, signal);
    this.noMatch = `the record does not match ${preset ? `preset ${preset}` : 'pattern'}`;
    const captures = this.pattern.groups.map(({ name }) => captureNamed(name));
    for (const { field, type } of captures)
      this.types.set(field, field === TIME_FIELD ? 'date' : (this.types.get(field) ?? type));
    const fields = [...this.types.keys()];
    this.fieldNumbers = captures.map(({ field }) => fields.indexOf(field));
    this.dates = captures.map((capture) =>
      this.types.get(capture.field) === 'date' ? this.dateOf(capture) : undefined,
    );
  }

  /** Whether some group fills this field. */
  fills(field: string): boolean {
    return this.types.has(field);
  }

  /** As a `ColumnDecoder`, but a row whose only fault is a time or a number keeps its other fields. */
  decode(column: Column): Promise<DecodedColumn> {
    const faults = new Map<number, string>();
    return this.read(textsOf(column, faults), { faults });
  }

  async read(texts: Spans, options: ReadOptions = {}): Promise<DecodedColumn> {
    const { bytes, offsets } = texts;
    const { faults = new Map<number, string>() } = options;
    const { textOf = (row) => bytes.toString('utf8', offsets[2 * row], offsets[2 * row + 1]) } = options;
    const flag: Flag = (row, fault) => faults.has(row) || faults.set(row, fault);
    const { found, beyond } = await this.match(texts, textOf, flag);
    let batch = Batch.blank(offsets.length / 2);
    for (const [index, [field, type]] of [...this.types].entries()) {
      if (!found[index]) continue;
      let column = Column.spans(bytes, found[index].offsets);
      if (type === 'date') column = this.times(bytes, found[index], options, field === TIME_FIELD, flag);
      else if (type === 'severity') column = column.map(toSeverity);
      else if (type && type !== 'string') column = numbers(bytes, found[index].offsets, field, type, flag);
      else if (field === MESSAGE_FIELD && beyond.size > 0) column = withLinesBeyond(column, beyond);
      if (column.countPresent() > 0) batch = batch.with(parseField(field), column);
    }
    return { batch, faults };
  }

  private async match({ offsets }: Spans, textOf: (row: number) => string, flag: Flag) {
    const { pattern, fieldNumbers, noMatch } = this;
    const rows = offsets.length / 2;
    const places = new Int32Array(2 * fieldNumbers.length);
    const found: (Found | undefined)[] = Array.from(this.types, () => undefined);
    const beyond = new Map<number, string>();
    const fillRow = (row: number, record: string, rest: string) => {
      const start = offsets[2 * row];
      if (record.length !== offsets[2 * row + 1] - start) toByteOffsets(record, places);
      for (let group = 0; group < fieldNumbers.length; group++) {
        if (places[2 * group] < 0) continue;
        const field = (found[fieldNumbers[group]] ??= {
          offsets: new Int32Array(2 * rows).fill(-1),
          groups: new Uint16Array(rows),
        });
        field.offsets[2 * row] = start + places[2 * group];
        field.offsets[2 * row + 1] = start + places[2 * group + 1];
        field.groups[row] = group;
      }
      if (rest !== '') beyond.set(row, rest);
    };
    const matchRow = (row: number) => {
      if (offsets[2 * row] < 0) return;
      const record = textOf(row);
      if (pattern.locate(record, places)) fillRow(row, record, pattern.beyond);
      else flag(row, noMatch);
    };
    for (const [row, match] of await this.slow.after(rows, matchRow, textOf)) {
      if (typeof match === 'object') {
        places.set(match.places);
        fillRow(row, textOf(row), match.beyond);
      } else flag(row, match === undefined ? tookTooLong('pattern', this.settings) : noMatch);
    }
    return { found, beyond };
  }

  private dateOf({ field, dateFormat }: Capture) {
    const { 'time.format': given, 'time.zone': zone } = this.settings;
    const own = field === TIME_FIELD && given !== undefined ? undefined : dateFormat;
    const fault = own ? `${field} is no valid date` : `${field} does not fit time.format (${given ?? 'ISO 8601'})`;
    return { parser: new DateParser(own ?? given ?? 'ISO8601', { zone }), fault };
  }

  /** Slow matches come late, and a clock must see the times in order, so they are read after all matches. */
  private times(bytes: Buffer, { offsets, groups }: Found, options: ReadOptions, isMain: boolean, flag: Flag): Column {
    const clock = isMain ? options.clock : undefined;
    const micros = new Float64Array(groups.length).fill(NaN);
    for (let row = 0; row < micros.length; row++) {
      if (offsets[2 * row] < 0) continue;
      const { parser, fault } = this.dates[groups[row]]!;
      parser.writtenBy = options.writtenBy;
      micros[row] = parser.parseBytes(bytes, offsets[2 * row], offsets[2 * row + 1], clock);
      if (Number.isNaN(micros[row])) flag(row, fault);
    }
    return Column.times(micros);
  }
}

/** The `decodingError` of a record on which the pattern of that key passed its deadline. */
export function tookTooLong(key: string, settings: Pick<PatternSettings, 'pattern.timeout'>): string {
  return `${key} took too long, and was given up (pattern.timeout is ${settings['pattern.timeout']} ms)`;
}

/** Reads any column as a pattern reads a group of that type. `flag` hears of each cell that is not of the type. */
export function typedColumn(column: Column, field: string, type: 'severity' | NumberType, flag: Flag): Column {
  if (type === 'severity') return column.map(toSeverity);
  const faults = new Map<number, string>();
  const { bytes, offsets } = textsOf(column, faults);
  for (const row of faults.keys()) flag(row, `${field} is not a number`);
  return numbers(bytes, offsets, field, type, flag);
}

/** Nothing and a dash, as logs write a missing number, are absent cells. */
function numbers(bytes: Buffer, offsets: Int32Array, field: string, type: string, flag: Flag): Column {
  const isWhole = type === 'int' || type === 'long';
  const grammar = isWhole ? /^[+-]?\d{1,300}$/ : /^[+-]?(\d{1,300}(\.\d{0,300})?|\.\d{1,300})(e[+-]?\d{1,3})?$/i;
  const values = new Float64Array(offsets.length / 2);
  const bigints: Patch = { rows: [], cells: [] };
  for (let row = 0; row < values.length; row++) {
    const start = offsets[2 * row];
    const end = offsets[2 * row + 1];
    values[row] = plainNumber(bytes, start, end, !isWhole);
    if (start === end || !Number.isNaN(values[row])) continue;
    const text = bytes.toString('latin1', start, end);
    if (!grammar.test(text) || !Number.isFinite(Number(text))) {
      if (text !== '-') flag(row, `${field} is not a ${isWhole ? 'whole ' : ''}number`);
    } else if (!isWhole || Number.isSafeInteger(Number(text))) values[row] = Number(text);
    else {
      bigints.rows.push(row);
      bigints.cells.push(BigInt(text));
    }
  }
  return bigints.rows.length === 0 ? Column.numbers(values) : Column.numbers(values).patch(bigints);
}

/** Apache and PostgreSQL number their finest levels, as in `trace3`. */
function toSeverity(cell: Cell): Cell {
  if (typeof cell !== 'string') return undefined;
  return OTHER_SEVERITIES.get(cell) ?? severityNamed(cell.replace(/\d$/, ''));
}

/** A stack trace below a line that ends in another field still belongs to the message. */
function withLinesBeyond(messages: Column, beyond: ReadonlyMap<number, string>): Column {
  const rows = [...beyond.keys()].sort((a, b) => a - b);
  const whole = (row: number) => (((messages.get(row) as string | undefined) ?? '') + beyond.get(row)!).toWellFormed();
  return messages.patch({ rows, cells: rows.map(whole) });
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
