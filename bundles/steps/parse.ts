import { Batch, messageOf, setting, toText, z, type Context } from 'keelson';
import { PatternReader, capturesOf, presetSetting, textsOf, typedColumn, useColumnDecoder } from 'keelson/codec';
import { changeFields, columnAt, fieldPath, fold, mapFieldNames, setAside } from 'keelson/event';
import { Column, onlyIn, withFieldsOf, type Cell } from 'keelson/records';
import { DateParser } from 'keelson/time';
import { intoKey, placed } from './adding.js';
import { defineStep, patternTimeoutKey } from './step.js';

const TYPES = ['string', 'int', 'long', 'float', 'double', 'boolean', 'date', 'severity'] as const;
const BOOLEANS = new Map(Object.entries({ true: true, yes: true, 1: true, false: false, no: false, 0: false }));
const TIME = 'logTimestamp';

const typedField = z.string().transform((text, context) => {
  const [, name, written] = /^(.+?) *: *(\w+)$/.exec(text) ?? [];
  const type = TYPES.find((known) => known === written?.toLowerCase());
  if (type) return { name, type };
  context.addIssue(`expected NAME:TYPE in place of "${text}", with one of the types ${TYPES.join(', ')}`);
  return z.NEVER;
});

const keys = z.object({
  from: setting
    .field()
    .default('logMessage')
    .describe('The field that holds the text. A record without it passes untouched.'),
  decoder: setting.name().optional().describe('A format such as json, kv, cef or leef.'),
  pattern: setting.regex().optional().describe('Its named groups and grok names become fields.'),
  preset: presetSetting(),
  'pattern.timeout': patternTimeoutKey,
  into: intoKey,
  types: z
    .array(typedField)
    .optional()
    .describe(
      `Such as status:int, ms:float. The types are ${TYPES.join(', ')}. A boolean is true, yes or 1, or an opposite.`,
    ),
  'time.field': setting.field().optional().describe('The field in the text that gives logTimestamp.'),
  'time.format': z
    .string()
    .trim()
    .optional()
    .describe('The Java date pattern of that field and of the type date, or UNIX or UNIX_MILLIS. Default: ISO 8601.'),
  'time.zone': setting.timeZone().optional().describe("The zone of a time that names none. Default: the machine's."),
  'map.fields': z
    .boolean()
    .optional()
    .describe(
      "Moves msg, level, time and the like to the event's fields. Default: true with decoder and without into.",
    ),
});

type Settings = z.output<typeof keys>;
type Flag = (row: number, fault: string) => void;

const schema = keys.superRefine((config, context) => {
  const refuse = (key: keyof Settings, message: string) => context.addIssue({ code: 'custom', path: [key], message });
  const ways = (['decoder', 'pattern', 'preset'] as const).filter((key) => config[key] !== undefined);
  if (ways.length === 0) context.addIssue('set one of decoder, pattern and preset');
  if (ways.length > 1) refuse(ways[1], `cannot be used together with ${ways[0]}`);
  if (config['map.fields'] && config.into !== undefined) refuse('map.fields', 'cannot be used together with into');
  const captured =
    config.pattern instanceof RegExp ? capturesOf(config.pattern).map(({ field }) => fold(field)) : undefined;
  if (captured?.length === 0) refuse('pattern', 'it fills no field; name one, as in (?<user>\\w+) or %{IP:client}');
  const isLacking = (name = '') => name !== '' && captured?.includes(fold(name)) === false;
  if (isLacking(config['time.field'])) refuse('time.field', 'the pattern fills no such field');
  for (const { name } of config.types ?? []) if (isLacking(name)) refuse('types', `the pattern fills no field ${name}`);
  if (config['time.format'] === undefined) return;
  if (config.decoder && !config['time.field'] && !config.types?.some(({ type }) => type === 'date'))
    refuse('time.format', 'name the field that has this format in time.field');
  try {
    datesOf(config);
  } catch (error) {
    refuse('time.format', messageOf(error));
  }
});

export const parse = defineStep({
  kind: 'parse',
  pure: true,
  description: 'A route that adds the fields which it finds in a text.',
  schema,
  formatKeys: ['decoder'],
  async open(ctx) {
    const { config } = ctx;
    const { decoder, into, 'map.fields': maps = decoder !== undefined && into === undefined } = config;
    const from = fieldPath(config.from);
    const reader = await readerOf(ctx);
    const convert = converterOf(config);
    return async (batch) => {
      const texts = columnAt(batch, from);
      if (!texts) return batch;
      const { batch: decoded, faults } = await reader.decode(texts);
      const { fields, times } = convert(decoded, (row, fault) => faults.has(row) || faults.set(row, fault));
      let found = placed(fields, into);
      if (times) found = withFieldsOf(found, Batch.blank(batch.length).with(TIME, times));
      if (decoder !== undefined && into === undefined) found = keepingSource(batch, found);
      if (maps) found = mapFieldNames(found);
      const parsed = withFieldsOf(batch, found);
      return faults.size === 0 ? parsed : withFaults(parsed, batch, config.from, faults);
    };
  },
});

