import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { freePort, lineSink } from '../support/network.ts';
import { onSmallDisk } from '../support/small-disk.ts';
import { until } from '../support/waiting.ts';

const PER_POST = 50;
const range = (count, first = 0) => Array.from({ length: count }, (_, index) => first + index);
const numbersOf = (events) => events.map(({ logMessage }) => Number.parseInt(logMessage.slice(1)));

/** Posts the events of one numbered request, about 50 KB, and resolves when they are acknowledged. */
async function post(port, request, fields = {}) {
  const events = range(PER_POST, request * PER_POST).map((n) => ({
    logMessage: `#${n} `.padEnd(1000, 'x'),
    ...fields,
  }));
  const response = await fetch(`http://127.0.0.1:${port}/`, { method: 'POST', body: JSON.stringify(events) });
  expect(response.status, await response.text()).to.equal(200);
}

/** HTTP in, and a journal before an output whose peer is not up yet. */
async function relay() {
  const [port, outPort] = [await freePort(), await freePort()];
  const home = makeHome({
    'etc/http.input-in.cfg': { port, to: 'out' },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: outPort, format: 'json', buffer: 'disk' },
  });
  return { home, port, outPort };
}

const queuesOf = (running) => running.rows('queue:list');
const isDiskFull = async (running) => (await queuesOf(running)).some(({ problem }) => problem?.startsWith('disk full'));

describe('keelson run on a disk that is full', () => {
  it('holds a sender up while a backlog fills it, and goes on as that drains', async function () {
    const { home, port, outPort } = await relay();
    if (!(await onSmallDisk(home, 4))) this.skip();
    const running = await runKeelson(home);
    let answered = 0;
    const sending = (async () => {
      for (; answered < 160; answered++) await post(port, answered);
    })();
    await until(() => running.output().includes('disk full'));
    expect(await isDiskFull(running)).to.equal(true);
    expect(answered).to.be.within(40, 80);

    const sink = await lineSink(outPort);
    await sending;
    await until(() => sink.lines.length >= 160 * PER_POST);
    expect(numbersOf(sink.records())).to.deep.equal(range(160 * PER_POST));
    expect(await isDiskFull(running)).to.equal(false);
  });

  it('stores and seals every event once another program has given the space back', async function () {
    const port = await freePort();
    const home = makeHome({
      'etc/http.input-in.cfg': { port },
      'etc/org.talend.eventlogging.agent.cfg': { agentid: 'agent1' },
      'etc/org.talend.eventlogging.server.cfg': {},
    });
    const disk = await onSmallDisk(home, 32);
    if (!disk) this.skip();
    const running = await runKeelson(home);
    await post(port, 0);
    disk.fill();
    let answered = 0;
    const sendings = range(8, 1).map((request) => post(port, request, { audit: request > 4 }).then(() => answered++));
    await until(() => running.output().includes('database or disk is full') && isDiskFull(running));
    expect(answered).to.equal(0);

    disk.free();
    await Promise.all(sendings);
    const stored = async () => numbersOf(await running.rows('event:search --limit 1000'));
    await until(async () => (await stored()).length >= 9 * PER_POST);
    expect(await stored()).to.have.members(range(9 * PER_POST));
    expect(await running.client('audit:verify')).to.contain(`1-${4 * PER_POST}`);
    expect(await running.rows('dlq:list')).to.deep.equal([]);
  });

  /** A record is in memory that only the disk can keep. */
  async function holdingARecord() {
    const [port, outPort] = [await freePort(), await freePort()];
    const home = makeHome({
      'etc/syslog.input-in.cfg': { port, to: 'out' },
      'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: outPort, format: 'json' },
    });
    const disk = await onSmallDisk(home, 4);
    if (!disk) return undefined;
    const running = await runKeelson(home);
    disk.fill();
    connect(port, '127.0.0.1').end('<13>#7\n');
    await until(async () => (await queuesOf(running))[0].records === 1);
    return { home, outPort, disk, running };
  }

  it('tells whoever stops it why that waits, and loses nothing if room is made', async function () {
    const { home, outPort, disk, running } = (await holdingARecord()) ?? this.skip();
    const stopping = keelson(home, 'stop');
    await until(() => running.output().includes('the stop waits'));
    disk.free();
    const { code, stdout, stderr } = await stopping;
    expect([code, await running.exited()]).to.deep.equal([0, 0]);
    expect(stdout).to.include('Stopped in');
    expect(stderr)
      .to.match(/the stop waits .*data\/queues\/out: disk full/)
      .and.not.include('gave up');
    const sink = await lineSink(outPort);
    await runKeelson(home);
    await until(() => sink.lines.length > 0);
    expect(numbersOf(sink.records())).to.deep.equal([7]);
  });

  it('tells what a stop has given up on', async function () {
    const { home, running } = (await holdingARecord()) ?? this.skip();
    const { code, stderr } = await keelson(home, 'stop');
    expect(stderr).to.match(/the stop gave up on .*queues\/out: disk full.* are lost/);
    expect(stderr).to.include('the stop lost 1 record that it could neither deliver nor store: 1 from syslog.input-in');
    expect([code, await running.exited()]).to.deep.equal([1, 1]);
  });

  it('counts what a signal has lost by input, at a missing route too, and not what its source still has', async function () {
    const [http, tcp, udp, outPort] = [await freePort(), await freePort(), await freePort(), await freePort()];
    const home = makeHome({
      'etc/http.input-in.cfg': { port: http, to: 'out' },
      'etc/syslog.input-tcp.cfg': { port: tcp, to: 'out' },
      'etc/syslog.input-udp.cfg': { port: udp, proto: 'udp', to: 'missing' },
      'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: outPort },
    });
    const disk = (await onSmallDisk(home, 4)) ?? this.skip();
    const running = await runKeelson(home);
    disk.fill();
    const unanswered = post(http, 0).catch(() => 'refused');
    const socket = createSocket('udp4');
    socket.send('<13>a datagram', udp, '127.0.0.1', () => socket.close());
    await until(async () => (await queuesOf(running))[0].records === PER_POST);
    // More than the input's window takes, so that some are still unread when the stop begins.
    const sender = connect(tcp, '127.0.0.1').end(`<13>${'x'.repeat(95)}\n`.repeat(50_000));
    await once(sender, 'finish');

    expect([await running.stop(), await unanswered]).to.deep.equal([1, 'refused']);
    expect(
      /the stop lost 50001 records.*: (.*)/.exec(running.output())?.[1].split(', '),
      running.output(),
    ).to.have.members(['50000 from syslog.input-tcp', '1 from syslog.input-udp']);
  });

  it("ends a stop in which the agent's buffer waits for an output's, and accounts for every record", async function () {
    const [port, outPort, sent] = [await freePort(), await freePort(), 100_000];
    const home = makeHome({
      'etc/syslog.input-in.cfg': { port },
      'etc/org.talend.eventlogging.agent.cfg': { 'agent.sender.destination.default': 'out' },
      'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: outPort, format: 'json' },
    });
    if (!(await onSmallDisk(home, 8))) this.skip();
    const running = await runKeelson(home);
    connect(port, '127.0.0.1').end(
      range(sent)
        .map((n) => `<13>#${n} `.padEnd(99, 'x') + '\n')
        .join(''),
    );
    await until(() => isDiskFull(running));
    expect(await running.stop()).to.equal(1);
    const kept = sent - Number(/the stop lost (\d+) records/.exec(running.output())[1]);
    expect(running.output()).not.to.match(/uncaught|threw/);

    const sink = await lineSink(outPort);
    const restarted = await runKeelson(home);
    await until(
      async () => (await queuesOf(restarted)).every(({ records }) => records === 0) && sink.lines.length >= kept,
    );
    expect([...new Set(numbersOf(sink.records()))]).to.deep.equal(range(kept));
  });

  it('starts after a crash with no byte free, and delivers its backlog', async function () {
    const { home, port, outPort } = await relay();
    const disk = await onSmallDisk(home, 4);
    if (!disk) this.skip();
    const crashing = await runKeelson(home);
    for (const request of range(20)) await post(port, request);
    await crashing.kill();
    disk.fill();

    const sink = await lineSink(outPort);
    await runKeelson(home);
    await post(port, 20);
    await until(() => sink.lines.length >= 21 * PER_POST);
    expect(numbersOf(sink.records())).to.deep.equal(range(21 * PER_POST));
  });
});

