// `keelson try CFG -`. An input reads by path, and some seek, so it gets a copy in the trial's private folder.
import { createWriteStream } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Container } from '../../container/container.js';
import { Batch } from '../../records/batch.js';
import { Column } from '../../records/columns/column.js';

export type Reader = (path: string) => AsyncIterable<Batch | readonly object[]>;

/** @limit Commands | Standard input of `keelson try` | {bytes} | The trial fails. Name a file instead. */
const MAX_BYTES = 2 ** 30;
const PATH_FIELD = ['logSource', 'file.path'] as const;

/** The name that standard input goes by, if that is what is to be read. */
export function standardInputName(file: string, name: string | boolean | undefined): string | undefined {
  if (typeof name !== 'string') return file === '-' ? 'stdin' : undefined;
  if (file !== '-') throw new Error('--name is for standard input, which is read when the file is -');
  if (name !== basename(name) || /^\.{0,2}$/.test(name)) throw new Error('--name takes a file name without a folder');
  return name;
}

/** Resolves when standard input has ended. */
export async function readStandardInput(
  { kernel }: Container,
  name: string,
  read: Reader,
): Promise<AsyncIterable<Batch>> {
  if (process.stdin.isTTY) process.stderr.write('Reading standard input. Ctrl-D ends it.\n');
  const copy = join(await mkdtemp(join(kernel.home.data, 'stdin-')), name);
  await pipeline(process.stdin, withinLimit, createWriteStream(copy));
  return underName(name, copy, read(copy));
}

async function* withinLimit(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  let size = 0;
  for await (const chunk of chunks) {
    if ((size += chunk.length) > MAX_BYTES) throw new Error('standard input has more than 1 GiB; name a file instead');
    yield chunk;
  }
}

/** The copy's path differs from run to run, which would defeat `--expect`. */
async function* underName(name: string, copy: string, intakes: ReturnType<Reader>): AsyncIterable<Batch> {
  for await (const intake of intakes) {
    const batch = intake instanceof Batch ? intake : Batch.from(intake);
    const paths = batch.column(PATH_FIELD);
    const renamed = paths && Column.combine([paths], ([path]) => (path === copy ? name : path));
    yield renamed ? batch.with(PATH_FIELD, renamed) : batch;
  }
}
