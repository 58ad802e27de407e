import { BatchBuilder, Column, type Batch, type Cell } from 'keelson';
import { CONTEXT_PREFIX, extendedName, type DataShape } from './cbe.js';

/** Names may come from the log. Past this many, they share one column. */
const MAX_COLUMNS = 128;
/** A column with no more different values than this is a dictionary. */
const FEW_VALUES = 8;
const NO_BYTES = Buffer.alloc(0);

/** Gathers the entries of one batch, one after the other. `CreationTime` is set in microseconds. */
export class EntryWriter {
  readonly shapes = new Map<string, DataShape>();
  private row = -1;
  /** What every entry has comes first. */
  private readonly columns = new Map<string, Cell[]>(
    ['CreationTime', 'GlobalInstanceId', 'Message', 'ExtensionName'].map((name) => [name, []]),
  );
  /** For each row that has any, the fields that got no column. */
  private readonly rest = new Map<number, Map<string, Cell>>();

  begin(): void {
    this.row++;
  }

  get(name: string): Cell {
    const cells = this.columns.get(name);
    return cells ? cells[this.row] : this.rest.get(this.row)?.get(name);
  }

  /** Sets a field of the present entry, unless it has one. */
  fill(name: string, cell: Cell): void {
    if (cell === undefined) return;
    const cells = this.columns.get(name);
    if (cells?.length === this.row) cells.push(cell);
    else if (this.get(name) === undefined) this.set(name, cell);
  }

  /** Extended or context data. Several values under one name become a list. */
  addData(shape: DataShape, value: string): void {
    const name = shape.kind === 'extended' ? extendedName(shape.path) : CONTEXT_PREFIX + shape.path[0];
    const known = this.shapes.get(name);
    if (!known) this.shapes.set(name, shape);
    else if (known.type !== shape.type) this.shapes.set(name, { ...shape, type: 'string' });
    const present = this.get(name);
    if (Array.isArray(present)) present.push(value);
    else this.set(name, present === undefined ? value : [present, value]);
  }

  build(): Batch {
    const length = this.row + 1;
    const builder = new BatchBuilder(NO_BYTES, length);
    for (const [name, cells] of this.columns) {
      while (cells.length < length) cells.push(undefined);
      builder.column(
        name,
        name === 'CreationTime' ? Column.times(new Float64Array(cells as number[])) : columnOf(cells),
      );
    }
    for (const [row, fields] of this.rest) for (const [name, cell] of fields) builder.set(row, name, cell);
    return builder.build(length);
  }

  private set(name: string, cell: Cell): void {
    const { columns, rest, row } = this;
    let cells = columns.get(name);
    if (!cells && columns.size < MAX_COLUMNS) columns.set(name, (cells = []));
    if (!cells) return void rest.set(row, (rest.get(row) ?? new Map<string, Cell>()).set(name, cell));
    while (cells.length < row) cells.push(undefined);
    cells[row] = cell;
  }
}

/** Varied text becomes bytes here, in the adapter's thread, so that the container's thread makes no strings of it. */
function columnOf(cells: Cell[]): Column {
  if (hasFewValues(cells) || !cells.every((cell) => typeof cell !== 'object')) return Column.of(cells);
  const texts = cells as (string | undefined)[];
  const joined = texts.join('');
  const bytes = Buffer.from(joined);
  const isAscii = bytes.length === joined.length;
  const offsets = new Int32Array(2 * texts.length).fill(-1);
  for (let row = 0, end = 0; row < texts.length; row++) {
    const text = texts[row];
    if (text === undefined) continue;
    if (!isAscii && !text.isWellFormed()) return Column.of(cells);
    offsets[2 * row] = end;
    offsets[2 * row + 1] = end += isAscii ? text.length : Buffer.byteLength(text);
  }
  return Column.spans(bytes, offsets);
}

function hasFewValues(cells: readonly Cell[]): boolean {
  const values: Cell[] = [];
  return cells.every((cell) => values.includes(cell) || values.push(cell) <= FEW_VALUES);
}
