// Containers with one syslog input or output, and the peers that they talk to.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { deflateSync, inflateSync } from 'node:zlib';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

export const numbered = (count, first = 0) => Array.from({ length: count }, (_, index) => `m${first + index}`);
export const events = (texts) => texts.map((logMessage) => ({ logMessage }));

async function startWith(file, settings, files) {
  const home = makeHome({ ...files, [file]: settings });
  const running = await startContainer(home);
  const edit = (changes) => {
    home.write(file, { ...settings, ...changes });
    return running.refresh();
  };
  const metric = (name, labels = {}) =>
    running.admin
      .meters()
      .filter((meter) => meter.name === `keelson_${name}`)
      .filter((meter) => Object.entries(labels).every(([key, value]) => meter.labels[key] === value))
      .reduce((sum, meter) => sum + (meter.value ?? meter.read()), 0);
  return { ...running, home, edit, metric };
}

/** An input that sends to the route `sink`. Without `collect`, nobody has deployed that yet. */
export async function startInput(settings = {}, { files = {}, collect = true } = {}) {
  const port = await freePort();
  const running = await startWith('etc/syslog.input-in.cfg', { port, to: 'sink', ...settings }, files);
  const records = collect ? running.collect('sink') : [];
  const texts = () => records.map(({ logMessage }) => logMessage);
  const received = (count) => until(() => records.length >= count && texts(), `${count} records`);
  return { ...running, port, records, texts, received };
}

/** An output named `out` that sends `logMessage`, with no buffer, so that `put` resolves on delivery. */
export async function startOutput(settings, files = {}) {
  const usual = { fields: 'logMessage', buffer: 'none', connect_retry_interval_ms: 20 };
  const running = await startWith('etc/syslog.output-out.cfg', { ...usual, ...settings }, files);
  const status = () => {
    let rows;
    void running.admin.command('syslog:status').run({ args: ['out'], table: (all) => (rows = all) });
    return rows;
  };
  const states = (...expected) =>
    until(() => String(status().map(({ state }) => state)) === String(expected), `the states ${String(expected)}`);
  return { ...running, status, states, put: (texts) => running.send('out', events(texts)) };
}

export const at = (...servers) => servers.map(({ port }) => `127.0.0.1:${port}`).join(', ');

/** A TCP or TLS server. It is closed after the test. */
export async function serve(onSocket, { port, tls }: { port?: number; tls?: object } = {}) {
  port ||= await freePort();
  const sockets = [];
  const accept = (socket) => {
    sockets.push(socket.on('error', () => {}));
    onSocket(socket);
  };
  const server = tls ? createTlsServer(tls, accept) : createServer(accept);
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  afterTest(close);
  return { port, sockets, close };
}

export async function udpSocket(port = 0) {
  const socket = createSocket('udp4');
  afterTest(() => void socket.close());
  await once(socket.bind(port, '127.0.0.1'), 'listening');
  const texts = [];
  socket.on('message', (bytes) => texts.push(String(bytes)));
  const send = (text, to) => new Promise((resolve) => socket.send(text, to, '127.0.0.1', resolve));
  return { port: socket.address().port, texts, send };
}

const uint32 = (number) => Buffer.from(number.toString(16).padStart(8, '0'), 'hex');
const sized = (text) => Buffer.concat([uint32(Buffer.from(text).length), Buffer.from(text)]);

/** Lumberjack frames. */
export const frame = {
  of: (head, number) => Buffer.concat([Buffer.from(head), uint32(number)]),
  json: (sequence, event) =>
    Buffer.concat([frame.of('2J', sequence), sized(typeof event === 'string' ? event : JSON.stringify(event))]),
  pairs: (sequence, event) =>
    Buffer.concat([
      frame.of('1D', sequence),
      uint32(Object.keys(event).length),
      ...Object.entries(event).flat().map(sized),
    ]),
  compressed: (frames, version = 2) =>
    Buffer.concat([Buffer.from(`${version}C`), sized(deflateSync(Buffer.concat(frames)))]),
  window: (all) =>
    Buffer.concat([frame.of('2W', all.length), ...all.map((event, index) => frame.json(index + 1, event))]),
};

/** A Lumberjack v2 server. `onWindow(events, ack, socket)` decides what to acknowledge. */
export function lumberjackServer(onWindow, options = {}) {
  return serve((socket) => {
    const window = [];
    let [rest, size] = [Buffer.alloc(0), 0];
    const ack = (sequence) => socket.write(frame.of('2A', sequence));
    const read = (bytes) => {
      while (bytes.length >= 6 && !socket.destroyed) {
        const [type, first] = [bytes.toString('latin1', 0, 2), bytes.readUInt32BE(2)];
        const end = { '2W': 6, '2C': 6 + first, '2J': 10 + (bytes.length < 10 ? 0 : bytes.readUInt32BE(6)) }[type];
        if (end > bytes.length) break;
        if (type === '2W') size = first;
        else if (type === '2C') read(inflateSync(bytes.subarray(6, end)));
        else if (window.push(JSON.parse(bytes.toString('utf8', 10, end))) !== first) throw new Error('misnumbered');
        if (window.length === size) onWindow(window.splice(0), ack, socket);
        bytes = bytes.subarray(end);
      }
      return bytes;
    };
    socket.on('data', (chunk) => (rest = read(Buffer.concat([rest, chunk]))));
  }, options);
}
