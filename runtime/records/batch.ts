import { CellChanges, ColumnSet } from './columns/column-set.js';
import { Column, ConstantColumn, SpanColumn, selectNumbers, type Cell } from './columns/column.js';
import { MapColumn } from './columns/map-column.js';
import { LEVELS, MAP_NAMES, isMapName, locate, perLevel, type Field, type Level } from './field.js';
import type { Origin } from './origin.js';
import { isValueMap, toValue, type Value, type ValueMap } from './value.js';

/** What a batch and a column cost before their first row, so that many tiny batches fill a queue too. */
const BATCH_OVERHEAD = 256;
const COLUMN_OVERHEAD = 128;

/** Top-level fields that are worked out from the rest of a record each time they are asked for by name. */
export type ComputedFields = ReadonlyMap<string, (record: ValueMap) => Value | undefined>;

/** Rows of records, held as named columns. A batch never changes: each method returns one that shares the rest. */
export class Batch {
  private size: number | undefined;

  /** Outside `records/`, use `Batch.from` or a `BatchBuilder`. */
  constructor(
    readonly length: number,
    readonly levels: Readonly<Record<Level, ColumnSet>>,
    readonly origin?: Origin,
    readonly computed?: ComputedFields,
  ) {}

  /** Rows with no fields yet. */
  static blank(length: number): Batch {
    return new Batch(length, { top: ColumnSet.EMPTY, logSource: ColumnSet.EMPTY, customInfo: ColumnSet.EMPTY });
  }

  /** Copies plain objects into columns. */
  static from(records: readonly object[]): Batch {
    const changes = perLevel(() => new CellChanges(ColumnSet.EMPTY));
    records.forEach((record, row) => {
      for (const name of Object.keys(record)) {
        const value = toValue((record as ValueMap)[name], 1);
        if (isMapName(name) && isValueMap(value)) for (const key in value) changes[name].set(row, key, value[key]);
        else if (value !== undefined) changes.top.set(row, name, value);
      }
    });
    const levels = perLevel((level) => changes[level].applyTo(ColumnSet.EMPTY, records.length));
    return new Batch(records.length, levels);
  }

  /** The memory that the batch keeps alive. */
  get byteSize(): number {
    return (this.size ??= this.measure());
  }

  column(field: Field): Column | undefined {
    const [level, name] = locate(field);
    const column = this.levels[level].column(name);
    const compute = level === 'top' && !column ? this.computed?.get(name) : undefined;
    return compute ? Column.of(this.records().map((record) => compute(record))) : column;
  }

  /** The columns of one level. With ever-changing keys there are more fields than these: see `overflow`. */
  columns(level: Level = 'top'): ReadonlyMap<string, Column> {
    return this.levels[level].columns;
  }

  /** For each row, a map of the fields of that level that have no column. */
  overflow(level: Level = 'top'): Column | undefined {
    return this.levels[level].overflow;
  }

  /** Sets a field in every row, to a column or to one value. `undefined` removes the field. */
  with(field: Field, content: Column | Cell): Batch {
    const [level, name] = locate(field);
    const column = content === undefined ? undefined : this.toColumn(content);
    const { levels } = column && level !== 'top' && this.levels.top.column(level) ? this.withOpenMaps() : this;
    return new Batch(this.length, { ...levels, [level]: levels[level].with(name, column) }, this.origin, this.computed);
  }

  /**
   * Frees the names of the two maps, so that they can take entries. A value that is no map, as in `"logSource":"nginx"`,
   * moves into `customInfo`, with `_` in front if its name is taken there.
   */
  withOpenMaps(): Batch {
    let { top, customInfo } = this.levels;
    for (const name of MAP_NAMES) {
      const column = top.column(name);
      if (!column) continue;
      const changes = new CellChanges(customInfo);
      for (let row = 0; row < this.length; row++) {
        const cell = column.get(row);
        if (cell === undefined || isValueMap(cell)) continue;
        let key: string = name;
        while (customInfo.cell(row, key) !== undefined) key = `_${key}`;
        changes.set(row, key, cell);
      }
      customInfo = changes.applyTo(customInfo, this.length);
      const maps = column.map((cell) => (isValueMap(cell) ? cell : undefined));
      top = top.with(name, maps.countPresent() > 0 ? maps : undefined);
    }
    if (top === this.levels.top) return this;
    return new Batch(this.length, { ...this.levels, top, customInfo }, this.origin, this.computed);
  }

