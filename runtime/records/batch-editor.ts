import { Batch } from './batch.js';
import { CellChanges } from './columns/column-set.js';
import type { Cell } from './columns/column.js';
import { separateCopies } from './copies.js';
import { MAP_NAMES, isMapName, perLevel, type Level, type MapName } from './field.js';
import { RecordView } from './record-view.js';
import { isValueMap, toValue, type ValueMap } from './value.js';

/** Return this from a route to discard the record. */
export const drop: unique symbol = Symbol.for('keelson.drop');

/** Nothing keeps the record with its changes, an object replaces it, and a list replaces it by several. */
export type RouteResult = void | typeof drop | object | readonly object[];

const LISTINGS_THAT_MAKE_A_HABIT = 3;
const NOTHING: ValueMap = {};

interface Change {
  /** Which of the records that came of one row. */
  index: number;
  level: Level;
  name: string;
  cell: Cell;
}

/** Builds the batch that results from running code on each record of another. Untouched columns are shared. */
export class BatchEditor {
  private readonly batch: Batch;
  private readonly sourceRows: number[] = [];
  private readonly changes: Record<Level, CellChanges>;
  private staged: Change[] = [];
  private sameRows = true;
  private hasCopies = false;
  /** How many records in a row the code has listed, as a spread or `JSON.stringify` does. */
  private listedInRow = 0;

  constructor(batch: Batch) {
    this.batch = batch.withOpenMaps();
    this.changes = perLevel((level) => new CellChanges(this.batch.levels[level]));
  }

  /** The record to give the code for a row. */
  view(row: number): RecordView {
    return new RecordView(this.batch, row, this.listedInRow >= LISTINGS_THAT_MAKE_A_HABIT);
  }

  /**
   * Takes what the code made of a record, in row order, and tells how many records that is. If it throws, because the
   * result cannot be stored, nothing of it was taken.
   */
  accept(view: RecordView, result: unknown): number {
    // Only the proxy can tell what a handler meant by returning a part of its record.
    const isPart = view.holds(result);
    this.listedInRow = view.listed && !isPart ? this.listedInRow + 1 : 0;
    if (result === drop) return 0;
    if (this.staged.length > 0) this.staged = [];
    let count = 1;
    if (!isReplacement(view, result, isPart)) this.stageRecord(0, view, view.record);
    else if (!Array.isArray(result)) this.stageRecord(0, view, result);
    else {
      const records = result.filter((record) => record !== drop);
      records.forEach((record, index) => this.stageRecord(index, view, record));
      count = records.length;
    }
    const first = this.sourceRows.length;
    for (const { index, level, name, cell } of this.staged) this.changes[level].set(first + index, name, cell);
    if (count > 1) this.hasCopies = true;
    if (count !== 1 || first !== view.row) this.sameRows = false;
    for (let index = 0; index < count; index++) this.sourceRows.push(view.row);
    return count;
  }

  finish(): Batch {
    const whole = this.sameRows && this.sourceRows.length === this.batch.length;
    const kept = whole ? this.batch : this.batch.select(this.sourceRows);
    const levels = perLevel((level) => this.changes[level].applyTo(kept.levels[level], kept.length));
    const edited = new Batch(kept.length, levels, kept.origin, kept.computed);
    return this.hasCopies ? separateCopies(edited, this.sourceRows) : edited;
  }

  private stageEdits(index: number, view: RecordView): void {
    if (view.changes) for (const [name, value] of view.changes) this.stageField(index, view, name, value);
  }

  private stageRecord(index: number, view: RecordView, record: unknown): void {
    if (record === view.record && !view.isPlain) return this.stageEdits(index, view);
    if (!isPlainObject(record)) {
      const kind = (record as object | undefined)?.constructor?.name ?? String(record);
      throw new TypeError(
        `a route returns nothing, drop, a plain object or a list of those, but this one gave a ${kind}`,
      );
    }
    const { listed = NOTHING } = view;
    for (const name in record)
      if (!isSameCell(record[name], listed[name])) this.stageField(index, view, name, record[name]);
    const stageIfGone = (name: string) => Object.hasOwn(record, name) || this.stageField(index, view, name, undefined);
    if (view.isPlain) for (const name in listed) stageIfGone(name);
    else for (const name of new Set([...this.batch.levels.top.names(view.row), ...MAP_NAMES])) stageIfGone(name);
  }

  private stageField(index: number, view: RecordView, name: string, value: unknown): void {
    // Most entries of a map are as they were, so only the others are copied.
    let cell =
      isMapName(name) && isPlainObject(value) && !('toJSON' in value) ? (value as ValueMap) : toValue(value, 1);
    if (isMapName(name)) {
      this.stageMap(index, view, name, isValueMap(cell) ? cell : {});
      if (isValueMap(cell)) cell = undefined;
      if (cell === undefined && this.batch.levels.top.cell(view.row, name) === undefined) return;
    }
    this.staged.push({ index, level: 'top', name, cell });
  }

  private stageMap(index: number, view: RecordView, level: MapName, map: ValueMap): void {
    const before = view.mapsBefore?.[level] ?? this.batch.levels[level].toMap(view.row);
    for (const name in map) {
      const value = map[name];
      if (!isSameCell(value, before[name])) this.staged.push({ index, level, name, cell: toValue(value, 2) });
    }
    for (const name in before) {
      if (!Object.hasOwn(map, name)) this.staged.push({ index, level, name, cell: undefined });
    }
  }
}

/** A list or a map may have been changed in place. */
function isSameCell(value: unknown, before: Cell): boolean {
  return value === before && value !== undefined && (typeof value !== 'object' || value === null);
}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

/**
 * An object replaces the record, also if it is a part of it. But an arrow that changes the record returns a part by
 * accident: `(event) => (event.tags = [])`, or `(event) => Object.assign(event.customInfo, more)`.
 */
function isReplacement(view: RecordView, result: unknown, isPart: boolean): result is object {
  if (typeof result !== 'object' || result === null) return false;
  return !isPart || !view.hasJustSet(result);
}

/** Runs `edit` on each record of a batch, as a route would. A throw fails the whole call. */
export function editRecords(batch: Batch, edit: (record: ValueMap, row: number) => RouteResult): Batch {
  const editor = new BatchEditor(batch);
  for (let row = 0; row < batch.length; row++) {
    const view = editor.view(row);
    editor.accept(view, edit(view.record, row));
  }
  return editor.finish();
}
