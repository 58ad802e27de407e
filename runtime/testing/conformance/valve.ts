import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import type { Bench, Destination } from './subject.js';

/** Passes the connections to `bench.port` on to a server, and makes that server seem to stall or to fail. */
export async function openValve({ port, signal }: Bench, serverPort: number): Promise<Destination> {
  const links = new Map<Socket, Socket>();
  let stalled = false;
  const cut = () => {
    server.close();
    for (const [near, far] of links) {
      near.destroy();
      far.destroy();
    }
    links.clear();
  };
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
    const far = connect({ port: serverPort, host: '127.0.0.1', allowHalfOpen: true, noDelay: true });
    links.set(near, far);
    near.on('error', () => far.end());
    far.on('error', () => near.destroy()).on('close', () => links.delete(near));
    far.pipe(near);
    if (!stalled) near.pipe(far);
  });
  const listen = () => once(server.listen(port, '127.0.0.1'), 'listening');
  await listen();
  signal.addEventListener('abort', cut);
  return {
    cut,
    stall() {
      stalled = true;
      for (const [near, far] of links) near.unpipe(far);
    },
    async resume() {
      stalled = false;
      for (const [near, far] of links) near.pipe(far);
      if (!server.listening) await listen();
    },
  };
}
