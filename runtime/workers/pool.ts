import type { Piscina } from 'piscina';

/** Moves buffers of the result to the container's thread instead of copying them. They are then empty in the worker. */
export type Transfer = (...buffers: ArrayBufferLike[]) => void;

/** What the default export of a worker's module returns. Each thread calls that once, with the pool's `setup`. */
export type Work<Task, Result> = (task: Task, transfer: Transfer) => Result | Promise<Result>;

export interface WorkerPoolOptions {
  /** It is copied to each thread. */
  setup?: unknown;
  /** The most threads, by default 1. Each further one starts when tasks wait. Tasks begin in the order of the calls. */
  threads?: number;
  /** Default 1. With more, a thread need not wait for the container's to hand it the next. */
  tasksAThread?: number;
  /** Ends the threads when there has been no task for this long, so that the pool needs no closing. */
  idleMs?: number;
  /** The size of V8's young generation, which is most of what a thread that makes garbage costs. */
  youngHeapMb?: number;
}

export interface WorkerData {
  module: string;
  setup: unknown;
}

/** @limit Bundles | The heap of a worker thread | {count} MiB | The thread ends, and its task fails. */
const HEAP_MB = 512;

/**
 * Runs the work of one module in other threads, none of which starts before the first task. Pools share no threads:
 * only the end of its thread unloads a bundle's code, and work that is stuck must hold up nobody else's.
 */
export class WorkerPool<Task, Result> {
  private pool: Promise<Piscina<Task, Result>> | undefined;
  private isClosed = false;
  private unfinished = 0;
  private idleTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly module: URL,
    private readonly options: WorkerPoolOptions = {},
  ) {}

  /**
   * Rejects if the work throws or its thread dies. Aborting ends the thread, and the next task gets a new one. The
   * task's buffers that `transfer` lists are moved instead of copied.
   */
  async run(task: Task, signal?: AbortSignal, transfer?: readonly ArrayBufferLike[]): Promise<Result> {
    if (this.isClosed) throw new Error('the worker pool is closed');
    const { idleMs } = this.options;
    clearTimeout(this.idleTimer);
    this.unfinished++;
    try {
      return await (await (this.pool ??= this.open())).run(task, { signal, transferList: transfer as ArrayBuffer[] });
    } finally {
      // Piscina's own idle time needs a minimum of no threads, and then it replaces none for the tasks that wait.
      if (--this.unfinished === 0 && idleMs !== undefined)
        this.idleTimer = setTimeout(() => void this.endThreads(), idleMs).unref();
    }
  }

  /** Ends the threads, and rejects the tasks that are not done. */
  close(): Promise<void> {
    this.isClosed = true;
    return this.endThreads();
  }

  private async endThreads(): Promise<void> {
    const { pool } = this;
    this.pool = undefined;
    await (await pool)?.destroy();
  }

  private async open(): Promise<Piscina<Task, Result>> {
    const { Piscina } = await import('piscina');
    const { setup, threads = 1, tasksAThread = 1, youngHeapMb } = this.options;
    return new Piscina<Task, Result>({
      filename: new URL('worker.js', import.meta.url).href,
      workerData: { module: this.module.href, setup } satisfies WorkerData,
      minThreads: 1,
      maxThreads: threads,
      idleTimeout: Infinity,
      concurrentTasksPerWorker: tasksAThread,
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MB, maxYoungGenerationSizeMb: youngHeapMb },
    }).on('error', () => {}); // A thread that dies between tasks holds nothing, and is replaced.
  }
}
