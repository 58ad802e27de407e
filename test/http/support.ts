import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { request as requestTls } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { afterTest } from '../support/cleanup.ts';
import { freePort } from '../support/network.ts';

/** One request on a connection of its own. Unlike `fetch`, it sends any header. A `body` makes it a POST. */
export async function call(url, { body, ...options } = {}) {
  const send = url.startsWith('https') ? requestTls : request;
  const sent = send(url, { method: body === undefined ? 'GET' : 'POST', agent: false, ...options });
  afterTest(() => sent.destroy());
  sent.setHeader('connection', 'keep-alive');
  const [response] = await once(
    sent.end(typeof body === 'object' && !body.byteLength ? JSON.stringify(body) : body),
    'response',
  );
  const text = String(await buffer(response));
  const isJson = response.headers['content-type'] === 'application/json';
  return { status: response.statusCode, headers: response.headers, text, json: isJson && JSON.parse(text) };
}

/** A server whose `answer(received)` gives `[status, headers?, text?]`. `requests` lists what it has received. */
export async function fakeServer(answer: Function = () => [204]) {
  const requests = [];
  const server = createServer((incoming, response) => {
    const serve = async (body) => {
      const received = { url: incoming.url, headers: incoming.headers, body, at: performance.now() };
      requests.push(received);
      const [status, headers, text] = await answer(received);
      response.writeHead((received.status = status), headers).end(text);
    };
    buffer(incoming).then(serve, () => {});
  });
  const port = await freePort();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  afterTest(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${port}`, requests };
}

/** Records whose values JSON does not carry unchanged unless both ends take care. */
export const AWKWARD_RECORDS = [
  { logMessage: 'quote " backslash \\ NUL \0 line\r\nbreak é 😀 \u2028', auditSequenceNo: 1, audit: true },
  { logMessage: 'lone \ud800 surrogate', customInfo: { id: 2n ** 63n - 1n, small: 1e-7, none: null, '': '' } },
  {
    logTimestamp: '2013-11-13T09:13:58.126456Z',
    logSource: { 'host.name': 'a' },
    customInfo: { deep: { list: [[], {}] } },
  },
];
