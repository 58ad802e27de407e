import type { Encoder } from 'keelson';
import type { Framing } from 'keelson/codec';
import { asBuffer } from 'keelson/records';
import { eachRow } from './rows.js';

/** Writes the field `raw`. In a file, bytes follow each other as they are, and text gets a line end. */
export function rawEncoder({ terminator, file }: Framing): Encoder {
  const ending = file ? '\n' : terminator;
  return {
    encode(batch, out, rowEnds, reject) {
      const column = batch.column('raw');
      eachRow(batch.length, out, rowEnds, reject, (row) => {
        const raw = column?.get(row);
        const content = raw instanceof Uint8Array ? asBuffer(raw) : raw;
        if (typeof content === 'string') out.text(content);
        else if (Buffer.isBuffer(content)) out.append(content);
        else throw new Error('the record has no text or bytes in the field raw; set keep.raw = true on its input');
        if (!file && ending !== '' && content.includes(ending)) {
          throw new Error('the field raw holds the line end, so it would arrive as several records');
        }
        if (typeof content === 'string' || !file) out.text(ending);
      });
    },
  };
}
