import { readdir } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { LineSplitter, type Follower, type FollowerHost, type Selection, type Stretch } from 'keelson/files';
import { atLine, type AdapterContext } from '../adapter/adapter.js';
import { eachWithinDeadline } from './deadline.js';
import { translatePattern } from '../adapter/java-regex.js';

const SHORTEST_PAUSE_MS = 100;
const RETRY_MS = 1000;
const MAX_KNOWN_NAMES = 50_000;
/** A stretch is held in two threads, as bytes, text and entries, and entries are several times its size as JSON. */
const CHUNK_BYTES = 400 * 1024;

/** A name whose only special characters are dots is taken as it stands. */
export function fileNamePattern({ sensor: { line, fileName } }: AdapterContext): RegExp | undefined {
  if (!/[*+?|\\^$[({]/.test(fileName)) return undefined;
  return atLine(line, 'fileName', () => new RegExp(`^(?:${translatePattern(fileName).source})$`, 'u'));
}

export interface SensorOptions {
  idleMs: number;
  /** Files that are missing or unreadable are a problem that may pass, rather than an error. */
  waits: boolean;
  host: FollowerHost;
  signal: AbortSignal;
}

/**
 * The stretches of a context's files, oldest file first. They end when the files have been read once, or have been idle
 * for the longest time that the context allows.
 */
export async function* sense(
  context: AdapterContext,
  follower: Follower,
  { idleMs, waits, host, signal }: SensorOptions,
): AsyncGenerator<Stretch> {
  const { continuous, maximumIdleTime, pauseInterval, sensor } = context;
  let patternFailure: string | undefined;
  const selection = selectionOf(context, (reason) => host.problem((patternFailure = reason)));
  const options = {
    selection,
    charset: new LineSplitter(context),
    idleMs,
    oneByOne: true,
    chunkBytes: CHUNK_BYTES,
    pollMs: Math.max(pauseInterval, SHORTEST_PAUSE_MS),
  };
  if (continuous) yield* untilIdle((idle) => follower.follow(options, host, idle), maximumIdleTime, signal);
  while (!signal.aborted) {
    let trouble: string | undefined;
    // Looking first, since a file that appears during the pass may be missed by it.
    const isThere = await hasFile(selection, follower);
    yield* follower.follow(
      { ...options, once: true },
      { ...host, problem: (reason) => void (trouble = reason) },
      signal,
    );
    if (signal.aborted) return;
    trouble ??= patternFailure ?? (isThere ? undefined : `there is no file ${sensor.fileName} in ${sensor.directory}`);
    if (trouble !== undefined && !waits) throw new Error(trouble);
    host.problem(trouble);
    if (trouble === undefined) return;
    await delay(RETRY_MS, undefined, { signal });
  }
}

/** The follower knows a file that has been rotated away, but not one that is empty. */
async function hasFile(selection: Selection, follower: Follower): Promise<boolean> {
  const [folder] = await selection.folders();
  const listed = (await readdir(folder).catch(() => [])).map((name) => resolve(folder, name));
  return [...listed, ...follower.status().map(({ name }) => name)].some((path) => selection.matches(path));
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

function selectionOf(context: AdapterContext, onFailure: (reason: string) => void): Selection {
  const { directory, fileName } = context.sensor;
  const literal = resolve(directory, fileName);
  const pattern = fileNamePattern(context);
  const folder = pattern ? directory : dirname(literal);
  const fits = pattern ? nameTest(pattern, onFailure) : () => false;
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
function nameTest(pattern: RegExp, onFailure: (reason: string) => void): (name: string) => boolean {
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
        onFailure(`no new file is read, because the fileName pattern failed on ${name}: ${reason}`);
      },
    );
    return known.get(name) === true;
  };
}
