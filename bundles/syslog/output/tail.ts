import { LF, SPACE } from '../ascii.js';
import type { Destination } from './settings.js';

const PAGE_BYTES = 2 ** 20;
const MOST_SPARE_PAGES = 4;
/** Small writes share a mark, up to this size and this span of time. */
const STRETCH_BYTES = 256 * 1024;
const STRETCH_MS = 100;
/** How long Linux goes on sending to a host that does not answer, before it reports a time-out. */
export const TCP_PATIENCE_MS = 20 * 60_000;

/** Whole records, as they were written to a connection. */
export interface Stretch {
  bytes: Buffer;
  framing: Destination['framing'];
  ageMs: number;
}

interface Mark {
  /** Where its stretch starts, among all the bytes ever added. */
  start: number;
  records: number;
  time: number;
}

/**
 * What a TCP connection has written last, which the peer may not have read. The bytes are copied into pages that are
 * used again, so neither batches nor the encoder's buffers are held, and the garbage collector has nothing to do.
 */
export class Tail {
  records = 0;
  private marks: Mark[] = [];
  /** The first page holds the byte at `base`. Spare pages follow those in use. */
  private pages: Buffer[] = [];
  private base = 0;
  private end = 0;
  private heldUpMs = 0;
  private heldUpSince: number | undefined;

  constructor(private readonly owner: { readonly target: Destination }) {}

  /** While the peer holds us up, the tail does not age: all of it may still lie in the kernels. */
  setHeldUp(isHeldUp: boolean): void {
    const now = performance.now();
    this.heldUpMs += now - (this.heldUpSince ?? now);
    this.heldUpSince = isHeldUp ? now : undefined;
  }

  add(bytes: Buffer, records: number, ageMs: number): void {
    const { 'resend.max': maxBytes, 'resend.time': maxAgeMs, acked } = this.owner.target;
    if (maxBytes === 0 || !acked) return;
    const time = this.now() - ageMs;
    const last = this.marks.at(-1);
    if (last && this.end - last.start < STRETCH_BYTES && Math.abs(time - last.time) < STRETCH_MS)
      last.records += records;
    else this.marks.push({ start: this.end, records, time });
    this.records += records;
    for (let at = 0; at < bytes.length;) {
      const place = this.end - this.base;
      const page = (this.pages[Math.floor(place / PAGE_BYTES)] ??= Buffer.allocUnsafeSlow(PAGE_BYTES));
      const copied = bytes.copy(page, place % PAGE_BYTES, at);
      at += copied;
      this.end += copied;
    }
    this.forget(this.end - maxBytes, this.now() - maxAgeMs - TCP_PATIENCE_MS);
  }

  /** Empties the tail, and returns what is no older than `maxAgeMs`, with the count of its records. */
  take(maxAgeMs: number): { stretches: Stretch[]; records: number } {
    const now = this.now();
    const { marks, pages, base, end } = this;
    const taken = { stretches: [] as Stretch[], records: 0 };
    for (const [index, { start, records, time }] of marks.entries()) {
      const ageMs = Math.max(now - time - STRETCH_MS, 0);
      if (ageMs >= maxAgeMs) continue;
      const bytes = Buffer.allocUnsafe((marks[index + 1]?.start ?? end) - start);
      for (let at = 0; at < bytes.length;) {
        const place = start - base + at;
        at += pages[Math.floor(place / PAGE_BYTES)].copy(bytes, at, place % PAGE_BYTES);
      }
      taken.stretches.push({ bytes, framing: this.owner.target.framing, ageMs });
      taken.records += records;
    }
    [this.marks, this.pages, this.base, this.records] = [[], [], end, 0];
    return taken;
  }

  private now(): number {
    return (this.heldUpSince ?? performance.now()) - this.heldUpMs;
  }

  private forget(beforeByte: number, beforeTime: number): void {
    const { marks, pages } = this;
    while (marks.length > 1 && (marks[1].start <= beforeByte || marks[0].time < beforeTime))
      this.records -= marks.shift()!.records;
    for (; this.base + PAGE_BYTES <= marks[0].start; this.base += PAGE_BYTES) pages.push(pages.shift()!);
    pages.length = Math.min(pages.length, Math.ceil((this.end - this.base) / PAGE_BYTES) + MOST_SPARE_PAGES);
  }
}

/** The start and the end of each record in a stretch, without its framing. */
export function boundsOf({ bytes, framing }: Stretch): Int32Array {
  const bounds: number[] = [];
  for (let at = 0; at < bytes.length;) {
    const found = bytes.indexOf(framing === 'octet' ? SPACE : LF, at);
    const stop = found < 0 ? bytes.length : found;
    const length = framing === 'octet' ? Number(bytes.toString('latin1', at, stop)) : 0;
    if (framing === 'octet') bounds.push(stop + 1, stop + 1 + length);
    else if (stop > at) bounds.push(at, stop);
    at = stop + 1 + length;
  }
  return Int32Array.from(bounds);
}
