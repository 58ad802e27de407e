import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { lumberjackServer, serve } from '../syslog/peers.ts';
import { connection, lineSender, lumberjackSender } from './peers.ts';
import { inputConforms, outputConforms } from './suite.ts';

describe('the conformance of syslog.input', () => {
  const input = (proto) => ({ cfg: 'syslog.input-test', settings: ({ port }) => ({ port, proto }) });

  inputConforms('over TCP', {
    ...input('tcp'),
    acknowledges: false,
    connect: async (bench) => lineSender(await connection(bench)),
  });

  inputConforms('over UDP', {
    ...input('udp'),
    acknowledges: false,
    slowsSenders: false,
    connect({ port, signal }) {
      const socket = createSocket({ type: 'udp4', signal });
      const send = promisify(socket.send).bind(socket);
      return (messages) => Promise.all(messages.map((message) => send(message, port, '127.0.0.1')));
    },
  });

  inputConforms('over Lumberjack', { ...input('lumberjack'), connect: lumberjackSender });
});

describe('the conformance of syslog.output', () => {
  const output = (proto) => ({
    cfg: 'syslog.output-test',
    settings: ({ port }) => ({ host: '127.0.0.1', port, proto, connect_retry_interval_ms: 50 }),
  });

  outputConforms('over TCP', {
    ...output('tcp'),
    acknowledges: false,
    async destination(_, arrived) {
      const read = (input) => createInterface({ input }).on('error', () => {});
      return (await serve((socket) => read(socket).on('line', arrived))).port;
    },
  });

  outputConforms(
    'over UDP',
    {
      ...output('udp'),
      acknowledges: false,
      async destination({ port, signal }, arrived) {
        const socket = createSocket({ type: 'udp4', signal }, (bytes) => arrived(String(bytes)));
        await once(socket.bind(port, '127.0.0.1'), 'listening');
      },
    },
    ['reload', 'acknowledgement', 'stop'],
  );

  outputConforms('over Lumberjack', {
    ...output('lumberjack'),
    async destination(_, arrived) {
      const server = await lumberjackServer((window, ack) => {
        arrived(JSON.stringify(window));
        ack(window.length);
      });
      return server.port;
    },
  });
});
