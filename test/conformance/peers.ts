// The senders and destinations of the shipped inputs and outputs. None shares code with the product.
import { once } from 'node:events';
import { Agent, createServer as createHttpServer, request } from 'node:http';
import { connect } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { frame } from '../syslog/peers.ts';

export const lines = (messages) => messages.map((message) => `${message}\n`).join('');
export const events = (messages) => messages.map((logMessage) => ({ logMessage }));

export async function connection({ port, signal }, open = connect, options = {}) {
  const socket = open({ port, host: '127.0.0.1', signal, noDelay: true, ...options }).on('error', () => {});
  await once(socket, 'connect');
  return socket;
}

export function lineSender(socket) {
  const write = promisify(socket.write).bind(socket);
  return (messages) => write(lines(messages));
}

/** Sends one window at a time. */
export async function lumberjackSender(bench) {
  const socket = await connection(bench);
  const replies = socket[Symbol.asyncIterator]();
  const sendWindow = async (messages) => {
    socket.write(frame.window(events(messages)));
    for (let reply = Buffer.alloc(6); reply.readUInt32BE(reply.length - 4) !== messages.length;) {
      reply = (await replies.next()).value;
    }
  };
  let last = Promise.resolve();
  return (messages) => (last = last.then(() => sendWindow(messages)));
}

export function poster(path, bodyOf = events) {
  return ({ port, signal }) => {
    const agent = new Agent({ keepAlive: true });
    signal.addEventListener('abort', () => agent.destroy());
    return async function post(messages) {
      const headers = { 'content-type': 'application/json' };
      const sent = request({ port, host: '127.0.0.1', path, method: 'POST', headers, agent });
      const [response] = await once(sent.on('error', () => {}).end(JSON.stringify(bodyOf(messages))), 'response');
      const answer = await text(response);
      // On a slow machine the OTLP endpoint asks for a repeat, which must add nothing.
      if (/is busy|are waiting/.test(answer)) return delay(200).then(() => post(messages));
      if (response.statusCode >= 300) throw new Error(`${response.statusCode} ${answer}`);
    };
  };
}

export function httpDestination(status) {
  return async ({ signal }, arrived) => {
    const server = createHttpServer((incoming, response) => {
      const take = (body) => {
        arrived(body);
        response.writeHead(status).end();
      };
      text(incoming).then(take, () => {});
    });
    await once(server.listen({ port: 0, host: '127.0.0.1', signal }), 'listening');
    return server.address().port;
  };
}
