import { defineBundle, defineFormat } from 'keelson';
import { loadedOnUse } from './codec.js';
import { csvSchema, jsonSchema, taggedSchema, ultraSchema } from './settings.js';

const named = (...paths: (string | undefined)[]) => paths.filter((path) => path !== undefined);

const json = defineFormat({
  name: 'json',
  ...loadedOnUse(jsonSchema, async (settings) => (await import('./json.js')).loadJson(settings)),
  files: (settings) => named(settings['json.schema'], settings['ultra.file']),
});

const csv = defineFormat({
  name: 'csv',
  ...loadedOnUse(csvSchema, async (settings) => (await import('./csv.js')).loadCsv(settings)),
  files: (settings) => named(settings['ultra.file']),
});

const tagged = defineFormat({
  name: 'tagged',
  ...loadedOnUse(taggedSchema, async (settings) => (await import('./tagged.js')).loadTagged(settings)),
});

const ultra = defineFormat({
  name: 'ultra',
  extension: 'dat',
  slowToDecode: true,
  ...loadedOnUse(ultraSchema, async (settings) => (await import('./ultra.js')).loadUltra(settings)),
  files: (settings) => [settings['ultra.file']],
});

const raw = defineFormat({
  name: 'raw',
  encoder: async (_, framing) => (await import('./raw.js')).rawEncoder(framing),
});

export default defineBundle({
  name: 'formats',
  description: 'Reads and writes JSON, CSV, tagged and Ultra records',
  formats: [json, csv, tagged, ultra, raw],
});
