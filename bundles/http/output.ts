import { writeJsonRows, type Connector } from 'keelson';
import type { HttpOutputSettings } from './settings.js';

/** With a line for each event, a server's error names it, and its decoder has no long line to count columns in. */
const SEPARATOR = ',\n';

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

export function jsonConnector({ framing, 'content.type': type }: HttpOutputSettings): Connector {
  if (framing === 'array') return jsonArrays(type);
  return { request: (rows) => ({ body: rows.joined(), type: type ?? 'application/x-ndjson' }) };
}
