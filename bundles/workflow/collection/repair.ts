// A file that comes under the name of an unfinished one may carry it on, or just be the next file of that name.
// Skipping records of the wrong one would lose them, so only an equal start lets it resume.
import { createHash } from 'node:crypto';
import { Batch, ByteWriter, DecodeError, counted } from 'keelson';
import { decodeFields, writeJsonRows } from 'keelson/records';
import type { Content, Prefix } from './content.js';
import { decoded, type NewDecoder } from './decoding.js';
import type { NamedFile } from './history.js';
import { isSame, type Stamp, type Visit } from '../places/place.js';

/** The records that an unfinished file has delivered, as digests. */
export interface Delivered {
  name: string;
  count: number;
  /** Of a cancelled file: their fields, which stay when an editor changes quotes or line ends. */
  fields?: string;
  /** Their text too, which stays when the repair is one of the decoder's settings. */
  text?: string;
  /** Of a file that has changed: their bytes. */
  prefix?: Prefix;
  /** With `prefix`, what finds a local file after a rename. */
  inode?: number;
  /** The batch whose file is, or is about to be, the copy. */
  batchCount?: number;
  /** The copy in failed/, as it was put there. */
  copy?: { path: string; stamp?: Stamp };
}

export interface Comparison {
  content: Content;
  newDecoder: NewDecoder;
  signal: AbortSignal;
}

/** A file resumes after the first `skip` records that `earlier` has delivered. */
export interface Resumption {
  earlier: Delivered;
  skip: number;
}

export async function describeStart(count: number, from: Comparison): Promise<Pick<Delivered, 'fields' | 'text'>> {
  const [fields, text] = [createHash('sha256'), createHash('sha256')];
  const out = new ByteWriter();
  const json = (batch: Batch) => (writeJsonRows(batch, out), out.take());
  let hasText = true;
  try {
    for await (const whole of decoded(from.content, from.newDecoder, { keepRaw: true, signal: from.signal })) {
      const { batch } = decodeFields(whole.slice(0, count - whole.first));
      const raw = batch.column('raw');
      hasText &&= raw?.countPresent() === batch.length;
      fields.update(json(batch.with('raw', undefined)));
      if (hasText) text.update(json(Batch.blank(batch.length).with('raw', raw)));
      if (whole.next.records >= count) break;
    }
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
  }
  return { fields: fields.digest('base64url'), text: hasText ? text.digest('base64url') : undefined };
}

/** The unfinished files that have this file's name, or that it is under another name. */
export async function predecessors(file: NamedFile, unfinished: readonly Delivered[], visit: Visit) {
  const found: Delivered[] = [];
  for (const entry of unfinished) {
    const { name, inode, copy } = entry;
    const isCopy = copy && isSame(copy.stamp, file) && !(await visit.stat(copy.path));
    if (name === file.name || isCopy || (inode !== undefined && inode === file.inode)) found.push(entry);
  }
  return found;
}

export async function findResumption(candidates: readonly Delivered[], from: Comparison) {
  for (const earlier of candidates.toSorted((a, b) => b.count - a.count)) {
    const skip = await sharedRecords(earlier, from);
    if (skip > 0) return { earlier, skip } satisfies Resumption;
  }
  return undefined;
}

async function sharedRecords({ count, fields, text, prefix }: Delivered, from: Comparison): Promise<number> {
  if (prefix && !(await from.content.hasPrefix(prefix))) return 0;
  const now = await describeStart(count, from);
  if (!prefix) return now.fields === fields || (text !== undefined && now.text === text) ? count : 0;
  // A writer may have paused within the last record. Then that is delivered again, now that it is whole.
  const before = await describeStart(count, { ...from, content: from.content.upTo(prefix.size) });
  return before.fields === now.fields ? count : count - 1;
}

/** The cancelled files of this name whose copy someone has edited or moved, so that a repair is to be expected. */
export async function underRepair(name: string, unfinished: readonly Delivered[], visit: Visit): Promise<Delivered[]> {
  const found: Delivered[] = [];
  for (const entry of unfinished) {
    if (entry.name !== name || !entry.copy) continue;
    const now = await visit.stat(entry.copy.path);
    if (!now || !isSame(entry.copy.stamp ?? now, now)) found.push(entry);
  }
  return found;
}

/** Why a file that may be a repair is cancelled. */
export function questionAbout({ count }: Delivered): string {
  return (
    `a cancelled file of this name has delivered ${counted(count, 'record')}, and its copy has since been edited or ` +
    'moved, but this file does not start with exactly the same. If it is the repair, restore that start, or use ' +
    `workflow:recollect with --after ${count} to leave out that many. If it is a new file, use workflow:recollect alone`
  );
}
