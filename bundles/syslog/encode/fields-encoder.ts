import { ByteWriter, RowTemplate, isValueMap, toText } from 'keelson';
import { CellStyle, Column, LEVELS, parseField } from 'keelson/records';
import type { Batch, Encoder, Value, ValueMap } from 'keelson';
import type { Cell } from 'keelson/records';
import { QUOTE, byteClass, skip } from '../ascii.js';
import { VERBATIM, textStyle } from './header-encoding.js';

const PLAIN = /^[^\0- "=\\]+$/;

function quotedWhereNeeded(value: Value): string {
  const text = toText(value);
  return PLAIN.test(text) ? text : JSON.stringify(text);
}

const PAIR_VALUE = new CellStyle({ render: quotedWhereNeeded, specialBelow: 0x21, special: '"=\\', minBytes: 1 });

const QUOTED = new CellStyle({
  render: (value) => JSON.stringify(toText(value)),
  quote: '"',
  specialBelow: 0x20,
  special: '"\\',
  escape: (character) => JSON.stringify(character).slice(1, -1),
});
const NEEDS_NO_QUOTES = byteClass(PLAIN);
const scratch = new ByteWriter();

/** For a column of sentences it is faster to quote every cell, and then to take the quotes off the plain ones. */
function quoted(column: Column): Column {
  const ends = new Uint32Array(column.length);
  new RowTemplate(column.length).cell(column, QUOTED).write(scratch, ends);
  const bytes = scratch.take();
  const offsets = new Int32Array(2 * ends.length).fill(-1);
  for (let row = 0, start = 0; row < ends.length; start = ends[row++]) {
    const end = ends[row];
    if (end === start) continue;
    const isPlain = bytes[start] === QUOTE && end - start > 2 && skip(bytes, start + 1, NEEDS_NO_QUOTES) === end - 1;
    offsets[2 * row] = isPlain ? start + 1 : start;
    offsets[2 * row + 1] = isPlain ? end - 1 : end;
  }
  return Column.spans(bytes, offsets);
}

function pairName(name: string): string {
  return `${name.replace(/[\0- "=]/g, '_')}=`;
}

/** One field as it is, and several as `field1=value1 field2=value2`. Without `names`, all the fields of each record. */
export function fieldsEncoder(names: readonly string[] | undefined, terminator: string): Encoder {
  const text = textStyle(terminator);
  return {
    encode(batch, out, rowEnds) {
      const template = new RowTemplate(batch.length);
      if (names?.length === 1) template.cell(namedColumn(batch, names[0]), text);
      else if (names)
        addPairs(
          template,
          names.map((name) => [name, namedColumn(batch, name)]),
        );
      else addAllFields(template, batch, text);
      template.text(terminator).write(out, rowEnds);
    },
  };
}

/** The agent moves unknown fields, such as `raw`, into `customInfo`, so a bare name is looked for in the maps too. */
export function namedColumn(batch: Batch, name: string): Column | undefined {
  const field = parseField(name);
  if (field === 'logSource' || field === 'customInfo') {
    return Column.of(Array.from({ length: batch.length }, (_, row) => batch.record(row)[field]));
  }
  const places =
    typeof field === 'string' ? [field, ['customInfo', field] as const, ['logSource', field] as const] : [field];
  const [first, ...others] = places.flatMap((place) => batch.column(place) ?? []);
  return others.reduce((column, other) => column.orElse(() => other), first);
}

type NamedColumn = [name: string, column: Column | undefined];

function addPairs(template: RowTemplate, columns: NamedColumn[]): void {
  for (const [name, column] of columns) {
    const frame = { before: pairName(name), after: ' ' };
    if (column && !PLAIN.test(toText(column.get(0) ?? null))) template.cell(quoted(column), VERBATIM, frame);
    else template.cell(column, PAIR_VALUE, frame);
  }
  template.retract(' ');
}

function addAllFields(template: RowTemplate, batch: Batch, text: CellStyle): void {
  const columns = LEVELS.flatMap((level) =>
    [...batch.columns(level)].map(([name, column]): NamedColumn => [pathOf(level, name), column]),
  );
  const full = columns.filter(([, column]) => column!.countPresent() === batch.length);
  const overflows = LEVELS.some((level) => batch.overflow(level));
  if (full.length > 1 && !overflows) return addPairs(template, columns);
  if (columns.length === 1 && !overflows) return void template.cell(columns[0][1], text);
  // The rows differ in how many fields they have.
  const lines = batch.records().map((record) => {
    const pairs = flatten(record);
    if (pairs.length === 1) return text.render(pairs[0][1]!);
    return pairs.map(([name, value]) => pairName(name) + quotedWhereNeeded(value!)).join(' ');
  });
  template.cell(Column.of(lines), VERBATIM);
}

function flatten(record: ValueMap): [string, Cell][] {
  return Object.entries(record).flatMap(([name, value]): [string, Cell][] =>
    (name === 'logSource' || name === 'customInfo') && isValueMap(value)
      ? Object.entries(value).map(([key, cell]) => [pathOf(name, key), cell])
      : [[name, value]],
  );
}

function pathOf(level: string, name: string): string {
  return level === 'top' ? name : `${level}.${name}`;
}
