import { statSync } from 'node:fs';

/** The `code` of a commit that went to a file which is no longer at the store's path. */
export const DISPLACED = 'STORE_DISPLACED';

/** Tells the file at a path from any other that is open. Writing to a file that has lost its name gives no error. */
export function identityOf(path: string): string | undefined {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.dev}:${stats.ino}`;
}
