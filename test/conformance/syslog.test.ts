import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { connect as connectTls } from 'node:tls';
import { promisify } from 'node:util';
import { constants, createInflate } from 'node:zlib';
import { tlsFiles } from '../support/certificates.ts';
import { makeHome } from '../support/home.ts';
import { lumberjackServer, serve } from '../syslog/peers.ts';
import { relpSender, relpServer } from '../syslog/relp-peers.ts';
import { connection, lineSender, lumberjackSender } from './peers.ts';
import { inputConforms, outputConforms } from './suite.ts';

const TLS = tlsFiles();
const saved = (name) => makeHome(TLS).path(`tls/${name}`);
const linesOf = (input) => createInterface({ input }).on('error', () => {});

describe('the conformance of syslog.input', () => {
  const input = (proto) => ({ cfg: 'syslog.input-test', settings: ({ port }) => ({ port, proto }) });

  inputConforms('over TCP', {
    ...input('tcp'),
    acknowledges: false,
    connect: async (bench) => lineSender(await connection(bench)),
  });

  inputConforms('over TLS', {
    cfg: 'syslog.input-test',
    settings: ({ port }) => ({ port, 'ssl.cert': saved('server.pem'), 'ssl.key': saved('server.key') }),
    acknowledges: false,
    connect: async (bench) => lineSender(await connection(bench, connectTls, { ca: TLS['tls/ca.pem'] })),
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

  inputConforms('over RELP', { ...input('relp'), connect: async (bench) => relpSender(await connection(bench)) });

  inputConforms('over Lumberjack', { ...input('lumberjack'), connect: lumberjackSender });
});

describe('the conformance of syslog.output', () => {
  const output = (proto, more = () => ({})) => ({
    cfg: 'syslog.output-test',
    settings: ({ port }) => ({ host: '127.0.0.1', port, proto, connect_retry_interval_ms: 50, ...more() }),
  });

  outputConforms('over TCP', {
    ...output('tcp'),
    acknowledges: false,
    async destination(_, arrived) {
      return (await serve((socket) => linesOf(socket).on('line', arrived))).port;
    },
  });

  outputConforms('over TLS', {
    ...output('tcp', () => ({ ssl: true, 'ssl.ca': saved('ca.pem') })),
    acknowledges: false,
    async destination(_, arrived) {
      const tls = { cert: TLS['tls/server.pem'], key: TLS['tls/server.key'] };
      return (await serve((socket) => linesOf(socket).on('line', arrived), { tls })).port;
    },
  });

  outputConforms('over zlib', {
    ...output('tcp', () => ({ compression: true })),
    acknowledges: false,
    async destination(_, arrived) {
      return (
        await serve((socket) =>
          linesOf(socket.pipe(createInflate({ finishFlush: constants.Z_SYNC_FLUSH }))).on('line', arrived),
        )
      ).port;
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

  outputConforms('over RELP', {
    ...output('relp', () => ({ 'max.message': '128k' })),
    destination: async (_, arrived) => (await relpServer((text, answer) => (arrived(text), answer()))).port,
  });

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
