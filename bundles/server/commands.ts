import { counted, isValueMap, toText } from 'keelson';
import type { Command, CommandCall, CommandParameter, TableColumns, Value, ValueMap } from 'keelson';
import type { Admin } from 'keelson/admin';
import { EVENT_FIELDS, SEVERITIES, WHERE_OPTION, conditionFrom, whereOf } from 'keelson/event';
import { getKey, setKey } from 'keelson/records';
import type { EventsService } from './events.js';
import { CSV_FIELDS, timeOf } from './export.js';
import { USUAL_LIMIT, namesOf } from './search/query.js';
import type { EventFilter, ExportQuery } from './service.js';

/** The options that stand for one field. */
const FIELD_OPTIONS = {
  category: 'category',
  severity: 'severity',
  agent: 'agentId',
  host: 'logSource.host.name',
  app: 'logSource.app.name',
  id: 'eventUUID',
  correlation: 'correlationId',
};

const MESSAGE_CHARACTERS = 500;

const textOf = (value: Value | undefined) => (value === undefined || value === null ? '' : toText(value));
const sourceOf = ({ logSource }: ValueMap, key: string) =>
  textOf(isValueMap(logSource) ? getKey(logSource, key) : undefined);

const COLUMNS: TableColumns<ValueMap> = {
  Time: (event) => textOf(timeOf(event)).replace(/(\.\d{3})\d+/, '$1'),
  Severity: (event) => textOf(event.severity),
  Category: (event) => textOf(event.category) + (event.audit === true ? ' (audit)' : ''),
  Host: (event) => sourceOf(event, 'host.name'),
  App: (event) => sourceOf(event, 'app.name'),
  Message(event) {
    const message = textOf(event.logMessage ?? event.customInfo);
    return message.length > MESSAGE_CHARACTERS ? `${message.slice(0, MESSAGE_CHARACTERS).toWellFormed()}…` : message;
  },
};

const MOMENT = 'An ISO date, in UTC unless it names a zone, or a time ago such as 10m.';
const TEXT = [
  {
    usage: '[text...]',
    description: 'A word, part of one or a phrase, in any value but the severity, category and agent.',
  },
];

const FILTER_OPTIONS: CommandParameter[] = [
  WHERE_OPTION,
  { usage: '--category <name>', description: 'Of this category.' },
  {
    usage: '--severity <level>',
    description: 'Of exactly this severity, or any of several: warn,error.',
    complete: () => SEVERITIES,
  },
  { usage: '--agent <id>', description: 'From this agent.' },
  { usage: '--host <name>', description: 'From this host.' },
  { usage: '--app <name>', description: 'From this application.' },
  { usage: '--id <uuid>', description: 'With this eventUUID.' },
  { usage: '--correlation <id>', description: 'With this correlationId.' },
  {
    usage: '--field <name=value>',
    description:
      'With this value in any field, such as customInfo.zone=eu, or a comparison such as status>=400. It can be repeated.',
    repeats: true,
    complete: () => EVENT_FIELDS.map((name) => (/^(logSource|customInfo)$/.test(name) ? `${name}.` : `${name}=`)),
  },
  { usage: '--audit', description: 'Audit events only.' },
  { usage: '--since <time>', description: `From this time on. ${MOMENT}` },
  { usage: '--until <time>', description: `Before this time. ${MOMENT}` },
];

/** Completes the last name of a list. */
const completeNames: CommandParameter['complete'] = ({ typed }) =>
  ['host', 'app', 'agent', 'message', ...EVENT_FIELDS].map((name) => typed.replace(/[^,]*$/, name));

export function eventCommands(events: EventsService, admin: Admin): Command[] {
  const routes = () => admin.routes().map(({ id }) => id);
  return [
    {
      name: 'event:search',
      description: 'Lists the newest stored events that match. Case is ignored.',
      lists: true,
      arguments: TEXT,
      options: [
        ...FILTER_OPTIONS,
        { usage: '-n, --limit <n>', description: `How many at most. Default: ${USUAL_LIMIT}.` },
        { usage: '--oldest-first', description: 'Begins with the oldest match.' },
        { usage: '-f, --follow', description: 'Lists the newest matches, and then each new one until Ctrl-C.' },
        { usage: '--around <uuid>', description: 'This event, and its neighbours from the same source.' },
        { usage: '--fields <names>', description: 'Shows only these: time,host,status.', complete: completeNames },
        {
          usage: '--format <name>',
          description: `csv, json or table. Without --fields, CSV has ${CSV_FIELDS.join(', ')}.`,
          complete: () => ['csv', 'json', 'table'],
        },
      ],
      run: (call) => search(events, call),
    },
    {
      name: 'event:count',
      description: 'Counts the stored events that match, in all or by fields and time.',
      lists: true,
      arguments: TEXT,
      options: [
        ...FILTER_OPTIONS,
        { usage: '--by <names>', description: 'For each value of these: host,severity.', complete: completeNames },
        { usage: '--every <time>', description: 'For each interval of this length, such as 5m.' },
        { usage: '--top <n>', description: 'Only the n highest counts; with --by and --every, of each interval.' },
      ],
      run: (call) => count(events, call),
    },
    {
      name: 'event:replay',
      description: 'Sends the stored events that match to a route, oldest first, and waits until they are safe.',
      arguments: TEXT,
      options: [
        { usage: '--to <route>', description: 'The route that gets them. It is required.', complete: routes },
        { usage: '--via <routes>', description: 'Routes to apply first, separated by commas.', complete: routes },
        ...FILTER_OPTIONS,
        { usage: '-n, --limit <n>', description: 'How many at most. Default: all.' },
      ],
      run: (call) => replay(events, call),
    },
  ];
}

