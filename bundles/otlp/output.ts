import type { Connector, Context } from 'keelson';
import type { HttpReply } from 'keelson/net';
import type { OtlpOutputSettings } from './settings.js';
import { CONTENT_TYPES, encodingOf, type LogsResponse, type Status } from './messages.js';
import { protobufType } from './protobuf.js';
import { encodeRows, requestOf } from './requests.js';
import { integerIn } from './values.js';

/** The specification forbids sending again after any other error. */
const RETRIED = new Set([429, 502, 503, 504]);

export function otlpConnector(ctx: Context<OtlpOutputSettings>): Connector {
  const { encoding, url } = ctx.config;
  const path = URL.canParse(url) && new URL(url).pathname === '/' ? '/v1/logs' : undefined;
  return {
    encode: (batch, out, rowEnds) => encodeRows(encoding, batch, out, rowEnds),
    request: (rows) => ({ path, body: requestOf(encoding, rows), type: CONTENT_TYPES[encoding] }),
    verdict(reply, rows, { warn }) {
      const { status, outline } = reply;
      if (RETRIED.has(status) || (status >= 300 && status < 400)) return { retry: outline };
      if (status >= 400) return status === 413 ? { split: refusalIn(reply) } : { refused: refusalIn(reply) };
      if (reply.isWebPage) return { retry: `${outline} with a web page; check the URL` };

      // A partial success must not be sent again, and does not say which records it means. So all of them are kept.
      const { rejected, message } = partialSuccessIn(reply);
      const news = `${outline} and rejected ${Math.min(rejected, rows.length)} of ${rows.length} records`;
      const doubt = rejected < rows.length ? ' without saying which, so a replay repeats the others' : '';
      if (rejected > 0) return { refused: `${news}${doubt}${message && `: ${message}`}` };
      if (message) warn(`${outline} with a warning`, message);
      return 'delivered';
    },
  };
}

/** The status has said that the request was taken, so a body that cannot be read changes nothing. */
function partialSuccessIn({ type, body }: HttpReply): { rejected: number; message: string } {
  try {
    const response: unknown =
      encodingOf(type) === 'json' ? JSON.parse(body.toString()) : protobufType('LogsResponse').decode(body);
    const { rejectedLogRecords, errorMessage } = (response as LogsResponse).partialSuccess ?? {};
    return { rejected: Math.max(Number(integerIn(rejectedLogRecords, 'count')), 0), message: oneLine(errorMessage) };
  } catch {
    return { rejected: 0, message: '' };
  }
}

function refusalIn({ type, body, summary }: HttpReply): string {
  try {
    const said = encodingOf(type) === 'protobuf' && oneLine((protobufType('Status').decode(body) as Status).message);
    return said ? `${summary}: ${said}` : summary;
  } catch {
    return summary;
  }
}

function oneLine(message = ''): string {
  return message.replace(/[\s\p{C}]+/gu, ' ');
}
