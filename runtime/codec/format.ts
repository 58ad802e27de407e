import type { z } from 'zod';
import { withKeys } from '../config/settings.js';
import { Batch } from '../records/batch.js';
import { ByteWriter } from '../records/byte-writer.js';
import type { Column } from '../records/columns/column.js';
import type { Value } from '../records/value.js';
import type { ClockState } from '../time/time-zone.js';
import type { Charset } from './charset.js';

/** A way to write or read records, which any component can name in its cfg file. */
export interface Format<Schema extends z.ZodObject = z.ZodObject> {
  name: string;
  /** Of the files that it writes, without the dot. Default: the name. */
  extension?: string;
  /** Keys that a component's cfg file gains when it names this format, such as `csv.delimiter`. */
  schema?: Schema;
  /** The files that these settings make it read, such as a JSON schema. */
  files?(settings: z.output<Schema>): readonly string[];
  /** Both throw if the settings or those files are wrong. Further calls with the same settings object are cheap. */
  encoder?(settings: z.output<Schema>, framing: Framing): Encoder | Promise<Encoder>;
  decoder?(settings: z.output<Schema>, options?: DecodeOptions): Decoder | Promise<Decoder>;
  /** A quick way to read one record from each cell of a column. See `useColumnDecoder`. */
  columnDecoder?(settings: z.output<Schema>): ColumnDecoder | Promise<ColumnDecoder>;
  /** For a format that cannot be appended to. Its encoder writes a draft, of which this makes the file once it is closed. */
  finish?(file: Finishing, signal: AbortSignal): Promise<void>;
}

/** How a file is compressed. */
export type Compression = 'none' | 'gzip' | 'zstd';

/** What `Format.finish` is to do. */
export interface Finishing {
  /** The paths of the draft and of the file. */
  from: string;
  to: string;
  /** The last `state` of the encoder, whose settings may have changed since. */
  state: Value | undefined;
  /** To be applied inside the file. */
  compression: Compression;
}

/** A format as the service `format.NAME`. A worker finds it among the `formats` of the bundle that `module` exports. */
export interface FormatService extends Format {
  module: string;
}

/** Gives a format the types of its settings. List the result among a bundle's `formats`. */
export function defineFormat<Schema extends z.ZodObject>(format: Format<Schema>): Format<Schema> {
  return format;
}

/** A component's schema, with the keys that it gains by naming this format. */
export function withKeysOf(schema: z.ZodObject, format: Format | undefined): z.ZodObject {
  return withKeys(schema, format?.schema?.shape);
}

/** How an encoder's records are kept apart, in a stream or in a file. */
export interface Framing {
  /** What follows each record. Unless it is empty, no line break inside a record may look like its end. */
  terminator: string;
  /** The encoder writes one file. It begins with the header, and ends records as its own settings say. */
  file?: boolean;
  /** To append to a half-written file: the `state` of its encoder, saved when the file had its present length. */
  state?: Value;
}

/** Takes a row that the format cannot hold. Nothing of that row is written. */
export type RejectRow = (row: number, error: Error) => void;

/** Writes batches as the bytes of one format. */
export interface Encoder {
  /**
   * Appends each row to `out`, a file's header before the first. `rowEnds` receives the position in `out` at which each
   * row ends, and where the output may be cut; rows that are written as one block share its end. Without `reject`, a
   * row that cannot be written throws.
   */
  encode(batch: Batch, out: ByteWriter, rowEnds?: Uint32Array, reject?: RejectRow): void;
  /** False if the batch needs a new file, because it has fields that this file's header lacks. */
  fits?(batch: Batch): boolean;
  /** Appends what closes a file. */
  end?(out: ByteWriter): void;
  /** Plain JSON. See `Framing.state`. */
  readonly state?: Value;
}

