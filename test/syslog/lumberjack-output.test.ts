import { expect } from 'chai';
import fc from 'fast-check';
import { until } from '../support/waiting.ts';
import { at, lumberjackServer, numbered, startInput, startOutput } from './peers.ts';

const startLumberjack = (settings) => startOutput({ proto: 'lumberjack', ...settings });
const textsOf = (events) => events.map(({ logMessage }) => logMessage);

/** A server that notes each window, and leaves the answers to the test. */
async function silentServer() {
  const windows = [];
  const server = await lumberjackServer((events, ack, socket) => windows.push({ events, ack, socket }));
  return { ...server, windows, window: (index) => until(() => windows[index], `window ${index}`) };
}

describe('the Lumberjack output', () => {
  it('has several windows in flight, and sends the unconfirmed tail again', async () => {
    const server = await silentServer();
    const output = await startLumberjack({ destination: at(server), compression: true });
    let delivered = false;
    void Promise.all([output.put(numbered(5)), output.put(numbered(2, 5))]).then(() => (delivered = true));
    const { ack, socket } = await server.window(1);
    ack(0);
    ack(3);
    await until(() => output.status()[0].acknowledged === 3);
    socket.destroy();
    const again = [await server.window(2), await server.window(3)];
    expect(again.map(({ events }) => textsOf(events))).to.deep.equal([numbered(2, 3), numbered(2, 5)]);
    expect(delivered).to.equal(false);
    for (const window of again) window.ack(2);
    await until(() => delivered);
    expect(output.status()[0]).to.include({ sent: 11, acknowledged: 7, queueDepth: 0 });
  });

  it('connects again after an impossible acknowledgement, and after silence', async () => {
    const server = await silentServer();
    const output = await startLumberjack({ destination: at(server) });
    void output.put(numbered(2));
    (await server.window(0)).ack(3);
    await server.window(1);
    expect(output.log()).to.include('acknowledged event 3 of a window of 2');
    await output.edit({ send_timeout_ms: 50 });
    server.windows[1].socket.destroy();
    await server.window(3);
    expect(output.log()).to.include('no acknowledgement within 50 ms');
  });

  it('fails over from a server that only sends keep-alives, and back', async () => {
    const [busy, spare] = [await silentServer(), await silentServer()];
    const settings = { destination: at(busy, spare), 'destination.1.send_timeout_ms': 300, 'destination.2.group': 'b' };
    const output = await startLumberjack(settings);
    const delivered = output.put(numbered(2));
    const { ack } = await busy.window(0);
    await until(() => ack(0) && spare.windows[0]);
    spare.windows[0].ack(2);
    await delivered;
    expect(output.log()).to.include(`${at(busy)} is stalled: the peer has acknowledged nothing for 300 ms`);
    ack(2);
    await output.states('connected', 'connected');
    expect(busy.sockets).to.have.length(1);
  });

  for (const bad of [[0], [700], [2999], [5, 6, 2500]]) {
    it(`makes dead letters of the records that a server will not take: ${bad.join()}`, async () => {
      const [taken, refused] = [[], bad.map((number) => `m${number}`)];
      const server = await lumberjackServer((events, ack, socket) => {
        if (textsOf(events).some((text) => refused.includes(text))) socket.destroy();
        else ack(events.length, taken.push(...textsOf(events)));
      });
      const output = await startLumberjack({ destination: at(server) });
      await output.put(numbered(3000));
      expect(new Set(taken)).to.deep.equal(new Set(numbered(3000).filter((text) => !refused.includes(text))));
      const letters = JSON.stringify(await output.deadLetters());
      expect(letters.match(/"m\d+"/g)).to.have.members(refused.map((text) => `"${text}"`));
      expect(letters).to.include('takes other records, but not this one');
    });
  }

  it('makes no dead letter while a server takes nothing at all', async () => {
    const taken = [];
    const server = await lumberjackServer((events, ack, socket) => {
      if (taken.length > 0 && server.sockets.length < 20) socket.destroy();
      else ack(events.length, taken.push(...textsOf(events)));
    });
    const output = await startLumberjack({ destination: at(server) });
    await output.put(['first']);
    await Promise.all(numbered(3).map((text) => output.put([text])));
    expect(taken).to.have.members(['first', ...numbered(3)]);
  });

  it('keeps windows small enough for any server, and sends other formats as the message', async () => {
    const windows = [];
    const server = await lumberjackServer((events, ack) => windows.push(events) && ack(events.length));
    await (await startLumberjack({ destination: at(server), format: 'rfc5424' })).put(numbered(5000));
    expect(windows.map(({ length }) => length)).to.deep.equal([2048, 2048, 904]);
    expect(windows[0][0]).to.deep.equal({ message: '<14>1 - - - - - - m0' });
  });

  it('carries whole events to another Keelson', async () => {
    const input = await startInput({ proto: 'lumberjack' });
    const output = await startLumberjack({ destination: at(input), fields: '', compression: true });
    const event = { logMessage: 'a\n"b"', audit: true, logSource: { 'host.name': 'h' }, customInfo: { list: [1, 2] } };
    await output.send('out', [event]);
    expect(input.records).to.deep.equal([event]);
  });

  it('loses nothing while three destinations die and return at random', async () => {
    const safe = new Set();
    const dice = fc.sample(fc.nat(99), { seed: 3, numRuns: 5000 });
    let deaths = 0;
    const start = async (port?) => {
      const server = await lumberjackServer(
        (events, ack) => {
          const dies = dice.pop() < 15;
          const kept = dies ? Math.floor((events.length * dice.pop()) / 100) : events.length;
          for (const text of textsOf(events.slice(0, kept))) safe.add(text);
          ack(kept);
          if (!dies) return;
          deaths++;
          server.close();
          restarts.push(start(server.port));
        },
        { port },
      );
      return server;
    };
    const restarts = [];
    const servers = [await start(), await start(), await start()];
    const output = await startLumberjack({ destination: at(...servers), 'destination.2.compression': true });
    await Promise.all(numbered(100).map((_, batch) => output.put(numbered(200, 200 * batch))));
    await Promise.all(restarts);
    // A record that happens to meet three deaths on its own looks refused.
    const letters = JSON.stringify(await output.deadLetters()).match(/m\d+(?=")/g) ?? [];
    expect(letters).to.have.length.below(4);
    expect(new Set([...safe, ...letters]).size).to.equal(20_000);
    expect(deaths).to.be.above(10);
  });
});
