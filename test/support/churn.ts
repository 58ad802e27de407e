// Reloads a masking bundle and edits cfg files, some of them broken, while numbered lines flow through one connection.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { afterTest } from './cleanup.ts';
import { makeHome } from './home.ts';
import { runKeelson } from './keelson.ts';
import { connectTo, freePort } from './network.ts';
import { until } from './waiting.ts';

const TICK_MS = 2;

const masking = (version) => `import { defineBundle } from 'keelson';
export default defineBundle({
  name: 'mask',
  start(ctx) {
    ctx.route('mask', (event) => {
      event.logMessage = event.logMessage.replace('SECRET', 'v${version}');
    });
  },
});`;

const BROKEN_BUNDLES = [
  masking(0).slice(0, -30),
  masking(0).replace('ctx.route', `throw new Error('broken'); ctx.route`),
  '',
];

/** Returns what went wrong, which should be nothing, and how long changes and stalls took, in milliseconds. */
export async function churn({ rate, rounds }) {
  const [port, outPort] = [await freePort(), await freePort()];
  const input = (category) => ({ port, via: 'mask', category });
  const agent = (agentid) => ({ agentid, 'agent.sender.destination.default': 'out' });
  const output = (round) => ({ host: '127.0.0.1', port: outPort, format: 'json', 'buffer.max': `${1000 + round}MB` });
  const seen = await receive(outPort);
  const home = makeHome({
    'deploy/mask.ts': masking(0),
    'etc/syslog.input-in.cfg': input('c0'),
    'etc/org.talend.eventlogging.agent.cfg': agent('a0'),
    'etc/syslog.output-out.cfg': output(0),
  });
  const running = await runKeelson(home);
  const sender = await sendSteadily(port, rate);
  await until(() => seen.count > rate / 2);
  seen.longestGap = 0;

  const times = { bundle: [], cfg: [] };
  const logged = (word) => running.output().split(word).length;
  const save = async (name, content, hasEffect, list = []) => {
    const began = performance.now();
    await home.writeInBackground(name, content);
    await until(hasEffect, `${name} to take effect`, 30_000, 5);
    list.push(performance.now() - began);
  };
  const saveLogged = (name, content, word) => {
    const before = logged(word);
    return save(name, content, () => logged(word) > before);
  };
  const shows = (text) => () => seen.last.includes(text);
  for (let round = 1; round <= rounds; round++) {
    if (round % 10 === 5) {
      await saveLogged('deploy/mask.ts', BROKEN_BUNDLES[round % 3], 'refused');
      await saveLogged(
        'etc/syslog.input-in.cfg',
        [{ port, vai: 'mask' }, { port: 'x', via: 'mask' }, ''][round % 3],
        'refused',
      );
      continue;
    }
    await save('deploy/mask.ts', masking(round), shows(` v${round} `), times.bundle);
    if (round % 3 === 0) await save('etc/syslog.input-in.cfg', input(`c${round}`), shows(`"c${round}"`), times.cfg);
    if (round % 3 === 1)
      await save('etc/org.talend.eventlogging.agent.cfg', agent(`a${round}`), shows(`"a${round}"`), times.cfg);
    if (round % 3 === 2) await saveLogged('etc/syslog.output-out.cfg', output(round), 'syslog.output-out updated');
  }
  const { longestGap } = seen;
  const { sent, seconds, closed } = sender.stop();
  await until(() => seen.count >= sent || seen.faults.length > 0, 'every line to arrive');
  const faults = [
    ...seen.faults,
    ...(closed ? ['the input connection closed'] : []),
    ...(seen.connections === 1 ? [] : ['the output reconnected']),
  ];
  return { faults, sent, received: seen.count, seconds, times, longestGap };
}

async function receive(port) {
  const seen = { count: 0, last: '', faults: [], connections: 0, longestGap: 0 };
  const server = createServer((socket) => {
    seen.connections++;
    afterTest(() => socket.destroy());
    let lastAt = performance.now();
    socket.on('data', () => {
      seen.longestGap = Math.max(seen.longestGap, performance.now() - lastAt);
      lastAt = performance.now();
    });
    const lines = createInterface({ input: socket }).on('error', () => {});
    lines.on('line', (line) => {
      const inOrderAndMasked = line.includes(`"#${seen.count++} v`) && !line.includes('SECRET');
      if (!inOrderAndMasked && seen.faults.length < 5) seen.faults.push(`line ${seen.count - 1} is ${line}`);
      seen.last = line;
    });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  afterTest(() => void server.close());
  return seen;
}

async function sendSteadily(port, rate) {
  const socket = await connectTo(port);
  socket.setNoDelay().resume();
  const began = performance.now();
  const seconds = () => (performance.now() - began) / 1000;
  const padding = 'the rest of a line of the usual length '.repeat(3);
  let sent = 0;
  const timer = setInterval(() => {
    let text = '';
    for (const due = seconds() * rate; sent < due; sent++)
      text += `<14>1 2026-06-01T10:00:00.000Z web1.example.net shop 4242 - - #${sent} SECRET ${padding}\n`;
    socket.write(text);
  }, TICK_MS);
  afterTest(() => clearInterval(timer));
  return {
    stop() {
      clearInterval(timer);
      return { sent, seconds: seconds(), closed: socket.destroyed };
    },
  };
}
