/** Reads what a `ByteWriter` wrote. Reading past the end throws a RangeError. */
export class ByteReader {
  position = 0;

  constructor(
    readonly bytes: Buffer,
    /** Hears the length of each list or map before it is built, and may throw. */
    readonly onValues?: (count: number) => void,
  ) {}

  get remaining(): number {
    return this.bytes.length - this.position;
  }

  byte(): number {
    return this.bytes[this.skip(1)];
  }

  uint32(): number {
    return this.bytes.readUInt32LE(this.skip(4));
  }

  float64(): number {
    return this.bytes.readDoubleLE(this.skip(8));
  }

  /** The next bytes, not copied. */
  slice(length: number): Buffer {
    return this.bytes.subarray(this.skip(length), this.position);
  }

  text(length: number, encoding: BufferEncoding = 'utf8'): string {
    return this.bytes.toString(encoding, this.skip(length), this.position);
  }

  private skip(length: number): number {
    if (length > this.remaining) {
      throw new RangeError(`${length} bytes are needed at byte ${this.position}, but ${this.remaining} remain`);
    }
    this.position += length;
    return this.position - length;
  }
}
