import type { Batch } from '../batch.js';
import { ByteWriter } from '../byte-writer.js';
import { Column, ValueColumn, type Cell } from '../columns/column.js';
import { MapColumn } from '../columns/map-column.js';
import type { Overflow } from '../columns/overflow.js';
import { CellStyle } from './cell-style.js';
import { MAP_NAMES, type Level } from '../field.js';
import { RowTemplate } from './row-template.js';
import { toJson, type Value } from '../value.js';

/** A cell as a whole JSON value. */
export const JSON_STYLE = new CellStyle({
  render: toJson,
  quote: '"',
  specialBelow: 0x20,
  special: '"\\',
  escape: (character) => JSON.stringify(character).slice(1, -1),
});

const VERBATIM = new CellStyle({ render: String });
const [QUOTE, COMMA, COLON] = [0x22, 0x2c, 0x3a];
const PLAIN_TEXT = /^[ !#-[\]-~]*$/;
const [BILLION, MOST_UINT64] = [10n ** 9n, 2n ** 64n - 1n];
const scratch = new ByteWriter();

/** Adds the fields of one level to a template, each as a JSON member with a comma after it. */
export function addJsonMembers(template: RowTemplate, batch: Batch, level: Level): RowTemplate {
  const { columns, overflow } = batch.levels[level];
  addColumns(template, columns);
  return template.cell(overflow && membersOf(overflow), VERBATIM);
}

function addColumns(template: RowTemplate, columns: ReadonlyMap<string, Column>): void {
  for (const [name, column] of columns) {
    const before = `${JSON.stringify(name)}:`;
    // A template takes back only ASCII.
    if (column instanceof MapColumn && Buffer.byteLength(before) === before.length) {
      addColumns(template.text(`${before}{`), column.entries);
      template.retract(',').text('},');
      if (column.countPresent() < column.length) template.retract(`${before}{},`);
    } else if (column instanceof ValueColumn && column.values.every(isLongInteger)) {
      template.cell(digitsOf(column.values), VERBATIM, { before, after: ',' });
    } else template.cell(column, JSON_STYLE, { before, after: ',' });
  }
}

/** Such as a time in nanoseconds, which is slow to print through a string. */
function isLongInteger(cell: Cell): cell is bigint | undefined {
  return cell === undefined || (typeof cell === 'bigint' && cell >= BILLION && cell <= MOST_UINT64);
}

function digitsOf(integers: readonly (bigint | undefined)[]): Column {
  const offsets = new Int32Array(2 * integers.length).fill(-1);
  integers.forEach((integer, row) => {
    if (integer === undefined) return;
    offsets[2 * row] = scratch.position;
    scratch.decimalInParts(Number(integer / BILLION), Number(integer % BILLION));
    offsets[2 * row + 1] = scratch.position;
  });
  return Column.spans(scratch.take(), offsets);
}

/** Writes the fields of all rows end to end, and gives each row its stretch. */
function membersOf({ length, starts, names, values }: Overflow): Column {
  const offsets = new Int32Array(2 * length);
  for (let row = 0; row < length; row++) {
    offsets[2 * row] = scratch.position;
    for (let at = starts[row]; at < starts[row + 1]; at++) {
      writeValue(names[at], COLON);
      writeValue(values[at], COMMA);
    }
    offsets[2 * row + 1] = scratch.position;
  }
  return Column.spans(scratch.take(), offsets, '', true);
}

function writeValue(value: Value, mark: number): void {
  if (typeof value === 'number' && Number.isFinite(value)) scratch.decimal(value);
  else if (typeof value === 'boolean') scratch.text(String(value));
  else if (typeof value === 'string' && PLAIN_TEXT.test(value)) {
    scratch.byte(QUOTE);
    scratch.text(value);
    scratch.byte(QUOTE);
  } else scratch.text(toJson(value));
  scratch.byte(mark);
}

/** Writes each row as a JSON object, followed by `terminator`. */
export function writeJsonRows(batch: Batch, out: ByteWriter, terminator = '\n', rowEnds?: Uint32Array): void {
  addJsonObject(new RowTemplate(batch.length), batch).text(terminator).write(out, rowEnds);
}

/** Adds the whole record to a template, as a JSON object. */
export function addJsonObject(template: RowTemplate, batch: Batch): RowTemplate {
  addJsonMembers(template.text('{'), batch, 'top');
  for (const name of MAP_NAMES) {
    if (batch.levels[name].isEmpty) continue;
    addJsonMembers(template.text(`"${name}":{`), batch, name)
      .retract(',')
      .text('},');
    const alwaysFilled = [...batch.columns(name).values()].some((column) => column.countPresent() === batch.length);
    if (!alwaysFilled) template.retract(`"${name}":{},`);
  }
  return template.retract(',').text('}');
}
