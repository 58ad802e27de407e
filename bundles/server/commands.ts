import {
  isValueMap,
  toText,
  type Command,
  type CommandCall,
  type TableColumns,
  type Value,
  type ValueMap,
} from 'keelson';
import { EVENT_FIELDS, SEVERITIES, TIME_FIELDS, WHERE_OPTION, conditionFrom, whereOf } from 'keelson/event';
import { getKey, setKey } from 'keelson/records';
import { USUAL_LIMIT } from './events.js';
import { MAX_LIMIT } from './search/query.js';
import type { EventFilter, Events } from './service.js';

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
  Time: (event) => textOf(TIME_FIELDS.map((name) => event[name]).find(Boolean)).replace(/(\.\d{3})\d+/, '$1'),
  Severity: (event) => textOf(event.severity),
  Category: (event) => textOf(event.category) + (event.audit === true ? ' (audit)' : ''),
  Host: (event) => sourceOf(event, 'host.name'),
  App: (event) => sourceOf(event, 'app.name'),
  Message(event) {
    const message = textOf(event.logMessage ?? event.customInfo);
    return message.length > MESSAGE_CHARACTERS ? `${message.slice(0, MESSAGE_CHARACTERS).toWellFormed()}…` : message;
  },
};

export function searchCommand(events: Events): Command {
  const moment = 'An ISO date, in UTC unless it names a zone, or a time ago such as 10m.';
  return {
    name: 'event:search',
    description: 'Lists the newest stored events that match. Case is ignored.',
    lists: true,
    arguments: [
      { usage: '[text...]', description: 'A word, part of one or a phrase, in the message or another value.' },
    ],
    options: [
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
      { usage: '--since <time>', description: `From this time on. ${moment}` },
      { usage: '--until <time>', description: `Before this time. ${moment}` },
      { usage: '-n, --limit <n>', description: `How many at most. Default: ${USUAL_LIMIT}.` },
    ],
    run: (call) => search(events, call),
  };
}

async function search(events: Events, call: CommandCall): Promise<void> {
  const { options, signal } = call;
  const filter = filterOf(call);
  if (options.limit !== undefined && !/^0*[1-9]\d*$/.test(String(options.limit)))
    throw new Error('--limit needs a whole number of at least 1');
  const limit = Number(options.limit ?? USUAL_LIMIT);
  // JSON goes out a page at a time. A table needs all its rows to know its widths, so only their cells are kept.
  const shown: string[][] = [];
  let [left, cursor]: [number, string | undefined] = [limit, undefined];
  do {
    const page = await events.search({ ...filter, limit: Math.min(left, MAX_LIMIT / 2), cursor }, signal);
    if (options.json) call.table(page.events, COLUMNS);
    else for (const event of page.events) shown.push(Object.values(COLUMNS).map((cellOf) => String(cellOf(event))));
    await call.drained();
    [left, cursor] = [left - page.events.length, page.next];
  } while (left > 0 && cursor !== undefined);
  if (options.json) return;
  const headings = Object.keys(COLUMNS).map(
    (heading, column) => [heading, (cells: string[]) => cells[column]] as const,
  );
  call.table(shown, Object.fromEntries(headings));
  if (cursor !== undefined && call.screen) call.print(`These are the newest ${limit}; --limit shows more.`, 'faint');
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
