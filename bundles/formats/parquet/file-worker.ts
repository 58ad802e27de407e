// Makes a Parquet file of a draft. It reads the draft twice: for the schema, and then for the values.
import { open, type FileHandle } from 'node:fs/promises';
import { fstatSync, readSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import type { Batch } from 'keelson';
import { zstdCompressor, type Compression, type Finishing } from 'keelson/codec';
import type { Work } from 'keelson/tasks';
import { HEADER_BYTES, blockLength, loadTagged } from '../tagged.js';
import { Chunk, type Footer, type Sink } from './chunk.js';
import type { Declarations } from './parquet.js';
import { Table } from './table.js';
import { ELEMENTS } from './values.js';

const MAGIC = Buffer.from('PAR1');
/**
 * A row group is held in memory until it has either of these.
 * @limit Formats | A row group of a Parquet file | {count} rows, or about {bytes GROUP_BYTES} | The next group begins.
 */
const GROUP_ROWS = 2 ** 17;
const GROUP_BYTES = 2 ** 25;

export default function start(): Work<Finishing, void> {
  return async ({ from, to, state, compression }) => {
    const declarations = state as Declarations;
    if (declarations.version !== 1) throw new Error('it was begun by a later release');
    // A thread that is ended closes its handles.
    const draft = await open(from);
    try {
      const file = await open(to, 'w');
      await sinkFor(file, compression)
        .then((sink) => convert(draft, new Table(declarations), sink))
        .finally(() => file.close());
    } finally {
      await draft.close();
    }
  };
}

function convert(draft: FileHandle, table: Table, sink: Sink): void {
  let rows = 0;
  for (const batch of batchesIn(draft)) {
    table.survey(batch);
    rows += batch.length;
  }
  const chunks = new Map(
    [...table.types()].map(([name, type]) => [name, new Chunk(name, type, Math.min(rows, GROUP_ROWS))]),
  );
  const groups: Footer['row_groups'] = [];
  const held = { rows: 0, bytes: 0 };
  const flush = () => {
    groups.push(writeGroup([...chunks.values()], held.rows, sink));
    held.rows = held.bytes = 0;
  };
  sink.write(MAGIC);
  for (const batch of batchesIn(draft)) {
    if (held.rows + batch.length > GROUP_ROWS || held.bytes >= GROUP_BYTES) flush();
    for (const [name, column] of table.columnsOf(batch)) held.bytes += chunks.get(name)!.add(column, held.rows);
    held.rows += batch.length;
  }
  flush();
  writeFooter([...chunks.values()], groups, rows, sink);
}

/** Each block is read into the same memory, so its batch is good only until the next is asked for. */
function* batchesIn({ fd }: FileHandle): Generator<Batch> {
  const decoder = loadTagged({ 'record.max': Infinity, 'tagged.compress': false }).decoder(undefined);
  const { size } = fstatSync(fd);
  let memory = Buffer.allocUnsafeSlow(HEADER_BYTES);
  for (let offset = 0, length; offset < size; offset += length) {
    readSync(fd, memory, 0, HEADER_BYTES, offset);
    length = Math.min(blockLength(memory), size - offset);
    if (length > memory.length) memory = Buffer.allocUnsafeSlow(length);
    yield* decoder.decode(memory.subarray(0, readSync(fd, memory, 0, length, offset)));
  }
  yield* decoder.end();
}

function writeGroup(chunks: Chunk[], rows: number, sink: Sink): Footer['row_groups'][number] {
  const start = sink.offset;
  const facts = chunks.map((chunk) => chunk.flush(sink, rows));
  return {
    columns: facts.map((each) => ({ file_offset: 0n, meta_data: each })),
    num_rows: BigInt(rows),
    total_byte_size: facts.reduce((sum, each) => sum + each.total_uncompressed_size, 0n),
    file_offset: BigInt(start),
    total_compressed_size: BigInt(sink.offset - start),
  };
}

function writeFooter(chunks: Chunk[], groups: Footer['row_groups'], rows: number, sink: Sink): void {
  const fields = chunks.map(({ name, type }) => ({ name, repetition_type: 'OPTIONAL' as const, ...ELEMENTS[type] }));
  const footer = new ByteWriter();
  writeMetadata(footer, {
    version: 1,
    created_by: 'keelson',
    schema: [{ name: 'record', num_children: fields.length }, ...fields],
    num_rows: BigInt(rows),
    row_groups: groups,
    metadata_length: 0,
  });
  sink.write(footer.getBytes());
  sink.write(MAGIC);
}

async function sinkFor({ fd }: FileHandle, compression: Compression): Promise<Sink> {
  const zstd = compression === 'zstd' ? await zstdCompressor() : undefined;
  const sink = {
    codec: ({ none: 'UNCOMPRESSED', gzip: 'GZIP', zstd: 'ZSTD' } as const)[compression],
    offset: 0,
    compress: zstd ?? (compression === 'gzip' ? gzipSync : (bytes: Uint8Array) => bytes),
    write(bytes: Uint8Array) {
      writeFileSync(fd, bytes);
      sink.offset += bytes.length;
    },
  };
  return sink;
}
