// A plain TCP output whose receiver stops reading and is killed, while acknowledged events keep coming. The relay is
// stopped and started in every other outage. Repeats are allowed here, but no loss and no torn line.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as delay } from 'node:timers/promises';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { Ledger } from './ledger.ts';

const KILLS_BETWEEN_CATCHING_UP = 3;

/** Prints the lines that it receives. Like a syslog server, it drops a line that its connection broke off. */
const RECEIVER = `
  require('net').createServer((socket) => {
    let rest = '';
    socket.setEncoding('utf8').on('error', () => {}).on('data', (text) => {
      const end = (rest += text).lastIndexOf('\\n') + 1;
      process.stdout.write(rest.slice(0, end));
      rest = rest.slice(end);
    });
  }).listen(process.argv[1], '127.0.0.1');`;

function startReceiver(port) {
  const child = spawn(process.execPath, ['-e', RECEIVER, String(port)], { stdio: ['ignore', 'pipe', 'inherit'] });
  const [lines, closed] = [[], once(child, 'close')];
  createInterface({ input: child.stdout }).on('line', (line) => lines.push(line));
  const kill = async () => {
    child.kill('SIGKILL');
    await closed;
  };
  afterTest(kill);
  return { lines, kill, freeze: () => child.kill('SIGSTOP') };
}

export async function killTcpReceivers(kills, random, fail) {
  const [httpPort, port] = [await freePort(), await freePort()];
  const home = makeHome({
    'etc/http.input-main.cfg': { port: httpPort, to: 'siem' },
    'etc/syslog.output-siem.cfg': { host: '127.0.0.1', port, format: 'json', connect_retry_interval_ms: 100 },
  });
  let [relay, receiver] = [await runKeelson(home), startReceiver(port)];
  const ledger = new Ledger(random, 10);
  const client = ledger.client(undefined, `http://127.0.0.1:${httpPort}/`);
  let lines = [];
  for (let kill = 1; kill <= kills; kill++) {
    await until(() => receiver.lines.length > 0, 'the TCP receiver to get events');
    // The tail is bounded in time and in repeats, so a receiver that never catches up would lose records by the rules.
    if (kill % KILLS_BETWEEN_CATCHING_UP === 0) {
      const newest = `"entry":${ledger.entries.length},`;
      await until(() => receiver.lines.some((line) => line.includes(newest)), 'the receiver to catch up', 60_000, 100);
    }
    await delay(random.below(300));
    receiver.freeze();
    await delay(300 + random.below(700));
    if (kill % 2 === 0) await relay.stop();
    await receiver.kill();
    // The kill may have cut its last print short.
    lines = lines.concat(receiver.lines.slice(0, -1));
    receiver = startReceiver(port);
    if (kill % 2 === 0) relay = await runKeelson(home);
  }
  ledger.going = false;
  await client;
  // Without an agent nothing is sealed, so the seals are not compared.
  const compare = () => ledger.compare(lines.concat(receiver.lines).map((line) => JSON.parse(line)));
  await until(() => compare().lost.length === 0, 'the TCP output to deliver', 30_000, 500).catch(() => {});
  const { lost, altered, invented, doubled } = compare();
  for (const [kind, cases] of Object.entries({ lost, altered, invented })) {
    if (cases.length > 0) fail(`${cases.length} events ${kind} over plain TCP`, cases.slice(0, 3));
  }
  console.log(`plain TCP: ${kills} receivers killed, ${ledger.entries.length} events, ${doubled.length} repeats`);
  await Promise.all([relay.stop(), receiver.kill()]);
}
