import type { ConnectionOptions } from 'node:tls';
import type { ByteWriter, Encoder } from 'keelson';
import type { Counter } from 'keelson/admin';
import type { Destination } from './settings.js';

/** A destination, with what the live version of the output has made ready for it. */
export interface Target extends Destination {
  tls: ConnectionOptions | undefined;
  encoder: Encoder;
  /** What the encoder puts after each record. */
  terminator: string;
  /** Whether a line of the format travels as the `message` of a JSON object. */
  wrapsText: boolean;
  counters: Record<'sent' | 'repeated' | 'acknowledged' | 'doubted' | 'dropped' | 'plainBytes' | 'wireBytes', Counter>;
}

/** `closed` is by a peer that had read all that was written. `timed out` is the kernel giving up on the host. */
export type Ending = 'closed' | 'broken' | 'timed out';

/** What a transport reports to. It says nothing more after `onClosed`. */
export interface TransportOwner {
  readonly target: Target;
  onConnected(): void;
  /** So many more records have been taken, in the order of sending. Over TCP, `written` holds them, and is handed over. */
  onConfirmed(records: number, written?: Buffer): void;
  /** The peer is there, though it has taken nothing. */
  onSignOfLife(): void;
  onClosed(reason: string, ending?: Ending): void;
}

/** One connection to a destination. */
export interface Transport {
  /** Sends the records that lie in `out` and end at `ends`. It may change both. */
  send(out: ByteWriter, ends: Uint32Array): void;
  /** Ends the connection in good order. False if the peer may not have all that was confirmed. */
  close(): Promise<boolean>;
  destroy(): void;
}

/** Moves the records in `out` apart, from the last to the first, and lets `write` put a prefix before each. */
export function addPrefixes(
  out: ByteWriter,
  ends: Uint32Array,
  sizeOf: (length: number, row: number) => number,
  write: (at: number, length: number, row: number) => void,
): void {
  let shift = 0;
  for (let row = 0; row < ends.length; row++) shift += sizeOf(ends[row] - (row === 0 ? 0 : ends[row - 1]), row);
  out.reserve(shift);
  out.position += shift;
  for (let row = ends.length - 1; row >= 0; row--) {
    const start = row === 0 ? 0 : ends[row - 1];
    const length = ends[row] - start;
    out.bytes.copyWithin(start + shift, start, start + length);
    shift -= sizeOf(length, row);
    write(start + shift, length, row);
  }
}
