import { expect } from 'chai';
import fc from 'fast-check';
import { HoldingRoom } from '#bundles/syslog/held-bytes.js';
import { LumberjackReader, ProtocolError } from '#bundles/syslog/lumberjack-reader.js';
import { connectTo } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { SEEDED, cutAt, cuts } from './codec.ts';
import { frame, startInput } from './peers.ts';

const startLumberjack = (settings = {}, options = {}) => startInput({ proto: 'lumberjack', ...settings }, options);

/** `acks()` lists what has come back, such as `2A3`. */
async function client({ port }) {
  const socket = await connectTo(port);
  let answer = Buffer.alloc(0);
  socket.on('data', (bytes) => (answer = Buffer.concat([answer, bytes])));
  const acks = () =>
    Array.from(
      { length: answer.length / 6 },
      (_, n) => answer.toString('latin1', 6 * n, 6 * n + 2) + answer.readUInt32BE(6 * n + 2),
    );
  const acknowledged = async (last) =>
    (await until(() => acks().includes(last), last)) && acks().filter((ack) => ack !== '2A0');
  return { socket, acks, acknowledged, send: (...frames) => socket.write(Buffer.concat(frames)) };
}

describe('the Lumberjack input', () => {
  it('takes the events of Beats, and acknowledges each window by its last number', async () => {
    const input = await startLumberjack();
    const beats = await client(input);
    const event = { '@timestamp': '2025-01-02T03:04:05.678Z', message: 'zoë', host: { name: 'web1' }, tags: ['a'] };
    beats.send(frame.window([event, '{\n "message": "pretty", "id": 9007199254740993\n}']));
    beats.send(frame.of('2W', 1), frame.compressed([frame.json(2 ** 32 - 1, { message: 'packed' })]));
    expect(await beats.acknowledged('2A4294967295')).to.deep.equal(['2A2', '2A4294967295']);
    expect(input.records).to.deep.equal([
      { logTimestamp: event['@timestamp'], logMessage: 'zoë', tags: ['a'], logSource: { 'host.name': 'web1' } },
      { logMessage: 'pretty', id: 9007199254740993n, logSource: { 'host.name': '127.0.0.1' } },
      { logMessage: 'packed', logSource: { 'host.name': '127.0.0.1' } },
    ]);
  });

  it('acknowledges only once the events are safe, also after an edit, and shows meanwhile that it is alive', async () => {
    const input = await startLumberjack({}, { collect: false });
    const [beats, old] = [await client(input), await client(input)];
    old.send(frame.of('1W', 100), frame.pairs(7, { line: 'v1', host: 'h' }));
    beats.send(frame.window([{ message: 'v2' }]));
    await until(() => input.metric('input_records_total') === 2);
    await input.edit({ category: 'edited' });
    expect(await beats.acknowledged('2A0')).to.deep.equal([]);
    expect(old.acks()).to.deep.equal([]);
    beats.socket.end();
    const records = input.collect('sink');
    expect([await beats.acknowledged('2A1'), await old.acknowledged('1A7')]).to.deep.equal([['2A1'], ['1A7']]);
    expect(records.map(({ logMessage }) => logMessage)).to.have.members(['v1', 'v2']);
  });

  it('keeps an event that is no JSON object as text, and lets it swallow no other', async () => {
    const input = await startLumberjack();
    const beats = await client(input);
    beats.send(frame.window(['{"a":', { message: 'good' }, '}{}{}', '', '[1]']));
    await beats.acknowledged('2A5');
    expect(input.texts()).to.deep.equal(['{"a":', 'good', '}{}{}', '', '[1]']);
    expect(input.records[0].decodingError).to.be.a('string');
  });

  const BREACHES = {
    'does not speak Lumberjack': Buffer.from('<13>syslog\n'),
    'exceeds max.window': frame.of('2W', 11),
    'larger than max.frame': Buffer.concat([frame.of('2J', 1), frame.of('', 2 ** 31)]),
    'more than max.inflated': frame.compressed([Buffer.alloc(200_000)]),
    'holds another': frame.compressed([frame.compressed([])]),
    'in the middle of an event': frame.compressed([frame.json(1, {}).subarray(0, 11)]),
    'is damaged': Buffer.concat([frame.of('2C', 3), Buffer.from('abc')]),
  };
  for (const [reason, bytes] of Object.entries(BREACHES)) {
    it(`acknowledges what came before, and closes: ${reason}`, async () => {
      const input = await startLumberjack({ 'max.window': 10, 'max.frame': '64k', 'max.inflated': '128k' });
      const beats = await client(input);
      beats.send(frame.window([{ message: 'before' }]), bytes);
      await until(() => beats.socket.destroyed);
      expect([beats.acks().at(-1), input.texts()]).to.deep.equal(['2A1', ['before']]);
      expect(input.log()).to.include(reason);
    });
  }
});

describe('Lumberjack framing', () => {
  function read(chunks) {
    const [found, acks] = [[], []];
    const sink = {
      limits: { 'max.frame': 4096, 'max.inflated': 65_536, 'max.window': 100 },
      isFull: true,
      add: (bytes, start, end) => found.push(bytes.toString('utf8', start, end)),
      owe: (sequence) => acks.push(sequence),
    };
    const room = new HoldingRoom();
    const reader = new LumberjackReader(room);
    for (const chunk of chunks) Array.from(reader.feed(chunk, sink));
    reader.end(sink);
    expect(room.free).to.equal(new HoldingRoom().free);
    return { found, acks };
  }

  const event = fc.record({ message: fc.string({ unit: 'grapheme' }) });
  const windows = fc.array(fc.tuple(fc.array(event, { minLength: 1 }), fc.boolean()));
  const wire = (version, all) =>
    Buffer.concat(
      all.flatMap(([events, packed]) => {
        const frames = events.map((one, index) => (version === 1 ? frame.pairs : frame.json)(index + 1, one));
        return [frame.of(`${version}W`, events.length), ...(packed ? [frame.compressed(frames, version)] : frames)];
      }),
    );

  for (const version of [1, 2]) {
    it(`gives the same events wherever a stream of v${version} is cut`, () => {
      const holds = (all, places) => {
        const { found, acks } = read(cutAt(wire(version, all), places));
        const sizes = all.map(([events]) => events.length);
        expect(found).to.deep.equal(all.flatMap(([events]) => events.map((one) => JSON.stringify(one))));
        if (version === 2) expect(acks).to.deep.equal(sizes);
        else expect(acks.at(-1)).to.equal(sizes.at(-1));
      };
      fc.assert(fc.property(windows, cuts, holds), { ...SEEDED, numRuns: 60 });
    });
  }

  it('fails only with a protocol error on a damaged stream', () => {
    const holds = (version, all, place, byte) => {
      const bytes = wire(version, all);
      bytes[place % bytes.length] = byte;
      try {
        read([bytes]);
      } catch (error) {
        expect(error).to.be.instanceOf(ProtocolError);
      }
    };
    fc.assert(fc.property(fc.constantFrom(1, 2), windows, fc.nat(), fc.nat(255), holds), SEEDED);
  });
});
