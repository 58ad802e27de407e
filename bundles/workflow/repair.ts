// A file that comes back under the name of a cancelled one may be its repair, or just the next file of that name.
// Skipping records of the wrong one would lose them, so the records themselves decide.
import { createHash } from 'node:crypto';
import { Batch, ByteWriter, DecodeError, counted, decodeFields, writeJsonRows, type ValueMap } from 'keelson';
import type { Content } from './content.js';
import { decoded, type NewDecoder } from './decoding.js';
import { digestOf } from './format-settings.js';
import { LIKENESS_RECORDS, areAlike, leadingRecords, likenessOf, type Likeness } from './likeness.js';

/** The first records of a file, as digests. */
export interface Delivered {
  name: string;
  count: number;
  /**
   * Of their fields, which stay when an editor changes quotes or line ends. Left out for a file that changed while it
   * was half-read: only its start is known, and a crash may have hidden some of its count.
   */
  fields?: string;
  /** Of their text, which stays when the repair is one of the decoder's settings. */
  text?: string;
  /** These two tell a file that is not quite the same from another one. */
  likeness?: Likeness;
  last?: string;
}

export interface Comparison {
  content: Content;
  newDecoder: NewDecoder;
  signal: AbortSignal;
}

export interface Kin {
  earlier: Delivered;
  /** The file starts with just the records that were delivered. */
  isExact: boolean;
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
      leading.push(...leadingRecords(batch, LIKENESS_RECORDS - leading.length));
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

/** Which of these this file carries on, or else is much like. */
export async function findKin(candidates: readonly Delivered[], from: Comparison): Promise<Kin | undefined> {
  let similar: Delivered | undefined;
  for (const earlier of candidates.toSorted((a, b) => b.count - a.count)) {
    const now = await describeStart(earlier.name, earlier.fields ? earlier.count : LIKENESS_RECORDS, from);
    const shares = (part: 'fields' | 'text' | 'last') => now[part] !== undefined && now[part] === earlier[part];
    if (shares('fields') || shares('text')) return { earlier, isExact: true };
    if (shares('last') || (earlier.likeness && areAlike(earlier.likeness, now.likeness!))) similar ??= earlier;
  }
  return similar && { earlier: similar, isExact: false };
}

/** Why a file that is much like an earlier one is cancelled. */
export function doubtAbout({ count, fields }: Delivered): string {
  const records = counted(count, 'record');
  const doubt = fields
    ? `has delivered ${records}, but does not start with exactly the same. Restore that start, or use`
    : `was changed when it had delivered ${records}, or more if Keelson had crashed. Use`;
  const remedy = `workflow:recollect to deliver all of this file, with --after ${count} to leave out that many`;
  return `it is much like a file of this name that ${doubt} ${remedy}`;
}