/** A point between two records of a stream. It is plain JSON, fit for a checkpoint. */
export interface StreamPosition {
  /** How many of the bytes that were given to the decoder lie before it, in their own charset. */
  offset: number;
  /** Both count from 1. */
  line: number;
  column: number;
  /** How many records lie before it. */
  records: number;
  /** What the format has learnt so far, such as a CSV delimiter. */
  state?: Value;
  /** Where its local times stand, within a repeated hour. */
  clocks?: ClockState;
  /** The part of the stream that the format needs again to resume, with its bytes in base64. */
  header?: { offset: number; length: number; bytes?: string };
}

/** For a checkpoint of a file that can be read again. What passes for a header may be a record, so its text stays out. */
export function withoutHeaderBytes(position: StreamPosition): StreamPosition {
  const { header } = position;
  return header ? { ...position, header: { offset: header.offset, length: header.length } } : position;
}

/** Makes such a position fit to resume from. */
export function withHeaderBytes(position: StreamPosition, bytes: Buffer | undefined): StreamPosition {
  const { header } = position;
  return header && bytes ? { ...position, header: { ...header, bytes: bytes.toString('base64') } } : position;
}

/** Where a decoder begins, and what it keeps of its input. */
export interface DecodeOptions {
  /** Resumes a stream. The first chunk starts at `from.offset`. */
  from?: StreamPosition;
  /** Adds each record's original text, or its bytes in a binary format, as the field `raw`. */
  keepRaw?: boolean;
  /** Each bad record that the decoder can step over becomes a row, listed in `faults`, rather than end the stream. */
  keepBad?: 'all';
  /** Lets a format decode a field when it is first read, as Ultra does. Such batches are only fit to be sent to routes. */
  lazy?: boolean;
  /** More bytes may be long in coming, so CSV judges its opening by the rows that are there, rather than wait for 32. */
  live?: boolean;
  /** Hears of each row that a setting such as `csv.totals` leaves out. */
  onSkip?(this: void, setting: string): void;
  /** The file's name, for doubts and for faults that are found after the decoding. */
  name?: string;
  /** Hears of a doubt that is no error, such as a header that may be a record. It lasts until another is given. */
  warn?(this: void, doubt: string): void;
}

/**
 * Turns one stream of bytes, cut anywhere, into batches. The chunks must not change afterwards, and each result must
 * be iterated to its end. The iteration gives the good records before a bad one, and then throws a `DecodeError`.
 */
export interface Decoder {
  decode(chunk: Buffer): Iterable<DecodedBatch>;
  /** The stream is over, so a last record needs no line end. */
  end(): Iterable<DecodedBatch>;
  /** Forgets the stream, also a failed one, and begins another with the same settings. */
  restart(options?: DecodeOptions): void;
  /** The end of all that has been decoded, with any header and blank lines. It lags behind by a partial record. */
  readonly position: StreamPosition;
  /** Set if the format is text. */
  readonly charset?: Charset;
}

/** A batch that is never empty, and knows where its rows stood. The batches that derive from it do not. */
export interface DecodedBatch extends Batch {
  /** How many records of the stream came before it: the `first` of a `numberedOrigin`. */
  readonly first: number;
  /** Where to resume once its rows are safe. */
  readonly next: StreamPosition;
  /** Its bad rows, in order. Such a row has two fields: `raw`, and the message as `decodingError`. */
  readonly faults: readonly RowFault[];
  /** The byte offset in the stream at which each row starts. */
  offsets(): Float64Array;
  /** The line on which a row starts. Binary formats have none. */
  line(row: number): number | undefined;
}

/** One record for each cell of a column, and why some cells gave none, by row. */
export interface DecodedColumn {
  /** As long as the column. A row without a cell there, or with a fault, has no fields. */
  batch: Batch;
  /** By row, why its text is not one record. No message quotes the text. */
  faults: Map<number, string>;
}

/** Each cell is exactly one record, line breaks or not, and no row's result depends on another's. */
export interface ColumnDecoder {
  decode(texts: Column): DecodedColumn;
}

/** A row that could not be decoded, and why. */
export interface RowFault {
  row: number;
  /** The place and the cause. */
  message: string;
}

