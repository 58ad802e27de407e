import stringWidth from 'string-width';
import type { Command, CommandCall, TableColumns, Tone } from '../container/command.js';
import { toJson, toValue } from '../records/value.js';
import { painted, printTo, visible, type Output } from './output.js';
import type { Arguments } from './syntax.js';

/** A longer cell sticks out of its column, rather than widening every row. */
const MAX_PADDED_WIDTH = 80;

export type Surroundings = Pick<CommandCall, 'home' | 'cwd' | 'signal' | 'ask'> & { output: Output };

/** Runs a shell command or a bundle's verb. */
export async function invoke(command: Command, given: Arguments, { output, ...place }: Surroundings): Promise<void> {
  const { json, format } = given.options;
  let widths: number[] | undefined;
  const result = await command.run({
    ...given,
    ...place,
    screen: output.screen,
    print: (text, tone) => printTo(output, String(text), tone),
    drained: () => output.drained(),
    table(rows, columns, { continues = false } = {}) {
      if (!json) widths = writeTable(output, rows, columns, format !== false, continues ? widths : undefined);
      else for (const row of rows) output.write(visible(toJson(toValue(row) ?? null)));
    },
  });
  if (typeof result === 'string') printTo(output, result);
}

const STATE_TONES = new Map<string, Tone>([
  ['Active', 'good'],
  ['Started', 'good'],
  ['Starting', 'warning'],
  ['Waiting', 'warning'],
  ['Retrying', 'warning'],
  ['Stalled', 'warning'],
  ['Stopped', 'warning'],
  ['WARN', 'warning'],
  ['Failure', 'bad'],
  ['Missing', 'bad'],
  ['ERROR', 'bad'],
  ['FATAL', 'bad'],
]);

/**
 * Karaf's table shape. Unformatted, it is the cells alone with tabs between them. Returns the widths of the columns:
 * given those, it adds rows to the same table.
 */
function writeTable<Row>(
  output: Output,
  rows: Iterable<Row>,
  columns: TableColumns<Row>,
  formatted: boolean,
  earlier?: readonly number[],
): number[] {
  const headings = Object.keys(columns);
  const readers = Object.values(columns);
  const values = Array.from(rows, (row) => readers.map((read) => read(row) ?? ''));
  const cells = values.map((row) => row.map((value) => visible(String(value)).replaceAll('\t', '\\t')));
  if (!formatted) {
    for (const row of cells) output.write(row.join('\t'));
    return [];
  }

  const widths = headings.map((heading, column) =>
    cells.reduce(
      (width, row) => Math.max(width, Math.min(widthOf(row[column]), MAX_PADDED_WIDTH)),
      earlier?.[column] ?? widthOf(heading),
    ),
  );
  const isNumeric = headings.map((_, column) => values.some((row) => typeof row[column] === 'number'));
  const lineOf = (row: string[]) =>
    row
      .map((cell, column) => {
        const padding = ' '.repeat(Math.max(widths[column] - widthOf(cell), 0));
        const shown = output.colour ? painted(cell, STATE_TONES.get(cell)) : cell;
        return isNumeric[column] ? padding + shown : shown + padding;
      })
      .join(' │ ')
      .trimEnd();
  const rule = widths.map((width) => '─'.repeat(width)).join('─┼─');
  if (!earlier) {
    output.write(lineOf(headings));
    output.write(rule.slice(0, output.screen?.columns));
  }
  for (const row of cells) output.write(lineOf(row));
  return widths;
}

function widthOf(text: string): number {
  return /^[ -~]*$/.test(text) ? text.length : stringWidth(text.slice(0, 4 * MAX_PADDED_WIDTH));
}
