import { StreamDecoder, isValueMap, type Batch, type Encoder } from 'keelson';
import { Charset, columnDecoderOf, type Framing } from 'keelson/codec';
import { editRecords, writeJsonRows } from 'keelson/records';
import type { Codec } from '../codec.js';
import { loadDeclaredType, looseName } from '../declared-type.js';
import { JsonScanner, type Refinement } from './scanner.js';
import { typing } from './typing.js';
import { inCharset, rewriting, type WriteRows } from '../rows.js';
import { maxValuesOf, type JsonSettings } from '../settings.js';

export async function loadJson(settings: JsonSettings): Promise<Codec> {
  const { 'json.schema': schemaPath, 'json.unmapped': unmapped } = settings;
  const type = await loadDeclaredType('json', settings['json.type'], settings['json.fields'], settings);
  const refinements: Refinement[] = [];
  if (schemaPath) refinements.push(await (await import('./schema.js')).loadSchemaCheck(schemaPath));
  if (type.name || type.fields || unmapped) refinements.push(typing(type, unmapped));
  const decimals = new Set(type.fields?.flatMap((field) => (field.type === 'decimal' ? looseName(field.name) : [])));
  const isDecimal = (field: string) => decimals.size > 0 && decimals.has(looseName(field));
  const newScanner = () => new JsonScanner(refinements, isDecimal, maxValuesOf(settings));
  return {
    decoder: (options) => new StreamDecoder(newScanner(), settings, options),
    columnDecoder: () => columnDecoderOf(newScanner(), settings),
    encoder: (framing) => jsonEncoder(settings, framing),
  };
}

function jsonEncoder(settings: JsonSettings, framing: Framing): Encoder {
  const charset = new Charset(settings.charset);
  const unmapped = settings['json.unmapped'];
  const rows = (terminator: string): WriteRows =>
    inCharset(charset, (batch, out, rowEnds) =>
      writeJsonRows(unmapped === undefined ? batch : inlined(batch, unmapped), out, terminator, rowEnds),
    );
  if (!framing.file || settings['json.layout'] === 'lines')
    return { encode: rows(framing.file ? '\n' : framing.terminator) };
  const [opening, separator] = ['[\n', ',\n'].map((text) => charset.encode(text));
  let isOpen = framing.state === true;
  return {
    encode: rewriting(rows(''), (row, out) => {
      out.append(isOpen ? separator : opening);
      out.append(row);
      isOpen = true;
    }),
    end: (out) => out.append(charset.encode(isOpen ? '\n]\n' : '[]\n')),
    get state() {
      return isOpen;
    },
  };
}

/** Puts the entries of a map field back at the top level, unless one of them would replace another field. */
function inlined(batch: Batch, name: string): Batch {
  return editRecords(batch, (record) => {
    const { [name]: map, ...rest } = record;
    if (!isValueMap(map) || Object.keys(map).some((key) => Object.hasOwn(rest, key))) return undefined;
    return { ...rest, ...map };
  });
}
