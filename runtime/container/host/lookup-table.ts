import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { extname, resolve } from 'node:path';
import type { DecodedBatch, Format } from '../../codec/format.js';
import { codeOf, messageOf } from '../../common/errors.js';
import { bindConfig } from '../../config/bind.js';
import { toText, type Value, type ValueMap } from '../../records/value.js';
import type { Context, Table, TableOptions } from '../context.js';
import { watchFile } from '../../config/watch/folder-watcher.js';

/**
 * @limit Bundles | A table of `ctx.file` | {bytes} and {count MAX_TABLE_ROWS} rows | It is refused, and the last good
 *   rows stay.
 */
const MAX_TABLE_BYTES = 256 * 2 ** 20;
const MAX_TABLE_ROWS = 1_000_000;
const CHUNK_BYTES = 2 ** 18;
/** The CSV decoder also finds tabs, and tells whoever names a workbook how to save it. */
const EXTENSIONS = { json: ['jsonl', 'ndjson'], csv: ['', 'tsv', 'tab', 'txt', 'xls', 'xlsx', 'ods'] };

/** Whoever edits the file may capitalise a heading, which must not empty every look-up. */
const ANY_CASE: ProxyHandler<ValueMap> = {
  get: (row, name): unknown =>
    Reflect.get(row, typeof name === 'string' && !(name in row) ? spellingIn(row, name) : name),
};

function spellingIn(row: ValueMap, name: string): string {
  return Object.keys(row).find((key) => key.toLowerCase() === name.toLowerCase()) ?? name;
}

function formatOfFile(ctx: Context, path: string): Format {
  const extension = extname(path).slice(1).toLowerCase();
  try {
    return ctx.format(Object.entries(EXTENSIONS).find(([, all]) => all.includes(extension))?.[0] ?? extension);
  } catch (error) {
    if (error instanceof Error) error.message += `, which the name ${path} asks for; decoder can name another format`;
    throw error;
  }
}

/** `ctx.file`. */
export async function openTable<Row>(ctx: Context, path: string, options: TableOptions): Promise<Table<Row>> {
  const format = options.decoder === undefined ? formatOfFile(ctx, path) : ctx.format(options.decoder);
  const entries = Object.entries(options.settings ?? {}).map(([key, value]) => ({ key, value, line: 1 }));
  const settingsFile = { id: ctx.id, pid: ctx.id, instance: undefined, label: `the settings of ${path}`, entries };
  const settings =
    options.config ?? (format.schema ? bindConfig(settingsFile, format.schema, { home: ctx.home }).config : {});
  const fullPath = resolve(ctx.home, path);
  let table = tableOf([], undefined);
  let rowCount = 0;

  /** Other work goes on between two chunks. */
  async function* read(): AsyncIterable<DecodedBatch> {
    if (!format.decoder) throw new Error(`the format ${format.name} cannot be read`);
    if ((await stat(fullPath)).size > MAX_TABLE_BYTES) throw new Error('a look-up table may have 256 MiB at most');
    const decoder = await format.decoder(settings, { name: path, warn: (doubt) => ctx.log.warn(doubt) });
    const file = createReadStream(fullPath, { highWaterMark: CHUNK_BYTES });
    for await (const chunk of file as AsyncIterable<Buffer>) yield* decoder.decode(chunk);
    yield* decoder.end();
    if (file.bytesRead === 0 && rowCount > 0) throw new Error('the file is empty');
  }

  async function keepRows(batches: AsyncIterable<DecodedBatch>): Promise<void> {
    const rows: ValueMap[] = [];
    for await (const batch of batches) for (const record of batch.records()) rows.push(new Proxy(record, ANY_CASE));
    table = tableOf(rows, options.key);
  }

  async function load(): Promise<void> {
    let count = 0;
    async function* counted() {
      for await (const batch of read()) {
        count += batch.length;
        if (count > MAX_TABLE_ROWS) throw new Error('a look-up table may have a million rows at most');
        yield batch;
      }
    }
    await (options.accept ? options.accept(counted()) : keepRows(counted()));
    rowCount = count;
  }

  let loading = Promise.resolve();
  const reload = () => {
    loading = loading.then(load).then(
      () => ctx.log.info(`${path} reloaded: ${rowCount} rows`),
      (error: unknown) => ctx.log.error(`${path} keeps its last good rows: ${causeOf(error)}`),
    );
  };
  const watcher = await watchFile(fullPath, reload, (error) => ctx.log.error(`watching ${path}: ${error.message}`));
  ctx.onStop(() => watcher.close());
  try {
    await load().catch(async (error: unknown) => {
      await ctx.dependsOn(path);
      if (codeOf(error) !== 'ENOENT') throw error;
      // It may have come before the watch began.
      await load();
    });
  } catch (error) {
    throw new Error(`${path}: ${causeOf(error)}`, { cause: error });
  }
  return {
    get rows() {
      return table.rows as Row[];
    },
    get: (key) => table.get(key) as Row | undefined,
  };
}

function causeOf(error: unknown): string {
  return codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error);
}

export function tableOf(rows: readonly ValueMap[], keyField: string | undefined): Table {
  const index = indexOf(rows, keyField);
  return { rows, get: (key) => (key === undefined ? undefined : index.get(toText(key as Value))) };
}

function indexOf(rows: readonly ValueMap[], wanted: string | undefined): Map<string, ValueMap> {
  const index = new Map<string, ValueMap>();
  if (rows.length === 0) return index;
  const names = Object.keys(rows[0]);
  const key = wanted === undefined ? names[0] : spellingIn(rows[0], wanted);
  for (const row of rows) if (row[key] !== undefined) index.set(toText(row[key]), row);
  if (index.size === 0) throw new Error(`no row has the key field ${key}; the fields are ${names.join(', ')}`);
  return index;
}
