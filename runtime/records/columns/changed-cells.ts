// Changing a few cells of a column, where most stay as they are.
import { ByteWriter, viewOf } from '../byte-writer.js';
import { ConstantColumn, DictionaryColumn, SpanColumn, type Cell, type Column, type Patch } from './column.js';
import { groupAlike } from './spans.js';

/** Ends each of the texts that are changed together. */
const SEPARATOR = '\0';
const FEW_TEXTS = 16;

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
    const joined = joinedTexts(column);
    const result = changeJoined?.(joined);
    const spans = result === joined ? column : result === undefined ? undefined : cutApart(result, column);
    if (spans) return spans;
    texts = joined.split(SEPARATOR, column.length + 2);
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

/** One string for a column costs far less than one for each cell. */
function joinedTexts({ bytes, offsets }: SpanColumn): string {
  const source = viewOf(bytes);
  for (let at = 0; at < offsets.length; at += 2) {
    if (offsets[at] >= 0) scratch.copyText(source, offsets[at], offsets[at + 1]);
    scratch.byte(0);
  }
  return scratch.take().toString();
}

/** `undefined` if a text holds a NUL of its own. */
function cutApart(joined: string, before: SpanColumn): Column | undefined {
  const bytes = Buffer.from(joined);
  const oneCharacterEach = bytes.length === joined.length ? joined : bytes.toString('latin1');
  const offsets = new Int32Array(before.offsets.length).fill(-1);
  let start = 0;
  for (let at = 0; at < offsets.length; at += 2) {
    const end = oneCharacterEach.indexOf(SEPARATOR, start);
    if (before.offsets[at] >= 0) {
      offsets[at] = start;
      offsets[at + 1] = end;
    }
    start = end + 1;
  }
  return start === bytes.length ? new SpanColumn(bytes, offsets) : undefined;
}
