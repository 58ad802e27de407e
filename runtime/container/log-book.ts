import { pino, type Logger } from 'pino';
import { MASK } from '../config/secrets.js';

export const LOG_LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'] as const;
/** The level of a log entry. */
export type LogLevel = (typeof LOG_LEVELS)[number];

/** One entry of the container's log. */
export interface LogEntry {
  /** Counts from 1 in each run. */
  sequence: number;
  /** ISO 8601. */
  time: string;
  level: LogLevel;
  logger: string;
  message: string;
  /** Whatever else the caller logged. An error is under `err`. */
  fields: Record<string, unknown>;
}

export const ROOT_LOGGER = 'ROOT';
const ENVELOPE = ['time', 'level', 'logger'];
/**
 * @limit Agent | Earlier log entries that the log listener begins with | the latest {count} | Older ones are only in
 *   the log file.
 */
const KEPT_ENTRIES = 500;
/** Masking anything shorter would garble the log, and give the secret away by where it does. */
const SHORTEST_SECRET = 4;

/** The container's own log. It writes nowhere itself: the command line and the shell follow its `history`. */
export class LogBook {
  readonly history = new History<LogEntry>(KEPT_ENTRIES);
  private readonly levels = new Map<string, LogLevel>([[ROOT_LOGGER, 'info']]);
  private readonly loggers = new Map<string, Logger>();
  private readonly secrets = new Set<string>();
  /** Or a secret that another one contains would leave the rest of that one to be read. */
  private longestFirst: string[] | undefined;
  private sequence = 0;
  private readonly root = pino(
    { base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    { write: (line) => this.record(line) },
  );

  logger(name: string): Logger {
    let logger = this.loggers.get(name);
    if (!logger) this.loggers.set(name, (logger = this.root.child({ logger: name }, { level: this.levelOf(name) })));
    return logger;
  }

  loggerNames(): string[] {
    return [...this.loggers.keys()];
  }

  /** The levels that were set, by logger. */
  setLevels(): ReadonlyMap<string, LogLevel> {
    return this.levels;
  }

  /** A logger takes the level of the nearest name that has one: `syslog.input-a`, `syslog.input`, `syslog`, the root. */
  levelOf(name: string): LogLevel {
    const parent = name.replace(/[.-][^.-]*$/, '');
    return this.levels.get(name) ?? this.levelOf(parent === name ? ROOT_LOGGER : parent);
  }

  /** `undefined` goes back to the default. */
  setLevel(name: string, level: LogLevel | undefined): void {
    if (level || name === ROOT_LOGGER) this.levels.set(name, level ?? 'info');
    else this.levels.delete(name);
    for (const [loggerName, logger] of this.loggers) logger.level = this.levelOf(loggerName);
  }

  /** From now on this text never appears in the log, whoever logs it. */
  hide(secret: string): void {
    if (secret.length < SHORTEST_SECRET) return;
    this.secrets.add(secret);
    this.longestFirst = undefined;
  }

  mask(text: string): string {
    this.longestFirst ??= [...this.secrets].sort((a, b) => b.length - a.length);
    for (const secret of this.longestFirst) text = text.replaceAll(secret, MASK);
    return text;
  }

  private record(line: string): void {
    const mask = (text: string) => this.mask(text);
    const parsed: unknown = JSON.parse(line, function (this: object, key, value: unknown) {
      // A caller's own field may have one of the envelope's names, further down.
      const isEnvelope = ENVELOPE.includes(key) && ENVELOPE.every((name) => name in this);
      return typeof value === 'string' && !isEnvelope ? mask(value) : value;
    });
    const {
      time,
      level,
      logger,
      msg = '',
      ...fields
    } = parsed as Omit<LogEntry, 'message'> & { msg?: string | number };
    this.history.add({ sequence: ++this.sequence, time, level, logger, message: String(msg), fields });
  }
}

/** The latest entries of something, and whoever follows the new ones. */
export class History<Entry> {
  private readonly entries: Entry[] = [];
  private readonly followers = new Set<(entry: Entry) => void>();

  constructor(private readonly size: number) {}

  add(entry: Entry): void {
    if (this.entries.push(entry) > this.size) this.entries.shift();
    for (const follower of this.followers) follower(entry);
  }

  /** Oldest first. */
  latest(): Entry[] {
    return [...this.entries];
  }

  /** Returns the way to stop following. */
  follow(follower: (entry: Entry) => void): () => void {
    this.followers.add(follower);
    return () => void this.followers.delete(follower);
  }

  clear(): void {
    this.entries.length = 0;
  }
}