async function readerOf(ctx: Context<Settings>) {
  const { decoder } = ctx.config;
  return decoder === undefined ? new PatternReader(ctx.config, ctx.signal) : useColumnDecoder(ctx, decoder);
}

/** A grok name for a time knows its own format. */
function datesOf({ pattern, 'time.format': format, 'time.zone': zone }: Settings, field = '') {
  const own = pattern instanceof RegExp && capturesOf(pattern).find((capture) => fold(capture.field) === fold(field));
  const parser = new DateParser(format ?? ((own && own.dateFormat) || 'ISO8601'), { zone });
  return (column: Column, flag: Flag): Column => {
    if (column.type === 'time') return column;
    const { bytes, offsets } = textsOf(column, new Map());
    const micros = new Float64Array(column.length).fill(NaN);
    for (let row = 0; row < micros.length; row++) {
      if (column.isEmpty(row)) continue;
      if (offsets[2 * row] >= 0) micros[row] = parser.parseBytes(bytes, offsets[2 * row], offsets[2 * row + 1]);
      if (Number.isNaN(micros[row])) flag(row, `${field} does not fit time.format (${format ?? 'ISO 8601'})`);
    }
    return Column.times(micros);
  };
}

/** Obeys `time.field` and `types`. */
function converterOf(config: Settings) {
  const timeField = config['time.field'];
  const time = timeField && { path: fieldPath(timeField, { shortForms: false }), read: datesOf(config, timeField) };
  const types = (config.types ?? []).map(({ name, type }) => ({
    place: fold(name),
    read: type === 'date' ? datesOf(config, name) : (column: Column, flag: Flag) => typed(column, name, type, flag),
  }));
  return (decoded: Batch, flag: Flag) => {
    const written = time ? columnAt(decoded, time.path) : undefined;
    const times = time && written ? time.read(written, flag) : undefined;
    let fields = decoded;
    for (const { place, read } of types)
      fields = changeFields(fields, [place], (values, _, rows) =>
        read(values, (at, fault) => flag(rows?.[at] ?? at, fault)),
      );
    return { fields, times };
  };
}

function typed(column: Column, name: string, type: Exclude<(typeof TYPES)[number], 'date'>, flag: Flag): Column {
  if (type === 'string')
    return column.type ? column : column.map((cell) => (cell === undefined || cell === null ? cell : toText(cell)));
  if (type !== 'boolean') return typedColumn(column, name, type, flag);
  const answers = column.map((cell) => (cell === undefined ? cell : BOOLEANS.get(toText(cell).toLowerCase())));
  for (let row = 0; row < column.length; row++)
    if (!answers.has(row) && !column.isEmpty(row)) flag(row, `${name} is neither true nor false`);
  return answers;
}

/**
 * A text cannot change what the input has said of its source, such as the pod's namespace. With those entries among
 * the found fields, `mapFieldNames` sees their places taken too.
 */
function keepingSource(batch: Batch, decoded: Batch): Batch {
  let found = decoded;
  for (const [name, known] of batch.columns('logSource')) {
    const claims: Cell[] = [];
    // In any letter case, nested or dotted, as a condition would find it.
    found = changeFields(found, [fold(`logSource.${name}`)], (values, _, rows) =>
      Column.of(
        values.cells().map((cell, at) => {
          const row = rows?.[at] ?? at;
          if (cell === undefined || !known.has(row)) return cell;
          if (cell !== known.get(row)) claims[row] = cell;
          return undefined;
        }),
      ),
    );
    found = withFieldsOf(found, Batch.blank(batch.length).with(['logSource', name], known));
    if (claims.length > 0)
      found = setAside(
        found,
        `logSource.${name}`,
        Column.of(Array.from({ length: batch.length }, (_, row) => claims[row])),
      );
  }
  return found;
}

/** A flagged record keeps its text, even if a field that was found has the same name. */
function withFaults(parsed: Batch, before: Batch, from: string, faults: ReadonlyMap<number, string>): Batch {
  const rows = [...faults.keys()].sort((a, b) => a - b);
  const messages = Column.constant(before.length, undefined).patch({ rows, cells: rows.map((row) => faults.get(row)) });
  let flags = Batch.blank(before.length).with('decodingError', messages);
  const places = fieldPath(from).places.flat();
  for (const [name, texts] of before.columns())
    if (places.includes(fold(name)) && parsed.column(name) !== texts) flags = flags.with(name, onlyIn(rows, texts));
  return withFieldsOf(parsed, flags);
}
