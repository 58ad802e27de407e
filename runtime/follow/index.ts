// What bundles see of the file follower. Most of it loads at the first use.
import type { Follower } from './follower.js';
import type { Stretch, TextRules } from './stretch.js';

/** `checkpointFile` need not exist. Use it as `await ctx.keep('follower', () => openFollower(…))`. */
export async function openFollower(checkpointFile: string): Promise<Follower> {
  return (await import('./follower.js')).Follower.open(checkpointFile);
}

/** One file from start to end, with no checkpoint. With a charset, it throws if the file is plainly in another. */
export async function* stretchesOf(path: string, charset?: TextRules): AsyncGenerator<Stretch> {
  yield* (await import('./stretch.js')).readStretches(path, charset);
}
