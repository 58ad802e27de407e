// Changing a few cells of a column, where most stay as they are.
import { ByteWriter, viewOf } from '../byte-writer.js';
import { ConstantColumn, DictionaryColumn, SpanColumn, type Cell, type Column, type Patch } from './column.js';
import { groupAlike } from './spans.js';

/** Ends each of the texts that are changed together. */
const SEPARATOR = '\0';
const FEW_TEXTS = 16;
/** Strings of this size die young, and one that is not ASCII slows only its own strip. */
const STRIP_BYTES = 16 * 1024;

const scratch = new ByteWriter();

/**
 * As `column.map`, but it gives the column itself if no cell changes, and keeps text in bytes. `changeJoined` does the
 * same as `change` to many texts at once, each of which a NUL ends. It must keep those, and not look across them.
 */
export function changedCells(
  column: Column,
  change: (cell: NonNullable<Cell>) => Cell,
  changeJoined?: (texts: string) => string,
): Column {
  const changeCell = (cell: Cell) => (cell === undefined || cell === null ? cell : change(cell));
  const isText = column instanceof SpanColumn;
  if (
    column instanceof ConstantColumn ||
    column instanceof DictionaryColumn ||
    (isText && groupAlike(column, FEW_TEXTS))
  ) {
    let hasChanged = false;
    const mapped = column.map((cell) => {
      const result = changeCell(cell);
      hasChanged ||= result !== cell;
      return result;
    });
    return hasChanged ? mapped : column;
  }
  let texts: string[] | undefined;
  if (isText) {
    const spans = changeJoined && changedInStrips(column, changeJoined);
    if (spans) return spans;
    scratch.clear();
    join(column, 0, Infinity, new Int32Array(column.offsets.length));
    texts = scratch.bytes.toString(undefined, 0, scratch.position).split(SEPARATOR, column.length + 2);
    if (texts.length !== column.length + 1) texts = undefined;
  }
  const patch: Patch = { rows: [], cells: [] };
  for (let row = 0; row < column.length; row++) {
    const cell = texts && column.has(row) ? texts[row] : column.get(row);
    const result = changeCell(cell);
    if (result === cell) continue;
    patch.rows.push(row);
    patch.cells.push(result);
  }
  return patch.rows.length > 0 ? column.patch(patch) : column;
}

/** `undefined` if a text holds a NUL of its own. */
function changedInStrips(column: SpanColumn, change: (texts: string) => string): Column | undefined {
  const offsets = new Int32Array(column.offsets.length);
  let hasChanged = false;
  scratch.clear();
  for (let first = 0, end; first < column.length; first = end) {
    const start = scratch.position;
    end = join(column, first, start + STRIP_BYTES, offsets);
    const texts = scratch.bytes.toString(undefined, start, scratch.position);
    const result = change(texts);
    if (result === texts) continue;
    hasChanged = true;
    scratch.position = start;
    scratch.text(result);
    if (!cutApart(start, offsets.subarray(2 * first, 2 * end))) return undefined;
  }
  return hasChanged ? new SpanColumn(scratch.take(), offsets) : column;
}

/**
 * Writes the texts from `row` on to `scratch` until that reaches `limit`, notes where each lies, and returns the next row.
 * One string for many texts costs far less than one for each.
 */
function join({ bytes, offsets, length }: SpanColumn, row: number, limit: number, places: Int32Array): number {
  const source = viewOf(bytes);
  for (; row < length && scratch.position < limit; row++) {
    const isPresent = offsets[2 * row] >= 0;
    places[2 * row] = isPresent ? scratch.position : -1;
    if (isPresent) scratch.copyText(source, offsets[2 * row], offsets[2 * row + 1]);
    places[2 * row + 1] = isPresent ? scratch.position : -1;
    scratch.byte(0);
  }
  return row;
}

/** Corrects the places of the texts that `scratch` holds from `start` on. False if it holds more than these. */
function cutApart(start: number, places: Int32Array): boolean {
  const oneCharacterEach = scratch.bytes.toString('latin1', start, scratch.position);
  let next = 0;
  for (let at = 0; at < places.length; at += 2) {
    const end = oneCharacterEach.indexOf(SEPARATOR, next);
    if (places[at] >= 0) {
      places[at] = start + next;
      places[at + 1] = start + end;
    }
    next = end + 1;
  }
  return next === oneCharacterEach.length;
}
