import { defineBundle, defineFormat } from 'keelson';
import { loadedOnUse } from './codec.js';
import {
  cefSchema,
  csvSchema,
  jsonSchema,
  kvSchema,
  leefSchema,
  parquetSchema,
  taggedSchema,
  ultraSchema,
} from './settings.js';

const named = (...paths: (string | undefined)[]) => paths.filter((path) => path !== undefined);

const STREAMS = ['decoder', 'encoder'] as const;
const TEXTS = ['decoder', 'columnDecoder'] as const;

const json = defineFormat({
  name: 'json',
  ...loadedOnUse(jsonSchema, [...TEXTS, 'encoder'], async (settings) =>
    (await import('./json/json.js')).loadJson(settings),
  ),
  files: (settings) => named(settings['json.schema'], settings['ultra.file']),
});

const csv = defineFormat({
  name: 'csv',
  ...loadedOnUse(csvSchema, [...TEXTS, 'encoder'], async (settings) =>
    (await import('./csv/csv.js')).loadCsv(settings),
  ),
  files: (settings) => named(settings['ultra.file']),
});

const kv = defineFormat({
  name: 'kv',
  ...loadedOnUse(kvSchema, TEXTS, async (settings) => (await import('./pairs/kv.js')).loadKv(settings)),
});

const cef = defineFormat({
  name: 'cef',
  ...loadedOnUse(cefSchema, TEXTS, async (settings) => (await import('./pairs/siem.js')).loadCef(settings)),
});

const leef = defineFormat({
  name: 'leef',
  ...loadedOnUse(leefSchema, TEXTS, async (settings) => (await import('./pairs/siem.js')).loadLeef(settings)),
});

const tagged = defineFormat({
  name: 'tagged',
  ...loadedOnUse(taggedSchema, STREAMS, async (settings) => (await import('./tagged.js')).loadTagged(settings)),
});

const ultra = defineFormat({
  name: 'ultra',
  extension: 'dat',
  ...loadedOnUse(ultraSchema, STREAMS, async (settings) => (await import('./ultra/ultra.js')).loadUltra(settings)),
  files: (settings) => [settings['ultra.file']],
});

const parquet = defineFormat({
  name: 'parquet',
  ...loadedOnUse(parquetSchema, ['encoder'], async (settings) =>
    (await import('./parquet/parquet.js')).loadParquet(settings),
  ),
  finish: async (file, signal) => (await import('./parquet/parquet.js')).finishParquet(file, signal),
});

const raw = defineFormat({
  name: 'raw',
  encoder: async (_, framing) => (await import('./raw.js')).rawEncoder(framing),
});

export default defineBundle({
  name: 'formats',
  description: 'Reads and writes JSON, CSV, tagged and Ultra records, reads pairs, CEF and LEEF, and writes Parquet',
  formats: [json, csv, kv, cef, leef, tagged, ultra, parquet, raw],
});
