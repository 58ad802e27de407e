import { readFile, stat } from 'node:fs/promises';
import { relative } from 'node:path';
import { Batch, codeOf, isValueMap, messageOf, setting, toText, z, type Context, type ValueMap } from 'keelson';
import type { DecodedBatch } from 'keelson/codec';
import { columnAt, fieldPath, fold, onlyFields } from 'keelson/event';
import { setKey, withFieldsOf, type Cell, type Column } from 'keelson/records';
import { intoKey, placed } from './adding.js';
import { Networks, addressOf } from './networks.js';
import { defineStep } from './step.js';

const MAX_DATABASE_BYTES = 2 ** 30;
const REMEMBERED_ENTRIES = 20_000;

const isDatabase = (path: unknown) => /\.mmdb$/i.test(String(path));

const schema = z
  .object({
    file: setting
      .path()
      .describe(
        'A table in any format, or a MaxMind database whose name ends in .mmdb. It is watched. A table may have a million rows and 256 MiB, and a database 1 GiB.',
      ),
    decoder: setting
      .name()
      .optional()
      .describe("The table's format. Default: the file's extension, where .tsv and .txt are csv."),
    field: setting
      .field()
      .describe('The field of a record whose value is looked up. Of a list, the first item that has a row counts.'),
    key: z
      .string()
      .min(1)
      .optional()
      .describe('The column that holds the values or networks. Default: the one that is named as field.'),
    columns: setting
      .fields()
      .min(1)
      .optional()
      .describe('The columns to add, such as country.iso_code. Default: all but the key.'),
    into: intoKey,
  })
  .superRefine((config, context) => {
    for (const key of isDatabase(config.file) ? (['key', 'decoder'] as const) : [])
      if (config[key] !== undefined)
        context.addIssue({ code: 'custom', path: [key], message: 'an .mmdb file has none' });
  });

type Settings = z.output<typeof schema>;

/** The row for a value. A row that is asked for again should be the same object, which is then converted only once. */
type Source = (text: string) => ValueMap | undefined;

export const lookup = defineStep({
  kind: 'lookup',
  description: 'A route that adds the fields which a table or a MaxMind database has for a value.',
  schema,
  formatKeys: ['decoder'],
  async open(ctx) {
    const path = fieldPath(ctx.config.field);
    const source = await (isDatabase(ctx.config.file) ? openDatabase(ctx) : openTable(ctx));
    const misses = ctx.counter('lookup_misses_total', 'Records for which a lookup step found no row.');
    return (batch) => {
      const values = columnAt(batch, path);
      if (!values) return misses.add(batch.length);
      const { fields, missed } = fieldsFor(values, source, ctx.config);
      misses.add(missed);
      return withFieldsOf(batch, fields);
    };
  },
});

/** For each value, the fields to add. Of a list, the first item that has a row counts. */
function fieldsFor(values: Column, source: Source, { columns, into }: Settings): { fields: Batch; missed: number } {
  // Number 0 is a blank row, for the values that have none.
  const numbers = new Map<ValueMap, number>([[{}, 0]]);
  const numberOf = (cell: Cell): number => {
    if (Array.isArray(cell)) return cell.map(numberOf).find(Boolean) ?? 0;
    const row = cell === undefined || cell === null || isValueMap(cell) ? undefined : source(toText(cell).trim());
    if (!row) return 0;
    let number = numbers.get(row);
    if (number === undefined) numbers.set(row, (number = numbers.size));
    return number;
  };
  const found = values.map(numberOf).cells() as number[];
  const rows = Batch.from([...numbers.keys()]);
  const fields = placed(columns ? onlyFields(rows, columns.map(fold)) : rows, into).select(found);
  return { fields, missed: found.reduce((count, number) => count + Number(number === 0), 0) };
}

function labelOf({ home, config: { file } }: Context<Settings>): string {
  return file.startsWith(`${home}/`) ? relative(home, file) : file;
}

async function openTable(ctx: Context<Settings>): Promise<Source> {
  const { config } = ctx;
  let table: IndexedTable;
  await ctx.file(labelOf(ctx), {
    ...(config.decoder !== undefined && { decoder: config.decoder, config }),
    async accept(batches) {
      const next = new IndexedTable(config);
      for await (const batch of batches) next.add(batch);
      if (next.length === 0) ctx.log.warn(`${labelOf(ctx)} has no rows, so nothing is found in it`);
      else next.checkColumns();
      table = next;
    },
  });
  return (text) => table.find(text);
}

