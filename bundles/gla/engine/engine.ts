import { hash } from 'node:crypto';
import type { Batch } from 'keelson';
import { LineSplitter, type Stretch } from 'keelson/files';
import { Clocks, type ClockState } from 'keelson/time';
import { atLine, type AdapterContext } from '../adapter/adapter.js';
import type { DataShapes } from '../cbe/cbe.js';
import { eachWithinDeadline } from './deadline.js';
import { EntryWriter } from './entry-writer.js';
import { RecordExtractor, type ExtractedRecord } from './extractor.js';
import { LogRecord } from './log-record.js';
import { ruleParser, staticParser, type RecordParser } from './record-parser.js';
import type { Previous } from './rule-tree.js';
import { StretchText } from './stretch-text.js';
import { Times } from './times.js';

/** All that is needed to go on reading a file at the start of a line. It is plain JSON, and saved with the checkpoint. */
type ReadingState = {
  /** How many characters lie before that line, with each line end as one. Records are known by this count. */
  position: number;
  /** How many characters of the line are done with. */
  column: number;
  continued: boolean;
  previous: Previous;
  clocks?: ClockState;
};

const FILE_START: ReadingState = { position: 0, column: 0, continued: false, previous: {} };

export type EngineInput = Omit<Stretch, 'take' | 'sequel'> & {
  /** The start of the file that took this one's place. */
  sequel?: Buffer;
};

export interface EngineOptions {
  /** For the origin of the entries. */
  source: string;
  keepRaw: boolean;
}

export interface Reading {
  entries: Batch;
  shapes: DataShapes;
  /** What to take of the stretch, with `state`. */
  bytesRead: number;
  state: ReadingState;
  /** What to take of the sequel, if the last record went on in it. */
  ofSequel?: { bytesRead: number; state: ReadingState };
  skipped: number;
  flagged: number;
}

/** The extractor, the parser and the formatter of one context. It keeps nothing from one stretch to the next. */
export class Engine {
  private readonly splitter: LineSplitter;
  private readonly extractor: RecordExtractor;
  private readonly times: Times;
  private readonly parser: RecordParser;

  /** Throws an `AdapterError` on a wrong pattern or name. */
  constructor(
    { line, charset, extractor, parser, dates, sensor }: AdapterContext,
    private readonly options: EngineOptions = { source: '', keepRaw: false },
  ) {
    this.splitter = atLine(line, 'charset', () => new LineSplitter({ charset }));
    this.extractor = new RecordExtractor(extractor);
    this.times = atLine(line, 'timezone', () => new Times(dates));
    this.parser =
      'roots' in parser
        ? ruleParser(parser, this.times)
        : staticParser(parser.className, sensor.properties, this.times);
  }

  read(stretch: EngineInput): Reading {
    const carried = this.continuation(stretch);
    if (!carried) return this.readAlone(stretch);
    const reading = this.readAlone({ ...stretch, bytes: Buffer.concat([stretch.bytes, carried.bytes]) });
    const { characters, end } = carried;
    const state = { ...reading.state, position: reading.state.position - characters };
    const ofSequel = { bytesRead: end, state: { ...FILE_START, position: characters, clocks: state.clocks } };
    return { ...reading, bytesRead: stretch.bytes.length, state, ofSequel };
  }

  /** The lines at the start of the next file that belong to a record which this one leaves open. */
  private continuation(stretch: EngineInput) {
    const { sequel } = stretch;
    if (!sequel || !this.extractor.spansLines) return undefined;
    const { column, continued } = (stretch.state as ReadingState | undefined) ?? FILE_START;
    const own = this.textOf(stretch).text;
    const open = this.extractor.extract(own.whole, { offset: column, continued }, 'more');
    if (own.whole.slice(open.offset).trim() === '') return undefined;
    const start = { bytes: sequel, offset: 0, opening: sequel.subarray(0, 2), before: Buffer.alloc(0), ended: false };
    const { lines, text } = this.textOf(start);
    const count = this.extractor.linesContinuing(text.whole);
    if (count === 0) return undefined;
    const end = lines.offsets[count];
    const characters = this.textOf({ ...start, bytes: sequel.subarray(0, end) }).text.whole.length;
    return { bytes: sequel.subarray(lines.offsets[0], end), end, characters };
  }

