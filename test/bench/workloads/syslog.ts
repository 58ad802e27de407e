// The relay again, with one side of it changed: TLS, compression, UDP, RFC 3164, RELP, Lumberjack, or many slow senders.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { PassThrough } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { connect as connectTls, createServer as createTlsServer } from 'node:tls';
import { constants, createInflate, deflateSync } from 'node:zlib';
import { kernelDrops } from '#bundles/syslog/input/kernel-drops.js';
import { tlsFiles } from '../../support/certificates.ts';
import { afterTest } from '../../support/cleanup.ts';
import { makeHome } from '../../support/home.ts';
import { connectTo, freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';
import { frame } from '../../syslog/peers.ts';
import { RELP_OPEN, relpFrame } from '../../syslog/relp-peers.ts';
import { RSYSLOG_TEMPLATES } from '../pipelines.ts';
import { startClock, startKeelson, startRsyslog } from '../programs.ts';
import { checkRfc5424, eventAt, rfc5424, syslogBytes } from '../syslog-lines.ts';
import { checkEachOnce, receiver } from '../traffic.ts';

/** What a datagram of ours takes of the kernel's buffer, at most. */
const DATAGRAM_COST = 1024;
const BEATS_WINDOW = 2048;

let certificates;
const pem = () => (certificates ??= tlsFiles());
const each = (count, make) => Array.from({ length: count }, (_, number) => make(number));
const lineAt = (number) => Buffer.from(`${rfc5424(eventAt(number))}\n`);

/** A sender connects to the port, and returns what sends all the records once the clock runs. */
const overTcp = async (port, bytes) => {
  const socket = await until(() => connectTo(port), 'the program to listen');
  return () => socket.resume().write(bytes);
};

async function overTls(port, bytes) {
  const plain = await until(() => connectTo(port), 'the program to listen');
  const socket = connectTls({ socket: plain, host: '127.0.0.1', ca: pem()['tls/ca.pem'] }).on('error', () => {});
  await once(socket, 'secureConnect');
  return async () => {
    for (let at = 0; at < bytes.length; at += 2 ** 18) {
      if (!socket.write(bytes.subarray(at, at + 2 ** 18))) await once(socket, 'drain');
    }
  };
}

/** It sends no faster than lines come out, so this is the highest rate without loss. */
async function overUdp(port, lines, out) {
  const socket = createSocket('udp4');
  afterTest(() => void socket.close());
  await until(async () => (await kernelDrops({ address: '127.0.0.1', port })) !== undefined, 'the program to listen');
  socket.connect(port, '127.0.0.1');
  await once(socket, 'connect');
  const inFlight = Math.min(Number(readFileSync('/proc/sys/net/core/rmem_max')) / DATAGRAM_COST, 2048) | 0;
  return async () => {
    for (let sent = 0; sent < lines.length; await nextTurn()) {
      const allowed = Math.min(out.counted() + inFlight, lines.length);
      while (sent < allowed) socket.send(lines[sent++]);
    }
  };
}

/** One line in each packet, from each connection in turn. */
async function overManyConnections(port, lines, out) {
  const sockets = [await until(() => connectTo(port), 'the program to listen')];
  while (sockets.length < 1000) sockets.push(await connectTo(port));
  for (const socket of sockets) socket.setNoDelay(true);
  return async () => {
    for (let sent = 0; sent < lines.length; await nextTurn()) {
      const allowed = Math.min(out.counted() + sockets.length, lines.length);
      for (; sent < allowed; sent++) sockets[sent % sockets.length].write(lines[sent]);
    }
  };
}

/** Keeps up to `window` frames unanswered. rsyslog's own default is 128. */
const overRelp = (window) => async (port, frames) => {
  const socket = (await until(() => connectTo(port), 'the program to listen')).setNoDelay(true);
  socket.write(RELP_OPEN);
  await once(socket, 'data');
  let [sent, answered] = [0, 0];
  const sendMore = () => {
    const allowed = Math.min(answered + window, frames.length);
    if (allowed > sent) socket.write(Buffer.concat(frames.slice(sent, (sent = allowed))));
  };
  socket.on('data', (answers) => {
    for (let at = answers.indexOf(10); at >= 0; at = answers.indexOf(10, at + 1)) answered++;
    sendMore();
  });
  return sendMore;
};

/** Answers every frame at once, and hands on its message as a line. */
function relpReceiver(onLines) {
  return createServer({ noDelay: true }, (socket) => {
    const lines = new PassThrough().on('close', () => socket.destroy());
    onLines(lines);
    let rest = '';
    socket.on('error', () => {});
    socket.setEncoding('latin1').on('data', (text) => {
      const head = /(\d+) (\w+) (\d+) /y;
      let [answers, messages, at] = ['', '', 0];
      rest += text;
      for (let found; (found = head.exec(rest)); head.lastIndex = at) {
        const end = head.lastIndex + Number(found[3]);
        if (end >= rest.length) break;
        const isOpening = found[2] === 'open';
        answers += `${found[1]} rsp ${isOpening ? '37 200 OK\nrelp_version=0\ncommands=syslog' : '6 200 OK'}\n`;
        if (!isOpening) messages += rest.slice(head.lastIndex, rest[end - 1] === '\n' ? end : end + 1);
        at = end + 1;
      }
      rest = rest.slice(at);
      socket.write(answers);
      lines.write(messages, 'latin1');
    });
  });
}

function rfc3164({ priority, time, host, app, pid, message }) {
  const [, day, month, , clock] = new Date(time).toUTCString().split(' ');
  return `<${priority}>${month} ${day.replace(/^0/, ' ')} ${clock} ${host} ${app}[${pid}]: ${message}\n`;
}

/** What Filebeat adds to each line of a file. */
const filebeatFields = (number) => ({
  '@metadata': { beat: 'filebeat', type: '_doc', version: '8.13.0' },
  agent: { id: '0b5a1c52-8f0e-4a51-9d6e-3c7f2b9e4a10', name: 'web-1', type: 'filebeat', version: '8.13.0' },
  ecs: { version: '8.0.0' },
  input: { type: 'filestream' },
  log: { offset: 200 * number, file: { path: '/var/log/app/app.log' } },
});

function beatsWindows(records, more: Function = () => ({})) {
  const beat = (number) => {
    const { time, host, app, pid, message } = eventAt(number);
    const source = { host: { name: host }, service: { name: app }, process: { pid: Number(pid) } };
    return frame.json(1 + (number % BEATS_WINDOW), {
      '@timestamp': new Date(time),
      ...source,
      message,
      ...more(number),
    });
  };
  const window = (index) => {
    const size = Math.min(BEATS_WINDOW, records - index * BEATS_WINDOW);
    return [frame.of('2W', size), frame.compressed(each(size, (row) => beat(index * BEATS_WINDOW + row)))];
  };
  return Buffer.concat(each(Math.ceil(records / BEATS_WINDOW), window).flat());
}

const TLS_DRIVER = 'StreamDriver.Name="gtls" StreamDriver.Mode="1" StreamDriver.AuthMode="anon"';
const imptcp = (port, more = '') =>
  `module(load="imptcp" threads="1") input(type="imptcp" address="127.0.0.1" port="${port}" ${more})`;

function rsyslogRelay(inPort, outPort, { input = imptcp, action = '', module = '' }) {
  const home = makeHome(pem());
  const global = Object.entries({ CAFile: 'ca.pem', CertFile: 'server.pem', KeyFile: 'server.key' })
    .map(([key, file]) => `defaultNetstreamDriver${key}="${home.path(`tls/${file}`)}"`)
    .join(' ');
  const type = module ? `module(load="${module}") action(type="${module}"` : 'action(type="omfwd" protocol="tcp"';
  const forward = `${type} target="127.0.0.1" port="${outPort}" template="rfc5424" ${action})`;
  return startRsyslog(`${input(inPort)} ${RSYSLOG_TEMPLATES} ${forward}`, { global });
}

async function keelsonRelay(inPort, outPort, { input = {}, output = {} }) {
  return startKeelson({
    ...pem(),
    'etc/syslog.input-in.cfg': { port: inPort, to: 'out', ...input },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: outPort, format: 'rfc5424', ...output },
  });
}

