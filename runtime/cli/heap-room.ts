import { PerformanceObserver, constants, type PerformanceEntry, type NodeGCPerformanceDetail } from 'node:perf_hooks';
import { getHeapStatistics, setFlagsFromString } from 'node:v8';

/** How much may be allocated between two full collections. */
const ROOM_BYTES = 56 * 2 ** 20;
const LEAST_PERCENT = 30;

/**
 * V8 counts buffers against a limit that it sets as a multiple of the heap. It would mark a small heap every few
 * batches, and let a large one double. This keeps the room the same for both.
 */
export function keepHeapRoomSteady(): void {
  const adjust = () => {
    const percent = Math.round((100 * ROOM_BYTES) / getHeapStatistics().used_heap_size);
    setFlagsFromString(`--heap-growing-percent=${Math.min(Math.max(percent, LEAST_PERCENT), 400)}`);
  };
  adjust();
  new PerformanceObserver((list) => {
    const kinds = list
      .getEntries()
      .map((entry) => (entry as PerformanceEntry & { detail: NodeGCPerformanceDetail }).detail.kind);
    if (kinds.includes(constants.NODE_PERFORMANCE_GC_MAJOR)) adjust();
  }).observe({ type: 'gc' });
}
