import { StreamDecoder, columnDecoderOf } from 'keelson';
import type { Codec } from './codec.js';
import { dialectOf } from './csv-dialect.js';
import { CsvEncoder } from './csv-encoder.js';
import { layoutOf } from './csv-layout.js';
import { CsvScanner } from './csv-scanner.js';
import { Table } from './csv-table.js';
import { loadDeclaredType } from './declared-type.js';
import type { CsvSettings } from './settings.js';

export async function loadCsv(settings: CsvSettings): Promise<Codec> {
  const type = await loadDeclaredType('csv', settings['csv.type'], settings['csv.fields'], settings);
  const rules = { settings, dialect: dialectOf(settings), fields: type.fields };
  return {
    decoder: (options) => new StreamDecoder(new CsvScanner(rules, type), settings, options),
    columnDecoder() {
      if (!type.fields) throw new Error('a text of one row has no header, so name its columns in csv.fields');
      const layout = layoutOf({ delimiter: rules.dialect.delimiter ?? ',' }, undefined, rules);
      return columnDecoderOf(new Table(layout, rules, type), settings);
    },
    encoder: (framing) => new CsvEncoder(rules, framing),
  };
}
