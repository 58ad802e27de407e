// The sender and the receiver around a program. Both do little while the clock runs, and the checks come afterwards.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { afterTest } from '../support/cleanup.ts';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { settings, startClock } from './programs.ts';

const SILENCE_MS = 30_000;

/**
 * A TCP server that waits for `count` lines. `done` resolves with the time at which the last one came. `serve` makes a
 * server that hands its callback the stream of lines, such as one that decrypts or inflates.
 */
export async function receiver(count, serve: Function = createServer) {
  const port = await freePort();
  const streams = [];
  let lines = 0;
  let server;
  const done = new Promise<number>((resolve, reject) => {
    const silence = setTimeout(() => reject(new Error(`only ${lines} of ${count} records arrived`)), SILENCE_MS);
    afterTest(() => clearTimeout(silence));
    server = serve((socket) => {
      const chunks = [];
      streams.push(chunks);
      afterTest(() => socket.destroy());
      socket
        .on('error', () => {})
        .on('data', (chunk) => {
          chunks.push(chunk);
          for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++;
          if (lines >= count) resolve(performance.now());
          silence.refresh();
        });
    });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  afterTest(() => void server.close());
  return { port, done, counted: () => lines, lines: () => linesOf(streams) };
}

function* linesOf(streams) {
  for (const chunks of streams) {
    const decoder = new TextDecoder();
    let rest = '';
    for (const chunk of chunks) {
      const lines = (rest + decoder.decode(chunk, { stream: true })).split('\n');
      rest = lines.pop();
      yield* lines;
    }
  }
}

/** Throws unless each of `count` records came exactly once. `check(line)` throws on a wrong one, and gives its number. */
export function checkEachOnce(lines, count, check) {
  if (!settings.checks) return;
  const seen = new Uint8Array(count);
  for (const line of lines)
    if (seen[check(line)]++ !== 0) throw new Error(`this record came twice, or was never sent: ${line}`);
  if (seen.includes(0)) throw new Error(`record ${seen.indexOf(0)} is missing`);
}

/** Sends `bytes` over one connection through the program that `start(inPort, outPort)` starts, and checks each line. */
export async function throughTcp({ bytes, records, start, check }) {
  const [port, out] = [await freePort(), await receiver(records)];
  const { pid } = await start(port, out.port);
  const socket = await until(() => connectTo(port), 'the program to listen');
  const stopClock = startClock(pid);
  socket.write(bytes);
  const result = stopClock(await out.done);
  checkEachOnce(out.lines(), records, check);
  return result;
}
