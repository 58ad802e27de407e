import { ByteWriter } from 'keelson';
import { LF, SPACE } from '../ascii.js';
import type { Destination } from './settings.js';

/** Small writes are copied together, up to this size and this span of time. */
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
  /** Undefined while small writes are still added to it. */
  bytes: Buffer | undefined;
  records: number;
  time: number;
}

/**
 * What a TCP connection has written last, which the peer may not have read. It also covers the time that a time-out
 * takes. If the peer closes after reading everything, only the last quarter of a second is repeated, and a stop or an
 * edit repeats nothing if the peer also closes within a second.
 */
export class Tail {
  records = 0;
  private marks: Mark[] = [];
  private bytes = 0;
  /** The bytes of the last mark, while it has none of its own. */
  private readonly open = new ByteWriter();
  private heldUpMs = 0;
  private heldUpSince: number | undefined;

  constructor(private readonly owner: { readonly target: Destination }) {}

  /** While the peer holds us up, the tail does not age: all of it may still lie in the kernels. */
  setHeldUp(isHeldUp: boolean): void {
    const now = performance.now();
    this.heldUpMs += now - (this.heldUpSince ?? now);
    this.heldUpSince = isHeldUp ? now : undefined;
  }

  /** Takes the bytes over, and gives them back to the writer that lent them once it is done with them. */
  add(bytes: Buffer, records: number, ageMs: number): void {
    const { 'resend.max': maxBytes, 'resend.time': maxAgeMs, acked } = this.owner.target;
    if (maxBytes === 0 || !acked) return ByteWriter.giveBack(bytes);
    const time = this.now() - ageMs;
    // Holding a buffer spares a copy, but one that is mostly empty would cost too much memory.
    const isHeld = bytes.length >= STRETCH_BYTES && 3 * bytes.length >= bytes.buffer.byteLength;
    const last = this.marks.at(-1);
    const isNear = last && !last.bytes && this.open.position < STRETCH_BYTES && Math.abs(time - last.time) < STRETCH_MS;
    if (isNear && !isHeld) last.records += records;
    else {
      this.closeLastMark();
      this.marks.push({ bytes: isHeld ? bytes : undefined, records, time });
    }
    this.records += records;
    this.bytes += bytes.length;
    if (!isHeld) {
      this.open.append(bytes);
      ByteWriter.giveBack(bytes);
    }
    this.forget(maxBytes, this.now() - maxAgeMs - TCP_PATIENCE_MS);
  }

  /** Empties the tail, and returns what is no older than `maxAgeMs`, with the count of its records. */
  take(maxAgeMs: number): { stretches: Stretch[]; records: number } {
    this.closeLastMark();
    const now = this.now();
    const taken = { stretches: [] as Stretch[], records: 0 };
    for (const { bytes, records, time } of this.marks) {
      const ageMs = Math.max(now - time - STRETCH_MS, 0);
      if (ageMs >= maxAgeMs) continue;
      taken.stretches.push({ bytes: bytes!, framing: this.owner.target.framing, ageMs });
      taken.records += records;
    }
    [this.marks, this.bytes, this.records] = [[], 0, 0];
    return taken;
  }

  private closeLastMark(): void {
    const last = this.marks.at(-1);
    if (last) last.bytes ??= this.open.take();
  }

  private now(): number {
    return (this.heldUpSince ?? performance.now()) - this.heldUpMs;
  }

  private forget(maxBytes: number, beforeTime: number): void {
    const { marks } = this;
    while (marks.length > 1 && (this.bytes - marks[0].bytes!.length >= maxBytes || marks[0].time < beforeTime)) {
      const { bytes, records } = marks.shift()!;
      this.records -= records;
      this.bytes -= bytes!.length;
      ByteWriter.giveBack(bytes!);
    }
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
