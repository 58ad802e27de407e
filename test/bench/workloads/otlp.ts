import { protobufType } from '#bundles/otlp/protobuf.js';
import { call, fakeServer } from '../../http/support.ts';
import { grpcClient } from '../../otlp/grpc-client.ts';
import { attributes, text } from '../../otlp/support.ts';
import { afterTest } from '../../support/cleanup.ts';
import { connectTo, freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';
import { collectorSyslogReceiver, keelsonFiles } from '../pipelines.ts';
import { startClock, startCollector, startKeelson } from '../programs.ts';
import { eventAt, syslogBytes } from '../syslog-lines.ts';
import { checkEachOnce, receiver } from '../traffic.ts';

/** What an SDK sends at once by default. */
const RECORDS_EACH = 512;
const REQUEST = protobufType('LogsRequest');
const overHttp = (type) => (port) => (body) =>
  call(`http://127.0.0.1:${port}/v1/logs`, { body, headers: { 'content-type': type } });

function overGrpc(port) {
  const { send, close } = grpcClient(port);
  afterTest(close);
  return send;
}

const ENCODINGS = {
  protobuf: {
    connect: overHttp('application/x-protobuf'),
    encode: (request) => REQUEST.encode(REQUEST.fromObject(request)).finish(),
  },
  json: { connect: overHttp('application/json'), encode: (request) => Buffer.from(JSON.stringify(request)) },
};

function requestsOf(records, encode) {
  const resource = { attributes: attributes({ 'service.name': text('shop'), 'host.name': text('web-1') }) };
  return Array.from({ length: Math.ceil(records / RECORDS_EACH) }, (_, index) => {
    const first = index * RECORDS_EACH;
    const logRecords = Array.from({ length: Math.min(RECORDS_EACH, records - first) }, (_, row) => {
      const { time, message, app } = eventAt(first + row);
      return {
        timeUnixNano: `${time}000123`,
        observedTimeUnixNano: `${time}000456`,
        severityNumber: 9,
        body: text(message),
        attributes: attributes({ number: { intValue: String(first + row) }, module: text(app) }),
      };
    });
    return encode({ resourceLogs: [{ resource, scopeLogs: [{ scope: { name: 'cart' }, logRecords }] }] });
  });
}

/** OTLP over four connections, the agent, JSON lines out over TCP. */
function receiving(name, { pid = 'http.input', connect, encode }) {
  const keelson = async ({ records, prepared }) => {
    const [port, out] = [await freePort(), await receiver(records)];
    const { 'etc/syslog.input-in.cfg': _, ...files } = keelsonFiles(0, out.port, { json: true });
    const stopClock = startClock((await startKeelson({ ...files, [`etc/${pid}-in.cfg`]: { port } })).pid);
    const bodies = prepared.values();
    const client = async () => {
      const send = connect(port);
      for (const body of bodies) await send(body);
    };
    await Promise.all([...Array.from({ length: 4 }, client), out.done]);
    const result = stopClock();
    checkEachOnce(out.lines(), records, (line) => {
      const { customInfo, logMessage } = JSON.parse(line);
      if (logMessage !== eventAt(customInfo.number).message) throw new Error(`changed: ${line}`);
      return customInfo.number;
    });
    return result;
  };
  return { name, records: 300_000, prepare: (count) => requestsOf(count, encode), programs: { keelson } };
}

const postingWith = (pid) => (port, url) =>
  startKeelson({ 'etc/syslog.input-in.cfg': { port, to: 'out' }, [`etc/${pid}-out.cfg`]: { url } });

function collector(port, url) {
  const messageAsBody = { type: 'move', from: 'attributes.message', to: 'body' };
  // One consumer keeps the order, as Keelson does.
  const queue = { num_consumers: 1, block_on_overflow: true, batch: { min_size: 4096, flush_timeout: '50ms' } };
  return startCollector(collectorSyslogReceiver(port, [messageAsBody]), {
    otlp_http: { endpoint: url, compression: 'none', sending_queue: queue },
  });
}

/** Syslog in over TCP, and out in HTTP requests. `starts` starts each program, and `messagesIn` reads a request. */
function sending(name, starts, messagesIn) {
  const program =
    (start) =>
    async ({ records, prepared }) => {
      const last = eventAt(records - 1).message;
      const [port, server] = [await freePort(), await fakeServer()];
      const { pid } = await start(port, server.url);
      const socket = await until(() => connectTo(port), 'the program to listen');
      const stopClock = startClock(pid);
      socket.write(prepared);
      await until(
        () => server.requests.at(-1)?.body.subarray(-2000).includes(last.slice(0, 12)),
        'the last record',
        120_000,
        10,
      );
      const result = stopClock();
      let number = 0;
      for (const { body } of server.requests) {
        for (const message of messagesIn(body))
          if (message !== eventAt(number++).message) throw new Error(`changed: ${message}`);
      }
      if (number !== records) throw new Error(`only ${number} records arrived`);
      return result;
    };
  const programs = Object.fromEntries(Object.entries(starts).map(([peer, start]) => [peer, program(start)]));
  return { name, records: 300_000, prepare: syslogBytes, programs };
}

export default [
  receiving('otlp-in', ENCODINGS.protobuf),
  receiving('otlp-in-grpc', { ...ENCODINGS.protobuf, pid: 'otlp.input', connect: overGrpc }),
  receiving('otlp-in-json', ENCODINGS.json),
  sending('otlp-out', { keelson: postingWith('otlp.output'), otelcol: collector }, (body) =>
    REQUEST.decode(body).resourceLogs.flatMap(({ scopeLogs }) =>
      scopeLogs[0].logRecords.map((record) => record.body.stringValue),
    ),
  ),
  sending('http-out', { keelson: postingWith('http.output') }, (body) =>
    String(body)
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line).logMessage),
  ),
];
