import { createSocket } from 'node:dgram';
import { createDeflate } from 'node:zlib';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { frame } from '../syslog/peers.ts';
import { GB, MB, eachCase, STORING, gzipped, joined, numbered, repeated, send, withContainer } from './support.ts';

async function withInput(settings, use) {
  const port = await freePort();
  const files = { ...STORING, 'etc/syslog.input-a.cfg': { port, to: 'sink, eventloggingagent', ...settings } };
  await withContainer(files, (running) => use({ ...running, port, connect: () => connectTo(port) }));
}

describe('the limits of the syslog input, into the store', () => {
  const withData = (count) => `<13>1 - - - - - [a ${numbered(count, (n) => `p${n}="1"`, ' ')}] text\n`;
  eachCase(
    [
      ['50 messages of 1 MiB', () => repeated('', `${'x'.repeat(MB - 1)}\n`, 50 * MB), 50],
      ['a line of 1 GB', () => repeated('<13>', 'x', GB, '\nnext\n'), 2],
      ['a stated length of 900 MB', () => repeated('900000000 <13>', 'x', 9e8 - 4, 'next\n'), 2],
      [
        '20 messages of 1 MiB that is not text, at worst',
        () => repeated('', Buffer.from(`${'\xff'.repeat(MB - 1)}\n`, 'latin1'), 20 * MB),
        20,
      ],
      ['3 million messages of one letter', () => repeated('', 'x\n', 6e6), 3e6, { to: 'sink' }],
      ['1,000 messages of 1,024 parameters', () => repeated('', withData(1024), 1000 * withData(1024).length), 1000],
      ['90,000 parameters', () => [withData(90_000)], 1],
      [
        'a stream that inflates to 1 GB, at worst',
        async () => [await gzipped(repeated('', 'x', GB, '\nnext\n'), createDeflate)],
        2,
        { compression: true },
      ],
    ],
    (chunks, records, settings = {}) =>
      withInput(settings, async ({ connect, sunk }) => {
        await send(await connect(), await chunks());
        await sunk(records);
      }),
  );

  it('12,000 connections, at worst', () =>
    withInput({}, async ({ connect, logs, sunk }) => {
      for (let count = 0; count < 12_000; count++) (await connect()).write('hello\n');
      await logs('max.connections is 10000');
      await sunk(10_000);
    }));

  it('1,000 unfinished messages of 1 MB, at worst', () =>
    withInput({ to: 'sink' }, async ({ connect, sunk }) => {
      const [sockets, half] = [[], Buffer.alloc(1e6, 'x')];
      while (sockets.length < 1000) await send(sockets[sockets.push(await connect()) - 1], [half]);
      for (const socket of sockets) socket.write('\n');
      await sunk(1000);
    }));

  it('datagrams for a route that is stopped', () =>
    withInput({ proto: 'udp' }, async ({ port, client, output }) => {
      await client('route:stop sink');
      const socket = createSocket('udp4').unref();
      const sendOne = () => new Promise((resolve) => socket.send(Buffer.alloc(8000, 'x'), port, '127.0.0.1', resolve));
      for (let count = 0; count < 40_000; count++) await sendOne();
      await until(() => output().includes('datagrams were lost'));
    }));
});

describe('the limits of the Lumberjack input, into the store', () => {
  const packed = async (chunks) => {
    const bytes = await gzipped(chunks, createDeflate);
    return [frame.of('2C', bytes.length), bytes];
  };
  const event = frame.json(1, { message: 'x'.repeat(1000) });
  const eventHead = (size) => Buffer.concat([frame.of('2J', 1), frame.of('', size)]);
  const window = (count) => frame.of('2W', count);
  eachCase(
    [
      ['a frame of 15 MB, at worst', () => [frame.window([{ message: 'x'.repeat(15 * MB) }])], 1],
      ['a frame of 100 MB, at worst', () => [frame.window([{ message: 'x'.repeat(100 * MB) }])], 1],
      [
        'a frame that inflates to 62 MB, at worst',
        async () => [window(63_000), ...(await packed(repeated('', event, 63_000 * event.length)))],
        63_000,
      ],
      [
        'a frame that inflates to 1 GB, at worst',
        async () => [window(1), ...(await packed(repeated(eventHead(GB), 'x', GB)))],
        1,
      ],
      ['a window of 65,536', () => [window(65_536), joined(repeated('', frame.json(1, {}), 65_536 * 12))], 65_536],
      ['a window of 4 billion', () => [window(2 ** 32 - 1), event], 1],
      [
        'a frame of 2 million pairs',
        () => [frame.of('1W', 1), frame.of('1D', 1), Buffer.from('001e0000', 'hex'), Buffer.alloc(8 * 0x1e0000)],
        1,
      ],
    ],
    (chunks, count) =>
      withInput({ proto: 'lumberjack' }, async ({ connect, sunk }) => {
        const socket = await connect();
        socket.resume().write(joined(await chunks()));
        await sunk(count);
      }),
  );
});