/** The rows stay in the columns in which they were read. Only those that are found become objects. */
class IndexedTable {
  length = 0;
  private readonly batches: DecodedBatch[] = [];
  private readonly exact = new Map<string, number>();
  private readonly anyCase = new Map<string, number>();
  private readonly networks = new Networks<number>();
  private readonly remembered = boundedMap<number, ValueMap>();
  private readonly key: string;

  constructor(private readonly config: Settings) {
    this.key = config.key ?? config.field;
  }

  add(batch: DecodedBatch): void {
    const keys = columnOf(batch, this.key);
    for (let row = 0; keys && row < batch.length; row++) {
      if (keys.isEmpty(row)) continue;
      try {
        this.index(toText(keys.get(row)!).trim(), batch.first + row);
      } catch (error) {
        const line = batch.line(row);
        throw new Error(`${line === undefined ? `row ${batch.first + row + 1}` : `line ${line}`}: ${messageOf(error)}`);
      }
    }
    this.batches.push(batch);
    this.length += batch.length;
  }

  checkColumns(): void {
    const known = `the columns are ${Object.keys(this.batches[0].record(0)).join(', ')}`;
    if (this.exact.size === 0 && this.networks.isEmpty)
      throw new Error(`no row has the column ${this.key}, so set key to the one to search; ${known}`);
    for (const name of this.config.columns ?? [])
      if (!this.batches.some((batch) => columnOf(batch, name)?.countPresent()))
        throw new Error(`no row has the column ${name}; ${known}`);
  }

  find(text: string): ValueMap | undefined {
    const address = this.networks.isEmpty ? undefined : addressOf(text);
    const number =
      address === undefined
        ? (this.exact.get(text) ?? this.exact.get(fold(text)) ?? this.anyCase.get(fold(text)))
        : this.networks.get(address);
    return number === undefined ? undefined : (this.remembered.get(number) ?? this.rowAt(number));
  }

  private index(text: string, number: number): void {
    if (this.networks.add(text, number)) return;
    this.exact.set(text, number);
    if (fold(text) !== text) this.anyCase.set(fold(text), number);
  }

  private rowAt(number: number): ValueMap {
    const batch = this.batches.findLast(({ first }) => first <= number)!;
    const row: ValueMap = {};
    for (const [name, cell] of Object.entries(batch.record(number - batch.first)))
      if (cell !== '' && cell !== undefined && fold(name) !== fold(this.key)) setKey(row, name, cell);
    this.remembered.set(number, row);
    return row;
  }
}

function columnOf(table: Batch, name: string): Column | undefined {
  return columnAt(table, fieldPath(name, { shortForms: false }));
}

/** A change to the file restarts the step, so the last good database stays in use if the new one is broken. */
async function openDatabase(ctx: Context<Settings>): Promise<Source> {
  const { config } = ctx;
  await ctx.dependsOn(config.file);
  const { Reader } = await import('mmdb-lib');
  const decoded = boundedMap<string | number, unknown>();
  let reader: InstanceType<typeof Reader>;
  try {
    if ((await stat(config.file)).size > MAX_DATABASE_BYTES) throw new Error('a database may have 1 GiB at most');
    reader = new Reader(await readFile(config.file), { cache: decoded });
  } catch (error) {
    const why = codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error);
    throw new Error(`${labelOf(ctx)} cannot be read as a MaxMind database: ${why}`, { cause: error });
  }
  const entryOf = (text: string): unknown => {
    // The reader takes any text for an address, and an IPv6 one for IPv4 where the database has only those.
    const address = addressOf(text);
    if (typeof address === 'bigint')
      return reader.metadata.ipVersion === 6 ? reader.get(text.split('%')[0]) : undefined;
    if (address === undefined) return undefined;
    return reader.get(text.includes(':') ? [24, 16, 8, 0].map((shift) => (address >>> shift) & 0xff).join('.') : text);
  };
  return (text) => {
    const entry = entryOf(text);
    return isValueMap(entry) ? entry : undefined;
  };
}

function boundedMap<Key, Item>() {
  const items = new Map<Key, Item>();
  return {
    get: (key: Key) => items.get(key),
    set(key: Key, item: Item) {
      if (items.size === REMEMBERED_ENTRIES) items.clear();
      items.set(key, item);
    },
  };
}
