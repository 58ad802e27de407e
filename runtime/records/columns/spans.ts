// Work on texts that lie in bytes, without turning them into strings.
import { ByteWriter, SLACK, copyWords, viewOf } from '../byte-writer.js';

/** For each row a start and an end in `bytes`, or -1 and -1. */
export interface Spans {
  readonly bytes: Buffer;
  readonly offsets: Int32Array;
}

const scratch = new ByteWriter();

/** UTF-8 cannot hold a lone surrogate. */
export function fitsSpan(cell: unknown): cell is string | undefined {
  return cell === undefined || (typeof cell === 'string' && cell.isWellFormed());
}

export function countAbsent(offsets: Int32Array): number {
  let absent = 0;
  const { length } = offsets;
  for (let i = 0; i < length; i += 2) absent = (absent + (offsets[i] >>> 31)) | 0;
  return absent;
}

export function hasEmpty(offsets: Int32Array): boolean {
  for (let i = 0; i < offsets.length; i += 2) if (offsets[i] === offsets[i + 1]) return true;
  return false;
}

/** Writes the cells end to end, which are `total` bytes. */
export function appendSpans(out: ByteWriter, { bytes, offsets }: Spans, total: number): void {
  out.reserve(total);
  const source = viewOf(bytes);
  const lastSafeEnd = bytes.length - SLACK;
  for (let i = 0; i < offsets.length; i += 2) {
    const start = offsets[i];
    const end = offsets[i + 1];
    const to = out.position;
    if (end > lastSafeEnd) out.copyText(source, start, end);
    else copyWords(source, start, out.view, to, (out.position = (to + end - start) | 0));
  }
}

export function spansOf(texts: readonly (string | undefined)[]): Spans {
  const joined = texts.join('');
  // `Buffer.from` measures the text first, which takes several times as long as writing it.
  scratch.text(joined);
  const bytes = scratch.take();
  const ascii = bytes.length === joined.length;
  const offsets = new Int32Array(2 * texts.length).fill(-1);
  for (let row = 0, end = 0; row < texts.length; row++) {
    const text = texts[row];
    if (text === undefined) continue;
    offsets[2 * row] = end;
    offsets[2 * row + 1] = end += ascii ? text.length : Buffer.byteLength(text);
  }
  return { bytes, offsets };
}

/** A copy in which the ascending `rows` have these texts. It holds nothing of what they had before. */
export function replaceTexts(before: Spans, rows: readonly number[], texts: readonly (string | undefined)[]): Spans {
  const source = viewOf(before.bytes);
  const offsets = new Int32Array(before.offsets.length).fill(-1);
  for (let row = 0, next = 0; 2 * row < offsets.length; row++) {
    const start = scratch.position;
    if (next < rows.length && rows[next] === row) {
      const text = texts[next++];
      if (text === undefined) continue;
      scratch.text(text);
    } else {
      if (before.offsets[2 * row] < 0) continue;
      scratch.copyText(source, before.offsets[2 * row], before.offsets[2 * row + 1]);
    }
    offsets[2 * row] = start;
    offsets[2 * row + 1] = scratch.position;
  }
  return { bytes: scratch.take(), offsets };
}

/** For each row the number of its text, and the first row of each. `undefined` if there are more than `most` texts. */
export function groupAlike(spans: Spans, most: number): { codes: Uint8Array; firstRows: number[] } | undefined {
  const firstRows: number[] = [];
  const codes = new Uint8Array(spans.offsets.length / 2);
  for (let row = 0; row < codes.length; row++) {
    let code = 0;
    while (code < firstRows.length && !areAlike(spans, row, firstRows[code])) code++;
    if (code === most) return undefined;
    if (code === firstRows.length) firstRows.push(row);
    codes[row] = code;
  }
  return { codes, firstRows };
}

function areAlike({ bytes, offsets }: Spans, row: number, other: number): boolean {
  const start = offsets[2 * row];
  const otherStart = offsets[2 * other];
  const length = offsets[2 * row + 1] - start;
  if (length !== offsets[2 * other + 1] - otherStart || start < 0 !== otherStart < 0) return false;
  for (let i = length - 1; i >= 0; i--) if (bytes[start + i] !== bytes[otherStart + i]) return false;
  return true;
}
