import { PerformanceObserver, constants, type PerformanceEntry, type NodeGCPerformanceDetail } from 'node:perf_hooks';
import { getHeapStatistics, setFlagsFromString } from 'node:v8';

/** How much may be allocated between two full collections. */
const ROOM_BYTES = 56 * 2 ** 20;
/** The setting holds for every thread, so each takes about as much again. */
const ROOM_WITH_WORKERS_BYTES = 30 * 2 ** 20;
const LEAST_PERCENT = 30;

/**
 * V8 counts buffers against a limit that it sets as a multiple of the heap. It would mark a small heap every few
 * batches, and let a large one double. This keeps the room the same for both. What states hold is taken off it,
 * so that a large one costs time before it costs memory.
 *
 * It counts workers from now on, but sets nothing until `started`: once a flag has changed, V8 refuses the stored
 * bytecode of whatever is loaded next.
 */
export function keepHeapRoomSteady(started: Promise<void>, stateBytes = () => 0): void {
  let workers = 0;
  const setRoom = () => {
    const room = (workers > 0 ? ROOM_WITH_WORKERS_BYTES : ROOM_BYTES) - stateBytes();
    const percent = Math.round((100 * room) / getHeapStatistics().used_heap_size);
    setFlagsFromString(`--heap-growing-percent=${Math.min(Math.max(percent, LEAST_PERCENT), 400)}`);
  };
  const adjust = () => void started.then(setRoom);
  adjust();
  process.on('worker', (worker) => {
    // The watchdog's thread has a tiny heap, and takes no room.
    if (worker.resourceLimits?.maxYoungGenerationSizeMb === 1) return;
    workers++;
    worker.once('exit', () => workers--);
    adjust();
  });
  new PerformanceObserver((list) => {
    const kinds = list
      .getEntries()
      .map((entry) => (entry as PerformanceEntry & { detail: NodeGCPerformanceDetail }).detail.kind);
    if (kinds.includes(constants.NODE_PERFORMANCE_GC_MAJOR)) adjust();
  }).observe({ type: 'gc' });
}
