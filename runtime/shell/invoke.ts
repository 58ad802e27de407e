import type { Command, CommandCall } from '../container/command.js';
import { toJson, toValue } from '../records/value.js';
import { printTo, visible, type Output } from './output.js';
import type { Arguments } from './syntax.js';
import { writeTable } from './table.js';

export type Surroundings = Pick<CommandCall, 'home' | 'cwd' | 'signal'> & { output: Output };

/** Runs a shell command or a bundle's verb. */
export async function invoke(command: Command, given: Arguments, { output, ...place }: Surroundings): Promise<void> {
  const { json, format } = given.options;
  const result = await command.run({
    ...given,
    ...place,
    screen: output.screen,
    print: (text, tone) => printTo(output, String(text), tone),
    drained: () => output.drained(),
    table(rows, columns) {
      if (!json) return writeTable(output, rows, columns, format !== false);
      for (const row of rows) output.write(visible(toJson(toValue(row) ?? null)));
    },
  });
  if (typeof result === 'string') printTo(output, result);
}
