import { isUtf8 } from 'node:buffer';
import { ByteWriter, type Value } from 'keelson';
import { Charset, characterStart } from 'keelson/codec';
import { viewOf } from 'keelson/records';
import { DateParser } from 'keelson/time';
import { REMAINDER, tooLong } from './framing.js';
import type { TailSettings } from './settings.js';

export const STREAMS = ['stdout', 'stderr', undefined] as const;
/** The stream of the lines that no container runtime has written. */
export const STRAY = 2;
/**
 * How much of the file a record may spread over beyond `record.max`: its wrapping, and the other stream's lines.
 * @limit Log files | What may follow the start of an unfinished line in a container's log | `record.max` and {bytes} |
 *   The line is sent, and flagged.
 */
const SPREAD_BYTES = 4 * 2 ** 20;

/**
 * A line's position is where it proved to be complete, so positions rise although the streams overlap. Several may do so
 * at one offset: each stream has two slots there for what was waiting, and the line that stands there comes last.
 */
const SLOTS = 8;
const OWN_SLOT = 5;
export const waitingAt = (offset: number, stream: number) => offset * SLOTS + 2 * stream + 1;

const CRI_PREFIX = /\d{4}-\S{15,31} std(?:out|err) [FP](?::\S{0,64})?(?: |(?=\r?\n|\r?$))/y;
/** A whole line of Docker's whose text has no escapes, and so needs no JSON parser. */
const PLAIN_DOCKER = /\{"log":"[^"\\\n]*\\n","stream":"std(?:out|err)","time":"[^"\n]{20,35}"\}(?=\r?\n)/y;
const BEFORE_TEXT = '{"log":"'.length;
const TEXT_TO_TIME = String.raw`\n","stream":"stdout","time":"`.length;
const PADDING = /(?:\0+|\xef\xbb\xbf)+/y; // oxlint-disable-line no-control-regex
const NOT_CONTAINER = 'the line is neither in the CRI format nor in that of Docker';
const UNFINISHED = 'the last part of the line is missing';

/** One line that a container printed. Offsets are the file's. */
export interface ContainerLine {
  stream: number;
  /** Where its first part starts, and after how many line ends of the bytes. */
  start: number;
  linesBefore: number;
  /** Where the line after its last part starts. */
  next: number;
  position: number;
  /** The times of its first and of its last part, in microseconds. */
  time: number;
  lastTime: number;
  /** Where its text lies: in the bytes while it is being read, and then in `texts`. */
  from: number;
  to: number;
  /** It is only the first part. The whole line follows, unless it is unfinished. */
  isOpening: boolean;
  isCut: boolean;
  fault: string | undefined;
  /** Docker's labels and variables. */
  attrs: Value | undefined;
}

/** How far a stream has been sent, and whether that was up to a cut in a line. */
export type Progress = [offset: number, isCut: boolean];

export interface ContainerBytes {
  bytes: Buffer;
  offset: number;
  /** By stream. What lies before is passed over. */
  sent: readonly Progress[];
  /** Where the file has ended. Any bytes after that are the next file's. */
  end: number | undefined;
}

export interface ContainerLines {
  /** In order of position. */
  lines: ContainerLine[];
  /** Valid UTF-8. */
  texts: Buffer;
  /** The lines that wait for more parts, and where the bytes begin that are no whole part yet. */
  unfinished: Pick<ContainerLine, 'start' | 'linesBefore'>[];
}

interface Waiting {
  line: ContainerLine;
  parts: Buffer[];
  length: number;
  charset: Charset;
}

/** Unwraps the lines of CRI and Docker files, and joins their parts. It works on bytes, as a part may end in mid-character. */
export class ContainerSplitter {
  readonly charset: Charset;
  readonly maxSpread: number;
  private readonly utf8 = new Charset();
  private readonly times = new DateParser('ISO8601', { zone: 'UTC' });
  private readonly texts = new ByteWriter();
  private lines: ContainerLine[] = [];
  private waiting: (Waiting | undefined)[] = [];
  private afterCut: boolean[] = [];

