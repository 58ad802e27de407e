import { randomUUID } from 'node:crypto';
import { Batch, defineInput, setting, z, type InputContext } from 'keelson';
import { batchAtWork, type Admin, type LifecycleEvent, type LogEntry } from 'keelson/admin';
import { Alarm } from 'keelson/tasks';

const PID = 'org.talend.eventlogging.listener.log';
const LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal'] as const;
const TOPICS = ['container', 'bundle', 'config'] as const;

const schema = z.object({
  level: z.enum(LEVELS).default('info').describe('Entries below this level are left out.'),
  'loggers.exclude': setting.list().optional().describe('Loggers to leave out, each with those beneath it.'),
  'loggers.audit': setting.list().optional().describe('Loggers whose entries are audit events.'),
  'rate.max': z
    .int()
    .min(1)
    .default(10_000)
    .describe('Entries a second. More are dropped and counted, unless they are audit events.'),
});

export const logListener = defineInput({
  pid: PID,
  description: "Makes events of the container's own log",
  instances: false,
  schema,
  open(ctx) {
    const { config } = ctx;
    const history = ctx.use<Admin>('keelson.container').log;
    const follower = ctx.keep('follower', () => new HistoryFollower<LogEntry>(history, () => !isAboutOwnEvents()));
    const lowest = LEVELS.indexOf(config.level);
    let [second, count] = ['never', 0];
    return follower.batches(ctx, (entry) => {
      const level = LEVELS.findIndex((name) => name === entry.level);
      if (level < lowest || isAmong(entry.logger, config['loggers.exclude'])) return undefined;
      const audit = isAmong(entry.logger, config['loggers.audit']);
      if (!entry.time.startsWith(second)) [second, count] = [entry.time.slice(0, 19), 0];
      if (audit || ++count <= config['rate.max']) return logEventOf(entry, audit);
      ctx.dropped('rate limit', 1);
      return undefined;
    });
  },
});

/**
 * What a route logs while it handles log events must not become one, or the two would feed each other for ever. The
 * origin outlasts a route that rewrites the event, and the entry in logSource one that sends a copy elsewhere.
 */
function isAboutOwnEvents(): boolean {
  const batch = batchAtWork();
  return (
    batch?.origin?.source === PID || (batch?.column(['logSource', 'listener.name'])?.cells().includes(PID) ?? false)
  );
}

/** Logger names nest at dots and hyphens. */
function isAmong(logger: string, names: readonly string[] = []): boolean {
  return names.some((name) => logger.startsWith(name) && /^[.-]?$/.test(logger.charAt(name.length)));
}

function logEventOf({ time, level, logger, message, fields }: LogEntry, audit: boolean): object {
  return {
    eventType: 'LOGEvent',
    severity: level === 'trace' ? 'DEBUG' : level.toUpperCase(),
    logMessage: message,
    logTimestamp: time,
    audit,
    logSource: { 'logger.name': logger, 'listener.name': PID },
    customInfo: fields,
  };
}

export const lifecycleListener = defineInput({
  pid: 'org.talend.eventlogging.listener.osgi',
  description: 'Makes audit events of changes to bundles and settings',
  instances: false,
  schema: z.object({
    topics: z
      .array(z.enum(TOPICS))
      .default([...TOPICS])
      .describe('Which changes to record.'),
    category: setting.name().default('osgi').describe('The category of the events.'),
    audit: z.boolean().default(true).describe('Makes them audit events.'),
  }),
  open(ctx) {
    const { lifecycle } = ctx.use<Admin>('keelson.container');
    const follower = ctx.keep('follower', () => new HistoryFollower<LifecycleEvent>(lifecycle));
    // Whoever narrows the topics is on record too.
    const isWanted = ({ topic, name }: LifecycleEvent) => ctx.config.topics.includes(topic) || name === ctx.id;
    return follower.batches(ctx, (change) => (isWanted(change) ? lifecycleEventOf(change) : undefined));
  },
});

function lifecycleEventOf({ time, topic, action, name, message, changes = {} }: LifecycleEvent): object {
  const changed = Object.entries(changes);
  const set = changed.filter(([, value]) => value !== undefined);
  const unset = changed.flatMap(([key, value]) => (value === undefined ? key : []));
  return {
    eventType: 'OSGiEvent',
    severity: action === 'failed' || action === 'refused' ? 'ERROR' : action === 'waiting' ? 'WARN' : 'INFO',
    logMessage: message,
    logTimestamp: time,
    customInfo: {
      topic,
      action,
      name,
      set: set.length > 0 ? Object.fromEntries(set) : undefined,
      unset: unset.length > 0 ? unset : undefined,
    },
  };
}

/**
 * How much may wait while the agent takes nothing. Whoever logs cannot be slowed, so the rest is dropped.
 * @limit Agent | Entries that wait in the log or lifecycle listener | {count}, or {bytes MAX_WAITING_CHARACTERS} |
 *   Further ones are dropped and counted.
 */
const MAX_WAITING_ENTRIES = 10_000;
const MAX_WAITING_CHARACTERS = 16 * 2 ** 20;

/** How far each history has been handed on. This outlives a listener that is turned off and on again. */
const progress = new WeakMap<object, { generation: string; sequence: number }>();

/** Gathers the entries of one of the container's histories, starting with those that came before it. */
class HistoryFollower<Entry extends { sequence: number }> {
  private waiting: Entry[] = [];
  private characters = 0;
  private overflowed = 0;
  private readonly arrival = new Alarm();
  private readonly progress: { generation: string; sequence: number };
  readonly close: () => void;

  /** `admits` runs inside the code that adds a new entry. */
  constructor(
    history: { latest(): Entry[]; follow(follower: (entry: Entry) => void): () => void },
    admits: (entry: Entry) => boolean = () => true,
  ) {
    this.progress = progress.get(history) ?? { generation: randomUUID(), sequence: 0 };
    progress.set(history, this.progress);
    for (const entry of history.latest()) if (entry.sequence > this.progress.sequence) this.add(entry);
    this.close = history.follow((entry) => admits(entry) && this.add(entry));
  }

  /** Yields until the input ends, and then what is still there. `toEvent` gives nothing for an entry to pass over. */
  async *batches(ctx: InputContext, toEvent: (entry: Entry) => object | undefined): AsyncIterable<Batch> {
    for (let isLast = false; !isLast;) {
      if (this.waiting.length === 0) await this.arrival.wait(Infinity, ctx.signal);
      isLast = ctx.signal.aborted;
      ctx.dropped('listener full', this.overflowed);
      const entries = this.waiting;
      [this.waiting, this.characters, this.overflowed] = [[], 0, 0];
      this.progress.sequence = entries.at(-1)?.sequence ?? this.progress.sequence;
      const events = entries.map(toEvent);
      const positions = Float64Array.from(entries.flatMap(({ sequence }, index) => (events[index] ? sequence : [])));
      const origin = { source: ctx.id, generation: this.progress.generation, path: '', positions };
      if (positions.length > 0) yield Batch.from(events.filter((event) => event !== undefined)).withOrigin(origin);
    }
  }

  private add(entry: Entry): void {
    if (this.waiting.length === MAX_WAITING_ENTRIES || this.characters > MAX_WAITING_CHARACTERS) {
      this.overflowed++;
      return;
    }
    this.waiting.push(entry);
    this.characters += JSON.stringify(entry).length;
    this.arrival.ring();
  }
}
