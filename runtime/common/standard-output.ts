import { fstatSync, writeFileSync } from 'node:fs';

const STDOUT = 1;

let jsonOnly: { write: NodeJS.WriteStream['write']; wrap: (line: string) => string } | undefined;

/** For `--log json`, which takes over `process.stdout`: records go to `write`, and through `wrap` unless they are JSON. */
export function printRecordsAsJson(printer: NonNullable<typeof jsonOnly>): void {
  jsonOnly = printer;
}

/**
 * Prints whole lines of records on standard output, in one write so that no line of the log lands inside one. Unlike
 * other output they are never masked or left out. Under `--log json`, a line that is not JSON becomes a `message`.
 */
export async function printRecords(lines: Buffer | string, { areJson = false } = {}): Promise<void> {
  const { write = process.stdout.write.bind(process.stdout), wrap } = jsonOnly ?? {};
  const data = wrap && !areJson ? lines.toString().replace(/([^\n]*)\n/g, (_, line: string) => wrap(line)) : lines;
  // Node's stream over a file does not notice a write that a full disk has cut short.
  if (fstatSync(STDOUT).isFile()) return writeFileSync(STDOUT, data);
  await new Promise<void>((resolve, reject) => write(data, (error) => (error ? reject(error) : resolve())));
}
