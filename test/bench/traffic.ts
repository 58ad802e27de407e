// The sender and the receiver around a program. Both do little while the clock runs, and the checks come afterwards.
import { once } from 'node:events';
import { Socket, createServer } from 'node:net';
import { afterTest } from '../support/cleanup.ts';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { settings, startClock } from './programs.ts';

const SILENCE_MS = 30_000;
const PAGE_BYTES = 4 * 2 ** 20;
/** Enough for a million events as JSON. */
const READY_PAGES = 150;

/**
 * What arrives is kept in memory that was written to before the clock started. Fresh memory would cost the receiver
 * about as much time as a fast program takes, on the cores that both share.
 */
const sparePages: Buffer[] = [];

/** The bytes of one connection. */
class Received {
  readonly chunks: Buffer[] = [];
  private free: Buffer = Buffer.alloc(0);

  /** Where the next bytes go. */
  room() {
    if (this.free.length > 0) return this.free;
    const page = sparePages.pop() ?? Buffer.allocUnsafeSlow(PAGE_BYTES);
    afterTest(() => sparePages.length < READY_PAGES && sparePages.push(page));
    return (this.free = page);
  }

  /** So many bytes have gone there. Returns the number of lines that end in them. */
  add(length) {
    const chunk = this.free.subarray(0, length);
    this.chunks.push(chunk);
    this.free = this.free.subarray(length);
    let lines = 0;
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++;
    return lines;
  }
}

/** Node reads into a caller's memory only for a socket that the caller makes, so the connection moves to one. */
function readInto(accepted, onread) {
  const handle = accepted._handle;
  accepted._handle = null;
  accepted.destroy();
  return new Socket({ handle, onread } as object).resume();
}

function copyInto(stream, { buffer, callback }) {
  return stream.on('data', (chunk) => {
    for (let at = 0, copied; at < chunk.length; at += copied) callback((copied = chunk.copy(buffer(), 0, at)));
  });
}

/**
 * A TCP server that waits for `count` lines. `done` resolves with the time at which the last one came. `serve` makes a
 * server that hands its callback the stream of lines, such as one that decrypts or inflates.
 */
export async function receiver(count, serve: Function = createServer) {
  while (sparePages.length < READY_PAGES) sparePages.push(Buffer.alloc(PAGE_BYTES, 1));
  const port = await freePort();
  const streams = [];
  let lines = 0;
  let server;
  const done = new Promise<number>((resolve, reject) => {
    const silence = setTimeout(() => reject(new Error(`only ${lines} of ${count} records arrived`)), SILENCE_MS);
    afterTest(() => clearTimeout(silence));
    server = serve((accepted) => {
      const received = new Received();
      streams.push(received.chunks);
      const callback = (length) => {
        if ((lines += received.add(length)) >= count) resolve(performance.now());
        silence.refresh();
      };
      const read = serve === createServer ? readInto : copyInto;
      const stream = read(accepted, { buffer: () => received.room(), callback }).on('error', () => {});
      afterTest(() => stream.destroy());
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