  private textOf(stretch: Parameters<LineSplitter['split']>[0]) {
    const lines = this.splitter.split(stretch);
    return { lines, text: new StretchText(lines, lines.bytes === stretch.bytes) };
  }

  private readAlone(stretch: EngineInput): Reading {
    const { generation, path, idle, ended } = stretch;
    const state = (stretch.state as ReadingState | undefined) ?? FILE_START;
    const { lines, text } = this.textOf(stretch);
    const outlook = ended ? 'end' : idle ? 'idle' : 'more';
    const cut = this.extractor.extract(text.whole, { offset: state.column, continued: state.continued }, outlook);
    const previous = { ...state.previous };
    this.times.writtenBy = stretch.modified;
    this.times.clocks = new Clocks(state.clocks);
    // An XML ID cannot start with a digit.
    const idPrefix = `N${hash('sha256', generation || path, 'hex').slice(0, 19)}`;
    const { writer, positions, skipped } = this.parse(text, cut.records, state.position, idPrefix, previous);
    const entries = writer.build().withOrigin({ source: this.options.source, generation, path: '', positions });
    const held = text.linesFrom(cut.offset);
    return {
      entries,
      shapes: writer.shapes,
      bytesRead: lines.offsets[lines.count - held.count],
      state: {
        position: state.position + held.start,
        column: cut.offset - held.start,
        continued: cut.continued,
        previous,
        clocks: this.times.clocks.state,
      },
      skipped: cut.skippedLines + skipped,
      flagged: entries.column('decodingError')?.countPresent() ?? 0,
    };
  }

  private parse(
    text: StretchText,
    records: readonly ExtractedRecord[],
    start: number,
    idPrefix: string,
    previous: Previous,
  ) {
    const writer = new EntryWriter();
    const now = Date.now() * 1000;
    const firstRows: number[] = [];
    const write = (index: number, failure?: string) => {
      // A step that the deadline cut short may have written something.
      if (index < firstRows.length) writer.truncate(firstRows[index]);
      else firstRows.push(writer.length);
      const { offset, first, last, fault = failure } = records[index];
      const flaw = text.flawIn(first, last);
      const record = new LogRecord(
        this.extractor.textOf(records[index], text),
        start + offset,
        idPrefix,
        this.parser.tokens,
      );
      const result = fault ?? this.parser.parse(record, previous);
      const drafts = typeof result === 'string' ? [() => result] : result;
      for (let ordinal = 0; ordinal < drafts.length; ordinal++) {
        writer.begin();
        const wrong = drafts[ordinal](writer);
        writer.fill('CreationTime', now);
        this.complete(writer, record, ordinal, flaw ?? wrong);
      }
    };
    eachWithinDeadline(records.length, write, (index, reason) => write(index, `the parser failed: ${reason}`));
    const positions = new Float64Array(writer.length);
    let skipped = 0;
    for (let index = 0; index < records.length; index++) {
      const end = index + 1 < records.length ? firstRows[index + 1] : writer.length;
      for (let row = firstRows[index]; row < end; row++) positions[row] = start + records[index].offset;
      if (end === firstRows[index]) skipped++;
    }
    return { writer, positions, skipped };
  }

  /** Adds what every entry has. One whose record could not be read keeps the whole text, and the reason. */
  private complete(entry: EntryWriter, record: LogRecord, ordinal: number, fault: string | undefined): void {
    if (entry.get('GlobalInstanceId') === undefined)
      entry.fill('GlobalInstanceId', ordinal === 0 ? record.id : `${record.id}-${ordinal}`);
    entry.fill('Message', fault === undefined ? '' : record.text);
    entry.fill('ExtensionName', '');
    entry.fill('decodingError', fault);
    if (fault !== undefined || this.options.keepRaw) entry.fill('raw', record.text);
  }
}
