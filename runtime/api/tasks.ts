// `keelson/tasks`: promises, back-off, deadlines and worker threads.
export { Backoff, isPassingFailure } from '../common/passing-failure.js';
export { Alarm, Deferred, gathering, oneAtATime, settlesWithin, whenAborted } from '../common/promises.js';
export { atMostEvery } from '../common/throttle.js';
export { WorkerPool, type Work } from '../workers/pool.js';
export { forEachWithin, forEachWithinSync, type TimeLimit } from '../workers/time-limit.js';
