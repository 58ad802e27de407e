import { BatchBuilder, type Batch } from 'keelson';
import { SEVERITY_BY_LEVEL } from 'keelson/event';
import { Column, type Field } from 'keelson/records';
import type { Clock, TimeZone } from 'keelson/time';
import { GREATER, LESS, SPACE, ZERO, isDigit } from '../ascii.js';
import { readBsdHeader } from './bsd-header.js';
import {
  APP,
  ESCAPED,
  FACILITY,
  HOST,
  MAX_PRIORITY,
  MESSAGE_ID,
  PROCESS,
  SEQUENCE,
  SEVERITY,
  TRUNCATED,
} from '../fields.js';
import { Header, readRfc5424 } from './header.js';
import type { MessageBlock } from '../input/message-block.js';
import { StructuredDataReader } from './structured-data-reader.js';
import { Timestamps } from './timestamps.js';

/** What RFC 3164 gives a message without a priority: user.notice. */
const DEFAULT_PRIORITY = 13;
const PRIORITIES = Array.from({ length: MAX_PRIORITY + 1 }, (_, priority) => priority);
const FACILITY_BY_PRIORITY = PRIORITIES.map((priority) => priority >> 3);
const SEVERITY_BY_PRIORITY = PRIORITIES.map((priority) => priority & 7);
const WORD_BY_PRIORITY = SEVERITY_BY_PRIORITY.map((severity) => SEVERITY_BY_LEVEL[severity]);
/** A space or a control ends a word of the header, in every dialect. */
const BLANKS = String.fromCharCode(...Array(SPACE + 1).keys());
const LINE_BREAKS = '\n\r\0';

export interface DecoderOptions {
  /** Of timestamps that name none. */
  zone: TimeZone;
  keepRaw: boolean;
}

/** Turns messages of any dialect into events. What it does not recognise becomes `logMessage`, so nothing is lost. */
export class SyslogDecoder {
  private readonly header = new Header();
  private readonly clock: Required<Clock> = { last: undefined, now: 0 };
  private readonly structuredData = new StructuredDataReader();

  constructor(private readonly options: DecoderOptions) {}

  decode(block: MessageBlock, nowMs = Date.now()): Batch {
    const { bytes, length } = block;
    const builder = new BatchBuilder(bytes, length);
    const times = new Float64Array(length);
    const priorities = new Uint8Array(length);
    builder.column('logTimestamp', Column.times(times));
    builder.column('severity', Column.dictionary(WORD_BY_PRIORITY, priorities));
    builder.column(FACILITY, Column.dictionary(FACILITY_BY_PRIORITY, priorities));
    builder.column(SEVERITY, Column.dictionary(SEVERITY_BY_PRIORITY, priorities));
    this.clock.now = Math.floor(nowMs / 1000);
    this.scan(block, builder, new Timestamps(bytes, block.view, this.options.zone, this.clock), times, priorities);
    if (this.options.keepRaw) builder.column('raw', Column.spans(bytes, block.bounds.slice(0, 2 * length)));
    flag(builder, TRUNCATED, block.truncated, length);
    flag(builder, ESCAPED, block.escaped, length);
    return builder.build(length);
  }

  private scan(
    block: MessageBlock,
    builder: BatchBuilder,
    clock: Timestamps,
    times: Float64Array,
    priorities: Uint8Array,
  ) {
    const { bytes, length, bounds, senders } = block;
    const { header } = this;
    const texts = builder.spans('logMessage', block.oneLineEach ? LINE_BREAKS : '');
    const hosts = builder.spans(HOST, BLANKS);
    const apps = builder.spans(APP, BLANKS);
    const processes = builder.spans(PROCESS, BLANKS);
    for (let row = 0; row < length; row++) {
      const start = afterByteOrderMark(bytes, bounds[2 * row]);
      const end = bounds[2 * row + 1];
      let at = start + 1;
      let priority = 0;
      while (at < start + 4 && isDigit(bytes[at])) priority = priority * 10 + bytes[at++] - ZERO;
      const prioritised = bytes[start] === LESS && at > start + 1 && bytes[at] === GREATER && priority <= MAX_PRIORITY;
      at = prioritised ? at + 1 : start;
      header.reset(at);
      const modern = prioritised && readRfc5424(block, at, end, clock, header);
      if (!modern) readBsdHeader(block, at, end, prioritised, clock, header);

      priorities[row] = prioritised ? priority : DEFAULT_PRIORITY;
      times[row] = header.time;
      if (header.hostStart >= 0) hosts.set(row, header.hostStart, header.hostEnd);
      else hosts.set(row, senders[2 * row], senders[2 * row + 1]);
      if (header.appHasBlanks) builder.set(row, APP, bytes.toString('utf8', header.appStart, header.appEnd));
      else apps.set(row, header.appStart, header.appEnd);
      processes.set(row, header.processStart, header.processEnd);
      if (header.idStart >= 0) builder.span(row, MESSAGE_ID, header.idStart, header.idEnd);
      if (header.sequenceStart >= 0) builder.span(row, SEQUENCE, header.sequenceStart, header.sequenceEnd);
      at =
        header.dataStart < 0 ? header.textStart : this.structuredData.read(bytes, header.dataStart, end, builder, row);
      texts.set(row, modern ? afterByteOrderMark(bytes, at) : at, end);
    }
  }
}

function afterByteOrderMark(bytes: Buffer, at: number): number {
  return bytes[at] === 0xef && bytes[at + 1] === 0xbb && bytes[at + 2] === 0xbf ? at + 3 : at;
}

function flag(builder: BatchBuilder, field: Field, rows: readonly number[], length: number): void {
  if (rows.length === 0) return;
  const codes = new Uint8Array(length);
  for (const row of rows) codes[row] = 1;
  builder.column(field, Column.dictionary([undefined, true], codes));
}
