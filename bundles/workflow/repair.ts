// A file that comes back under the name of a cancelled one may be its repair, or just the next file of that name.
// Skipping records of the wrong one would lose them, so the records themselves decide.
import { createHash } from 'node:crypto';
import { Batch, ByteWriter, DecodeError, counted, decodeFields, writeJsonRows, type ValueMap } from 'keelson';
import { BadFile, type Content } from './content.js';
import { decoded, type NewDecoder } from './decoding.js';
import { digestOf } from './format-settings.js';
import { LIKENESS_RECORDS, areAlike, likenessOf, type Likeness } from './likeness.js';

/** The first records of a file, as digests. */
export interface Delivered {
  name: string;
  count: number;
  /** Of their fields, which stay when an editor changes quotes or line ends. Left out if they are no longer known. */
  fields?: string;
  /** Of their text, which stays when the repair is one of the decoder's settings. */
  text?: string;
  likeness: Likeness;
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
  const leading: ValueMap[] = [];
  let last: string | undefined;
  let hasText = true;
  try {
    for await (const whole of decoded(from.content, from.newDecoder, { keepRaw: true, signal: from.signal })) {
      const { batch } = decodeFields(whole.slice(0, count - whole.first));
      const [raw, rest] = [batch.column('raw'), batch.with('raw', undefined)];
      hasText &&= raw?.countPresent() === batch.length;
      fields.update(json(rest));
      if (hasText) text.update(json(Batch.blank(batch.length).with('raw', raw)));
      leading.push(...rest.slice(0, LIKENESS_RECORDS - leading.length).records());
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
    likeness: likenessOf(leading),
    last,
  };
}

/** Which of these this file carries on, if any. It throws if the file is neither a repair nor plainly another one. */
export async function findRepaired(candidates: readonly Delivered[], from: Comparison): Promise<Delivered | undefined> {
  let similar: Delivered | undefined;
  for (const earlier of candidates.toSorted((a, b) => b.count - a.count)) {
    const now = await describeStart(earlier.name, earlier.count, from);
    if (now.fields === earlier.fields || (now.text !== undefined && now.text === earlier.text)) return earlier;
    if (areAlike(earlier.likeness, now.likeness) || (now.last !== undefined && now.last === earlier.last))
      similar = earlier;
  }
  if (!similar) return undefined;
  throw new BadFile(
    `it is much like a file of this name that has delivered ${counted(similar.count, 'record')}, but does not start ` +
      'with exactly the same. Restore that start, or use workflow:recollect to deliver all of this file, with ' +
      `--after ${similar.count} to leave out that many`,
  );
}
