import { readFile, stat } from 'node:fs/promises';
import { relative } from 'node:path';
import { Batch, isValueMap, messageOf, setting, toText, z, type Context, type ValueMap } from 'keelson';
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
      .describe('A table in any format, or a MaxMind database whose name ends in .mmdb. It is watched.'),
    decoder: setting.name().optional().describe("The table's format. Default: the file's extension."),
    field: z.string().min(1).describe('The field of a record whose value is looked up.'),
    key: z
      .string()
      .min(1)
      .optional()
      .describe(
        'The column that holds the values or networks. Default: the one that is named as field, or else the first.',
      ),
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

/** For each value, the fields to add. */
type Source = (values: Column) => Batch;

export const lookup = defineStep({
  kind: 'lookup',
  description: 'A route that adds the fields which a table or a MaxMind database has for a value.',
  schema,
  formatKeys: ['decoder'],
  async open(ctx) {
    const path = fieldPath(ctx.config.field);
    const source = await (isDatabase(ctx.config.file) ? openDatabase(ctx) : openTable(ctx));
    return (batch) => {
      const values = columnAt(batch, path);
      return values && withFieldsOf(batch, source(values));
    };
  },
});

/** The rows of a table as fields to add. Its first row is blank, and stands for the values that have none. */
function fieldsOf(table: Batch, { columns, into }: Settings): Batch {
  return placed(columns ? onlyFields(table, columns.map(fold)) : table, into);
}

/** For each cell the number of its row, counted from 1, or 0. Of a list, the first item that has a row counts. */
function rowNumbers(values: Column, numberOf: (text: string) => number | undefined): number[] {
  const find = (cell: Cell): number => {
    if (Array.isArray(cell)) return cell.map(find).find(Boolean) ?? 0;
    return cell === undefined || cell === null || isValueMap(cell) ? 0 : (numberOf(toText(cell).trim()) ?? 0);
  };
  return values.map(find).cells() as number[];
}

function labelOf({ home, config: { file } }: Context<Settings>): string {
  return file.startsWith(`${home}/`) ? relative(home, file) : file;
}

async function openTable(ctx: Context<Settings>): Promise<Source> {
  const { config } = ctx;
  let source: Source;
  await ctx.file(labelOf(ctx), {
    key: config.key,
    ...(config.decoder !== undefined && { decoder: config.decoder, config }),
    accept(rows) {
      if (rows.length === 0) ctx.log.warn(`${labelOf(ctx)} has no rows, so nothing is found in it`);
      source = rows.length === 0 ? ({ length }) => Batch.blank(length) : indexed(rows, config);
    },
  });
  return (values) => source(values);
}

function indexed(rows: readonly ValueMap[], config: Settings): Source {
  const key = keyOf(Object.keys(rows[0]), config);
  const [exact, anyCase, networks] = [new Map<string, number>(), new Map<string, number>(), new Networks<number>()];
  const index = (text: string, number: number) => {
    if (networks.add(text, number)) return;
    exact.set(text, number);
    if (fold(text) !== text) anyCase.set(fold(text), number);
  };
  const table = Batch.from([
    {},
    ...rows.map((row, at) => {
      const rest: ValueMap = {};
      for (const [name, cell] of Object.entries(row)) {
        if (cell === '' || cell === undefined) continue;
        if (name.length === key.length && fold(name) === key) index(toText(cell).trim(), at + 1);
        else setKey(rest, name, cell);
      }
      return rest;
    }),
  ]);
  for (const name of config.columns ?? [])
    if (!columnAt(table, fieldPath(name, { shortForms: false }))?.countPresent())
      throw new Error(`no row has the column ${name}`);
  const fields = fieldsOf(table, config);
  const numberOf = (text: string) => {
    const address = networks.isEmpty ? undefined : addressOf(text);
    if (address !== undefined) return networks.get(address);
    return exact.get(text) ?? exact.get(fold(text)) ?? anyCase.get(fold(text));
  };
  return (values) => fields.select(rowNumbers(values, numberOf));
}

function keyOf(names: readonly string[], { key, field }: Settings): string {
  return fold(key ?? names.find((name) => fold(name) === fold(field)) ?? names.at(0) ?? '');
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
    throw new Error(`${labelOf(ctx)} cannot be read as a MaxMind database: ${messageOf(error)}`);
  }
  const entryOf = (text: string): unknown => {
    // The reader takes any text for an address, and an IPv6 one for IPv4 where the database has only those.
    const address = addressOf(text);
    if (typeof address === 'bigint')
      return reader.metadata.ipVersion === 6 ? reader.get(text.split('%')[0]) : undefined;
    if (address === undefined) return undefined;
    return reader.get(text.includes(':') ? [24, 16, 8, 0].map((shift) => (address >>> shift) & 0xff).join('.') : text);
  };
  return (values) => {
    const numbers = new Map<ValueMap, number>();
    const found = rowNumbers(values, (text) => {
      const entry = entryOf(text);
      if (!isValueMap(entry)) return 0;
      if (!numbers.has(entry)) numbers.set(entry, numbers.size + 1);
      return numbers.get(entry);
    });
    return fieldsOf(Batch.from([{}, ...numbers.keys()]), config).select(found);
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
