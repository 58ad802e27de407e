import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect as connectTls } from 'node:tls';
import { constants, createDeflate } from 'node:zlib';
import { expect } from 'chai';
import { tlsFiles } from '../support/certificates.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { connectTo } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { numbered, serve, startInput, udpSocket } from './peers.ts';

const write = (socket, text) => new Promise((resolve) => socket.write(text, resolve));
const closed = (socket) => until(() => socket.resume().destroyed, 'the connection to close');

/** What a stopped container had taken in comes out of the next one. */
async function afterRestart(input, count) {
  const records = (await startContainer(input.home)).collect('sink');
  await until(() => records.length >= count, `${count} records`);
  return records.map(({ logMessage }) => logMessage);
}

describe('the syslog input over TCP', () => {
  it('keeps the messages of many connections apart, with a last line that has no end', async () => {
    const input = await startInput();
    expect(input.log()).to.include(`listening on 127.0.0.1:${input.port}`);
    const sockets = await Promise.all(numbered(40).map(() => connectTo(input.port)));
    await Promise.all(sockets.map((socket) => write(socket, '<13>m')));
    sockets.forEach((socket, number) => socket.end(`${number}`));
    expect(await input.received(40)).to.have.members(numbered(40));
    expect(input.records[0].logSource['host.name']).to.equal('127.0.0.1');
    await until(() => input.metric('syslog_connections') === 0);
  });

  it('cuts a message at 1 MiB, counts it, and goes on', async () => {
    const input = await startInput();
    (await connectTo(input.port)).write(`${'x'.repeat(3 * 2 ** 20)}\n${'y'.repeat(2 ** 20)}\r\nnext\n`);
    expect((await input.received(3)).map(({ length }) => length)).to.deep.equal([2 ** 20, 2 ** 20, 4]);
    expect(input.records.map(({ customInfo }) => 'syslog.truncated' in customInfo)).to.deep.equal([true, false, false]);
    expect(input.metric('syslog_truncated_total')).to.equal(1);
  });

  it('keeps a connection and its half line through an edit', async () => {
    const input = await startInput();
    const socket = await connectTo(input.port);
    socket.write('one\ntw');
    await input.received(1);
    await input.edit({ category: 'edited', host: 'localhost' });
    socket.write('o\n');
    expect(await input.received(2)).to.deep.equal(['one', 'two']);
    expect(input.records[1].category).to.equal('edited');
  });

  it('stops reading while nothing takes the records, and then delivers all in order', async () => {
    const input = await startInput({}, { collect: false });
    const socket = await connectTo(input.port);
    const texts = numbered(4000).map((text) => text.padEnd(10_000));
    socket.write(`${texts.join('\n')}\n`);
    await until(() => input.metric('input_records_total') > 300);
    for (let edit = 0; edit < 12; edit++) await input.edit({ category: `edit${edit}` });
    expect(input.metric('input_records_total')).to.be.below(1000);
    expect(socket.writableLength).to.be.above(0);
    const records = input.collect('sink');
    await until(() => records.length === texts.length);
    expect(records.every(({ logMessage }, row) => logMessage === texts[row])).to.equal(true);
  });

  it('takes in at a stop what the kernel has received', async () => {
    const input = await startInput({}, { collect: false });
    const socket = await connectTo(input.port);
    const texts = numbered(1500).map((text) => text.padEnd(8000));
    socket.write(texts.join('\n'));
    await until(() => input.metric('input_records_total') > 300);
    await input.stop();
    expect((await afterRestart(input, texts.length)).join() === texts.join()).to.equal(true);
  });

  it('takes in at a stop all that many held-up senders have written', async () => {
    const input = await startInput({}, { collect: false });
    const sockets = await Promise.all(Array.from({ length: 100 }, () => connectTo(input.port)));
    const lines = Buffer.from(`${'x'.repeat(99_999)}\n`.repeat(15));
    for (const socket of sockets) socket.end(lines);
    await until(() => input.metric('input_records_total') > 30);
    await input.stop();
    expect((await afterRestart(input, 1500)).every((text) => text.length === 99_999)).to.equal(true);
  });

  it('keeps what a waiting connection had sent before its reset', async () => {
    const input = await startInput({}, { collect: false });
    const [flooder, socket] = [await connectTo(input.port), await connectTo(input.port)];
    flooder.write(`${'x'.repeat(9999)}\n`.repeat(2000));
    const inKernel = () => write(socket, 'line\n').then(() => input.refresh());
    await until(() => input.metric('input_records_total') > 300);
    for (let round = 0; round < 3; round++) await inKernel();
    await new Promise((resolve) => socket.resetAndDestroy().once('close', resolve));
    const records = input.collect('sink');
    await until(() => records.length >= 2001 && records.filter(({ logMessage }) => logMessage === 'line').length === 3);
  });

  it('reads another charset', async () => {
    const input = await startInput({ charset: 'windows-1252' });
    (await connectTo(input.port)).write(Buffer.from('12 <13>caf\xe9 \x80 5<13>plain\n', 'latin1'));
    expect(await input.received(2)).to.deep.equal(['café € 5', 'plain']);
  });

  it('closes connections beyond max.connections', async () => {
    const input = await startInput({ 'max.connections': 1 });
    const first = await connectTo(input.port);
    await closed(await connectTo(input.port));
    first.write('still here\n');
    expect(await input.received(1)).to.deep.equal(['still here']);
    expect(input.log()).to.include('max.connections is 1');
  });

  it('inflates a stream, and closes one that is not compressed', async () => {
    const input = await startInput({ compression: true });
    const deflate = createDeflate({ flush: constants.Z_SYNC_FLUSH });
    const socket = deflate.pipe(await connectTo(input.port));
    deflate.write(`${numbered(20_000).join('\n')}\nlast`);
    await input.received(20_000);
    socket.end();
    expect(await input.received(20_001)).to.deep.equal([...numbered(20_000), 'last']);
    await closed((await connectTo(input.port)).end('plain text\n'));
    await until(() => input.log().includes('it is no zlib stream'));
  });

  it('switches to TLS, ends the plain connections, and wants a client certificate', async () => {
    const files = tlsFiles();
    const input = await startInput({}, { files });
    const plain = await connectTo(input.port);
    await input.edit({ 'ssl.cert': 'tls/server.pem', 'ssl.key': 'tls/server.key', 'ssl.ca': 'tls/ca.pem' });
    await closed(plain);
    const secure = (options) => {
      const socket = connectTls({ port: input.port, host: '127.0.0.1', ca: files['tls/ca.pem'], ...options });
      afterTest(() => socket.destroy());
      return socket.on('error', () => {});
    };
    await closed(secure({}).end('anonymous\n'));
    await once(secure({ cert: files['tls/client.pem'], key: files['tls/client.key'] }).end('known').resume(), 'close');
    expect(await input.received(1)).to.deep.equal(['known']);
  });

  it('says why it cannot start', async () => {
    const { port } = await serve(() => {});
    const home = makeHome({
      'etc/syslog.input-a.cfg': { port },
      'etc/syslog.input-b.cfg': { port, proto: 'udp', ssl: true },
    });
    const diagnostics = (await startContainer(home)).diagnostics();
    expect(diagnostics).to.include(`127.0.0.1:${port}: the port is already in use`);
    expect(diagnostics).to.match(/input-b.cfg:3: .*UDP has no TLS/);
  });
});

