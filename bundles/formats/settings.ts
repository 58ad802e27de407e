import { setting, z } from 'keelson';
import { charsetSetting } from 'keelson/codec';

/** How many values the lists and maps of a record may hold. Each takes far more memory than its text. */
export function maxValuesOf(settings: { 'record.max': number }): number {
  return 500_000 * Math.ceil(settings['record.max'] / 2 ** 24);
}

export function tooManyValues(limit: number): string {
  return `its lists and maps hold more than ${limit} values; a larger record.max allows more`;
}

/**
 * In one CSV row, or at the top level of a JSON record and in its two maps together.
 * @limit Formats | Fields in a record | {count} | It is a decoding error. The Forward input keeps such a record as JSON
 *   in `logMessage`.
 */
export const MAX_FIELDS = 10_000;

/** The field that names a record's declared type. */
export const TYPE_FIELD = 'udrType';

const recordMax = setting
  .bytes('1k', '256MB')
  .prefault('16MB')
  .describe(
    'The largest record or tagged block that is read, up to 256MB. Each 16MB allows 500,000 values in lists ' +
      'and maps.',
  );

const dateKeys = {
  'date.format': z.string().optional().describe('The Java date pattern of declared date fields. Default: ISO 8601.'),
  'time.zone': setting.timeZone().default('UTC').describe('The zone of declared date fields that state none.'),
};

const lineKeys = { charset: charsetSetting(), 'record.max': recordMax, ...dateKeys };

/** What JSON and CSV have in common. */
const textKeys = {
  ...lineKeys,
  'ultra.file': setting.path().optional().describe('Ultra definitions that hold the declared type.'),
};

const typeName = setting
  .name()
  .optional()
  .describe(
    'The type of the records, put into udrType. Its fields are listed here, or it is an internal of ultra.file.',
  );
const fields = setting.list().optional().describe('Declared fields, such as: id:long, amount:decimal, note:string?');

export const jsonSchema = z.object({
  ...textKeys,
  'json.type': typeName,
  'json.fields': fields,
  'json.unmapped': setting
    .name()
    .optional()
    .describe(
      'The map field that takes undeclared fields, or none to discard them. Writing puts them back at the top ' +
        'level. Default: they stay where they are.',
    ),
  'json.schema': setting
    .alias(setting.path(), 'json.schema.path')
    .optional()
    .describe(
      'A JSON Schema (draft 7, 2019-09 or 2020-12) that each record must pass. $ref may name other files, which ' +
        'are not watched, but no web address. An unknown keyword is an error unless it starts with x-, since a ' +
        'misspelt one would let everything pass.',
    ),
  'json.layout': z.enum(['lines', 'array']).default('lines').describe('How a file is written. Reading takes either.'),
});

