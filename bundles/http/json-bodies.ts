import { bytesOf, type Slice } from 'keelson';

/** The statuses with which a server objects to what it was sent. */
export const OBJECTIONS = new Set([400, 413, 422]);

/** With a line for each event, a server's error names it, and its decoder has no long line to count columns in. */
export const SEPARATOR = ',\n';

/** Of rows that each end in the separator. */
export function jsonArrayOf(slices: readonly Slice[]): Buffer {
  if (slices.length === 0) return Buffer.from('[]');
  const body = Buffer.concat([Buffer.from('['), ...slices.map(bytesOf)]);
  body.write(']', body.length - SEPARATOR.length);
  return body;
}
