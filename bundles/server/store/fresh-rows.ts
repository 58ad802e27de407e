// Rows that this server has just stored. Their text filters are built from the bytes in hand, because reading them
// back would cost the database half as much again as storing them.
import { release, startOf, type Cells, type Rows } from './database.js';

/** Stored rows whose IDs follow each other. */
export interface Run {
  firstId: number;
  events: Cells;
  times: Float64Array;
}

/** How many rows there are in a range of IDs, the size of their events, and what IDs and times they span. */
export type Extent = [count: number, bytes: number, firstId: number, lastId: number, minTime: number, maxTime: number];

const MIN_RUN_BYTES = 8 * 1024;
const KEPT_BYTES = 20 * 2 ** 20;

const lastIdOf = ({ firstId, times }: Run) => firstId + times.length - 1;

/** Fewer rows are cheaper to read back than to pass between threads. */
export function isWorthKeeping({ events }: Rows): boolean {
  return events.bytes.length >= MIN_RUN_BYTES;
}

export class FreshRows {
  private readonly runs: Run[] = [];
  bytes = 0;

  /** Takes the buffers over. */
  add(run: Run): void {
    // IDs only go back when the database was replaced, or restored to an earlier state.
    if (run.firstId <= (this.lastId ?? 0)) this.dropUpTo(Infinity);
    this.runs.push(run);
    this.bytes += run.events.bytes.length;
    while (this.bytes > KEPT_BYTES) this.dropOldest();
  }

  takeAll(): Run[] {
    this.bytes = 0;
    return this.runs.splice(0);
  }

  dropUpTo(id: number): void {
    while (this.runs.length > 0 && lastIdOf(this.runs[0]) <= id) this.dropOldest();
  }

  get lastId(): number | undefined {
    return this.runs.length > 0 ? lastIdOf(this.runs.at(-1)!) : undefined;
  }

  extent(firstId: number, lastId: number): Extent | undefined {
    const pieces = this.piecesOf(firstId, lastId);
    if (!pieces) return undefined;
    let [bytes, minTime, maxTime] = [0, Infinity, -Infinity];
    for (const [{ events, times }, start, end] of pieces) {
      bytes += events.ends[end - 1] - startOf(events, start);
      for (let row = start; row < end; row++) {
        minTime = Math.min(minTime, times[row]);
        maxTime = Math.max(maxTime, times[row]);
      }
    }
    return [lastId - firstId + 1, bytes, firstId, lastId, minTime, maxTime];
  }

  /** The JSON of those rows, in pieces that end with a row. */
  texts(firstId: number, lastId: number): Uint8Array[] | undefined {
    return this.piecesOf(firstId, lastId)?.map(([{ events }, start, end]) =>
      events.bytes.subarray(startOf(events, start), events.ends[end - 1]),
    );
  }

  times(firstId: number, lastId: number): Float64Array | undefined {
    const pieces = this.piecesOf(firstId, lastId);
    if (!pieces) return undefined;
    const times = new Float64Array(lastId - firstId + 1);
    for (const [run, start, end] of pieces) times.set(run.times.subarray(start, end), run.firstId + start - firstId);
    return times;
  }

  /** Nothing, unless every ID of the range is here. */
  private piecesOf(firstId: number, lastId: number): [run: Run, startRow: number, endRow: number][] | undefined {
    const pieces: [Run, number, number][] = [];
    let next = firstId;
    for (const run of this.runs) {
      if (lastIdOf(run) < next) continue;
      if (run.firstId > next) break;
      const last = Math.min(lastIdOf(run), lastId);
      pieces.push([run, next - run.firstId, last + 1 - run.firstId]);
      if (last === lastId) return pieces;
      next = last + 1;
    }
    return undefined;
  }

  private dropOldest(): void {
    const { bytes } = this.runs.shift()!.events;
    this.bytes -= bytes.length;
    release(bytes);
  }
}
