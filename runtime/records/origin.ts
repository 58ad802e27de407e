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