describe('the syslog input over UDP', () => {
  it('makes one event of each datagram, through an edit of its host and a refused one', async () => {
    const [input, client] = [await startInput({ proto: 'udp' }), await udpSocket()];
    await client.send('<13>two\nlines\n', input.port);
    await client.send('', input.port);
    await input.edit({ host: 'localhost' });
    await input.edit({ 'time.zone': 'Asia/Tokyo' });
    await input.edit({ port: client.port });
    expect(input.diagnostics()).to.include('the port is already in use');
    await client.send('<13>Aug  3 2021 09:00:00 h a: 12 <1>x\0', input.port);
    expect(await input.received(2)).to.deep.equal(['two\nlines', '12 <1>x']);
    expect(input.records[1].logTimestamp).to.equal('2021-08-03T00:00:00.000Z');
  });

  it('takes in at a stop what the kernel has received', async () => {
    const [input, client] = [await startInput({ proto: 'udp' }, { collect: false }), await udpSocket()];
    await Promise.all(numbered(100).map((text) => client.send(text, input.port)));
    await input.stop();
    expect(await afterRestart(input, 100)).to.deep.equal(numbered(100));
  });

  for (const host of ['127.0.0.1', '::ffff:127.0.0.1']) {
    it(`counts what the kernel dropped at ${host}`, async function () {
      if (!existsSync(host.includes(':') ? '/proc/self/net/udp6' : '/proc/self/net/udp')) this.skip();
      const [input, client] = [await startInput({ proto: 'udp', host, 'receive.buffer': '4k' }), await udpSocket()];
      await Promise.all(numbered(500).map((text) => client.send(text, input.port)));
      await until(() => input.metric('dropped_records_total', { reason: 'kernel' }) + input.records.length === 500);
      expect(input.log()).to.include("datagrams were lost: the kernel's buffer was full");
    });
  }
});
