import type { z } from 'zod';
import type { Batch } from '../records/batch.js';
import type { ByteWriter } from '../records/byte-writer.js';

export interface Encoder {
  /** Appends each row to `out`. `rowEnds` receives the position in `out` at which each row ends. */
  encode(batch: Batch, out: ByteWriter, rowEnds?: Uint32Array): void;
}

export interface Framing {
  /** What follows each record. Unless it is empty, no line break inside a record may look like its end. */
  terminator: string;
}

/** Turns one stream of bytes, cut anywhere, into batches. The chunks must not change afterwards. */
export interface Decoder {
  decode(chunk: Buffer): Iterable<Batch>;
  end(): Iterable<Batch>;
}

/** A way to write or read records, which any component can name in its cfg file. */
export interface Format<Schema extends z.ZodObject = z.ZodObject> {
  name: string;
  /** Keys that a component's cfg file gains when it names this format, such as `csv.delimiter`. */
  schema?: Schema;
  encoder?(settings: z.output<Schema>, framing: Framing): Encoder | Promise<Encoder>;
  decoder?(settings: z.output<Schema>): Decoder | Promise<Decoder>;
}

/** A format as the service `format.NAME`. A worker finds it among the `formats` of the bundle that `module` exports. */
export interface FormatService extends Format {
  module: string;
}

export function defineFormat<Schema extends z.ZodObject>(format: Format<Schema>): Format<Schema> {
  return format;
}
