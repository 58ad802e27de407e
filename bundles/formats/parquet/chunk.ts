// The pages of a column in a row group. The library writes their headers, and the runs of levels and indices.
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { writePageHeader } from 'hyparquet-writer/src/datapage.js';
import { writeRleBitPackedHybrid } from 'hyparquet-writer/src/encoding.js';
import type { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import type { Column } from 'keelson/records';
import { dictionaryOf, type Dictionary } from './dictionary.js';
import { ELEMENTS, Values, type ColumnType } from './values.js';

export type Footer = Parameters<typeof writeMetadata>[1];
type ChunkFacts = NonNullable<Footer['row_groups'][number]['columns'][number]['meta_data']>;
type PageHeader = Omit<Parameters<typeof writePageHeader>[1], 'uncompressed_page_size' | 'compressed_page_size'>;

/** The file that is being written. */
export interface Sink {
  readonly codec: ChunkFacts['codec'];
  readonly offset: number;
  compress(bytes: Uint8Array): Uint8Array;
  write(bytes: Uint8Array): void;
}

/** Where a page ends, in rows, values and bytes. */
type Cut = Record<'rows' | 'values' | 'bytes', number>;

const PAGE_BYTES = 2 ** 20;
const START: Cut = { rows: 0, values: 0, bytes: 0 };
const page = new ByteWriter();

export class Chunk {
  private readonly values: Values;
  private cuts: Cut[] = [];

  constructor(
    readonly name: string,
    readonly type: ColumnType,
    maxRows: number,
  ) {
    this.values = new Values(type, maxRows);
  }

  /** Returns how many bytes that took. */
  add(column: Column, firstRow: number): number {
    const { values, cuts } = this;
    const before = this.cutAt(firstRow);
    if (before.bytes - (cuts.at(-1) ?? START).bytes >= PAGE_BYTES) cuts.push(before);
    values.add(column, firstRow);
    return values.plain.position - before.bytes;
  }

  /** Writes what was added, and starts anew. */
  flush(sink: Sink, rows: number): ChunkFacts {
    const { values } = this;
    const type = ELEMENTS[this.type].type!;
    const dictionary = type === 'BYTE_ARRAY' ? dictionaryOf(values.plain, values.count) : undefined;
    const encoding = dictionary ? 'RLE_DICTIONARY' : 'PLAIN';
    const start = sink.offset;
    let plainBytes = 0;
    if (dictionary) {
      const header = { num_values: dictionary.entries.length, encoding: 'PLAIN' } as const;
      plainBytes += writePage(sink, { type: 'DICTIONARY_PAGE', dictionary_page_header: header }, dictionary.page);
    }
    const dataStart = sink.offset;
    let from = START;
    for (const to of [...this.cuts, this.cutAt(rows)]) {
      const levels = { definition_level_encoding: 'RLE', repetition_level_encoding: 'RLE' } as const;
      const header = { num_values: to.rows - from.rows, encoding, ...levels } as const;
      plainBytes += writePage(sink, { type: 'DATA_PAGE', data_page_header: header }, this.pageOf(from, to, dictionary));
      from = to;
    }
    const statistics = { null_count: BigInt(rows - values.count), ...this.bounds(dictionary) };
    values.clear();
    this.cuts = [];
    return {
      type,
      encodings: dictionary ? ['PLAIN', 'RLE', encoding] : ['PLAIN', 'RLE'],
      path_in_schema: [this.name],
      codec: sink.codec,
      num_values: BigInt(rows),
      total_uncompressed_size: BigInt(plainBytes),
      total_compressed_size: BigInt(sink.offset - start),
      data_page_offset: BigInt(dataStart),
      dictionary_page_offset: dictionary && BigInt(start),
      statistics,
    };
  }

  private cutAt(rows: number): Cut {
    return { rows, values: this.values.count, bytes: this.values.plain.position };
  }

  private pageOf(from: Cut, to: Cut, dictionary: Dictionary | undefined): Uint8Array {
    const { present, plain } = this.values;
    page.index = page.offset = 0;
    page.appendUint32(0);
    const levelBytes = writeRleBitPackedHybrid(page, present.subarray(from.rows, to.rows), 1);
    page.view.setUint32(0, levelBytes, true);
    const bytes = plain.bytes.subarray(from.bytes, to.bytes);
    if (dictionary) {
      const bitWidth = Math.max(1, 32 - Math.clz32(dictionary.entries.length - 1));
      page.appendUint8(bitWidth);
      writeRleBitPackedHybrid(page, dictionary.indices.subarray(from.values, to.values), bitWidth);
    } else page.appendBytes(this.type === 'boolean' ? packedBits(bytes) : bytes);
    return page.getBytes();
  }

  /** What lets a query pass over the row group. */
  private bounds(dictionary: Dictionary | undefined): ChunkFacts['statistics'] {
    const { min, max } = this.values;
    if (dictionary && this.type === 'text') {
      const sorted = dictionary.entries.toSorted((a, b) => a.compare(b));
      return { min_value: Buffer.from(sorted[0]), max_value: Buffer.from(sorted.at(-1)!) };
    }
    if (min > max) return undefined;
    if (this.type !== 'double') return { min_value: BigInt(min), max_value: BigInt(max) };
    return { min_value: min === 0 ? -0 : min, max_value: max === 0 ? 0 : max };
  }
}

/** Returns its size before compression. */
function writePage(sink: Sink, header: PageHeader, body: Uint8Array): number {
  const packed = sink.compress(body);
  const head = new ByteWriter();
  writePageHeader(head, { ...header, uncompressed_page_size: body.length, compressed_page_size: packed.length });
  sink.write(head.getBytes());
  sink.write(packed);
  return head.offset + body.length;
}

function packedBits(flags: Uint8Array): Uint8Array {
  const bits = new Uint8Array(Math.ceil(flags.length / 8));
  flags.forEach((flag, at) => (bits[at >> 3] |= flag << (at & 7)));
  return bits;
}
