import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { afterTest } from './cleanup.ts';

const PORTS_PER_WORKER = 2750;
const FIRST_PORT = 10_000 + (Number(process.env.MOCHA_WORKER_ID ?? process.pid) % 8) * PORTS_PER_WORKER;
let portsTried = Math.floor(Math.random() * PORTS_PER_WORKER);

/**
 * A loopback port that is free now, and stays free: each of mocha's workers has its own range, and all lie below the
 * one that outgoing connections draw from.
 */
export async function freePort() {
  for (;;) {
    const port = FIRST_PORT + (portsTried++ % PORTS_PER_WORKER);
    const server = createServer().listen(port, '127.0.0.1');
    const free = await once(server, 'listening').then(
      () => true,
      () => false,
    );
    await new Promise((resolve) => server.close(resolve));
    if (free) return port;
  }
}

/** A TCP server that gathers the lines it receives. It is closed after the test. */
export async function lineSink(port?: number) {
  port ??= await freePort();
  const lines: string[] = [];
  const sockets = new Set<import('node:net').Socket>();
  const server = createServer((socket) => {
    sockets.add(socket.on('error', () => {}));
    createInterface({ input: socket, crlfDelay: Infinity })
      .on('line', (line) => lines.push(line))
      .on('error', () => {});
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const close = () => {
    for (const socket of sockets) socket.destroy();
    return new Promise((resolve) => server.close(resolve));
  };
  afterTest(close);
  return { port, lines, sockets, close, records: () => lines.map((line) => JSON.parse(line)) };
}

/** A TCP connection that is destroyed after the test. */
export async function connectTo(port) {
  const socket = connect(port, '127.0.0.1');
  afterTest(() => socket.destroy());
  await once(socket, 'connect');
  return socket.on('error', () => {});
}
