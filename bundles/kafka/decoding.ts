import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { Batch, DecodeError, useDecoder, type Context, type Decoder, type InputSettings } from 'keelson';
import { Charset, decodeAll, useColumnDecoder, type ColumnDecoder } from 'keelson/codec';
import { Column } from 'keelson/records';
import type { Received } from './record-batches.js';
import type { KafkaInputSettings } from './settings.js';

type Values = Pick<Received, 'bytes' | 'spans'>;

export interface Decoded {
  batch: Batch;
  /** The message of each row, unless each message made one. */
  messages?: number[];
}

/**
 * A message is a whole document in the decoder's format, and usually one record. One that does not decode is a record
 * too, with its text as `logMessage` and the cause as `decodingError`.
 */
export class MessageDecoder {
  private readonly charset: Charset | undefined;

  /** Without decoders, a message is only text. */
  private constructor(
    private readonly keepRaw: boolean,
    private readonly documents?: Decoder,
    private readonly columns?: ColumnDecoder,
  ) {
    this.charset = documents ? documents.charset : new Charset();
  }

  static async open(ctx: Context<KafkaInputSettings & InputSettings>): Promise<MessageDecoder> {
    const { decoder, 'keep.raw': keepRaw } = ctx.config;
    if (decoder === 'raw') return new MessageDecoder(keepRaw);
    return new MessageDecoder(keepRaw, await (await useDecoder(ctx, decoder))(), await useColumnDecoder(ctx, decoder));
  }

  /** Messages that are one record of UTF-8 each are decoded together, where they lie. */
  decode(values: Values): Decoded {
    const { bytes, spans } = values;
    const count = spans.length / 2;
    if (count === 0) return { batch: Batch.blank(0) };
    const odd = new Set<number>();
    let texts = spans;
    if (!this.charset?.isUtf8 || !isUtf8(bytes)) {
      for (let index = 0; index < count; index++)
        if (!this.charset?.isUtf8 || !isUtf8(valueAt(values, index))) odd.add(index);
      texts = spans.map((at, place) => (odd.has(place >> 1) ? -1 : at));
    }
    const column = Column.spans(bytes, texts);
    const decoded = this.columns?.decode(column) ?? {
      batch: Batch.blank(count).with('logMessage', column),
      faults: [],
    };
    for (const [index] of decoded.faults) odd.add(index);
    const batch = this.keepRaw ? decoded.batch.with('raw', column) : decoded.batch;
    if (odd.size === 0) return { batch };

    const records: object[] = [];
    const messages: number[] = [];
    for (let index = 0; index < count; index++) {
      for (const record of odd.has(index) ? this.recordsOf(valueAt(values, index)) : [batch.record(index)]) {
        records.push(record);
        messages.push(index);
      }
    }
    return { batch: Batch.from(records), messages };
  }

  private recordsOf(value: Buffer): object[] {
    const { documents, charset, keepRaw } = this;
    const raw = charset?.isUtf8 && isUtf8(value) ? value.toString() : value;
    let decodingError = 'the message is not valid UTF-8';
    try {
      if (documents) {
        const records = decodeAll(documents, value, { keepRaw }).flatMap((batch) => batch.records());
        if (records.length > 0) return records;
        decodingError = 'the message holds no record';
      }
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      decodingError = error.message;
    }
    if (!charset) return [{ raw, decodingError }];
    return [{ logMessage: charset.read(value).utf8.toString(), decodingError, ...(keepRaw && { raw }) }];
  }
}

const valueAt = ({ bytes, spans }: Values, index: number) => bytes.subarray(spans[2 * index], spans[2 * index + 1]);

/** For `keelson try`: each line is a message, as Kafka's console consumer prints them. */
export async function* readLines(ctx: Context<KafkaInputSettings & InputSettings>, path: string): AsyncIterable<Batch> {
  const decoder = await MessageDecoder.open(ctx);
  for await (const line of createInterface({ input: createReadStream(path, 'latin1'), crlfDelay: Infinity })) {
    const bytes = Buffer.from(line, 'latin1');
    if (line.trim() !== '') yield decoder.decode({ bytes, spans: Int32Array.of(0, bytes.length) }).batch;
  }
}
