import { constants, createDeflate, type Deflate } from 'node:zlib';
import { ByteWriter } from 'keelson';
import { SPACE, ZERO } from './ascii.js';
import { SocketTransport } from './socket-transport.js';
import { addPrefixes, type TransportOwner } from './transport.js';

const SETTLE_MS = 20;
const WARY_SETTLE_MS = 500;
const NO_BYTES = Buffer.alloc(0);

/** Syslog over TCP. Nothing comes back, so a record counts as confirmed once the kernel has it. */
export class TcpTransport extends SocketTransport {
  private readonly began = idleMs();
  private settling: NodeJS.Timeout | undefined;
  private deflate: Deflate | undefined;
  /** What waits for the compressor, which takes it all in one go. */
  private plain: Buffer[] = [];
  private plainRecords = 0;
  private deflating = false;

  /** `wary` says that the last connection was closed as soon as it was made. */
  constructor(
    owner: TransportOwner,
    private readonly wary: boolean,
  ) {
    super(owner);
  }

  send(out: ByteWriter, ends: Uint32Array): void {
    const { framing, compression, counters } = this.owner.target;
    if (framing === 'octet') addPrefixes(out, ends, countSize, (at, length) => writeCount(out.bytes, at, length));
    counters.plainBytes.add(out.position);
    if (!compression) {
      const bytes = out.lend();
      return this.write(bytes, () => {
        ByteWriter.giveBack(bytes);
        this.owner.onConfirmed(ends.length);
      });
    }
    this.plain.push(out.take());
    this.plainRecords += ends.length;
    this.compress();
  }

  override async close(): Promise<void> {
    const { deflate } = this;
    if (deflate && !this.deflating) await new Promise((resolve) => deflate.once('close', resolve).end());
    await super.close();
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

  private compress(): void {
    if (this.deflating || this.closed || this.plain.length === 0) return;
    const deflate = (this.deflate ??= this.compressor());
    const { plain, plainRecords } = this;
    [this.plain, this.plainRecords, this.deflating] = [[], 0, true];
    deflate.write(plain.length === 1 ? plain[0] : Buffer.concat(plain), () => {
      this.deflating = false;
      this.write((deflate.read() as Buffer | null) ?? NO_BYTES, () => this.owner.onConfirmed(plainRecords));
      this.compress();
    });
  }

  private compressor(): Deflate {
    const level = this.owner.target['compression.level'];
    const deflate = createDeflate({ level, flush: constants.Z_SYNC_FLUSH, chunkSize: 256 * 1024 });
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
