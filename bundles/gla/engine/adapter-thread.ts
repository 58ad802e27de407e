import type { Stretch } from 'keelson/files';
import { decodeBatch, asBuffer } from 'keelson/records';
import { WorkerPool } from 'keelson/tasks';
import type { AdapterContext } from '../adapter/adapter.js';
import { withCbeObjects } from '../cbe/object.js';
import type { Classes } from '../adapter/classes.js';
import type { EngineInput, EngineOptions, Reading } from './engine.js';

export interface ThreadSetup extends EngineOptions {
  context: AdapterContext;
  classes: Classes;
}

export type ThreadResult = Omit<Reading, 'entries'> & { entries: Uint8Array[] };

/** A connector whose log is quiet gives its thread's memory back. */
const IDLE_MS = 60_000;

/** Runs one context's engine in a thread of its own. */
export class AdapterThread {
  private readonly pool: WorkerPool<EngineInput, ThreadResult>;

  constructor(setup: ThreadSetup) {
    const module = new URL('adapter-worker.js', import.meta.url);
    this.pool = new WorkerPool(module, { setup, idleMs: IDLE_MS, youngHeapMb: 24 });
  }

  async read(stretch: Stretch, signal?: AbortSignal): Promise<Reading> {
    const task = { ...stretch, take: undefined, sequel: stretch.sequel?.bytes };
    const { entries: parts, ...reading } = await this.pool.run(task, signal);
    const entries = decodeBatch(parts.length === 1 ? asBuffer(parts[0]) : Buffer.concat(parts));
    return { ...reading, entries: withCbeObjects(entries, reading.shapes) };
  }

  close(): Promise<void> {
    return this.pool.close();
  }
}
