// What the REST service answers about stored events and changes. The parameters are the options of the shell's commands.
import { once } from 'node:events';
import { HttpError, messageOf, toJson, toText, type HttpExchange, type Value } from 'keelson';
import type { Admin } from 'keelson/admin';
import { ConditionError, EVENT_FIELDS, parseCondition, readMoment } from 'keelson/event';
import { toValue } from 'keelson/records';
import type { EventFilter, Events } from '../server/service.js';

const NOT_CACHED = { 'cache-control': 'no-store' };
const TYPES = { csv: 'text/csv; charset=utf-8', json: 'application/x-ndjson' };
const FILTER_PARAMETERS = ['text', 'where', 'since', 'until', 'audit', 'agent'];
/** @limit Server | The cfg text of a preview over REST | {bytes} | It gets a 413. */
const CFG_BYTES = 2 ** 20;
/** @limit Server | The answer to a preview over REST | {bytes} | The preview ends there. */
const PREVIEW_CHARACTERS = 16 * 2 ** 20;

/** Answers with a page, or with a stream of any length. `stopping` ends that. */
export async function search(exchange: HttpExchange, events: Events, stopping: AbortSignal): Promise<void> {
  const { filter, given } = queryOf(exchange, [
    'limit',
    'cursor',
    'oldestFirst',
    'around',
    'fields',
    'format',
    'follow',
  ]);
  const { around, cursor, format } = given;
  const [oldestFirst, follow] = ['oldestFirst', 'follow'].map((name) => switchOf(name, given[name] ?? 'false'));
  const query = { ...filter, oldestFirst, around, limit: numberOf(given.limit), select: given.fields?.split(',') };
  if (format === undefined && !follow) {
    const page = await events.search({ ...query, cursor }, abandonmentOf(exchange)).catch(refuse);
    return exchange.json(200, { events: page.events, next: page.next }, NOT_CACHED);
  }
  if (format !== undefined && format !== 'csv' && format !== 'jsonl')
    throw new HttpError(400, 'format must be csv or jsonl');
  if (cursor !== undefined) throw new HttpError(400, 'a stream has no pages, so it takes no cursor');
  const [kind, signal] = [format === 'csv' ? 'csv' : 'json', abandonmentOf(exchange, stopping)] as const;
  const { response } = exchange;
  try {
    for await (const text of events.export({ ...query, format: kind, follow }, signal)) {
      if (!response.headersSent) {
        response.writeHead(200, { ...NOT_CACHED, 'content-type': TYPES[kind], 'x-content-type-options': 'nosniff' });
        response.flushHeaders();
      }
      if (exchange.request.method === 'HEAD') break;
      if (!response.write(text)) await once(response, 'drain', { signal });
    }
  } catch (error) {
    refuse(error);
  }
  response.end();
}

export async function count(exchange: HttpExchange, events: Events): Promise<void> {
  const { filter, given } = queryOf(exchange, ['by', 'every', 'top']);
  const query = { ...filter, by: given.by?.split(','), every: given.every, top: numberOf(given.top) };
  exchange.json(200, { rows: await events.count(query, abandonmentOf(exchange)).catch(refuse) }, NOT_CACHED);
}

/** One request must not send a whole store by mistake, so one without `limit` is only told how many events match. */
export async function replay(exchange: HttpExchange, events: Events, stopping: AbortSignal): Promise<void> {
  const { filter, given } = queryOf(exchange, ['to', 'via', 'limit']);
  if (given.to === undefined) throw new HttpError(400, 'to must name the route that gets the events');
  const query = {
    ...filter,
    to: given.to,
    via: given.via?.split(',').map((id) => id.trim()),
    limit: numberOf(given.limit),
  };
  const signal = abandonmentOf(exchange, stopping);
  if (query.limit === undefined) {
    const { matches } = await events.planReplay(filter, signal).catch(refuse);
    throw new HttpError(409, `nothing was sent; to send the matches, confirm their number with limit=${matches}`, {
      details: { matches },
    });
  }
  let progress = { sent: 0, failed: 0 };
  try {
    for await (const soFar of events.replay(query, signal)) progress = soFar;
  } catch (error) {
    refuse(error, progress);
  }
  exchange.json(200, progress);
}