/** Two containers with Lumberjack between them. The figures of CPU and memory are the sender's. */
async function keelsonPair(inPort, outPort) {
  const port = await freePort();
  await keelsonRelay(port, outPort, { input: { proto: 'lumberjack' } });
  return keelsonRelay(inPort, port, { output: { proto: 'lumberjack', format: 'json' } });
}

function workload(name, shape) {
  const { records, prepare = syslogBytes, sender = overTcp, serve, check = checkRfc5424, ratio = 2 } = shape;
  const program = (start, settings) => async (trial) => {
    const [port, out] = [await freePort(), await receiver(trial.records, serve)];
    const { pid } = await start(port, out.port, settings);
    const send = await sender(port, trial.prepared, out);
    const stopClock = startClock(pid);
    void send();
    const result = stopClock(await out.done);
    checkEachOnce(out.lines(), trial.records, check);
    return result;
  };
  const keelson = program(shape.start ?? keelsonRelay, shape.keelson ?? {});
  if (!shape.rsyslog) return { name, records, prepare, programs: { keelson } };
  const programs = { keelson, rsyslog: program(rsyslogRelay, shape.rsyslog) };
  return { name, records, prepare, programs, target: { peer: 'rsyslog', ratio } };
}

const RELP_IN = {
  records: 500_000,
  prepare: (records) => each(records, (number) => relpFrame(number + 2, 'syslog', rfc5424(eventAt(number)))),
  keelson: { input: { proto: 'relp' } },
  rsyslog: { input: (port) => `module(load="imrelp") input(type="imrelp" address="127.0.0.1" port="${port}")` },
};

