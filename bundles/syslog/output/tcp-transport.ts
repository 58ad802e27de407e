import { once } from 'node:events';
import { constants, createDeflate, type Deflate } from 'node:zlib';
import type { ByteWriter } from 'keelson';
import { settlesWithin } from 'keelson/tasks';
import { SPACE, ZERO } from '../ascii.js';
import { PEER_CLOSED, SocketTransport } from './socket-transport.js';
import { addPrefixes, type TransportOwner } from './transport.js';

const SETTLE_MS = 20;
const WARY_SETTLE_MS = 500;
/** How long a reset may take to follow the peer's close. */
const RESET_MS = 30;
/** How long a close waits for the peer to take the last bytes, and again for its answer. */
const FAREWELL_MS = 1000;
const NO_BYTES = Buffer.alloc(0);
/** Smaller pieces that wait for the compressor are joined. */
const COMPRESSED_AT_ONCE = 512 * 1024;

/** Whole records, in bytes that a `ByteWriter` has lent. */
interface Piece {
  bytes: Buffer;
  records: number;
}

/** Syslog over TCP. Nothing comes back, so a record counts as confirmed once the kernel has it. */
export class TcpTransport extends SocketTransport {
  private readonly began = idleMs();
  private settling: NodeJS.Timeout | undefined;
  private deflate: Deflate | undefined;
  /** What waits for the compressor. */
  private readonly plain: Piece[] = [];
  private deflating = false;
  private peerHasEnded = false;

  /** `wary` says that the last connection was closed as soon as it was made. */
  constructor(
    owner: TransportOwner,
    private readonly wary: boolean,
  ) {
    super(owner);
  }

  send(out: ByteWriter, ends: Uint32Array): void {
    if (this.peerHasEnded) return;
    const { framing, compression, counters } = this.owner.target;
    if (framing === 'octet') addPrefixes(out, ends, countSize, (at, length) => writeCount(out.bytes, at, length));
    counters.plainBytes.add(out.position);
    const piece = { bytes: out.lend(), records: ends.length };
    if (!compression) return this.write(piece.bytes, () => this.confirm(piece));
    this.plain.push(piece);
    this.compress();
  }

  /** A peer answers our end of the stream with its own, once it has read that far. */
  async close(): Promise<boolean> {
    const { deflate, socket } = this;
    clearTimeout(this.settling);
    const endsMidRecord = this.deflating;
    if (deflate && !endsMidRecord) await new Promise((resolve) => deflate.once('close', resolve).end());
    this.closed = true;
    const flushed = new Promise((resolve) => socket.write(NO_BYTES, resolve));
    let isRead = false;
    if (endsMidRecord || !(await settlesWithin(flushed, FAREWELL_MS))) {
      // The kernel has taken part of a record. After an orderly end, the peer would take that for a whole one.
      if (!this.tcp.destroyed) this.tcp.resetAndDestroy();
    } else if (!socket.destroyed && !this.peerHasEnded) {
      await settlesWithin(
        once(socket.end(), 'end').then(() => (isRead = true)),
        FAREWELL_MS,
      );
    }
    this.destroy();
    return isRead;
  }

  override destroy(): void {
    clearTimeout(this.settling);
    this.deflate?.destroy();
    super.destroy();
  }

  /**
   * A server that is full, or that refuses our certificate under TLS 1.3, accepts first and closes a moment later.
   * Whatever was written in between would be lost.
   */
  protected onConnect(): void {
    const roundTrips = Math.min(2 * (idleMs() - this.began), WARY_SETTLE_MS);
    const onSettled = () => this.closed || this.owner.onConnected();
    this.settling = setTimeout(() => setImmediate(onSettled), this.wary ? WARY_SETTLE_MS : SETTLE_MS + roundTrips);
  }

  protected onData(): void {}

  /** A peer that leaves bytes unread sends a reset after its close. Only a write finds that, and an empty one will do. */
  protected onEnd(): void {
    if (this.closed) return;
    const hasUnwritten = this.socket.writableLength > 0;
    this.peerHasEnded = true;
    clearTimeout(this.settling);
    this.settling = setTimeout(() => {
      if (hasUnwritten) this.fail(PEER_CLOSED);
      else this.socket.write(NO_BYTES, (error) => this.fail(PEER_CLOSED, error ? 'broken' : 'closed'));
    }, RESET_MS);
  }

  private confirm({ bytes, records }: Piece): void {
    this.owner.onConfirmed(records, bytes);
  }

  private compress(): void {
    if (this.deflating || this.closed || this.plain.length === 0) return;
    const deflate = (this.deflate ??= this.compressor());
    // Were it to take all that waits, nothing would be confirmed meanwhile, and the routes would stand still.
    let count = 1;
    for (let size = this.plain[0].bytes.length; size < COMPRESSED_AT_ONCE && count < this.plain.length;)
      size += this.plain[count++].bytes.length;
    const plain = this.plain.splice(0, count);
    this.deflating = true;
    deflate.write(plain.length === 1 ? plain[0].bytes : Buffer.concat(plain.map(({ bytes }) => bytes)), () => {
      this.deflating = false;
      this.write((deflate.read() as Buffer | null) ?? NO_BYTES, () => {
        for (const piece of plain) this.confirm(piece);
      });
      this.compress();
    });
  }

  private compressor(): Deflate {
    const level = this.owner.target['compression.level'];
    const deflate = createDeflate({ level, flush: constants.Z_SYNC_FLUSH, chunkSize: 2 ** 20 });
    deflate.on('error', (error) => this.fail(error.message));
    return deflate.on('readable', () => {
      for (let bytes; (bytes = deflate.read() as Buffer | null);) this.write(bytes);
    });
  }
}

/** A clock that stands still while the process is busy, and so measures the network alone. */
function idleMs(): number {
  return performance.eventLoopUtilization().idle;
}

/** The digits of a length and the space after them. */
function countSize(length: number): number {
  let size = 2;
  for (let limit = 10; length >= limit; limit *= 10) size++;
  return size;
}

function writeCount(bytes: Buffer, start: number, length: number): void {
  let at = start + countSize(length) - 1;
  bytes[at] = SPACE;
  for (let rest = length; at > start; rest = (rest / 10) | 0) bytes[--at] = ZERO + (rest % 10);
}
