import { finished } from 'node:stream/promises';
import { createInflate, inflateSync } from 'node:zlib';
import { codeOf, messageOf } from 'keelson';
import { ProtocolError } from 'keelson/net';

/** zlib inflates about a thousandfold at most, so this bounds what one step brings. */
const STEP_BYTES = 16 * 1024;

const damaged = (cause: unknown) => new ProtocolError(`a compressed frame is damaged: ${messageOf(cause)}`, { cause });

/** The quick way with a compressed frame. Gives nothing if it holds more than `maxOutputLength`. */
export function inflateWhole(packed: Buffer, maxOutputLength: number): Buffer | undefined {
  try {
    return inflateSync(packed, { maxOutputLength, chunkSize: Math.min(8 * packed.length + 1024, 2 ** 20) });
  } catch (error) {
    if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE') return undefined;
    throw damaged(error);
  }
}

/** Inflates a compressed frame of any size as it arrives. */
export class PieceInflater {
  private readonly stream = createInflate({ chunkSize: 64 * 1024 });
  private readonly pieces: Buffer[] = [];
  private readonly ended = finished(this.stream);

  /** `missing` counts the bytes of the frame that are still to come. */
  constructor(public missing: number) {
    this.stream.on('data', (piece: Buffer) => this.pieces.push(piece));
    this.ended.catch(() => {});
  }

  async *inflate(packed: Buffer): AsyncGenerator<Buffer> {
    for (let at = 0; at < packed.length; at += STEP_BYTES) {
      await this.write(packed.subarray(at, at + STEP_BYTES)).catch((error: unknown) => {
        throw damaged(error);
      });
      yield* this.pieces.splice(0);
    }
  }

  close(): void {
    this.stream.destroy();
  }

  private async write(bytes: Buffer): Promise<void> {
    this.missing -= bytes.length;
    // zlib does not call back after an error.
    if (this.missing > 0) await Promise.race([new Promise((resolve) => this.stream.write(bytes, resolve)), this.ended]);
    else {
      this.stream.end(bytes);
      await this.ended;
    }
  }
}
