// `keelson/admin`: what the running container says of itself, through the service `keelson.container`.
export type { Admin } from '../container/admin.js';
export type { QueueStatus } from '../container/host/queues.js';
export type { LifecycleEvent } from '../container/kernel.js';
export type { LogEntry, LogLevel } from '../container/log-book.js';
export type { PreviewRequest, PreviewedRecord, PreviewChange } from '../container/preview/preview.js';
export type { RouteEffect } from '../container/preview/sandbox.js';
export type { Difference } from '../records/differences.js';
export { routeNote } from '../container/status/route-rows.js';
export type { ConfigHashes } from '../container/status/config-hashes.js';
export type { BundleStatus, ComponentStatus, ConfigStatus, Notice, ServiceStatus } from '../container/status/status.js';
export type { Trouble } from '../container/status/troubles.js';
export type { WiredComponent } from '../container/status/wirings.js';
export type { DeadLetterNote } from '../routing/dead-letters.js';
export { Counter, Gauge, Histogram, type Labels, type Meter } from '../routing/meters.js';
export { Pace, type Rates, type RouteStatus } from '../routing/route-status.js';
export { isInternal } from '../routing/route.js';
export { batchAtWork } from '../routing/scope.js';
