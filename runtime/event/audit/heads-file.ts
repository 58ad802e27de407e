import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { otherVersion, unlessMissing, writeAtomically } from '../../storage/files.js';
import type { Head } from './chain.js';

const VERSION = 1;

const fileSchema = z.object({
  version: z.int(),
  heads: z.array(z.object({ agentId: z.string(), chain: z.string(), number: z.int().min(1), root: z.string() })),
});

/** `undefined` if the file is empty or not there yet. */
export async function readHeads(path: string): Promise<Head[] | undefined> {
  const bytes = await unlessMissing(readFile(path));
  if (!bytes?.length) return undefined;
  let saved: z.output<typeof fileSchema>;
  try {
    saved = fileSchema.parse(JSON.parse(new TextDecoder().decode(bytes)));
  } catch {
    throw new Error(`${path} is not a file of chain heads. Name one that verify wrote, or one that does not exist yet`);
  }
  if (saved.version !== VERSION) throw otherVersion(path, saved.version, VERSION);
  return saved.heads;
}

export function writeHeads(path: string, heads: readonly Head[]): Promise<void> {
  const file = fileSchema.parse({ version: VERSION, heads });
  return writeAtomically(path, `${JSON.stringify(file, undefined, 2)}\n`);
}