describe('keelson run on a damaged journal', () => {
  it('loses only the batches that are hit, keeps their bytes aside and reports them', async () => {
    const { home, port, outPort } = await relay();
    const crashing = await runKeelson(home);
    for (const request of range(10)) await post(port, request);
    await crashing.kill();

    const folder = join(home.path('data/queues'), readdirSync(home.path('data/queues'))[0]);
    const segment = join(
      folder,
      readdirSync(folder).find((name) => name.endsWith('.journal')),
    );
    const bytes = readFileSync(segment);
    const amid = (request) => bytes.indexOf(`#${request * PER_POST + PER_POST / 2} `);
    writeFileSync(segment, bytes.fill(0, amid(3), amid(3) + 4096).subarray(0, amid(9)));

    const sink = await lineSink(outPort);
    const running = await runKeelson(home);
    await post(port, 10);
    const due = [0, 1, 2, 4, 5, 6, 7, 8, 10].flatMap((request) => range(PER_POST, request * PER_POST));
    await until(() => sink.lines.length >= due.length);
    expect(numbersOf(sink.records())).to.deep.equal(due);

    const copies = readdirSync(join(folder, 'damaged')).map((name) => readFileSync(join(folder, 'damaged', name)));
    for (const request of [3, 9])
      expect(copies.filter((copy) => copy.includes(`#${request * PER_POST} `))).to.have.length(1);
    expect(running.output()).to.match(/ERROR.*skipped \d+ bytes.*which are damaged/);
    expect(running.output()).to.match(/WARN.*skipped \d+ bytes.*a write is unfinished/);
    const [{ damagedBytes }] = await queuesOf(running);
    expect(damagedBytes).to.equal(Buffer.concat(copies).length);
  });
});
