// `keelson/records`: columns, cells and origins, for code that works on a batch without making its records.
export { asBuffer, doubled, viewOf } from '../records/byte-writer.js';
export type { SpanCells } from '../records/batch-builder.js';
export { decodeBatch, encodeBatch } from '../records/batch-codec.js';
export { editRecords } from '../records/batch-editor.js';
export type { ComputedFields } from '../records/batch.js';
export { MAX_COLUMNS, isRare } from '../records/columns/column-set.js';
export { Column, type Cell } from '../records/columns/column.js';
export { uuidFrom } from '../records/copies.js';
export { CellStyle, type CellStyleOptions } from '../records/encode/cell-style.js';
export { JSON_STYLE, addJsonObject, writeJsonRows } from '../records/encode/json-rows.js';
export type { CellFrame } from '../records/encode/row-template.js';
export { EXACT_DIGITS, exactNumber, parseExactJson, plainNumber } from '../records/numbers.js';
export { LEVELS, MAP_NAMES, parseField, type Field, type Level, type MapName } from '../records/field.js';
export { decodeFields, lazyBatch, type CorruptRecord } from '../records/columns/lazy-column.js';
export { detoured, numberedOrigin, type Cutoff, type Origin } from '../records/origin.js';
export { onlyIn, withFieldsOf, withRows } from '../records/columns/overlay.js';
export { RowGroups } from '../records/columns/row-groups.js';
export { MAX_DEPTH, getKey, setKey, toValue } from '../records/value.js';
