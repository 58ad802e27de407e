import { once } from 'node:events';
import { expect } from 'chai';
import fc from 'fast-check';
import { ByteWriter } from 'keelson';
import { HoldingRoom, ProtocolError } from 'keelson/net';
import { FrameSplitter, MAX_NUMBER } from '#bundles/syslog/relp/frames.js';
import { RelpTransport } from '#bundles/syslog/relp/transport.js';
import { afterTest } from '../support/cleanup.ts';
import { connectTo, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { SEEDED, cutAt, cuts } from './codec.ts';
import { at, numbered, serve, startInput, startOutput } from './peers.ts';
import { RELP_OPEN, onRelpFrames, relpFrame, relpSender, relpServer } from './relp-peers.ts';

function split(chunks, holdBytes = Infinity, room = new HoldingRoom()) {
  const [frames, splitter] = [[], new FrameSplitter(room)];
  const onFrame = (number, command, source, start, end, cut) =>
    frames.push({ number, command, data: Buffer.from(source.subarray(start, end)), cut });
  for (const chunk of chunks) splitter.feed(chunk, { holdBytes, onFrame });
  return frames;
}

describe('the frames of RELP', () => {
  const frames = fc.array(
    fc.record({
      number: fc.nat(MAX_NUMBER),
      command: fc.constantFrom('syslog', 'sys', 'syslogs', 'rsp', 'close'),
      data: fc.uint8Array({ maxLength: 40 }).map((bytes) => Buffer.from(bytes)),
    }),
  );

  it('are the same wherever the stream is cut, and leave nothing held', () => {
    const holds = (sent, places) => {
      const room = new HoldingRoom();
      const stream = Buffer.concat(sent.map(({ number, command, data }) => relpFrame(number, command, data)));
      const expected = sent.map((one) => ({ ...one, data: one.data.subarray(0, 8), cut: one.data.length > 8 }));
      expect(split(cutAt(stream, places), 8, room)).to.eql(expected);
      expect(room).to.eql(new HoldingRoom());
    };
    fc.assert(fc.property(frames, cuts, holds), SEEDED);
  });

  it('are refused when their header or length is wrong', () => {
    for (const text of [
      '<13>hello\n',
      '1 syslog 2 abc\n',
      '1234567890 a 0\n',
      '1  0\n',
      '1 a 1\n',
      `1 ${'a'.repeat(33)} `,
    ])
      expect(() => split([Buffer.from(text)]), text).to.throw(ProtocolError);
  });

  it('are never cut for lack of room, since they would be acknowledged', () => {
    const stream = relpFrame(2, 'syslog', 'x'.repeat(40_000));
    expect(() => split([stream.subarray(0, 30_000)], Infinity, { free: 0 })).to.throw('take all the room');
  });
});

describe('syslog.input over RELP', () => {
  async function session(port) {
    const [socket, answers] = [await connectTo(port), []];
    onRelpFrames(socket, ({ number, command, data }) => answers.push(`${number} ${command} ${data.split('\n')[0]}`));
    return { socket, answers };
  }

  it('answers a message only when it is safe, and close after it', async () => {
    const input = await startInput({ proto: 'relp' }, { collect: false });
    const { socket, answers } = await session(input.port);
    const frames = [
      relpFrame(2, 'syslog', '<11>Mar  4 09:26:53 gw app: two\nlines'),
      relpFrame(3, 'abc'),
      relpFrame(4, 'close'),
    ];
    socket.write(Buffer.concat([RELP_OPEN, ...frames]));
    await until(() => input.route('sink')?.waiting === 1 && answers.length > 0);
    expect(answers).to.eql(['1 rsp 200 OK']);
    const closed = once(socket, 'close');
    const records = input.collect('sink');
    await closed;
    expect(answers.slice(1)).to.eql([
      '2 rsp 200 OK',
      '3 rsp 500 the command abc is not supported',
      '4 rsp ',
      '0 serverclose ',
    ]);
    expect(records).to.have.length(1);
    expect(records[0]).to.include({ logMessage: 'two\nlines', severity: 'ERROR' });
  });

  it('cuts and flags a message over max.message, and goes on', async () => {
    const input = await startInput({ proto: 'relp', 'max.message': 500 });
    await relpSender(await connectTo(input.port))(['x'.repeat(3_000_000), 'next']);
    expect(input.texts()).to.eql(['x'.repeat(500), 'next']);
    expect(input.records.map(({ customInfo }) => customInfo['syslog.truncated'])).to.eql([true, undefined]);
  });

  it('takes nothing of a frame that its sender broke off', async () => {
    const input = await startInput({ proto: 'relp' });
    const { socket } = await session(input.port);
    await once(
      socket.end(Buffer.concat([RELP_OPEN, relpFrame(2, 'syslog', 'whole'), Buffer.from('3 syslog 9 ha')])),
      'close',
    );
    expect(input.texts()).to.eql(['whole']);
  });

  it('tells the operator of a sender that speaks plain syslog', async () => {
    const input = await startInput({ proto: 'relp' });
    const { socket } = await session(input.port);
    socket.write('<13>hello\n');
    await once(socket, 'close');
    const warnings = input.bundle('syslog').components.flatMap((component) => component.warnings);
    expect(String(warnings)).to.match(/127.0.0.1: the bytes are no RELP frame; do both sides have proto = relp/);
  });
});

describe('syslog.output over RELP', () => {
  const start = (server, settings = {}) => startOutput({ proto: 'relp', destination: at(server), ...settings });

  it('sends again what was not answered, and takes answers in any order', async () => {
    const [texts, answers] = [[], []];
    const server = await relpServer((text, answer) => (texts.push(text), answers.push(answer)));
    const output = await start(server);
    const done = output.put(['a', 'b\né', 'c', 'd']);
    await until(() => texts.length === 4);
    for (const index of [1, 3, 0]) answers[index]();
    server.sockets[0].end();
    await until(() => texts.length === 6);
    for (const index of [5, 4]) answers[index]();
    await done;
    expect(texts).to.eql(['a', 'b\né', 'c', 'd', 'c', 'd']);
  });

  it('makes dead letters of a record that is too long, and of one that the server keeps refusing', async () => {
    const taken = new Set();
    const server = await relpServer((text, answer) =>
      text === 'm3' ? answer('500 not m3') : (taken.add(text), answer()),
    );
    const output = await start(server);
    await output.put([...numbered(8), 'x'.repeat(2 ** 17 + 1)]);
    expect([...taken]).to.have.members(numbered(8).filter((text) => text !== 'm3'));
    const letters = JSON.stringify((await output.deadLetters()).map((letter) => ({ ...letter, record: undefined })));
    expect(letters).to.include('max.message is 8096').and.include('answered with the RELP status 500');
  });

  it('keeps its connection to a server that is slow, and so repeats nothing', async () => {
    const answers = [];
    const server = await relpServer((_, answer) => answers.push(answer));
    const output = await start(server, { send_timeout_ms: 20 });
    const done = output.put(['a']);
    await until(() => output.diagnostics().includes('has acknowledged nothing for 20 ms') && answers.length > 0);
    answers[0]();
    await done;
    expect([server.sockets.length, answers.length]).to.eql([1, 1]);
  });

  it('says when the port is not RELP', async () => {
    const silent = await start(await lineSink(), { connect_timeout_ms: 50 });
    await until(() => silent.diagnostics().includes('no RELP session within 50 ms'));
    const other = await start(await serve((socket) => socket.write('220 ready for mail\r\n')));
    await until(() => other.diagnostics().includes('the bytes are no RELP frame'));
  });

  it('goes on with frame 1 after 999,999,999', async () => {
    const numbers = [];
    const { port } = await serve((socket) =>
      onRelpFrames(socket, ({ number }) => {
        numbers.push(number);
        socket.write(relpFrame(number, 'rsp', '200 OK\ncommands=syslog'));
      }),
    );
    const state = { connected: false, confirmed: 0 };
    const transport = new RelpTransport({
      target: { host: '127.0.0.1', port, counters: { plainBytes: new Set(), wireBytes: new Set() } },
      onConnected: () => (state.connected = true),
      onConfirmed: (count) => (state.confirmed += count),
      onClosed() {},
    });
    afterTest(() => transport.destroy());
    await until(() => state.connected);
    Object.assign(transport, { next: MAX_NUMBER - 1, oldest: MAX_NUMBER - 1 });
    const out = new ByteWriter();
    out.text('abc');
    transport.send(out, Uint32Array.of(1, 2, 3));
    await until(() => state.confirmed === 3);
    expect(numbers).to.eql([1, MAX_NUMBER - 1, MAX_NUMBER, 1]);
  });
});
