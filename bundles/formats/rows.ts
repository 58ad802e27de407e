// Ways to write the rows of a batch that several encoders share.
import { ByteWriter, type Batch, type Encoder } from 'keelson';
import { excerpt, type Charset, type RejectRow } from 'keelson/codec';

export type WriteRows = Encoder['encode'];

/** For a caller that takes no rejected rows. */
export const throwRejection: RejectRow = (_, error) => {
  throw error;
};

/** Writes a row at a time. If `write` throws, the row is rejected and nothing of it stays. */
export function eachRow(
  length: number,
  out: ByteWriter,
  rowEnds: Uint32Array | undefined,
  reject: RejectRow | undefined,
  write: (row: number) => void,
): void {
  for (let row = 0; row < length; row++) {
    const start = out.position;
    try {
      write(row);
    } catch (error) {
      out.position = start;
      (reject ?? throwRejection)(row, error as Error);
    }
    if (rowEnds) rowEnds[row] = out.position;
  }
}

/** Lets `rewrite` put each row, as `write` would have written it, into the output. */
export function rewriting(write: WriteRows, rewrite: (row: Buffer, out: ByteWriter) => void): WriteRows {
  const draft = new ByteWriter();
  return (batch, out, rowEnds, reject) => {
    const ends = new Uint32Array(batch.length);
    draft.clear();
    write(batch, draft, ends, reject);
    eachRow(batch.length, out, rowEnds, reject, (row) => {
      const start = row === 0 ? 0 : ends[row - 1];
      if (start < ends[row]) rewrite(draft.bytes.subarray(start, ends[row]), out);
    });
  };
}

/** Converts what `write` writes from UTF-8. A row with a character that the charset lacks is rejected. */
export function inCharset(charset: Charset, write: WriteRows): WriteRows {
  return charset.isUtf8 ? write : rewriting(write, (row, out) => out.append(encodeExactly(charset, row.toString())));
}

export function encodeExactly(charset: Charset, text: string): Buffer {
  const bytes = charset.encode(text);
  if (charset.decode(bytes) === text) return bytes;
  const missing = Array.from(text).find((character) => charset.decode(charset.encode(character)) !== character);
  throw new Error(`${charset.name} has no character ${excerpt(missing ?? text)}`);
}

/** Rejects the rows that `objections` lists, and lets `write` write the others. */
export function writeExcept(
  objections: ReadonlyMap<number, string>,
  write: (batch: Batch, ends: Uint32Array | undefined) => void,
  ...[batch, out, rowEnds, reject = throwRejection]: Parameters<WriteRows>
): void {
  if (objections.size === 0) return write(batch, rowEnds);
  for (const [row, reason] of [...objections].sort(([a], [b]) => a - b)) reject(row, new Error(reason));
  const kept = batch.filter((row) => !objections.has(row));
  const ends = new Uint32Array(kept.length);
  let end = out.position;
  if (kept.length > 0) write(kept, ends);
  for (let row = 0, next = 0; rowEnds && row < batch.length; row++) {
    if (!objections.has(row)) end = ends[next++];
    rowEnds[row] = end;
  }
}