  constructor(private readonly config: TailSettings) {
    this.charset = new Charset(config.charset);
    this.maxSpread = config['record.max'] + SPREAD_BYTES;
  }

  split({ bytes, offset, sent, end = Infinity }: ContainerBytes): ContainerLines {
    const { texts, charset } = this;
    [this.lines, this.waiting, this.afterCut] = [[], [undefined, undefined], sent.map(([, isCut]) => isCut)];
    const [latin1, view] = [bytes.toString('latin1'), viewOf(bytes)];
    const isValid = charset.isUtf8 && isUtf8(bytes.subarray(0, latin1.lastIndexOf('\n') + 1));
    const maxBytes = this.config['record.max'];
    let [at, linesBefore] = [0, 0];
    for (let next, lineFeed = -1; at < bytes.length; linesBefore += Number(next > lineFeed), at = next) {
      if (bytes[at] === 0 || bytes[at] === 0xef) at = endOfMatch(PADDING, latin1, at) ?? at;
      if (lineFeed < at) lineFeed = indexOrEnd(latin1, '\n', at);
      const isLong = lineFeed - at > maxBytes;
      if (!isLong && lineFeed === bytes.length && offset + lineFeed !== end) break;
      let stop = isLong ? characterStart(bytes, at + maxBytes) : lineFeed;
      next = isLong ? stop : Math.min(lineFeed + 1, bytes.length);
      if (!isLong && stop > at && bytes[stop - 1] === 0x0d) stop--;
      this.giveUpBefore(offset + at);
      if (stop === at) continue;

      const line = newLine(offset + at, offset + next, linesBefore);
      const isJson = !isLong && bytes[at] === 0x7b;
      if (isJson && isValid) this.readPlainDocker(line, bytes, latin1, at, stop);
      else if (!isLong) this.readCri(line, bytes, latin1, at, stop);
      const log = isJson && line.stream === STRAY ? this.readDocker(line, bytes.subarray(at, stop)) : undefined;
      const { from, to } = line;
      if (line.start < sent[line.stream][0]) continue;
      const isSimple = !line.isOpening && !this.waiting[line.stream] && !this.afterCut[line.stream];
      if (line.stream === STRAY) {
        [line.fault, line.isOpening] = [isLong ? tooLong(this.config) : NOT_CONTAINER, false];
        this.add(line, bytes.subarray(at, stop), charset);
      } else if (isSimple && (log !== undefined || (isValid && next > lineFeed))) {
        line.from = texts.position;
        if (log === undefined) texts.copyText(view, from, to);
        else texts.text(log);
        line.to = texts.position;
        this.lines.push(line);
      } else if (log === undefined) this.join(line, bytes.subarray(from, to), charset);
      else this.join(line, Buffer.from(log), this.utf8);
    }
    for (const stream of [0, 1]) {
      if (end < Infinity && this.waiting[stream] && this.waiting[stream].line.start < end)
        this.finish(stream, waitingAt(offset + bytes.length, stream), UNFINISHED);
    }
    const unfinished = [...this.waiting.flatMap((waiting) => waiting?.line ?? []), { start: offset + at, linesBefore }];
    const { lines } = this;
    [this.lines, this.waiting] = [[], []];
    return { lines, texts: texts.take(), unfinished };
  }

  /** `TIME STREAM TAGS TEXT`, where the first tag is P for a part and F for the last. */
  private readCri(line: ContainerLine, bytes: Buffer, latin1: string, at: number, stop: number): void {
    const textStart = endOfMatch(CRI_PREFIX, latin1, at);
    if (textStart === undefined) return;
    const blank = latin1.indexOf(' ', at + 20);
    line.time = line.lastTime = this.times.parseBytes(bytes, at, blank);
    if (Number.isNaN(line.time)) return;
    line.stream = bytes[blank + ' std'.length] === 0x6f ? 0 : 1;
    line.isOpening = bytes[blank + ' stdout '.length] === 0x50;
    line.from = textStart;
    line.to = stop;
  }