async function search(events: EventsService, call: CommandCall): Promise<void> {
  const { options, signal } = call;
  const format = typeof options.format === 'string' ? options.format.toLowerCase() : options.json ? 'json' : 'table';
  if (format !== 'csv' && format !== 'json' && format !== 'table') throw new Error('--format is csv, json or table');
  if (options.json && format !== 'json') throw new Error(`--json cannot go with --format ${format}`);
  const query = {
    ...filterOf(call),
    limit: numberOf(call, 'limit', options.follow ? 0 : 1),
    oldestFirst: options.oldestFirst === true,
    follow: options.follow === true,
    around: options.around as string | undefined,
    select: listOf(call, 'fields'),
  };
  if (format === 'table') return printTable(events, query, call);
  for await (const lines of events.export({ ...query, format }, signal)) {
    if (lines) call.print(lines.slice(0, -1));
    await call.drained();
  }
}

async function printTable(events: EventsService, query: Omit<ExportQuery, 'format'>, call: CommandCall): Promise<void> {
  const columns = query.select ? columnsNamed(query.select) : COLUMNS;
  const cellsOf = (event: ValueMap) => Object.values(columns).map((cellOf) => cellOf(event));
  const byPlace: TableColumns<ReturnType<typeof cellsOf>> = Object.fromEntries(
    Object.keys(columns).map((heading, place) => [heading, (cells) => cells[place]]),
  );
  if (query.follow) {
    for await (const page of events.follow(query, call.signal)) {
      call.table(page.map(cellsOf), byPlace, { continues: true });
      await call.drained();
    }
    return;
  }
  // A table needs all its rows to know its widths, so only their cells are kept.
  const shown: ReturnType<typeof cellsOf>[] = [];
  const pages = events.pages(query, call.signal);
  let page;
  while (!(page = await pages.next()).done) shown.push(...page.value.map(cellsOf));
  call.table(shown, byPlace);
  const end = query.oldestFirst ? 'oldest' : 'newest';
  if (page.value && call.screen) call.print(`These are the ${end} ${shown.length}; --limit shows more.`, 'faint');
}

async function count(events: EventsService, call: CommandCall): Promise<void> {
  const [by, every] = [listOf(call, 'by'), call.options.every as string | undefined];
  const rows = await events.count({ ...filterOf(call), by, every, top: numberOf(call, 'top') }, call.signal);
  call.table(rows, columnsNamed([...(every === undefined ? [] : ['time']), ...(by ?? []), 'count']));
}

async function replay(events: EventsService, call: CommandCall): Promise<string> {
  const { to } = call.options;
  if (typeof to !== 'string') throw new Error('--to must name the route that gets the events');
  const query = { ...filterOf(call), to, via: listOf(call, 'via'), limit: numberOf(call, 'limit') };
  const ids = [...(query.via ?? []), to];
  let [sent, failed] = [0, 0];
  const summary = () => `Sent ${counted(sent, 'event')} to ${to}`;
  try {
    for await (const progress of events.replay(query, call.signal)) ({ sent, failed } = progress);
  } catch (error) {
    if (sent > 0 || call.signal.aborted) call.print(`${summary()} so far. Some more may be on their way.`, 'warning');
    throw error;
  }
  if (failed > 0) throw new Error(`${summary()}, and ${failed} failed at ${ids.join(' or ')} meanwhile; see dlq:list`);
  return summary();
}

function columnsNamed(names: readonly string[]): TableColumns<ValueMap> {
  const cellOf = (value: Value | undefined) => (typeof value === 'number' ? value : textOf(value));
  return Object.fromEntries(names.map((name) => [name, (row) => cellOf(getKey(row, name))]));
}

function listOf({ options }: CommandCall, name: string): string[] | undefined {
  return options[name] === undefined ? undefined : namesOf(`--${name}`, String(options[name]).split(','));
}

function numberOf({ options }: CommandCall, name: string, least = 1): number | undefined {
  if (options[name] === undefined) return undefined;
  if (/^\d+$/.test(String(options[name])) && Number(options[name]) >= least) return Number(options[name]);
  throw new Error(`--${name} needs a whole number of at least ${least}`);
}

function filterOf(call: CommandCall): EventFilter {
  const { args, options, repeated } = call;
  const where = [whereOf(call)?.source ?? ''];
  const option = (name: string) => options[name] as string | undefined;
  const fields: Record<string, string> = {};
  const want = (name: string, value: string) => {
    if ((getKey(fields, name) ?? value) !== value) throw new Error(`${name} is asked to have two values at once`);
    setKey(fields, name, value);
  };
  for (const [name, field] of Object.entries(FIELD_OPTIONS)) if (name in options) want(field, option(name)!);
  for (const pair of repeated.field ?? []) {
    if (/^[^=]*([<>~]|!=)/.test(pair)) {
      where.push(conditionFrom(pair, '--field').source);
      continue;
    }
    const [, name, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (name === undefined || /\s$/.test(name))
      throw new Error('--field needs a name and a value, such as --field customInfo.zone=eu');
    want(name, value);
  }
  return {
    text: args.join(' '),
    fields,
    where,
    audit: options.audit ? true : undefined,
    since: option('since'),
    until: option('until'),
  };
}
