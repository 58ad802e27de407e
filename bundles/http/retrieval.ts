import { HttpError, messageOf, toText, type HttpExchange } from 'keelson';
import { EVENT_FIELDS } from 'keelson/event';
import type { EventQuery, Events } from '../server/service.js';

const NOT_CACHED = { 'cache-control': 'no-store' };

/** Answers with one event, its signature, or without a UUID a page of a search. */
export async function retrieve(exchange: HttpExchange, events: Events, uuid: string | undefined, signature: boolean) {
  const abandoned = new AbortController();
  exchange.response.once('close', () => abandoned.abort());
  if (uuid === undefined) {
    const page = await events.search(queryOf(exchange.query), abandoned.signal).catch(refuse);
    return exchange.json(200, { events: page.events, next: page.next }, NOT_CACHED);
  }
  const event = await events.get(decodeSegment(uuid), abandoned.signal).catch(refuse);
  if (!event) throw new HttpError(404, 'no stored event has this eventUUID');
  if (!signature) return exchange.json(200, event, NOT_CACHED);
  const signed = toText(event.signedLogMessage ?? '');
  if (signed === '') return exchange.reply(204);
  // Talend's agents sign in XML. The text came from a sender, so a browser must not run anything in it.
  const type = signed.startsWith('<') ? 'application/xml' : 'text/plain; charset=utf-8';
  exchange.reply(200, type, signed, { ...NOT_CACHED, 'content-security-policy': "sandbox; default-src 'none'" });
}

function refuse(error: unknown): never {
  if (error instanceof Error && error.name === 'BadQuery') throw new HttpError(400, error.message);
  throw new HttpError(503, `the store cannot answer now: ${messageOf(error)}`);
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new HttpError(400, 'the eventUUID is not percent-encoded properly');
  }
}

/** The parameters are the options of `event:search`, and the names of fields. */
function queryOf(parameters: URLSearchParams): EventQuery {
  const fields: Record<string, string> = {};
  const query: EventQuery = { fields };
  for (const [name, value] of parameters) {
    if (parameters.getAll(name).length > 1) throw new HttpError(400, `${name} is given more than once`);
    if (value === '') continue;
    if (name === 'text' || name === 'where' || name === 'cursor') query[name] = value;
    else if (name === 'since' || name === 'until') query[name] = restorePlus(value);
    else if (name === 'limit') query.limit = Number(value);
    else if (name === 'audit') query.audit = switchOf(value);
    else if (name === 'agent') fields.agentId = value;
    else if (isField(name)) fields[name] = value;
    else {
      const known = 'text, where, since, until, audit, limit, cursor, or a field such as severity or customInfo.KEY';
      throw new HttpError(400, `${name} is no search parameter; use ${known}`);
    }
  }
  return query;
}

/** The `+` of a time zone arrives as a blank unless the client encoded it. */
function restorePlus(time: string): string {
  return time.replace(/(T[\d:.]+) (\d\d:?\d\d)$/, '$1+$2');
}

function switchOf(value: string): boolean {
  if (!/^(true|false)$/i.test(value)) throw new HttpError(400, 'audit must be true or false');
  return value.toLowerCase() === 'true';
}

function isField(name: string): boolean {
  return (EVENT_FIELDS as readonly string[]).includes(name) || /^(logSource|customInfo)\../.test(name);
}
