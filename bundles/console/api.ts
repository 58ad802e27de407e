// What the console's server answers under /api, and its pages read. It imports nothing, since both compile it.

export const EXPORTED_EVENTS = 100_000;
export const TAILED_EVENTS = 200;
export const COUNTED_ROWS = 1000;
export const PREVIEWED_STEPS = ['parse', 'filter', 'edit', 'mask', 'lookup', 'sample', 'throttle', 'dedupe', 'count'];

export type Health = 'ok' | 'waiting' | 'failed';

/** Records that an input or output had to throw away. */
export interface Loss {
  reason: string;
  count: number;
}

export interface PipelineNode {
  id: string;
  kind: 'input' | 'route' | 'buffer' | 'output';
  name: string;
  /** The kind of input or output, or whose route or buffer it is. */
  detail: string;
  health: Health;
  /** A word or two, such as `Retrying`. */
  state: string;
  reason?: string;
  /** The cfg file of a step, without `.cfg`. */
  step?: string;
  /** The route ID to tap. */
  tap?: string;
  /** How many boxes show this route, if several do. Each has the figures of all. */
  boxes?: number;
  /** A buffer has none of these. An output's rate and total are of what it has delivered. */
  counts?: { rate: number; total: number; dropped: number; failed: number };
  losses?: Loss[];
  backlog: number;
  oldestMs?: number;
  queues?: { name: string; mode: string; records: number; bytes: number; maxBytes: number }[];
}

export type Edge = readonly [from: string, to: string];

export interface Overview {
  version: string;
  host: string;
  startedAt: number;
  uptimeMs: number;
  cpuPercent: number;
  memoryBytes: number;
  deadLetters: number;
  troubles: { kind: string; subject: string; reason: string; blocking: boolean }[];
  nodes: PipelineNode[];
  edges: Edge[];
}

export interface RecordSummary {
  id: string;
  time: string;
  severity: string;
  category: string;
  audit: boolean;
  host: string;
  app: string;
  /** Its first line, and how many it has. */
  message: string;
  lines: number;
}

/** All text, since a browser's numbers would round a 64-bit integer. */
export interface RecordDetail extends RecordSummary {
  /** By the names that a search takes, with a row for each item of a list. A search cannot find a value that is JSON. */
  fields: [name: string, value: string, isJson?: true][];
  /** Left out where long values were cut. */
  json?: string;
}

export interface TapSample {
  records: RecordDetail[];
  skipped: number;
}

export interface EventList {
  events: RecordSummary[];
  next?: string;
  /** What its times ago counted from, and the last ID that was stored then. A request with both is about the same events. */
  pin: { at: string; last: string };
}

/** Newly stored events, newest first, and how many more came between them and the last piece. */
export interface TailPiece {
  events: RecordSummary[];
  skipped: number;
}

/** The fields of the newest events, each with some of its short values. */
export type KnownFields = [name: string, values: string[]][];

export interface TopValues {
  /** `items` has the value, the items of a list, or nothing for events without the field. */
  rows: { items: string[]; count: number; isSearchable: boolean }[];
  /** How many of the newest matches were counted, if the field has too many values to count them all. */
  sampled?: number;
}

/** The first rows of a count, with a cell for each column, and how many it has in all. */
export interface CountTable {
  columns: string[];
  rows: { cells: string[]; count: number }[];
  total: number;
}

/** What a replay would send, and where it could go. The replay itself repeats `matches` and `lastId`. */
export interface ReplayPlan {
  matches: number;
  lastId: number;
  routes: string[];
}

export interface ReplayLine {
  sent: number;
  failed: number;
}

export interface PreviewLine {
  verdict: 'same' | 'changed' | 'dropped' | 'kept' | 'failed';
  reason?: string;
  record: RecordDetail;
  changes: { place: string; before?: string; after?: string }[];
}

export interface Bars {
  start: number;
  step: number;
  counts: number[];
}

export interface AuditFinding {
  chain?: string;
  numbers: (readonly [first: number, last: number])[];
  count: number;
}

export interface AgentTrail {
  agentId: string;
  ok: boolean;
  events: number;
  chains: { chain: string; first: number; last: number }[];
  markers: (AuditFinding & { reason: string; detail: string })[];
  gaps: AuditFinding[];
  altered: (AuditFinding & { cause: string })[];
  warnings: string[];
}

export interface Verification {
  time: string;
  tookMs: number;
  agents: AgentTrail[];
  /** Why it failed, or could not be done. */
  fault?: string;
}

export interface DeadLetter {
  id: number;
  time: string;
  route: string;
  reason: string;
  frames: readonly string[];
  ahead: string[];
  record: RecordDetail;
}

export interface DeadLetterList {
  total: number;
  letters: DeadLetter[];
  next?: number;
}

export interface BundleList {
  bundles: {
    id: number;
    name: string;
    version: string;
    description?: string;
    location: string;
    state: string;
    diagnostics: string[];
    components: { label: string; state: string; warnings: string[]; routes: string[]; provides: string[] }[];
  }[];
  configs: { id: string; bundle?: string; startFailure?: string; entries: { key: string; value: string }[] }[];
}
