import { readdirSync } from 'node:fs';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { at, numbered, serve } from './peers.ts';

const [SENDERS, LINES, LINE_BYTES] = [40, 50, 100_000];
const INPUT = 'etc/syslog.input-in.cfg';

/** 200 MB wait in the senders, and their route `out` takes nothing. `counts` has the lines that came whole and in order. */
async function heldUp(files = () => ({})) {
  const [port, sinkPort, counts] = [await freePort(), await freePort(), Array(SENDERS).fill(0)];
  const output = {
    destination: at({ port: sinkPort }),
    fields: 'logMessage',
    buffer: 'none',
    connect_retry_interval_ms: 50,
  };
  const home = makeHome({ [INPUT]: { port, to: 'out' }, ...files(output) });
  const running = await runKeelson(home);
  for (let sender = 0; sender < SENDERS; sender++) {
    const lines = numbered(LINES).map((text) => `${`s${sender}.${text}.`.padEnd(LINE_BYTES, 'x')}\n`);
    (await connectTo(port)).end(lines.join(''));
  }
  const strays = [];
  const count = (line) => {
    const sender = parseInt(line.slice(1, 4));
    if (line.startsWith(`s${sender}.m${counts[sender]}.`) && line.length === LINE_BYTES) counts[sender]++;
    else strays.push(line.slice(0, 10));
  };
  const allArrive = async () => {
    const read = (socket, rest = '') =>
      socket.on('data', (bytes) => {
        const lines = (rest + bytes).split('\n');
        rest = lines.pop();
        lines.forEach(count);
      });
    await serve(read, { port: sinkPort });
    await until(() => strays.length > 0 || counts.every((lines) => lines === LINES), 'every line', 40_000);
    expect(strays).to.deep.equal([]);
    expect(running.output()).not.to.match(/were cut|did not end in time|stays? parked/);
  };
  return { home, running, output, allArrive };
}

describe('a stalled TCP input with more than its memory may hold', () => {
  const remove = async (home) => {
    home.remove(INPUT);
    await until(() => readdirSync(home.path('data/parked')).length > 0, 'the overflow', 30_000);
  };

  it('loses nothing when it is removed, and its route comes later', async () => {
    const { home, output, allArrive } = await heldUp();
    await remove(home);
    home.write('etc/syslog.output-out.cfg', output);
    await allArrive();
  });

  it('keeps the order through a stop after its removal', async () => {
    const { home, running, output, allArrive } = await heldUp();
    await remove(home);
    expect(await running.stop()).to.equal(0);
    home.write('etc/syslog.output-out.cfg', output);
    await runKeelson(home);
    await allArrive();
  });

  it('loses nothing at a stop, when its output has no buffer', async () => {
    const { home, running, allArrive } = await heldUp((output) => ({ 'etc/syslog.output-out.cfg': output }));
    expect(await running.stop()).to.equal(0);
    await runKeelson(home);
    await allArrive();
  });
});