export default [
  workload('tls-in', {
    sender: overTls,
    keelson: { input: { 'ssl.cert': 'tls/server.pem', 'ssl.key': 'tls/server.key' } },
    rsyslog: {
      input: (port) => `module(load="imtcp" ${TLS_DRIVER}) input(type="imtcp" address="127.0.0.1" port="${port}")`,
    },
  }),
  workload('tls-out', {
    serve: (onSocket) => createTlsServer({ cert: pem()['tls/server.pem'], key: pem()['tls/server.key'] }, onSocket),
    keelson: { output: { 'ssl.ca': 'tls/ca.pem', framing: 'newline' } },
    rsyslog: { action: 'StreamDriver="gtls" StreamDriverMode="1" StreamDriverAuthMode="x509/certvalid"' },
  }),
  workload('compression-in', {
    prepare: (records) => deflateSync(syslogBytes(records), { level: 1, finishFlush: constants.Z_SYNC_FLUSH }),
    keelson: { input: { compression: true } },
    rsyslog: { input: (port) => imptcp(port, 'compression.mode="stream:always"') },
  }),
  workload('compression-out', {
    serve: (onLines) =>
      createServer((socket) => onLines(socket.on('error', () => {}).pipe(createInflate({ chunkSize: 2 ** 18 })))),
    keelson: { output: { compression: true } },
    rsyslog: { action: 'compression.mode="stream:always" zipLevel="1"' },
  }),
  workload('rfc3164', {
    prepare: (records) => syslogBytes(records, rfc3164),
    // The lines have no year, and rsyslog keeps the space after the tag.
    check: (line) => checkRfc5424(line.replace(' - -  #', ' - - #'), ['time']),
    rsyslog: {},
  }),
  workload('udp', {
    records: 300_000,
    prepare: (records) => each(records, lineAt),
    ratio: 1.25,
    sender: overUdp,
    keelson: { input: { proto: 'udp' } },
    rsyslog: {
      input: (port) =>
        `module(load="imudp" batchSize="128") input(type="imudp" address="127.0.0.1" port="${port}" rcvBufSize="8m")`,
    },
  }),
  workload('slow-senders', {
    records: 200_000,
    prepare: (records) => each(records, lineAt),
    ratio: 1.25,
    sender: overManyConnections,
    rsyslog: { input: (port) => imptcp(port, 'socketBacklog="4096"') },
  }),
  workload('relp-in', { ...RELP_IN, sender: overRelp(128) }),
  workload('relp-in-wide', { ...RELP_IN, sender: overRelp(4096) }),
  workload('relp-out', {
    records: 500_000,
    serve: relpReceiver,
    keelson: { output: { proto: 'relp' } },
    rsyslog: { module: 'omrelp', action: 'windowSize="4096"' },
  }),
  workload('lumberjack-in', {
    prepare: beatsWindows,
    check: (line) => checkRfc5424(line, ['priority']),
    keelson: { input: { proto: 'lumberjack' } },
  }),
  workload('filebeat-in', {
    records: 500_000,
    prepare: (records) => beatsWindows(records, filebeatFields),
    check: (line) => checkRfc5424(line, ['priority']),
    keelson: { input: { proto: 'lumberjack' } },
  }),
  workload('lumberjack-hop', { start: keelsonPair }),
];
