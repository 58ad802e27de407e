import { StreamDecoder } from 'keelson';
import { columnDecoderOf } from 'keelson/codec';
import type { Codec } from '../codec.js';
import { dialectOf } from './dialect.js';
import { CsvEncoder } from './encoder.js';
import { layoutOf } from './layout.js';
import { CsvScanner } from './scanner.js';
import { Table } from './table.js';
import { loadDeclaredType } from '../declared-type.js';
import type { CsvSettings } from '../settings.js';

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
