import type { Connector } from 'keelson';
import { Template, type TemplatePlace } from 'keelson/event';
import { writeJsonRows } from 'keelson/records';
import type { HttpOutputSettings } from './settings.js';

/** With a line for each event, a server's error names it, and its decoder has no long line to count columns in. */
const SEPARATOR = ',\n';

const PLACES: [type: RegExp, TemplatePlace][] = [
  [/json/i, 'json'],
  [/(xml|html)$/i, 'xml'],
  [/urlencoded$/i, 'url'],
];

export function jsonArrays(type = 'application/json'): Connector {
  return {
    encode: (batch, out, rowEnds) => writeJsonRows(batch, out, SEPARATOR, rowEnds),
    request(rows) {
      const body = rows.joined('[');
      body.write(']', body.length - SEPARATOR.length);
      return { body, type };
    },
  };
}

/** The content type of a `body`, and with it how the records' text is escaped there. */
export function formOfBody(body: string, given: string | undefined): { type: string; place: TemplatePlace } {
  const type = given ?? (/^[\s[{]+["“]/.test(body) ? 'application/json' : 'text/plain; charset=utf-8');
  return { type, place: PLACES.find(([pattern]) => pattern.test(type.split(';')[0].trim()))?.[1] ?? 'value' };
}

function templateConnector(body: string, given: string | undefined): Connector {
  const { type, place } = formOfBody(body, given);
  const template = new Template(body, place);
  return {
    encode: (batch, out, rowEnds) => template.write(batch, out, rowEnds),
    maxRows: 1,
    request: (rows) => ({ body: rows.joined(), type }),
  };
}

export function outputConnector({ body, framing, 'content.type': type }: HttpOutputSettings): Connector {
  if (body !== undefined) return templateConnector(body, type);
  if (framing === 'array') return jsonArrays(type);
  return { request: (rows) => ({ body: rows.joined(), type: type ?? 'application/x-ndjson' }) };
}
