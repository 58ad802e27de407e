import { Batch, StreamDecoder, isValueMap, type Encoder, type ValueMap } from 'keelson';
import { Charset, columnDecoderOf, type Framing, type Scan } from 'keelson/codec';
import { Column, MAP_NAMES, editRecords, parseField, writeJsonRows } from 'keelson/records';
import type { Codec } from '../codec.js';
import { FieldReader, loadDeclaredType, looseName, type DeclaredType } from '../declared-type.js';
import { inCharset, rewriting, type WriteRows } from '../rows.js';
import { TYPE_FIELD, maxValuesOf, type JsonSettings } from '../settings.js';
import { JsonScanner, type Refinement } from './scanner.js';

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

/** Gives JSON records a declared type. `unmapped` names the field that takes the other fields, or is `none`. */
export function typing(type: DeclaredType, unmapped: string | undefined): Refinement {
  const target = type.fields?.find(({ name }) => name === unmapped);
  if (target && target.type !== 'map' && target.type !== 'any') {
    throw new Error(`json.unmapped must name a field of type map or any, but ${target.name} is a ${target.type}`);
  }
  const discards = unmapped?.toLowerCase() === 'none';
  if (discards && !type.fields)
    throw new Error('json.unmapped = none would discard every field; declare some in json.fields');
  const readers = (type.fields ?? [])
    .filter((field) => field !== target)
    .map((field) => new FieldReader(field, { readTime: type.readTime }));

  return (batch, scan) => {
    let rest = batch;
    const declared = new Map<string, Column | undefined>();
    for (const reader of readers) {
      const { name, optional } = reader.field;
      let column: Column | undefined;
      [column, rest] = take(rest, name);
      if (!optional) requireCells(column, name, scan);
      declared.set(name, column && reader.column(column, scan));
    }
    let typed = unmapped === undefined ? rest : Batch.blank(batch.length);
    for (const [name, column] of declared) if (column) typed = typed.with(parseField(name), column);
    if (unmapped !== undefined && !discards) typed = withUnmapped(typed, rest, unmapped);
    return type.name === undefined ? typed : typed.with(TYPE_FIELD, type.name);
  };
}

/** Takes a field out of the batch. A row that lacks that very name may have it in another spelling. */
function take(batch: Batch, name: string): [Column | undefined, Batch] {
  let column = batch.column(parseField(name));
  let rest = batch.with(parseField(name), undefined);
  if (column?.countPresent() === batch.length) return [column, rest];
  const wanted = looseName(name);
  for (const [other, variant] of rest.columns()) {
    if (looseName(other) !== wanted) continue;
    const exact = column?.cells() ?? [];
    const cells = variant.cells();
    column = Column.of(cells.map((cell, row) => (exact[row] === undefined ? cell : exact[row])));
    rest = rest.with(other, Column.of(cells.map((cell, row) => (exact[row] === undefined ? undefined : cell))));
  }
  return [column, rest];
}

function requireCells(column: Column | undefined, name: string, scan: Scan): void {
  if (column?.countPresent() === scan.rows) return;
  for (let row = 0; row < scan.rows; row++) {
    if (!column?.has(row)) scan.reject(row, `the field ${name} is missing; if it may be, declare it as optional`);
  }
}

function withUnmapped(typed: Batch, rest: Batch, name: string): Batch {
  const maps = rest.records().map((record) => (Object.keys(record).length > 0 ? record : undefined));
  const level = MAP_NAMES.find((map) => map === name);
  if (!level) return typed.with(name, Column.of(maps));
  // The two maps of an event are columns of their own, and may have entries already.
  return editRecords(typed, (record, row) => {
    const { [level]: own, ...others } = maps[row] ?? {};
    record[level] = { ...others, ...(isValueMap(own) ? own : { [level]: own }), ...(record[level] as ValueMap) };
  });
}