export const csvSchema = z.object({
  ...textKeys,
  'csv.format': z
    .enum(['unix', 'mac', 'windows', 'excel', 'custom'])
    .default('unix')
    .describe(
      'The line end that is written: LF for unix and custom, CR for mac, and CRLF for windows and excel, which ' +
        'adds a byte order mark. Reading takes any. With custom, reading does not look for the delimiter.',
    ),
  'csv.delimiter': z
    .string()
    .max(200)
    .optional()
    .describe('One or more characters, or tab or space. Default: a comma; reading also finds a semicolon, tab or bar.'),
  'csv.use.quote': z.boolean().default(true).describe('Whether a field may stand in quotes.'),
  'csv.quote': z.string().max(200).optional().describe('The quote, which is doubled inside a field. Default: ".'),
  'csv.line.break': z.string().max(200).optional().describe('What ends a row: lf, cr, crlf or any other text.'),
  'csv.header': z.boolean().optional().describe('Whether the first row names the columns. Default: it does.'),
  'csv.skip': z
    .int()
    .min(0)
    .optional()
    .describe('How many lines stand above the table. Default: titles are recognised.'),
  'csv.trim': z.boolean().optional().describe('Removes blanks around fields. Default: if the header has them.'),
  'csv.short.rows': z.boolean().default(false).describe('Accepts rows that lack their last fields.'),
  'csv.totals': z
    .enum(['keep', 'skip'])
    .default('keep')
    .describe(
      'skip leaves out, and counts, rows whose first filled cell is one of these, whatever its case, blanks, ' +
        'hyphens and final colon: total, totals, subtotal, subtotals, grand total, totale, totales, totalt, totaal, ' +
        'sum, somme, soma, suma, summa, Summe, gesamt, Gesamtsumme, Zwischensumme, insgesamt, razem, celkem, ' +
        'yhteensä, toplam, итого, всего, 合计, 合計, 总计, 總計, 小计, 小計, 합계.',
    ),
  'csv.units': z
    .enum(['keep', 'skip'])
    .default('keep')
    .describe('skip leaves out, and counts, the row under the header.'),
  'csv.decimal': z
    .enum(['point', 'comma'])
    .optional()
    .describe(
      'The decimal mark of numbers. Default: a point if commas separate the fields, and otherwise either where ' +
        'it is clear.',
    ),
  'csv.type': typeName,
  'csv.fields': fields,
  'csv.columns': setting
    .list()
    .optional()
    .describe('The only fields to write, in order. Default: csv.fields, or else those that the records have.'),
  'csv.formula.guard': z
    .boolean()
    .default(true)
    .describe("Writes ' before text that a spreadsheet would run as a formula."),
});

export const kvSchema = z.object({
  ...lineKeys,
  'kv.separator': z
    .enum(['space', 'tab', 'comma', 'semicolon', 'bar', ',', ';', '|', '&'])
    .default('space')
    .describe(
      'What stands between two pairs. space is any run of blanks. With any other, keys and values may hold ' +
        'blanks.',
    ),
  'kv.assign': z
    .enum(['equals', 'colon', '=', ':'])
    .default('equals')
    .describe('What stands between a key and its value.'),
  'kv.fields': fields,
});

export const cefSchema = z.object({ ...lineKeys, 'cef.fields': fields });
export const leefSchema = z.object({ ...lineKeys, 'leef.fields': fields });

export const taggedSchema = z.object({
  'record.max': recordMax,
  'tagged.types': setting
    .list()
    .optional()
    .describe('The values of udrType that may occur; none means no type. Default: any.'),
  'tagged.compress': z.boolean().default(false).describe('Writes compressed blocks. Reading takes either.'),
});

export const parquetSchema = z.object({
  'record.max': recordMax,
  ...dateKeys,
  'parquet.fields': setting
    .list()
    .optional()
    .describe(
      'Columns that every file has, by their exact names, such as: id:long, amount:double. Any may be absent ' +
        'from a record, but a value that does not fit makes a dead letter. decimal, bigint and ipaddress are ' +
        'written as text.',
    ),
});

export const ultraSchema = z.object({
  'record.max': recordMax,
  ...dateKeys,
  'ultra.file': setting.path().describe('The Ultra definitions.'),
  'ultra.decoder': setting.name().optional().describe('The decoder to use. Default: the only one.'),
  'ultra.encoder': setting.name().optional().describe('The encoder to use. Default: the only one.'),
  'ultra.full.decode': z
    .boolean()
    .default(false)
    .describe('Makes a corrupt field a decoding error of the file, rather than a dead letter of its record.'),
});

export type JsonSettings = z.output<typeof jsonSchema>;
export type CsvSettings = z.output<typeof csvSchema>;
export type KvSettings = z.output<typeof kvSchema>;
export type CefSettings = z.output<typeof cefSchema>;
export type LeefSettings = z.output<typeof leefSchema>;
export type TaggedSettings = z.output<typeof taggedSchema>;
export type ParquetSettings = z.output<typeof parquetSchema>;
export type UltraSettings = z.output<typeof ultraSchema>;
export type TextSettings = Pick<JsonSettings, keyof typeof textKeys>;
export type DateSettings = Pick<JsonSettings, keyof typeof dateKeys>;
