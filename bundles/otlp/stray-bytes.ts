import { isUtf8 } from 'node:buffer';
import { spellOutStrayBytes } from 'keelson/codec';
import { TooLarge } from './messages.js';

/**
 * Each takes four times its size once it is spelt out.
 * @limit OpenTelemetry | Bytes of a request's text that are not UTF-8 | {count} | It gets a 413 or
 *   `RESOURCE_EXHAUSTED`.
 */
const MAX_STRAY_BYTES = 1_000_000;

/** The bytes of one request that are not UTF-8. Loggers do pass such bytes on, and they must not cost the request. */
export class StrayBytes {
  private count = 0;

  get wereFound(): boolean {
    return this.count > 0;
  }

  spellOut(bytes: Buffer, within?: 'json'): Buffer {
    if (isUtf8(bytes)) return bytes;
    const text = bytes.toString();
    for (let at = text.indexOf('\ufffd'); at >= 0; at = text.indexOf('\ufffd', at + 1)) {
      if (++this.count > MAX_STRAY_BYTES) throw new TooLarge(`over ${MAX_STRAY_BYTES} bytes of its text are not UTF-8`);
    }
    return spellOutStrayBytes(bytes, within);
  }
}
