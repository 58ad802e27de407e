import type { Lines } from 'keelson';
import type { ExtractedRecord } from './extractor.js';

const FLAWS = {
  cut: 'the line is too long, and comes in parts',
  remainder: 'this is the rest of a line that was too long or half written',
  charset: 'some bytes are not in the charset, and were replaced',
};

/** A stretch of the text that the file did not hold as it stands. */
interface Flaw {
  start: number;
  end: number;
  reason: string;
}

/** The lines as one text, each with `\n` after it. */
export function textOf({ count, bytes, starts, ends, flaws: flawedLines }: Lines): { text: string; flaws: Flaw[] } {
  const flaws: Flaw[] = [];
  if (count > 0 && flawedLines.size === 0) {
    const hasLineEnd = bytes[ends[count - 1]] === 0x0a;
    const text = bytes.toString('utf8', starts[0], ends[count - 1] + Number(hasLineEnd));
    return { text: hasLineEnd ? text : `${text}\n`, flaws };
  }
  let text = '';
  for (let line = 0; line < count; line++) {
    const [start, flaw] = [text.length, flawedLines.get(line)];
    text += `${bytes.toString('utf8', starts[line], ends[line])}\n`;
    if (flaw) flaws.push({ start, end: text.length, reason: FLAWS[flaw] });
  }
  return { text, flaws };
}

/** For each record, the first flaw that it overlaps. */
export function flawsOf(records: readonly ExtractedRecord[], flaws: readonly Flaw[]): (string | undefined)[] {
  let next = 0;
  return records.map(({ offset, end }) => {
    while (next < flaws.length && flaws[next].end <= offset) next++;
    return next < flaws.length && flaws[next].start < end ? flaws[next].reason : undefined;
  });
}

export function countLines(text: string, start: number): number {
  let count = 0;
  for (let at = start; at < text.length; at = text.indexOf('\n', at) + 1 || text.length) count++;
  return count;
}