  /**
   * Replaces the computed fields. Only `column` and a route's reads find them: listings, encoders and the stored form
   * do not. They see the record as it is by then, so they cannot bring back what a route has masked.
   */
  withComputed(computed: ComputedFields | undefined): Batch {
    return new Batch(this.length, this.levels, this.origin, computed);
  }

  /** Sets a field in the rows where it is absent, null or the empty text. A function runs only if there are any. */
  fill(field: Field, content: Column | Cell | (() => Column | Cell)): Batch {
    const make = () => this.toColumn(typeof content === 'function' ? content() : content);
    const present = this.column(field);
    const filled = present ? present.orElse(make) : make();
    if (filled === present || (filled instanceof ConstantColumn && filled.cell === undefined)) return this;
    return this.with(field, filled);
  }

  withOrigin(origin: Origin | undefined): Batch {
    const batch = new Batch(this.length, this.levels, origin, this.computed);
    if ((origin === undefined) === (this.origin === undefined)) batch.size = this.size;
    return batch;
  }

  /** The same rows, noted as having taken one of several ways. */
  forked(way: string): Batch {
    const { origin } = this;
    return origin ? this.withOrigin({ ...origin, path: `${origin.path}/${way}` }) : this;
  }

  /** The given rows. To keep the origin true, they must not descend. */
  select(rows: ArrayLike<number>): Batch {
    const origin = this.origin && { ...this.origin, positions: selectNumbers(this.origin.positions, rows) };
    const levels = perLevel((level) => this.levels[level].select(rows));
    return new Batch(rows.length, levels, origin, this.computed);
  }

  filter(keeps: (row: number) => boolean): Batch {
    const rows: number[] = [];
    for (let row = 0; row < this.length; row++) if (keeps(row)) rows.push(row);
    return rows.length === this.length ? this : this.select(rows);
  }

  slice(start: number, end = this.length): Batch {
    const length = Math.max(Math.min(end, this.length) - start, 0);
    if (length === this.length) return this;
    const rows: number[] = [];
    for (let row = start; row < start + length; row++) rows.push(row);
    return this.select(rows);
  }

  /** Splits the rows by the way that each is to take, keeping their order within each part. */
  partition(wayOf: (row: number) => string): Map<string, Batch> {
    const rowsByWay = new Map<string, number[]>();
    let lastWay: string | undefined;
    let rows: number[] = [];
    for (let row = 0; row < this.length; row++) {
      const way = wayOf(row);
      if (way !== lastWay) {
        lastWay = way;
        rows = rowsByWay.get(way) ?? [];
        if (rows.length === 0) rowsByWay.set(way, rows);
      }
      rows.push(row);
    }
    const parts = new Map<string, Batch>();
    for (const [way, taken] of rowsByWay)
      parts.set(way, (rowsByWay.size === 1 ? this : this.select(taken)).forked(way));
    return parts;
  }

  /** One row as a plain object of its own. A map with no entries is left out. */
  record(row: number): ValueMap {
    const record = this.levels.top.toMap(row);
    for (const name of MAP_NAMES) {
      const map = this.levels[name].toMap(row);
      if (Object.keys(map).length > 0) record[name] = map;
    }
    return record;
  }

  records(): ValueMap[] {
    return Array.from({ length: this.length }, (_, row) => this.record(row));
  }

  private toColumn(content: Column | Cell): Column {
    if (!(content instanceof Column)) return Column.constant(this.length, content);
    if (content.length === this.length) return content;
    throw new RangeError(`a column of ${content.length} rows does not fit a batch of ${this.length}`);
  }

  private measure(): number {
    const chunks: Buffer[] = [];
    let size = BATCH_OVERHEAD + (this.origin?.positions.byteLength ?? 0);
    const add = (column: Column) => {
      size += COLUMN_OVERHEAD + column.byteSize;
      if (column instanceof MapColumn) column.entries.forEach(add);
      if (!(column instanceof SpanColumn) || chunks.includes(column.bytes)) return;
      chunks.push(column.bytes);
      size += column.bytes.length;
    };
    for (const level of LEVELS) {
      size += this.overflow(level)?.byteSize ?? 0;
      this.columns(level).forEach(add);
    }
    return size;
  }
}