/** The body is the text of a cfg file. No request can name a file on this machine, or bring code. */
export async function preview(exchange: HttpExchange, admin: Admin, stopping: AbortSignal): Promise<void> {
  const { file, route, after, where, ...given } = parametersOf(exchange, [
    'file',
    'route',
    'after',
    'where',
    'count',
    'timeout',
  ]);
  if (file === undefined)
    throw new HttpError(400, 'file must name the cfg file that the body holds, such as route.mask-cards.cfg');
  const text = (await exchange.body(CFG_BYTES)).toString();
  const timeoutMs = given.timeout === undefined ? undefined : (readMoment(given.timeout)?.micros ?? NaN) / 1000;
  const records: Value[] = [];
  try {
    const request = {
      file,
      text,
      route,
      after,
      where: where ? parseCondition(where) : undefined,
      count: numberOf(given.count),
      timeoutMs,
    };
    let characters = 0;
    for await (const record of admin.preview(request, abandonmentOf(exchange, stopping))) {
      records.push(toValue(record)!);
      if ((characters += toJson(records.at(-1)!).length) > PREVIEW_CHARACTERS) break;
    }
  } catch (error) {
    const isRefused = error instanceof ConditionError || (error as Error).name === 'PreviewRefused';
    throw new HttpError(isRefused ? 400 : 503, messageOf(error));
  }
  exchange.json(200, { records }, NOT_CACHED);
}

/** Answers with one event, or its signature. */
export async function retrieve(exchange: HttpExchange, events: Events, uuid: string, signature: boolean) {
  const event = await events.get(decodeSegment(uuid), abandonmentOf(exchange)).catch(refuse);
  if (!event) throw new HttpError(404, 'no stored event has this eventUUID');
  if (!signature) return exchange.json(200, event, NOT_CACHED);
  const signed = toText(event.signedLogMessage ?? '');
  if (signed === '') return exchange.reply(204);
  // Talend's agents sign in XML. The text came from a sender, so a browser must not run anything in it.
  const type = signed.startsWith('<') ? 'application/xml' : 'text/plain; charset=utf-8';
  exchange.reply(200, type, signed, { ...NOT_CACHED, 'content-security-policy': "sandbox; default-src 'none'" });
}

/** Aborted when the client goes away. */
function abandonmentOf({ response }: HttpExchange, stopping?: AbortSignal): AbortSignal {
  const abandoned = new AbortController();
  response.once('close', () => abandoned.abort());
  if (stopping?.aborted) abandoned.abort();
  stopping?.addEventListener('abort', () => abandoned.abort(), { signal: abandoned.signal });
  return abandoned.signal;
}

function refuse(error: unknown, details?: Record<string, Value>): never {
  if (error instanceof Error && error.name === 'BadQuery') throw new HttpError(400, error.message);
  throw new HttpError(503, `the store cannot answer now: ${messageOf(error)}`, { details });
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new HttpError(400, 'the eventUUID is not percent-encoded properly');
  }
}

/** An empty parameter counts as left out. With `fields`, the names of an event's fields are taken too, and go there. */
function parametersOf({ query }: HttpExchange, known: readonly string[], fields?: Record<string, string>) {
  const given: Record<string, string | undefined> = {};
  for (const [name, value] of query) {
    if (query.getAll(name).length > 1) throw new HttpError(400, `${name} is given more than once`);
    if (value === '') continue;
    if (known.includes(name)) given[name] = value;
    else if (fields && isField(name)) fields[name] = value;
    else {
      const more = fields ? ', or a field such as severity or customInfo.KEY' : '';
      throw new HttpError(400, `${name} is no ${fields ? 'search ' : ''}parameter; use ${known.join(', ')}${more}`);
    }
  }
  return given;
}

function queryOf(exchange: HttpExchange, others: readonly string[]) {
  const fields: Record<string, string> = {};
  const given = parametersOf(exchange, [...FILTER_PARAMETERS, ...others], fields);
  const { text, where, agent, audit } = given;
  const [since, until] = [given.since, given.until].map((time) => time && restorePlus(time));
  if (agent !== undefined) fields.agentId = agent;
  const filter: EventFilter = {
    text,
    where,
    fields,
    since,
    until,
    audit: audit === undefined ? undefined : switchOf('audit', audit),
  };
  return { filter, given };
}

function numberOf(text: string | undefined): number | undefined {
  return text === undefined ? undefined : Number(text);
}

/** The `+` of a time zone arrives as a blank unless the client encoded it. */
function restorePlus(time: string): string {
  return time.replace(/(T[\d:.]+) (\d\d:?\d\d)$/, '$1+$2');
}

function switchOf(name: string, value: string): boolean {
  if (!/^(true|false)$/i.test(value)) throw new HttpError(400, `${name} must be true or false`);
  return value.toLowerCase() === 'true';
}

function isField(name: string): boolean {
  return (EVENT_FIELDS as readonly string[]).includes(name) || /^(logSource|customInfo)\../.test(name);
}
