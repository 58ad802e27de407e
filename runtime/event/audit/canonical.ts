import { hash } from 'node:crypto';
import type { Batch } from '../../records/batch.js';
import { ByteWriter } from '../../records/byte-writer.js';
import { formatTime } from '../../records/time-text.js';
import { CellStyle } from '../../records/encode/cell-style.js';
import { Column, type Cell } from '../../records/columns/column.js';
import { MAP_NAMES, type MapName } from '../../records/field.js';
import { RowTemplate } from '../../records/encode/row-template.js';
import { parseTime } from '../../records/time.js';
import { isValueMap, toJson, type Value } from '../../records/value.js';

/** SHA-256 cut to 192 bits, in base64url. */
export const HASH_LENGTH = 32;

/** All of an event but its two maps, the seal and `serverTimestamp`. This list is part of the format `seal1`. */
const SEALED_FIELDS = [
  'eventUUID',
  'correlationId',
  'eventType',
  'category',
  'agentId',
  'severity',
  'logMessage',
  'logTimestamp',
  'agentTimestamp',
  'audit',
  'auditSequenceNo',
  'subject',
];

const CANONICAL = new CellStyle({
  render: canonicalJson,
  quote: '"',
  specialBelow: 0x20,
  special: '"\\',
  escape: (character) => JSON.stringify(character).slice(1, -1),
});

const out = new ByteWriter();

export function hashOf(content: string | Uint8Array): string {
  return hash('sha256', content, 'base64url').slice(0, HASH_LENGTH);
}

/** The hash of each event's canonical form, which does not depend on how a format or a store orders and spells it. */
export function contentHashes(batch: Batch): string[] {
  const template = new RowTemplate(batch.length).text('[');
  for (const name of SEALED_FIELDS) {
    const column = batch.column(name);
    const spelled = name.endsWith('Timestamp') && column?.type !== 'time' ? column?.map(canonicalTime) : column;
    template.cell(spelled, CANONICAL, { absent: '""' }).text(',');
  }
  for (const name of MAP_NAMES) addMap(template, batch, name).text(',');
  const ends = new Uint32Array(batch.length);
  out.clear();
  template.retract(',').text(']').write(out, ends);
  const { buffer, byteOffset } = out.bytes;
  const hashes: string[] = [];
  for (let row = 0, start = 0; row < batch.length; start = ends[row++]) {
    hashes.push(hashOf(new Uint8Array(buffer, byteOffset + start, ends[row] - start)));
  }
  return hashes;
}

function addMap(template: RowTemplate, batch: Batch, name: MapName): RowTemplate {
  const columns = [...batch.columns(name)];
  // Where a store holds something else than a map, that must not pass for an empty one.
  template.cell(batch.column(name), CANONICAL);
  if (batch.overflow(name) || columns.some(([key]) => !key.isWellFormed())) {
    const maps = Array.from({ length: batch.length }, (_, row) => batch.levels[name].toMap(row));
    return template.cell(Column.of(maps), CANONICAL);
  }
  template.text('{');
  for (const [key, column] of columns.sort(byKey)) {
    template.cell(column, CANONICAL, { before: `${JSON.stringify(key)}:`, after: ',' });
  }
  return template.retract(',').text('}');
}

function canonicalTime(cell: Cell): Cell {
  const micros = typeof cell === 'string' ? parseTime(cell) : NaN;
  return Number.isNaN(micros) ? cell : formatTime(micros);
}

/** JSON with sorted keys. Half a surrogate pair is U+FFFD, as it is after any trip through UTF-8. */
function canonicalJson(value: Value): string {
  if (typeof value === 'string') return JSON.stringify(value.toWellFormed());
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  if (!isValueMap(value)) return toJson(value);
  const members = Object.entries(value).flatMap(([key, member]) =>
    member === undefined ? [] : [[key.toWellFormed(), canonicalJson(member)] as const],
  );
  return `{${members
    .sort(byKey)
    .map(([key, json]) => `${JSON.stringify(key)}:${json}`)
    .join(',')}}`;
}

function byKey([a]: readonly [string, unknown], [b]: readonly [string, unknown]): number {
  return a < b ? -1 : Number(a > b);
}