  private readPlainDocker(line: ContainerLine, bytes: Buffer, latin1: string, at: number, stop: number): void {
    if (endOfMatch(PLAIN_DOCKER, latin1, at) === undefined) return;
    const timeStart = latin1.lastIndexOf('"', stop - 20) + 1;
    line.time = line.lastTime = this.times.parseBytes(bytes, timeStart, stop - '"}'.length);
    if (Number.isNaN(line.time)) return;
    line.stream = bytes[timeStart - 'out","time":"'.length] === 0x6f ? 0 : 1;
    line.from = at + BEFORE_TEXT;
    line.to = timeStart - TEXT_TO_TIME;
  }

  /** `{"log":TEXT,"stream":STREAM,"time":TIME}`, where only the last part's text has a line end. It returns the text. */
  private readDocker(line: ContainerLine, json: Buffer): string | undefined {
    const { log, stream, time, attrs } = parseObject(json);
    if (typeof log !== 'string' || typeof time !== 'string' || (stream !== 'stdout' && stream !== 'stderr')) return;
    line.time = line.lastTime = this.times.parse(time);
    if (Number.isNaN(line.time)) return undefined;
    line.stream = STREAMS.indexOf(stream);
    line.attrs = attrs;
    line.isOpening = !log.endsWith('\n');
    return line.isOpening ? log : log.slice(0, log.endsWith('\r\n') ? -2 : -1);
  }

  private join(part: ContainerLine, text: Buffer, charset: Charset): void {
    const { stream } = part;
    const length = this.waiting[stream]?.length ?? 0;
    if (length > 0 && length + text.length > this.config['record.max']) {
      this.waiting[stream]!.line.isCut = true;
      this.finish(stream, waitingAt(part.start, stream), tooLong(this.config));
    }
    if (!this.waiting[stream]) {
      this.waiting[stream] = { line: { ...part, isOpening: false }, parts: [], length: 0, charset };
      if (part.isOpening) this.add(part, text, charset);
    }
    const waiting = this.waiting[stream];
    waiting.parts.push(text);
    waiting.length += text.length;
    [waiting.line.next, waiting.line.lastTime] = [part.next, part.time];
    if (!part.isOpening) this.finish(stream, part.position, undefined);
  }

  /** A line that is never finished must not hold the checkpoint for ever. */
  private giveUpBefore(offset: number): void {
    for (let stream = 0; stream < STRAY; stream++) {
      const line = this.waiting[stream]?.line;
      if (!line || offset - line.start <= this.maxSpread) continue;
      line.isCut = true;
      this.finish(stream, waitingAt(offset, stream), UNFINISHED);
    }
  }

  private finish(stream: number, position: number, fault: string | undefined): void {
    const { line, parts, charset } = this.waiting[stream]!;
    line.position = position;
    line.fault = fault ?? (this.afterCut[stream] ? REMAINDER : undefined);
    [this.waiting[stream], this.afterCut[stream]] = [undefined, line.isCut];
    this.add(line, Buffer.concat(parts), charset);
  }

  private add(line: ContainerLine, text: Buffer, charset: Charset): void {
    const { utf8, isValid } = charset.read(text);
    if (!isValid) line.fault ??= charset.fault;
    line.from = this.texts.position;
    this.texts.append(utf8);
    line.to = this.texts.position;
    this.lines.push(line);
  }
}

function newLine(start: number, next: number, linesBefore: number): ContainerLine {
  return {
    stream: STRAY,
    start,
    linesBefore,
    next,
    position: start * SLOTS + OWN_SLOT,
    time: NaN,
    lastTime: NaN,
    from: 0,
    to: 0,
    isOpening: false,
    isCut: false,
    fault: undefined,
    attrs: undefined,
  };
}

function parseObject(json: Buffer): Partial<Record<string, Value>> {
  try {
    const text = json.toString();
    return text.includes('\ufffd') && !isUtf8(json) ? {} : (JSON.parse(text) as Record<string, Value>);
  } catch {
    return {};
  }
}

function endOfMatch(sticky: RegExp, text: string, at: number): number | undefined {
  sticky.lastIndex = at;
  return sticky.test(text) ? sticky.lastIndex : undefined;
}

function indexOrEnd(text: string, wanted: string, from: number): number {
  const at = text.indexOf(wanted, from);
  return at < 0 ? text.length : at;
}
