import { once } from 'node:events';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { answersOn, eventTime, forwardSender, pack } from './support.ts';

async function start(settings = {}) {
  const port = await freePort();
  const home = makeHome({ 'etc/forward.input-in.cfg': { port, to: 'sink', ...settings } });
  const running = await startContainer(home);
  const connect = async () => {
    const socket = await connectTo(port);
    return { socket, answers: answersOn(socket) };
  };
  /** Sends on a connection of its own until the input closes that. */
  const exchange = async (bytes) => {
    const { socket, answers } = await connect();
    await new Promise((resolve) => socket.end(bytes).once('close', resolve));
    return answers;
  };
  const warning = () => String(running.bundle('forward').components[0].warnings);
  return { ...running, home, port, connect, exchange, warning };
}

describe('forward.input', () => {
  it('takes every mode, and acknowledges each chunk only when it is safe', async () => {
    const input = await start();
    const { socket, answers } = await input.connect();
    const entry = (message) => [eventTime(1_700_000_000, 123_456_789), { message }];
    const asStr = (bytes) => Buffer.concat([Buffer.of(0xd9, bytes.length), bytes]);
    socket.write(pack(['a', ...entry('lone')], null, ['a', ...entry('lone too'), { chunk: '1' }]));
    socket.write(
      pack(['b', [entry('list')], { chunk: '2' }], ['c', pack(entry('bin')), { chunk: '3', compressed: 'text' }]),
    );
    socket.write(Buffer.concat([Buffer.of(0x92), pack('c'), asStr(pack(entry('str')))]));
    const members = Buffer.concat(['gzip', 'second member'].map((text) => gzipSync(pack(entry(text)))));
    socket.write(pack(['d', members, { compressed: 'gzip', size: 2, chunk: '4' }], ['e', [], { chunk: '5' }]));
    await until(() => input.route('sink')?.waiting === 7);
    expect(answers).to.eql([]);
    const records = input.collect('sink');
    await until(() => answers.length === 5);
    expect(answers).to.eql(['1', '2', '3', '4', '5'].map((ack) => ({ ack })));
    expect(records.map(({ logMessage, logSource }) => `${logSource['fluent.tag']} ${logMessage}`)).to.eql([
      'a lone',
      'a lone too',
      'b list',
      'c bin',
      'c str',
      'd gzip',
      'd second member',
    ]);
    for (const { logTimestamp } of records) expect(logTimestamp).to.equal('2023-11-14T22:13:20.123456Z');
  });

  it("maps what Docker's driver and Fluent Bit send", async () => {
    const input = await start();
    const records = input.collect('sink');
    await input.exchange(
      pack(
        ['docker.1', 1_700_000_000, { log: 'hello', source: 'stdout', container_name: '/web' }],
        ['bit', [[[eventTime(5), {}], { message: 'm', log: 'l', host: 'db1', level: 'warning', id: 2n ** 63n }]]],
        ['bit', [[[1.5, { trace: 'x' }], { log: Buffer.of(0xe9) }]]],
      ),
    );
    const from = (tag, host = '127.0.0.1') => ({ 'fluent.tag': tag, 'host.name': host });
    expect(records).to.eql([
      {
        logMessage: 'hello',
        source: 'stdout',
        container_name: '/web',
        logTimestamp: '2023-11-14T22:13:20.000Z',
        logSource: from('docker.1'),
      },
      {
        logMessage: 'm',
        log: 'l',
        severity: 'WARN',
        id: 2n ** 63n,
        logTimestamp: '1970-01-01T00:00:05.000Z',
        logSource: from('bit', 'db1'),
      },
      {
        logMessage: '\\xE9',
        decodingError: 'the text is not valid utf-8',
        logTimestamp: '1970-01-01T00:00:01.500Z',
        logSource: from('bit'),
        customInfo: { 'fluent.metadata': '{"trace":"x"}' },
      },
    ]);
  });

  it('passes a large chunk on in order, and keeps a record that is too wide as text', async () => {
    const input = await start();
    const records = input.collect('sink');
    const messages = Array.from({ length: 30_000 }, (_, number) => `${number} ${'x'.repeat(100)}`);
    await forwardSender(await connectTo(input.port))(messages);
    expect(records.splice(0).map(({ logMessage }) => logMessage)).to.eql(messages);
    const wide = Object.fromEntries(Array.from({ length: 10_001 }, (_, number) => [`k${number}`, 1]));
    await input.exchange(pack(['a', 1, wide]));
    expect(records[0].logMessage).to.equal(JSON.stringify(wide));
    expect(records[0].decodingError).to.include('more than 10000 fields');
  });

  const good = [1, { message: 'never' }];
  const REFUSED = {
    'is it the right port, and is ssl right?': Buffer.from('["tag",1,{}]'),
    'the bytes are no MessagePack': Buffer.of(0x92, 0xc1),
    'does not start with a tag': pack([1, 2, 3]),
    'a time and no record': pack(['tag', 1]),
    'its tag has more than 1024 bytes': pack(['t'.repeat(1025), ...good]),
    'an entry is not a time and a record': pack(['tag', [good, { metric: 1 }], { chunk: 'x' }]),
    'its last entry breaks off': pack(['tag', pack(good, good).subarray(0, -1), { chunk: 'x' }]),
    'set the sender to gzip': pack(['tag', pack(good), { compressed: 'zstd' }]),
    'gzip: incorrect header check': pack(['tag', pack(good), { compressed: 'gzip' }]),
    'more than 4096 bytes; raise max.message': Buffer.from('92a161c67fffffff', 'hex'),
    'more than 4096 bytes; raise': Buffer.from('92a161ddffffffff', 'hex'),
    'more than 4096 bytes': pack(['tag', gzipSync(pack(...Array(500).fill(good))), { compressed: 'gzip' }]),
  };
  it('takes nothing of a bad message, acknowledges those before it, and tells the operator why', async () => {
    const input = await start({ 'max.message': '4k' });
    const records = input.collect('sink');
    for (const [reason, bytes] of Object.entries(REFUSED)) {
      const answers = await input.exchange(
        Buffer.concat([pack(['tag', 1, { message: 'kept' }, { chunk: 'c' }]), bytes]),
      );
      expect(answers, reason).to.eql([{ ack: 'c' }]);
      expect(records.splice(0).map(({ logMessage }) => logMessage)).to.eql(['kept']);
      expect(input.warning()).to.include('closed the connection from 127.0.0.1').and.include(reason);
    }
  });

  it('hears out a sender without acknowledgements at a stop', async () => {
    const input = await start();
    const records = input.collect('sink');
    const { socket } = await input.connect();
    const entries = Array.from({ length: 20_000 }, () => [1, { message: 'x'.repeat(400) }]);
    socket.end(pack(['tag', entries]));
    await input.stop();
    expect(records).to.have.length(entries.length);
  });

  it('refuses a record of more than 16 MB', async () => {
    const input = await start();
    await input.exchange(pack(['tag', 1, { message: 'x'.repeat(2 ** 24) }]));
    expect(input.warning()).to.include('a record has more than 16777216 bytes');
  });

  it('takes nothing without the handshake, also from a sender that came before the key', async () => {
    const input = await start();
    const records = input.collect('sink');
    const early = await input.connect();
    const dismissed = once(early.socket, 'close');
    input.home.write('etc/forward.input-in.cfg', { port: input.port, to: 'sink', 'shared.key': 'open sesame' });
    await input.refresh();
    await dismissed;
    for (const bytes of [pack(['tag', ...good]), Buffer.from('92a161c50fff', 'hex')]) {
      expect((await input.exchange(bytes)).map(([word]) => word)).to.eql(['HELO']);
      expect(input.warning()).to.include('give the sender the shared key');
    }
    const [, pong] = await input.exchange(pack(['PING', 'h', 'salt', '0'.repeat(128), '', ''], ['tag', ...good]));
    expect(pong.slice(0, 3)).to.eql(['PONG', false, 'the shared key is not the same on both sides']);
    expect(records).to.eql([]);
  });
});
