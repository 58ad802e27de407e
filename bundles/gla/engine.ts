import { createHash } from 'node:crypto';
import { LineSplitter, type Batch, type Stretch } from 'keelson';
import { atLine, type AdapterContext } from './adapter.js';
import type { DataShapes } from './cbe.js';
import { eachWithinDeadline } from './deadline.js';
import { EntryWriter } from './entry-writer.js';
import { RecordExtractor } from './extractor.js';
import { LogRecord } from './log-record.js';
import { ruleParser, type Draft, type RecordParser } from './record-parser.js';
import type { Previous } from './rule-tree.js';
import { staticParser } from './static-parser.js';
import { countLines, flawsOf, textOf } from './stretch-text.js';
import { Times } from './times.js';

/** All that is needed to go on reading a file at the start of a line. It is plain JSON, and saved with the checkpoint. */
type ReadingState = {
  /** How many characters lie before that line, with each line end as one. Records are known by this count. */
  position: number;
  /** How many characters of the line are done with. */
  column: number;
  continued: boolean;
  previous: Previous;
};

const FILE_START: ReadingState = { position: 0, column: 0, continued: false, previous: {} };

export type EngineInput = Omit<Stretch, 'take' | 'sequel'>;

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
    this.splitter = atLine(line, 'charset', () => new LineSplitter({ charset, joinable: true }));
    this.extractor = new RecordExtractor(extractor);
    this.times = atLine(line, 'timezone', () => new Times(dates));
    this.parser =
      'roots' in parser
        ? ruleParser(parser, this.times)
        : staticParser(parser.className, sensor.properties, this.times);
  }

  read(stretch: EngineInput): Reading {
    const { generation, idle, ended } = stretch;
    const state = (stretch.state as ReadingState | undefined) ?? FILE_START;
    const lines = this.splitter.split(stretch);
    const { text, flaws } = textOf(lines);
    const outlook = ended ? 'end' : idle ? 'idle' : 'more';
    const cut = this.extractor.extract(text, { offset: state.column, continued: state.continued }, outlook);
    // An XML ID cannot start with a digit.
    const idPrefix = `N${createHash('sha256')
      .update(generation || stretch.path)
      .digest('hex')
      .slice(0, 19)}`;
    const records = cut.records.map(
      ({ text, offset }) => new LogRecord(text, state.position + offset, idPrefix, this.parser.tokens),
    );
    const previous = { ...state.previous };
    const results: (Draft[] | string)[] = [];
    this.times.writtenBy = stretch.modified;
    eachWithinDeadline(
      records.length,
      (index) => (results[index] = cut.records[index].fault ?? this.parser.parse(records[index], previous)),
      (index, reason) => (results[index] = `the parser failed: ${reason}`),
    );
    const { entries, positions, flagged, skipped } = this.format(records, results, flawsOf(cut.records, flaws));
    const lineStart = cut.offset && text.lastIndexOf('\n', cut.offset - 1) + 1;
    const origin = { source: this.options.source, generation, path: '', positions: new Float64Array(positions) };
    return {
      entries: entries.build().withOrigin(origin),
      shapes: entries.shapes,
      bytesRead: lines.offsets[lines.count - countLines(text, lineStart)],
      state: {
        position: state.position + lineStart,
        column: cut.offset - lineStart,
        continued: cut.continued,
        previous,
      },
      skipped: cut.skippedLines + skipped,
      flagged,
    };
  }

  /** A record that could not be read becomes an entry too, with its whole text and the reason. */
  private format(
    records: readonly LogRecord[],
    results: readonly (Draft[] | string)[],
    flaws: readonly (string | undefined)[],
  ) {
    const entries = new EntryWriter();
    const positions: number[] = [];
    const now = Date.now() * 1000;
    let [flagged, skipped] = [0, 0];
    records.forEach((record, index) => {
      const result = results[index];
      if (result.length === 0) skipped++;
      (typeof result === 'string' ? [() => result] : result).forEach((draft, ordinal) => {
        entries.begin();
        positions.push(record.position);
        const wrong = draft(entries);
        const fault = flaws[index] ?? wrong;
        entries.fill('CreationTime', now);
        if (entries.get('GlobalInstanceId') === undefined)
          entries.fill('GlobalInstanceId', ordinal === 0 ? record.id : `${record.id}-${ordinal}`);
        entries.fill('Message', fault === undefined ? '' : record.text);
        entries.fill('ExtensionName', '');
        entries.fill('decodingError', fault);
        if (fault !== undefined || this.options.keepRaw) entries.fill('raw', record.text);
        if (fault !== undefined) flagged++;
      });
    });
    return { entries, positions, flagged, skipped };
  }
}
