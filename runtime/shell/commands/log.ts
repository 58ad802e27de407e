import { pause } from '../../common/promises.js';
import type { Command, CommandCall, CommandParameter } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { LOG_LEVELS, ROOT_LOGGER, type LogEntry, type LogLevel } from '../../container/log-book.js';
import { LEVEL_TONES, formatLogEntry } from '../log-line.js';
import { countFrom } from '../syntax.js';

const LEVEL_NAMES = LOG_LEVELS.map((level) => (level === 'silent' ? 'OFF' : level.toUpperCase()));
/**
 * @limit Shell | How far the reader of `log:tail` may fall behind | {count} entries | It skips entries, and says so.
 */
const MAX_UNREAD_ENTRIES = 10_000;
const TAIL_EVERY_MS = 50;

export function logCommands({ kernel: { logBook } }: Container): Command[] {
  const logger: CommandParameter = {
    usage: '[logger]',
    description: 'A logger, such as syslog.input-tcp. A name also stands for those that continue it, as syslog does.',
    complete: () => [ROOT_LOGGER, ...logBook.loggerNames()],
  };
  const showing = {
    arguments: [logger],
    options: [
      { usage: '-n, --lines <n>', description: 'Only the last n entries.' },
      { usage: '-l, --level <level>', description: 'Only from this level up.', complete: () => LEVEL_NAMES },
      { usage: '--no-color', description: 'Prints without colour.' },
    ],
    lists: true,
  };
  const latest = (call: CommandCall) => {
    const entries = logBook.history.latest().filter(filterOf(call));
    return entries.slice(Math.max(entries.length - countFrom(call.options.lines, '-n', Infinity), 0));
  };

  return [
    {
      name: 'log:display',
      aliases: ['ld'],
      description: "Shows the container's own log: the last 500 entries.",
      ...showing,
      run: (call) => show(latest(call), call),
    },
    {
      name: 'log:tail',
      description: 'Shows the log and follows it, until Ctrl-C.',
      ...showing,
      async run(call) {
        const wanted = filterOf(call);
        const unread = latest(call);
        let skipped = 0;
        const stopFollowing = logBook.history.follow((entry) => {
          if (!wanted(entry)) return;
          if (unread.length < MAX_UNREAD_ENTRIES) unread.push(entry);
          else skipped++;
        });
        do {
          show(unread.splice(0), call);
          if (skipped > 0 && !call.options.json) call.print(`(${skipped} entries skipped)`, 'faint');
          skipped = 0;
          await call.drained();
        } while (await pause(TAIL_EVERY_MS, call.signal));
        stopFollowing();
      },
    },
    {
      name: 'log:exception-display',
      aliases: ['lde'],
      description: 'Shows the last error in the log.',
      arguments: [logger],
      run: (call) => show(latest({ ...call, options: { level: 'error' } }).slice(-1), call),
    },
    {
      name: 'log:set',
      description: 'Sets the level of a logger, or of all, until the container stops.',
      arguments: [
        {
          usage: '<level>',
          description: `${LEVEL_NAMES.join(', ')}, or DEFAULT to unset it.`,
          complete: () => [...LEVEL_NAMES, 'DEFAULT'],
        },
        logger,
      ],
      run({ args: [level, name = ROOT_LOGGER] }) {
        logBook.setLevel(loggerNamed(name), /^default$/i.test(level) ? undefined : levelNamed(level));
      },
    },
    {
      name: 'log:get',
      aliases: ['log:list'],
      description: "Shows the levels that are set, or one logger's level.",
      arguments: [logger],
      lists: true,
      run({ args: [name = 'ALL'], table }) {
        const names = name === 'ALL' ? [...logBook.setLevels().keys()] : [loggerNamed(name)];
        const rows = names.map((logger) => ({
          logger,
          level: LEVEL_NAMES[LOG_LEVELS.indexOf(logBook.levelOf(logger))],
        }));
        table(rows, { Logger: (row) => row.logger, Level: (row) => row.level });
      },
    },
    {
      name: 'log:log',
      description: 'Writes a message to the log.',
      arguments: [{ usage: '<words...>', description: 'The message.' }],
      options: [{ usage: '-l, --level <level>', description: 'Default: INFO.', complete: () => LEVEL_NAMES }],
      run: ({ args, options: { level = 'info' } }) =>
        logBook.logger('keelson.shell')[levelNamed(String(level))](args.join(' ')),
    },
    {
      name: 'log:clear',
      description: 'Forgets the entries that log:display shows. The log file stays.',
      run: () => logBook.history.clear(),
    },
  ];
}

function show(entries: readonly LogEntry[], { options, print, table }: CommandCall): void {
  if (options.json) return table(entries, {});
  for (const entry of entries)
    print(formatLogEntry(entry), options.color === false ? undefined : LEVEL_TONES[entry.level]);
}

function filterOf({
  args: [name = ROOT_LOGGER],
  options: { level = 'trace' },
}: CommandCall): (entry: LogEntry) => boolean {
  const lowest = LOG_LEVELS.indexOf(levelNamed(String(level)));
  const isUnder = (logger: string) => logger.startsWith(name) && /^([.-]|$)/.test(logger.slice(name.length));
  return (entry) =>
    LOG_LEVELS.indexOf(entry.level) >= lowest && (loggerNamed(name) === ROOT_LOGGER || isUnder(entry.logger));
}

function levelNamed(name: string): LogLevel {
  const index = LEVEL_NAMES.indexOf(name.toUpperCase().replace('WARNING', 'WARN'));
  if (index < 0) throw new Error(`${name} is not a level; these are: ${LEVEL_NAMES.join(', ')}`);
  return LOG_LEVELS[index];
}

function loggerNamed(name: string): string {
  return name.toUpperCase() === ROOT_LOGGER ? ROOT_LOGGER : name;
}
