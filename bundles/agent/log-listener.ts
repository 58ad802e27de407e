import { defineInput, setting, z } from 'keelson';
import { batchAtWork, type Admin, type LogEntry } from 'keelson/admin';
import { HistoryFollower } from './history-follower.js';

const PID = 'org.talend.eventlogging.listener.log';
const LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal'] as const;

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
      if (audit || ++count <= config['rate.max']) return eventOf(entry, audit);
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

function eventOf({ time, level, logger, message, fields }: LogEntry, audit: boolean): object {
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
