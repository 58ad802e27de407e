import type { Batch } from '../records/batch.js';
import type { Origin } from '../records/origin.js';
import { batchAtWork } from './scope.js';

/** The file from which a workflow has collected some records. */
export interface CollectedFile {
  /** The NAME of `workflow.collection-NAME.cfg`. */
  readonly workflow: string;
  /** Its path below the workflow's `directory`. */
  readonly fileName: string;
  /** Counts the workflow's files from 1, cancelled ones too, and across restarts. */
  readonly batchCount: number;
}

const SOURCE = /^workflow:([^/]*)\/(.*)$/s;

/** Spells a file as an origin, which stays with its records through routes and journals. `unique` is never reused. */
export function collectedOrigin(file: CollectedFile, unique: string): Pick<Origin, 'source' | 'generation'> {
  return { source: `workflow:${file.workflow}/${file.fileName}`, generation: `${file.batchCount}:${unique}` };
}

/** In a route: the file that the records at hand came from, if a workflow collected them. */
export function collectedFile(batch: Batch | undefined = batchAtWork()): CollectedFile | undefined {
  const origin = batch?.origin;
  const match = origin && SOURCE.exec(origin.source);
  return match ? { workflow: match[1], fileName: match[2], batchCount: Number.parseInt(origin.generation) } : undefined;
}
