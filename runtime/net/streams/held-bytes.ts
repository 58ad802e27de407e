/** A connection may always hold this much, however little room the others have left. */
const ASSURED_BYTES = 16 * 1024;
const NO_BYTES: Buffer = Buffer.alloc(0);

/** What all the connections of one input may hold of unfinished messages. */
export class HoldingRoom {
  /**
   * @limit Listeners | Unfinished messages of one syslog or Forward input | {bytes} | A syslog message of over
   *   {bytes ASSURED_BYTES} is cut. With RELP, Lumberjack or Forward, its connection is closed.
   */
  free = 256 * 2 ** 20;
}

/** The start of a message whose end is still to come. It is a copy, so that a few bytes pin no chunk. */
export class HeldBytes {
  length = 0;
  private buffer = NO_BYTES;

  constructor(private readonly room: HoldingRoom) {}

  get bytes(): Buffer {
    return this.buffer.subarray(0, this.length);
  }

  /** False if only a part fitted, for lack of room or because of `most`. */
  append(chunk: Buffer, start: number, end: number, most = Infinity): boolean {
    const wanted = this.length + end - start;
    const limit = Math.min(most, Math.max(this.buffer.length + this.room.free, ASSURED_BYTES));
    if (Math.min(wanted, limit) > this.buffer.length) {
      const grown = Buffer.allocUnsafe(Math.min(2 * wanted, limit));
      this.buffer.copy(grown, 0, 0, this.length);
      this.room.free -= grown.length - this.buffer.length;
      this.buffer = grown;
    }
    this.length += chunk.copy(this.buffer, this.length, start, end);
    return this.length === wanted;
  }

  /** Bytes that were handed out stay as they are. */
  clear(): void {
    this.room.free += this.buffer.length;
    this.buffer = NO_BYTES;
    this.length = 0;
  }
}
