/**
 * Where the rows of a batch came from, if that source sends them again after a crash. Whoever commits data keeps the
 * highest position it has seen per `originKey`, and so recognises the replay.
 */
export interface Origin {
  /** Names the source, such as an input and one of its files. */
  readonly source: string;
  /** Changes whenever positions start over, as in a truncated file. */
  readonly generation: string;
  /** The forks that the rows took since the source. Order holds only among rows of one path. */
  readonly path: string;
  /** One whole number a row, never decreasing. Rows that a route derived from one record share its position. */
  readonly positions: Float64Array;
  /** Set by a source that routes may cancel. It is not stored. */
  readonly cutoff?: Cutoff;
}

/** Where a route has cancelled a source. The source and all its batches share one. */
export interface Cutoff {
  /** Rows from this position on go no further. Infinity until a route cancels. */
  position: number;
  reason?: string;
  /** The source will not send the rows before this position again, so it is too late to cancel those. */
  acknowledged: number;
}

/** No route ID begins with a blank. */
const DETOURS = /\/ [^/]*/g;

/**
 * For rows that have left their place in line, as parked ones and replays have. Later rows may have passed them, and
 * would make them look like a repeat. They keep their identity.
 */
export function detoured(origin: Origin, name: string): Origin {
  return { ...origin, path: `${origin.path.replace(DETOURS, '')}/ ${name}` };
}

/** With a position, this is the same for a record each time that its source sends it. */
export function identityKey(origin: Origin): string {
  return originKey({ ...origin, path: origin.path.replace(DETOURS, '') });
}

export function originKey({ source, generation, path }: Origin): string {
  return `${source}\0${generation}\0${path}`;
}

/** An origin for `count` rows that are numbered from `first`. */
export function numberedOrigin(source: string, generation: string, first: number, count: number): Origin {
  const positions = new Float64Array(count);
  for (let row = 0; row < count; row++) positions[row] = first + row;
  return { source, generation, path: '', positions };
}
