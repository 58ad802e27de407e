import { readdir } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import type { Context, Follower, Selection, Stretch } from 'keelson';
import { atLine, type AdapterContext } from './adapter.js';
import { eachWithinDeadline } from './deadline.js';
import { translatePattern } from './java-regex.js';

type FollowerHost = Pick<Context, 'problem'>;

const SHORTEST_PAUSE_MS = 100;
const MAX_KNOWN_NAMES = 50_000;

/** A name whose only special characters are dots is taken as it stands. */
export function fileNamePattern({ sensor: { line, fileName } }: AdapterContext): RegExp | undefined {
  if (!/[*+?|\\^$[({]/.test(fileName)) return undefined;
  return atLine(line, 'fileName', () => new RegExp(`^(?:${translatePattern(fileName).source})$`, 'u'));
}

/**
 * The stretches of a context's files, oldest file first. They end when the files have been read once, or have been idle
 * for the longest time that the context allows.
 */
export async function* sense(
  context: AdapterContext,
  follower: Follower,
  { idleMs, host, signal }: { idleMs: number; host: FollowerHost; signal: AbortSignal },
): AsyncGenerator<Stretch> {
  const { continuous, maximumIdleTime, pauseInterval, sensor } = context;
  const selection = selectionOf(context, host);
  const options = { selection, idleMs, oneByOne: true, pollMs: Math.max(pauseInterval, SHORTEST_PAUSE_MS) };
  if (continuous) yield* untilIdle((idle) => follower.follow(options, host, idle), maximumIdleTime, signal);
  let trouble: string | undefined;
  const problem = (reason: string | undefined) => host.problem((trouble = reason));
  if (!signal.aborted) yield* follower.follow({ ...options, once: true }, { problem }, signal);
  if (signal.aborted) return;
  if (trouble !== undefined) throw new Error(trouble);
  // The follower knows a file that has been rotated away, but not one that is empty.
  const [folder] = await selection.folders();
  const listed = (await readdir(folder).catch(() => [])).map((name) => resolve(folder, name));
  if (![...listed, ...follower.status().map(({ name }) => name)].some((path) => selection.matches(path))) {
    throw new Error(`there is no file ${sensor.fileName} in ${sensor.directory}`);
  }
}

/** Only the time spent waiting for the files counts as idle, not the time that the consumer takes. */
async function* untilIdle(
  follow: (signal: AbortSignal) => AsyncIterable<Stretch>,
  limitMs: number,
  signal: AbortSignal,
) {
  const idling = new AbortController();
  const startTimer = () => (limitMs > 0 ? setTimeout(() => idling.abort(), Math.min(limitMs, 2 ** 31 - 1)) : undefined);
  let timer = startTimer();
  try {
    for await (const stretch of follow(AbortSignal.any([signal, idling.signal]))) {
      if (!stretch.idle) clearTimeout(timer);
      yield stretch;
      if (!stretch.idle) timer = startTimer();
    }
  } finally {
    clearTimeout(timer);
  }
}

function selectionOf(context: AdapterContext, host: FollowerHost): Selection {
  const { directory, fileName } = context.sensor;
  const literal = resolve(directory, fileName);
  const pattern = fileNamePattern(context);
  const folder = pattern ? directory : dirname(literal);
  const fits = pattern ? nameTest(pattern, host) : () => false;
  const excludes = (path: string) =>
    context.outputters.some((outputter) => 'path' in outputter && outputter.path === path);
  return {
    key: literal,
    folders: () => [folder],
    matches: (path) => !excludes(path) && (path === literal || (dirname(path) === folder && fits(basename(path)))),
    excludes,
  };
}

/** This runs in the container's thread, so a pattern that has once passed its deadline is never run again. */
function nameTest(pattern: RegExp, host: FollowerHost): (name: string) => boolean {
  const known = new Map<string, boolean>();
  let failed = false;
  return (name) => {
    if (known.has(name) || failed) return known.get(name) === true;
    if (known.size === MAX_KNOWN_NAMES) known.clear();
    eachWithinDeadline(
      1,
      () => known.set(name, pattern.test(name)),
      (_, reason) => {
        failed = true;
        host.problem(`no new file is read, because the fileName pattern failed on ${name}: ${reason}`);
      },
    );
    return known.get(name) === true;
  };
}
