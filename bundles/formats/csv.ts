import { StreamDecoder } from 'keelson';
import type { Codec } from './codec.js';
import { dialectOf } from './csv-dialect.js';
import { CsvEncoder } from './csv-encoder.js';
import { CsvScanner } from './csv-scanner.js';
import { loadDeclaredType } from './declared-type.js';
import type { CsvSettings } from './settings.js';

export async function loadCsv(settings: CsvSettings): Promise<Codec> {
  const type = await loadDeclaredType('csv', settings['csv.type'], settings['csv.fields'], settings);
  const rules = { settings, dialect: dialectOf(settings), fields: type.fields };
  return {
    decoder: (options) => new StreamDecoder(new CsvScanner(rules, type), settings, options),
    encoder: (framing) => new CsvEncoder(rules, framing),
  };
}
