// A file that comes back under the name of a cancelled one may be its repair, or just the next file of that name.
// Skipping records of the wrong one would lose them, so the records themselves decide.
import { createHash } from 'node:crypto';
import { Batch, ByteWriter, DecodeError, decodeFields, writeJsonRows } from 'keelson';
import { BadFile, type Content } from './content.js';
import { decoded, type NewDecoder } from './decoding.js';
import { digestOf } from './format-settings.js';

/** The first records of a file, as digests. */
export interface Delivered {
  name: string;
  count: number;
  /** Of their fields, which stay when an editor changes quotes or line ends. */
  fields: string;
  /** Of their text, which stays when the repair is one of the decoder's settings. */
  text?: string;
  first?: string;
  last?: string;
}

export interface Comparison {
  content: Content;
  newDecoder: NewDecoder;
  signal: AbortSignal;
}

export async function describeStart(name: string, count: number, from: Comparison): Promise<Delivered> {
  const [fields, text] = [createHash('sha256'), createHash('sha256')];
  const out = new ByteWriter();
  const json = (batch: Batch) => (writeJsonRows(batch, out), out.take());
  let [first, last]: (string | undefined)[] = [];
  let hasText = true;
  try {
    for await (const whole of decoded(from.content, from.newDecoder, { keepRaw: true, signal: from.signal })) {
      const { batch } = decodeFields(whole.slice(0, count - whole.first));
      const [raw, rest] = [batch.column('raw'), batch.with('raw', undefined)];
      hasText &&= raw?.countPresent() === batch.length;
      fields.update(json(rest));
      if (hasText) text.update(json(Batch.blank(batch.length).with('raw', raw)));
      first ??= digestOf(json(rest.slice(0, 1)));
      if (whole.next.records < count) continue;
      last = digestOf(json(rest.slice(batch.length - 1)));
      break;
    }
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
  }
  return {
    name,
    count,
    fields: fields.digest('base64url'),
    text: hasText ? text.digest('base64url') : undefined,
    first,
    last,
  };
}

/** Which of these this file carries on, if any. It throws if the file is neither a repair nor plainly another one. */
export async function findRepaired(candidates: readonly Delivered[], from: Comparison): Promise<Delivered | undefined> {
  let similar: Delivered | undefined;
  for (const earlier of candidates.toSorted((a, b) => b.count - a.count)) {
    const now = await describeStart(earlier.name, earlier.count, from);
    if (now.fields === earlier.fields || (now.text !== undefined && now.text === earlier.text)) return earlier;
    if (now.first === earlier.first || now.last === earlier.last) similar = earlier;
  }
  if (!similar) return undefined;
  throw new BadFile(
    `${similar.count} records of a file of this name were delivered before, and this one starts with only some of ` +
      'them. Restore those records, or use workflow:recollect to deliver all of this file',
  );
}
