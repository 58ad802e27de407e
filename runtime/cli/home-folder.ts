import { statSync } from 'node:fs';
import type { Home } from '../container/home.js';

/** A mistyped --home must not become an empty container. */
export function requireFolder({ root }: Home): void {
  if (statSync(root, { throwIfNoEntry: false })?.isDirectory()) return;
  throw new Error(`there is no folder ${root}; keelson init --home ${root} makes a home there`);
}
