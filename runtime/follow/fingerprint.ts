import { crc32 } from 'node:zlib';
import type { Content } from './content.js';

export const PROBE_BYTES = 1024;
/** Fewer bytes than these may be a heading that every file has. */
export const TELLING_BYTES = 256;

/** A checksum of the `PROBE_BYTES` before an offset, or of all before it. No text of a log is kept on disk. */
export type Probe = [end: number, checksum: number];

/** What a file is known to hold. It grows with the file, so a short file need not wait and equal openings differ. */
export interface Fingerprint {
  firstLine: Probe;
  head: Probe;
  /** The furthest that the file has been seen to reach. */
  seen: Probe;
}

/** `bytes` lie at `offset` in the file, and must cover the probe. */
export function probeIn(bytes: Buffer, offset: number, end = offset + bytes.length): Probe {
  return [end, crc32(bytes.subarray(Math.max(end - PROBE_BYTES, 0) - offset, end - offset))];
}

/** Nothing if the content is shorter. */
export async function probeOf(content: Content, end: number): Promise<Probe | undefined> {
  const start = Math.max(end - PROBE_BYTES, 0);
  const bytes = await content.read(start, end - start);
  return start + bytes.length === end ? probeIn(bytes, start) : undefined;
}

export function fingerprintOf(opening: Buffer): Fingerprint {
  const bytes = opening.subarray(0, PROBE_BYTES);
  const head = probeIn(bytes, 0);
  return { firstLine: probeIn(bytes, 0, bytes.indexOf(0x0a) + 1 || bytes.length), head, seen: head };
}

/** Whether the content has what the probe saw. `bytes`, which lie at `offset`, may spare a read. */
export async function holds(content: Content, [end, checksum]: Probe, bytes?: Buffer, offset = 0): Promise<boolean> {
  const covered = bytes && offset <= Math.max(end - PROBE_BYTES, 0) && end <= offset + bytes.length;
  return (covered ? probeIn(bytes, offset, end) : await probeOf(content, end))?.[1] === checksum;
}

/** Whether a file that begins with `opening` can be the one of this fingerprint, or an earlier copy of it. */
export function opensLike(opening: Buffer, { firstLine, head }: Fingerprint): boolean {
  const fits = ([end, checksum]: Probe) => end <= opening.length && probeIn(opening, 0, end)[1] === checksum;
  return fits(head[0] <= opening.length ? head : firstLine);
}
