import { atLine, type Extractor } from '../adapter/adapter.js';
import { translatePattern } from '../adapter/java-regex.js';
import { eachWithinDeadline } from './deadline.js';
import type { StretchText } from './stretch-text.js';

/** @limit Log adapter | A record | {count} characters | It comes in flagged parts. */
const MAX_RECORD_LENGTH = 2 ** 20;
const TOO_LONG = `the record is longer than ${MAX_RECORD_LENGTH} characters, and comes in parts`;
const NO_START = 'no startPattern comes before this text';

export interface ExtractedRecord {
  /** Where it begins in the text that it was cut from. */
  offset: number;
  /** Where its own text lies in that one. It becomes a string only when its turn comes, so that the string dies young. */
  first: number;
  last: number;
  /** Why rules are not to read it. */
  fault: string | undefined;
}

/** How far a text has been cut. */
export interface Cut {
  offset: number;
  /** What follows is the rest of a record that was too long. */
  continued: boolean;
}

/** `more` may follow at once, the file is `idle` for now, or it is at its `end`. */
export type Outlook = 'more' | 'idle' | 'end';

export interface Extraction extends Cut {
  records: ExtractedRecord[];
  /** How many lines lay between an end and the next start. */
  skippedLines: number;
}

const EACH_LINE: Extractor = {
  line: 0,
  containsLineBreaks: false,
  startPattern: '',
  includeStartPattern: false,
  endPattern: '',
  includeEndPattern: false,
};

/** Cuts text into records. It holds nothing: what it leaves uncut is to be given again, with what follows. */
export class RecordExtractor {
  /** Without one, a record starts where the last one ended. */
  private readonly start: LinePattern | undefined;
  /** Without one, a record ends with its line, or where the next one starts. */
  private readonly end: LinePattern | undefined;
  readonly spansLines: boolean;

  constructor(private readonly settings = EACH_LINE) {
    const { line, startPattern, endPattern, includeEndPattern } = settings;
    const endsAtStart = endPattern === startPattern && !includeEndPattern;
    if (!/^\^?$/.test(startPattern)) this.start = atLine(line, 'startPattern', () => new LinePattern(startPattern));
    if (!/^\$?$/.test(endPattern) && !endsAtStart)
      this.end = atLine(line, 'endPattern', () => new LinePattern(endPattern));
    this.spansLines = settings.containsLineBreaks && (this.start ?? this.end) !== undefined;
  }

  extract(text: string, from: Cut, outlook: Outlook): Extraction {
    const { includeStartPattern, includeEndPattern } = this.settings;
    const { starts, ends } = this.matchesIn(text);
    const result: Extraction = { ...from, records: [], skippedLines: 0 };
    /** An end that stays out of its record may also be the start of the next. */
    let excludedEnd = from.offset;
    while (result.offset < text.length) {
      const start = this.nextStart(text, starts, excludedEnd, result);
      if (!start) break;
      const lineEnd = this.spansLines ? Infinity : endOfLine(text, start.from);
      let end = this.endAfter(start, starts, ends);
      if (end && end.from > lineEnd) end = undefined;
      const first = includeStartPattern ? start.from : Math.min(start.to, lineEnd);
      const last = end ? (this.end && includeEndPattern ? end.to : end.from) : Math.min(lineEnd, text.length);
      if (last - start.from > MAX_RECORD_LENGTH) {
        const limit = start.from + MAX_RECORD_LENGTH;
        excludedEnd = result.offset = text.codePointAt(limit - 1)! > 0xffff ? limit - 1 : limit;
        result.continued = true;
        this.add(result, text, { ...start, fault: TOO_LONG }, first, result.offset);
        continue;
      }
      // A pause ends a record only if nothing else can: one with an endPattern waits for it.
      if (!end && this.spansLines && (outlook === 'more' || (outlook === 'idle' && this.end))) break;
      this.add(result, text, start, first, last);
      result.continued = false;
      result.offset = end ? (this.end ? end.to : end.from) : Math.min(last + 1, text.length);
      excludedEnd = end ? last : result.offset;
    }
    return result;
  }

  textOf({ first, last }: ExtractedRecord, lines: StretchText): string {
    const { lineBreakSymbol } = this.settings;
    const text = lines.slice(first, last);
    return lineBreakSymbol === undefined ? text : text.split('\n').join(lineBreakSymbol);
  }

  /** How many lines at the start of a text belong to a record that began before it. */
  linesContinuing(text: string): number {
    const { starts, ends } = this.matchesIn(text);
    const [start, end] = [starts.from(0), ends.from(0)];
    const linesBefore = (offset: number) => text.slice(0, offset).split('\n').length - 1;
    if (!this.end) return linesBefore(start?.from ?? text.length);
    return end && !(start && start.from < end.to) ? linesBefore(Math.max(end.to - 1, end.from)) + 1 : 0;
  }

