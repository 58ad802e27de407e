// What bundles see of the file follower. Most of it loads at the first use.
import type { Follower } from './follower.js';
import type { Stretch } from './stretch.js';

export type { FileStatus, FollowOptions, Follower } from './follower.js';
export { LineSplitter, type LineFlaw, type LineOptions, type Lines } from './lines.js';
export type { Selection } from './listing.js';
export type { Stretch } from './stretch.js';

/** `checkpointFile` need not exist. Use it as `await ctx.keep('follower', () => openFollower(…))`. */
export async function openFollower(checkpointFile: string): Promise<Follower> {
  return (await import('./follower.js')).Follower.open(checkpointFile);
}

/** One file from start to end, with no checkpoint. */
export async function* stretchesOf(path: string): AsyncGenerator<Stretch> {
  yield* (await import('./stretch.js')).readStretches(path);
}