/** Where in its input a decoder met a fault. */
export interface ErrorPlace {
  /** The byte offset at which the undecodable remainder starts: all records before it have been given out. */
  offset: number;
  /** How many those are. */
  records: number;
  /** Of the fault itself, from 1. Binary formats have neither. */
  line?: number;
  column?: number;
}

/**
 * Bytes that are not in the format. The message has the place and the cause, and never a record's text, so it is fit
 * for the log. The caller adds the file's name.
 */
export class DecodeError extends Error implements ErrorPlace {
  override readonly name = 'DecodeError';
  readonly offset: number;
  readonly records: number;
  readonly line: number | undefined;
  readonly column: number | undefined;
  /** Private, since a logger prints an error's own properties. */
  readonly #excerpt: string;

  constructor(
    /** The cause alone. */
    readonly reason: string,
    place: ErrorPlace,
    excerpt = '',
  ) {
    super(describeFault(reason, place));
    this.#excerpt = excerpt;
    ({ offset: this.offset, records: this.records, line: this.line, column: this.column } = place);
  }

  /** The wrong value or the text around it, on one printable line, or empty. Only for places that may hold records. */
  get excerpt(): string {
    return this.#excerpt;
  }
}

export function describeFault(reason: string, { offset, records, line, column }: ErrorPlace): string {
  if (line === undefined) return `record ${records + 1}, at byte ${offset}: ${reason}`;
  return `line ${line}, column ${column}: ${reason}`;
}

/** The part of a component's context that is needed to use a format. */
export interface FormatHost {
  readonly config: Record<string, unknown>;
  readonly log: { warn(message: string): void };
  format(name: string): Format;
  dependsOn(path: string): Promise<void>;
}

/**
 * For a component's `start`: checks the format's settings and files, restarts the component when those files change,
 * and returns what makes a decoder for each stream.
 */
export async function useDecoder(
  host: FormatHost,
  name: string,
  config = host.config,
): Promise<(options?: DecodeOptions) => Promise<Decoder>> {
  const [format, settings] = await watchedFormat(host, name, config);
  const create = async (options?: DecodeOptions) => {
    if (!format.decoder) throw new Error(`the format ${format.name} can be written, but not read`);
    return format.decoder(settings, { warn: (doubt) => host.log.warn(doubt), ...options });
  };
  await create();
  return create;
}

/** As `useDecoder`. Each file needs an encoder of its own. */
export async function useEncoder(
  host: FormatHost,
  name: string,
  config = host.config,
): Promise<(framing: Framing) => Promise<Encoder>> {
  const [format, settings] = await watchedFormat(host, name, config);
  const create = async (framing: Framing) => {
    if (!format.encoder) throw new Error(`the format ${format.name} can be read, but not written`);
    return format.encoder(settings, framing);
  };
  await create({ terminator: '\n', file: true });
  return create;
}

/** As `useEncoder`, for an output that sends records one by one. It refuses a format whose rows share a block. */
export async function useRecordEncoder(host: FormatHost, name: string): ReturnType<typeof useEncoder> {
  const create = await useEncoder(host, name);
  const ends = new Uint32Array(2);
  const sample = Batch.from([{ logMessage: 'one' }, { logMessage: 'two' }]);
  (await create({ terminator: '' })).encode(sample, new ByteWriter(), ends, () => {});
  if (ends[0] > 0 && ends[0] === ends[1])
    throw new Error(`the format ${name} writes blocks of records, which only files can hold`);
  return create;
}

export async function watchedFormat(host: FormatHost, name: string, config: FormatHost['config']) {
  const format = host.format(name);
  for (const path of format.files?.(config) ?? []) await host.dependsOn(path);
  // A settings object of its own makes the format read its files anew.
  return [format, { ...config }] as const;
}

/** Decodes a whole document, such as the body of a request. The decoder can then take the next one. */
export function decodeAll(decoder: Decoder, bytes: Buffer, options?: DecodeOptions): DecodedBatch[] {
  decoder.restart(options);
  return [...decoder.decode(bytes), ...decoder.end()];
}
