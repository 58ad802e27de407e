import { expect } from 'chai';
import fc from 'fast-check';
import { HoldingRoom, ProtocolError } from 'keelson/net';
import { LumberjackReader } from '#bundles/syslog/lumberjack/reader.js';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { SEEDED, cutAt, cuts } from './codec.ts';
import { at, frame, numbered, startInput } from './peers.ts';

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

  it("leaves Beats' names as they are with map.fields = false", async () => {
    const input = await startLumberjack({ 'map.fields': false });
    const beats = await client(input);
    beats.send(frame.window([{ message: 'a', host: 'web1' }]));
    await beats.acknowledged('2A1');
    expect(input.records).to.deep.equal([{ message: 'a', host: 'web1', logSource: { 'host.name': '127.0.0.1' } }]);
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

  it('cuts an oversized event, and takes an oversized window, under the default limits', async () => {
    const [port, sink] = [await freePort(), await lineSink()];
    const running = await runKeelson(
      makeHome({
        'etc/syslog.input-in.cfg': { port, proto: 'lumberjack', to: 'out' },
        'etc/syslog.output-out.cfg': { destination: at(sink), format: 'json' },
      }),
    );
    const [beats, texts] = [await client({ port }), numbered(70_000)];
    const frames = ['x'.repeat(70 * 2 ** 20), ...texts].map((message, index) => frame.json(index + 1, { message }));
    beats.send(frame.of('2W', frames.length), frame.compressed(frames));
    expect(await beats.acknowledged('2A70001')).to.deep.equal(['2A65536', '2A70001']);
    await until(() => sink.lines.length === frames.length);
    const [cut, ...rest] = sink.lines.map((line) => JSON.parse(line));
    expect(cut.logMessage === '{"message":"'.padEnd(16 * 2 ** 20, 'x')).to.equal(true);
    expect(cut.customInfo).to.deep.equal({ 'syslog.truncated': true });
    expect(rest.map(({ logMessage }) => logMessage).join() === texts.join()).to.equal(true);
    expect(running.output()).to.include('an event from 127.0.0.1 was too large');
  });

  it('keeps the first fields of an oversized v1 event', async () => {
    const input = await startLumberjack({ 'max.frame': '64k' });
    const old = await client(input);
    const many = Object.fromEntries(numbered(5000).map((name) => [name, '']));
    const all = [{ host: 'h', line: 'é'.repeat(40_000), offset: '7' }, { line: 'many', ...many }, { line: 'next' }];
    old.send(frame.of('1W', 3), ...all.map((event, index) => frame.pairs(index + 1, event)));
    await old.acknowledged('1A3');
    expect(input.texts()).to.deep.equal(['é'.repeat(32_755), 'many', 'next']);
    expect(input.records.map(({ customInfo }) => customInfo?.['syslog.truncated'])).to.eql([true, true, undefined]);
    expect(input.metric('syslog_truncated_total')).to.equal(2);
  });

  const BREACHES = {
    'does not speak Lumberjack': Buffer.from('<13>syslog\n'),
    'holds another': frame.compressed([frame.compressed([])]),
    'in the middle of an event': frame.compressed([frame.json(1, {}).subarray(0, 11)]),
    'damaged: unknown compression method': Buffer.concat([frame.of('2C', 2 ** 30), Buffer.alloc(100)]),
    'is damaged': Buffer.concat([frame.of('2C', 3), Buffer.from('abc')]),
  };
  for (const [reason, bytes] of Object.entries(BREACHES)) {
    it(`acknowledges what came before, and closes: ${reason}`, async () => {
      const input = await startLumberjack();
      const beats = await client(input);
      beats.send(frame.window([{ message: 'before' }]), bytes);
      await until(() => beats.socket.destroyed);
      expect([beats.acks().at(-1), input.texts()]).to.deep.equal(['2A1', ['before']]);
      expect(input.log()).to.include(reason);
    });
  }
});

describe('Lumberjack framing', () => {
  async function read(chunks, most = 4096) {
    const [found, acks] = [[], []];
    const sink = {
      limits: { 'max.frame': most, 'max.inflated': 2 * most, 'max.window': 100 },
      isFull: true,
      add: (bytes, start, end) => found.push(bytes.toString('utf8', start, end)),
      addCut: (fields) => found.push(fields),
      owe: (sequence) => acks.push(sequence),
    };
    const room = new HoldingRoom();
    const reader = new LumberjackReader(room);
    for (const chunk of chunks) for await (const _ of reader.feed(chunk, sink));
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
      const holds = async (all, places) => {
        const { found, acks } = await read(cutAt(wire(version, all), places));
        const sizes = all.map(([events]) => events.length);
        expect(found).to.deep.equal(all.flatMap(([events]) => events.map((one) => JSON.stringify(one))));
        if (version === 2) expect(acks).to.deep.equal(sizes);
        else expect(acks.at(-1)).to.equal(sizes.at(-1));
      };
      return fc.assert(fc.asyncProperty(windows, cuts, holds), { ...SEEDED, numRuns: 60 });
    });

    it(`cuts the same events, and misses none, wherever a stream of v${version} is cut`, () => {
      const holds = async (all, places, most) => {
        const whole = await read(
          [
            wire(
              version,
              all.map(([events]) => [events, false]),
            ),
          ],
          most,
        );
        const { found, acks } = await read(cutAt(wire(version, all), places), most);
        expect(found)
          .to.deep.equal(whole.found)
          .and.have.length(all.flatMap(([events]) => events).length);
        expect(acks.at(-1)).to.equal(all.at(-1)?.[0].length);
      };
      const limit = fc.integer({ min: 1, max: 60 });
      return fc.assert(fc.asyncProperty(windows, cuts, limit, holds), { ...SEEDED, numRuns: 60 });
    });
  }

  it('fails only with a protocol error on a damaged stream', () => {
    const holds = async (version, all, place, byte, most) => {
      const bytes = wire(version, all);
      bytes[place % bytes.length] = byte;
      try {
        await read([bytes], most);
      } catch (error) {
        expect(error).to.be.instanceOf(ProtocolError);
      }
    };
    const limit = fc.constantFrom(20, 4096);
    return fc.assert(fc.asyncProperty(fc.constantFrom(1, 2), windows, fc.nat(), fc.nat(255), limit, holds), SEEDED);
  });
});