  /** Moves the cut to the start of the next record, and gives that start. */
  private nextStart(text: string, starts: MatchCursor, excludedEnd: number, cut: Extraction): Match | undefined {
    const { offset } = cut;
    if (cut.continued) return { from: offset, to: offset, fault: TOO_LONG };
    if (!this.start) {
      const match = starts.from(offset);
      return match?.from === offset ? match : { from: offset, to: offset };
    }
    let match = starts.from(excludedEnd);
    while (match && match.from < offset && match.to === match.from) match = starts.from(match.from + 1);
    if (match?.from === offset) return match;
    if (this.end) {
      cut.offset = match?.from ?? text.length;
      cut.skippedLines += text.slice(offset, cut.offset).split('\n').filter(hasContent).length;
      return match;
    }
    const isInLine = !this.spansLines && match && match.from <= endOfLine(text, offset);
    return isInLine ? match : { from: offset, to: offset, fault: NO_START };
  }

  private endAfter(start: Match, starts: MatchCursor, ends: MatchCursor): Match | undefined {
    const later = Math.max(start.to, start.from + 1);
    if (!this.end) return this.spansLines ? starts.from(later) : undefined;
    // With no start pattern, two ends in a row close an empty record.
    const end = ends.from(this.start ? later : start.to);
    return end?.to === start.from ? ends.from(later) : end;
  }

  private add({ records }: Extraction, text: string, { from, fault }: Match, first: number, last: number): void {
    while (first < last && text[first] === '\n') first++;
    while (first < last && text[last - 1] === '\n') last--;
    if (hasContent(text.slice(first, last))) records.push({ offset: from, first, last, fault });
  }

  private matchesIn(text: string): { starts: MatchCursor; ends: MatchCursor } {
    const [starts, ends] = [new MatchCursor(), new MatchCursor()];
    const { start, end } = this;
    if (!start && !end) return { starts, ends };
    const lineStarts = [0];
    for (let at = 0; at < text.length;) lineStarts.push((at = endOfLine(text, at) + 1));
    eachWithinDeadline(
      lineStarts.length - 1,
      (line) => {
        start?.find(text, lineStarts[line], lineStarts[line + 1] - 1, starts);
        end?.find(text, lineStarts[line], lineStarts[line + 1] - 1, ends);
      },
      (line, reason) => {
        const from = lineStarts[line];
        for (const matches of [starts, ends]) matches.forgetFrom(from);
        starts.add({ from, to: from, fault: `the extractor failed: ${reason}` });
      },
    );
    return { starts, ends };
  }
}

function endOfLine(text: string, offset: number): number {
  const end = text.indexOf('\n', offset);
  return end < 0 ? text.length : end;
}

function hasContent(text: string): boolean {
  return text.trimStart() !== '';
}

export interface Match {
  from: number;
  to: number;
  /** The patterns failed on this line, which therefore counts as the start of a record. */
  fault?: string;
}

/** Finds a pattern a line at a time, so that a line on which it never finishes can be passed over. */
class LinePattern {
  private readonly matcher: RegExp;
  /** Moves to the next match that begins in the present line. A pattern that starts with `^` needs none. */
  private readonly finder: RegExp | undefined;

  constructor(pattern: string) {
    const { source, anchored } = translatePattern(pattern);
    this.matcher = new RegExp(source, 'uy');
    this.finder = anchored ? undefined : new RegExp(`[^\\n]*?(?=${source})`, 'uy');
  }

  /** Adds the matches that begin between `start` and the line break at `end`. They may reach into later lines. */
  find(text: string, start: number, end: number, matches: MatchCursor): void {
    const { finder, matcher } = this;
    // The deadline may have cut an earlier attempt short.
    matches.forgetFrom(start);
    for (let at = start; at <= end;) {
      if (finder) finder.lastIndex = at;
      if (finder && !finder.test(text)) break;
      const from = (matcher.lastIndex = finder ? finder.lastIndex : at);
      if (!matcher.test(text)) break;
      matches.add({ from, to: matcher.lastIndex });
      if (!finder) break;
      at = Math.max(matcher.lastIndex, from + ((text.codePointAt(from) ?? 0) > 0xffff ? 2 : 1));
    }
  }
}

/** The matches of all lines, read once from front to back. */
class MatchCursor {
  private readonly matches: Match[] = [];
  private next = 0;

  add(match: Match): void {
    this.matches.push(match);
  }

  forgetFrom(offset: number): void {
    const { matches } = this;
    while (matches.length > 0 && matches[matches.length - 1].from >= offset) matches.pop();
  }

  /** The first match that begins at `offset` or later. Offsets must not descend. */
  from(offset: number): Match | undefined {
    const { matches } = this;
    for (; this.next < matches.length; this.next++) if (matches[this.next].from >= offset) return matches[this.next];
    return undefined;
  }
}
