import { createInterface } from 'node:readline';
import { createInflate } from 'node:zlib';
import { expect } from 'chai';
import { authority } from '../support/certificates.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { at, numbered, serve, startOutput, udpSocket } from './peers.ts';

const lines = (sink, count) => until(() => sink.lines.length >= count && sink.lines, `${count} lines`);
const gather = (input, into) =>
  createInterface({ input })
    .on('line', (line) => into.push(line))
    .on('error', () => {});

/** 16 MB, which is more than the kernel holds for a peer that does not read. */
function flood(output) {
  const batches = numbered(80).map((_, batch) => numbered(20, 20 * batch).map((text) => text.padEnd(10_000)));
  const done = Promise.all(batches.map((texts) => output.put(texts)));
  return { texts: batches.flat(), done };
}

describe('the syslog output', () => {
  it('waits for a destination that is down, and says why', async () => {
    const port = await freePort();
    const output = await startOutput({ host: '127.0.0.1', port });
    const delivered = output.put(numbered(3));
    await output.states('down');
    expect(output.log()).to.include(`cannot send to 127.0.0.1:${port}: connect ECONNREFUSED`);
    const sink = await lineSink(port);
    await delivered;
    expect(await lines(sink, 3)).to.deep.equal(numbered(3));
    expect(output.status()[0]).to.include({ state: 'connected', sent: 3, acknowledged: 3, dropped: 0, queueDepth: 0 });
  });

  it("notices a peer's close before the next write", async () => {
    const sink = await lineSink();
    const output = await startOutput({ destination: at(sink), 'resend.time': '0s' });
    for (const [round, text] of numbered(3).entries()) {
      await output.put([text]);
      await lines(sink, round + 1);
      for (const socket of sink.sockets) socket.end();
      await until(() => sink.sockets.size === round + 2, 'the next connection');
    }
    expect(sink.lines).to.deep.equal(numbered(3));
  });

  it('counts bytes, in one zlib stream', async () => {
    let text = '';
    const server = await serve((socket) =>
      socket
        .pipe(createInflate())
        .on('error', () => {})
        .on('data', (bytes) => (text += bytes)),
    );
    const output = await startOutput({ destination: at(server), framing: 'octet', compression: true });
    await Promise.all([output.put(['é\nb']), output.put(['x'.repeat(1000)]), output.put(['y'.repeat(9)])]);
    await until(() => text.endsWith('y'));
    expect(text).to.equal(`4 é\nb1000 ${'x'.repeat(1000)}9 yyyyyyyyy`);
    expect(output.status()[0].compressionRatio).to.be.above(5);
  });

  it('sends datagrams, and makes dead letters of records that cannot be sent', async () => {
    const server = await udpSocket();
    const output = await startOutput({ destination: at(server), proto: 'udp' });
    await output.send('out', [
      { logMessage: 'a\nb' },
      { other: 1 },
      { logMessage: 'x'.repeat(70_000) },
      { logMessage: 'c' },
    ]);
    expect(await until(() => server.texts.length === 2 && server.texts)).to.deep.equal(['a\nb', 'c']);
    const letters = JSON.stringify(await output.deadLetters());
    expect(letters).to.include('nothing in the fields').and.to.include('a datagram holds 65507');
  });

  it('shares the load, and fails over to the next group and back', async () => {
    const [one, two, spare] = [await lineSink(), await lineSink(), await lineSink()];
    const output = await startOutput({
      destination: at(one, two, spare),
      'resend.max': 0,
      'destination.3.group': 'spare',
    });
    await output.states('connected', 'connected', 'connected');
    await output.put(numbered(10));
    expect([...(await lines(one, 5)), ...(await lines(two, 5))]).to.have.members(numbered(10));
    await Promise.all([one.close(), two.close()]);
    await output.states('down', 'down', 'connected');
    await output.put(['meanwhile']);
    const back = await lineSink(two.port);
    await output.states('down', 'connected', 'connected');
    await output.put(['afterwards']);
    expect([await lines(spare, 1), await lines(back, 1)]).to.deep.equal([['meanwhile'], ['afterwards']]);
  });

  it('lets the others take over from a destination that has stalled', async () => {
    const [stalled, sink] = [await serve(() => {}), await lineSink()];
    const output = await startOutput({
      destination: at(stalled, sink),
      'destination.1.send_timeout_ms': 100,
      'destination.2.group': 'spare',
    });
    const { texts, done } = flood(output);
    await done;
    await output.states('stalled', 'connected');
    const late = [];
    gather(stalled.sockets[0], late);
    await output.states('connected', 'connected');
    await until(() => new Set([...late, ...sink.lines]).size === texts.length);
  });

  it('keeps its connection through edits while the peer is stalled, and doubles nothing', async () => {
    const server = await serve(() => {});
    const output = await startOutput({ destination: at(server), send_queue_size: 30, send_timeout_ms: 50 });
    const { texts, done } = flood(output);
    await output.states('stalled');
    for (const size of [50, 70]) await output.edit({ send_queue_size: size });
    const received = [];
    gather(server.sockets[0], received);
    await done;
    await output.put(['end']);
    await until(() => received.at(-1) === 'end');
    expect(received.map((text) => text.trim())).to.deep.equal([...texts.map((text) => text.trim()), 'end']);
    expect(server.sockets).to.have.length(1);
  });

  it('hands its backlog to the destination that an edit names', async () => {
    const output = await startOutput({ destination: at({ port: await freePort() }) });
    const delivered = output.put(numbered(5));
    const sink = await lineSink();
    await output.edit({ destination: at(sink) });
    await delivered;
    expect(await lines(sink, 5)).to.deep.equal(numbered(5));
  });

  it('stops despite a stalled peer, and sends the rest after the restart', async () => {
    const server = await serve(() => {});
    const output = await startOutput({ destination: at(server), buffer: 'memory', send_timeout_ms: 50 });
    const { texts } = flood(output);
    await output.states('stalled');
    await output.stop();
    const received = [];
    gather(server.sockets[0], received);
    await startContainer(output.home);
    gather(await until(() => server.sockets[1]), received);
    await until(() => new Set(received.filter(({ length }) => length === 10_000)).size === texts.length);
  });

  it('drops while nothing is connected only with acked = false', async () => {
    const output = await startOutput({ destination: at({ port: await freePort() }), acked: false });
    await output.put(numbered(4));
    expect(output.status()[0].dropped).to.equal(4);
    expect(output.metric('dropped_records_total', { reason: 'unreachable' })).to.equal(4);
    expect(output.metric('output_records_total')).to.equal(0);
  });

  it('drops a full queue and connects again with drop_if_queue_full, but never for one large batch', async () => {
    const received = [];
    const server = await serve((socket) => server.sockets.length > 1 && gather(socket, received));
    const settings = { send_queue_size: 30, drop_if_queue_full: true, send_timeout_ms: 400 };
    const output = await startOutput({ destination: at(server), ...settings });
    const large = output.put(numbered(1600).map((text) => text.padEnd(10_000)));
    await output.states('stalled');
    expect(output.status()[0]).to.include({ dropped: 0, queueDepth: 1600 });
    await Promise.all([large, output.put(numbered(30)), output.put(['after'])]);
    expect(await until(() => received[0])).to.equal('after');
    expect(output.metric('dropped_records_total', { reason: 'queue-full' })).to.equal(1630);
  });

  it('verifies the server, and shows a certificate from a PKCS12 file', async () => {
    const ca = authority();
    const received = [];
    const { cert, key } = ca.issue('server');
    const tls = { cert, key, ca: ca.cert, requestCert: true };
    const server = await serve((socket) => gather(socket, received), { tls });
    const files = { 'ca.pem': ca.cert, 'client.p12': ca.issue('client').pkcs12('sesame') };
    const output = await startOutput({ destination: at(server), ssl: true }, files);
    const delivered = output.put(['secret']);
    await until(() => output.log().includes('name the certificate that signed it in ssl.ca'));
    const keystore = { 'destination.1.ssl.keystore': 'client.p12', 'destination.1.secret': 'sesame' };
    await output.edit({ 'ssl.ca': 'ca.pem', ...keystore });
    await delivered;
    expect(await until(() => received[0])).to.equal('secret');
  });

  it('refuses settings that name no clear destination', async () => {
    const mistakes = {
      'set host and port': { format: 'json' },
      'needs a port': { host: 'localhost' },
      'cfg:1: .*expected host:port': { destination: 'localhost:x' },
      'either host or destination': { host: 'localhost', destination: 'localhost:1' },
      'destination 3 has no host': { destination: 'localhost:1, localhost:2', 'destination.3.proto': 'udp' },
      'named twice': { destination: 'localhost:1, localhost:1' },
      'cfg:3: .*UDP has no TLS': { destination: 'localhost:1', proto: 'udp', 'destination.1.ssl': true },
      'writes blocks': { destination: 'localhost:1', format: 'tagged' },
    };
    const files = Object.values(mistakes).map((settings, index) => [`etc/syslog.output-o${index}.cfg`, settings]);
    const diagnostics = (await startContainer(makeHome(Object.fromEntries(files)))).diagnostics();
    for (const pattern of Object.keys(mistakes)) expect(diagnostics).to.match(new RegExp(pattern));
  });
});
