import { once } from 'node:events';
import { expect } from 'chai';
import { toJson } from 'keelson';
import { AWKWARD_RECORDS, call } from '../http/support.ts';
import { authority } from '../support/certificates.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { LOGIN, jms, startBroker } from './peers/activemq-broker.ts';

const SENDER = 'etc/org.talend.eventlogging.sender.jms.cfg';
const COLLECTOR = 'etc/org.talend.eventlogging.collector.jms.cfg';
const numbered = (count, first = 0) => Array.from({ length: count }, (_, index) => ({ n: first + index }));

describe('ActiveMQ', function () {
  this.timeout(180_000);
  let broker, ca, queue;
  let queues = 0;
  before(async () => {
    ca = authority();
    const others = {
      openwire: 'tcp://ADDRESS',
      tls: 'stomp+ssl://ADDRESS',
      small: 'stomp://ADDRESS?wireFormat.maxFrameSize=10000',
    };
    broker = await startBroker({ others, certificate: ca.issue() });
  });
  beforeEach(() => (queue = `events.${++queues}`));
  after(() => broker?.remove());

  const keys = (prefix, changed = {}) =>
    Object.fromEntries(
      Object.entries({ url: broker.url, queue, ...LOGIN, ...changed }).map(([key, value]) => [
        `${prefix}.${key}`,
        value,
      ]),
    );

  async function startSender(changed = {}, settings = {}, files = {}) {
    const cfg = { ...keys('sender.destination.jms', changed), buffer: 'none', ...settings };
    const running = await startContainer(makeHome({ [SENDER]: cfg, ...files }));
    return { ...running, post: (records) => running.send('eventlogsenderjms', records) };
  }

  async function startCollector(changed = {}) {
    const home = makeHome({ [COLLECTOR]: keys('collector.jms', changed) });
    return { ...(await startContainer(home)), home };
  }

  /** A client that shares no code with ours. */
  async function stranger() {
    const socket = await connectTo(broker.ports.stomp);
    let received = '';
    socket.setEncoding('utf8').on('data', (text) => (received += text));
    socket.write(`CONNECT\nlogin:${LOGIN.username}\npasscode:${LOGIN.password}\n\n\0`);
    await once(socket, 'data');
    return {
      send: (body, headers = '') =>
        socket.write(`SEND\ndestination:/queue/${queue}\npersistent:true\n${headers}\n${body}\0`),
      subscribe: (name = queue) => socket.write(`SUBSCRIBE\ndestination:/queue/${name}\n\n\0`),
      messages: () => received.split('\0').slice(1, -1),
    };
  }

  it('carries events unchanged and in order, one or many to a message', async () => {
    const records = (await startCollector()).collect('eventlogcollector');
    const sent = [...AWKWARD_RECORDS, ...numbered(3000), { text: 'é'.repeat(2 ** 20) }];
    await (await startSender()).post(sent);
    await (await startSender({}, { 'sender.aggregation.eventcount': 500 })).post(sent);
    await until(() => records.length >= 2 * sent.length);
    expect(records).to.deep.equal([...sent, ...sent]);
  });

  it('sends each event as a persistent text message', async () => {
    await (await startSender()).post(numbered(2));
    const reader = await stranger();
    reader.subscribe();
    await until(() => reader.messages().length === 2);
    const [head, body] = reader.messages()[1].split('\n\n');
    expect(body).to.equal('{"n":1}');
    expect(head).to.include('persistent:true').and.not.include('content-length');
  });

  it('leaves with the broker what a server had not stored when it was killed', async () => {
    const doomed = await runKeelson(makeHome({ [COLLECTOR]: keys('collector.jms') }));
    await (await startSender()).post(numbered(50));
    await until(async () => (await doomed.rows('route:list')).some(({ waiting }) => waiting === 50));
    await doomed.kill();
    const records = (await startCollector()).collect('eventlogcollector');
    await until(() => records.length >= 50);
    expect(records).to.deep.equal(numbered(50));
  });

  it('shares a queue among servers, and repeats nothing at a reload or a stop', async () => {
    const servers = [await startCollector(), await startCollector()];
    const shares = servers.map((server) => server.collect('eventlogcollector'));
    const { post } = await startSender();
    let count = 0;
    const postMore = () => post(numbered(500, (count += 500) - 500));
    await until(async () => (await postMore(), shares.every((share) => share.length > 0)));
    servers[0].home.write(COLLECTOR, { ...keys('collector.jms'), 'keep.raw': true });
    await Promise.all([postMore(), servers[0].refresh()]);
    await Promise.all([postMore(), servers[1].stop()]);
    await postMore();
    await until(() => shares.flat().length >= count);
    expect(
      shares
        .flat()
        .map(({ n }) => n)
        .sort((a, b) => a - b),
    ).to.deep.equal([...Array(count).keys()]);
  });

  it('holds events while the broker is away, pings, and loses nothing that it had confirmed', async () => {
    const [sender, collector] = [await startSender(), await startCollector({ queue: `${queue}.other` })];
    await sender.post(numbered(10));
    await broker.kill();
    const posted = sender.post(numbered(10, 10));
    for (const side of [sender, collector]) await until(() => side.diagnostics().includes('ECONNREFUSED'));
    await broker.start();
    await posted;
    await until(() => collector.diagnostics() + sender.diagnostics() === '');
    const records = (await startCollector()).collect('eventlogcollector');
    await until(() => records.length >= 21);
    expect(records.splice(10, 1)[0].category).to.equal('ping');
    expect(records).to.deep.equal(numbered(20));
  });

  it('sets aside messages that are not JSON or too large, and goes on', async () => {
    const collector = await startCollector();
    const records = collector.collect('eventlogcollector');
    const writer = await stranger();
    writer.send('x'.repeat(9 * 2 ** 20), `content-length:${9 * 2 ** 20}\n`);
    for (const body of ['{"n":0}', '{"n":', `{"n":"${'x'.repeat(9 * 2 ** 20)}"}`, ' ', '{"n":1}']) writer.send(body);
    writer.subscribe('ActiveMQ.DLQ');
    await until(async () => records.length >= 2 && (await collector.deadLetters()).length > 0);
    expect(records).to.deep.equal(numbered(2));
    const [letter] = await collector.deadLetters();
    expect(letter.record.raw).to.equal('{"n":');
    expect(letter.reason).to.include('is not JSON: line 1');
    await until(() => writer.messages().filter(({ length }) => length > 9 * 2 ** 20).length === 2);
  });

  it('trades any text with a JMS client, and destroys none of the messages that STOMP cannot carry', async () => {
    const text = 'é € 😀 𠮷';
    const port = await freePort();
    const keelson = await runKeelson(
      makeHome({
        'etc/http.input-in.cfg': { port, to: 'eventlogsenderjms' },
        [SENDER]: { ...keys('sender.destination.jms', { queue: `${queue}.out` }), buffer: 'none' },
        [COLLECTOR]: { ...keys('collector.jms'), to: 'eventlogsenderjms' },
      }),
    );
    await call(`http://127.0.0.1:${port}/`, { body: { text } });
    const unreadable = ['map one', 'object two', 'stream three'];
    const sent = [...unreadable, 'transient-map four', `text {"text":"${text}"}`, `bytes {"text":"${text}"}`];
    await jms(broker.ports.openwire, ...sent.map((line) => `${queue} ${line}`));
    const passed = async () => (await keelson.rows('route:list')).find(({ id }) => id === 'eventlogsenderjms').passed;
    await until(async () => (await passed()) === 3);
    expect(keelson.output()).to.include("to the broker's dead-letter queue").and.include(`stay in ${queue}`);
    await keelson.stop();
    const browse = [`${queue}.out`, queue, 'ActiveMQ.DLQ'].map((name) => `${name} browse`);
    const found = await jms(broker.ports.openwire, ...browse);
    expect(found.splice(0, 3).map((line) => JSON.parse(line.replace('text ', '')))).to.eql([
      { text },
      { text },
      { text },
    ]);
    expect(found).to.eql(['map four', ...unreadable]);
  });

  it('says that a full broker takes nothing, and goes on when it has room', async () => {
    queue = `small.${queue}`;
    const port = await freePort();
    const { output } = await runKeelson(
      makeHome({
        'etc/http.input-in.cfg': { port, to: 'eventlogsenderjms' },
        [SENDER]: keys('sender.destination.jms'),
      }),
    );
    await call(`http://127.0.0.1:${port}/`, { body: numbered(3000) });
    await until(() => output().includes('may be full'), output, 30_000);
    const records = (await startCollector()).collect('eventlogcollector');
    await until(() => records.length >= 3000, 'the events', 60_000);
    expect(records).to.eql(numbered(3000));
    await until(() => /may be full[^]*again/.test(output()), output);
  });

  it('carries an event just under 8 MB', async () => {
    const records = (await startCollector()).collect('eventlogcollector');
    await (await startSender()).post([{ n: 'x'.repeat(7.9e6) }]);
    await until(() => records.some(({ n }) => n?.length === 7.9e6));
  });

  it('makes a dead letter of an event that is too large for the broker', async () => {
    const records = (await startCollector()).collect('eventlogcollector');
    const sender = await startSender({ url: `tcp://127.0.0.1:${broker.ports.small}` });
    await sender.post([{ n: 0 }, { n: 'x'.repeat(20_000) }, { n: 'x'.repeat(9 * 2 ** 20) }, { n: 1 }]);
    await until(() => records.some(({ n }) => n === 1));
    const arrived = records.filter(({ category }) => category !== 'ping').map(({ n }) => n);
    expect([...new Set(arrived)]).to.deep.equal([0, 1]);
    expect((await sender.deadLetters()).map(({ reason }) => reason).join()).to.match(/20008 bytes.*9437192 bytes/);
  });

  it('says what is wrong, and confirms nothing meanwhile', async () => {
    for (const [changed, reason] of [
      [{ url: `tcp://127.0.0.1:${broker.ports.openwire}` }, 'only OpenWire; add <transportConnector name="stomp"'],
      [{ password: 'wrong-password' }, 'it refused: User name [keelson] or password is invalid'],
      [{ username: 'guest' }, 'not authorized to write'],
      [{ url: `ssl://127.0.0.1:${broker.ports.tls}` }, 'name the certificate that signed it in ssl.ca'],
    ]) {
      const { post, diagnostics, route } = await startSender(changed);
      void post(numbered(1));
      await until(
        () => diagnostics().includes(reason) && route('eventlogsenderjms:write').state === 'Retrying',
        reason,
      );
      expect(route('eventlogsenderjms:write').passed).to.equal(0);
    }
  });

  it('uses TLS, and the next broker of a failover URL', async () => {
    const url = `failover:(ssl://127.0.0.1:${await freePort()},ssl://127.0.0.1:${broker.ports.tls})?randomize=false`;
    const records = (await startCollector()).collect('eventlogcollector');
    await (await startSender({ url }, { 'ssl.ca': 'ca.pem' }, { 'ca.pem': ca.cert })).post(numbered(1));
    await until(() => records.some(({ n }) => n === 0));
  });

  it("is an agent's buffer, through which audit events stay sealed", async () => {
    const port = await freePort();
    const keelson = await runKeelson(
      makeHome({
        'etc/http.input-in.cfg': { port, audit: true },
        'etc/org.talend.eventlogging.agent.cfg': {
          ...keys('agent.buffer.jms', { queue: `${queue}.cache` }),
          'agent.receiver.buffer.default': 'jms',
          'agent.sender.destination.default': 'eventlogsenderjms',
        },
        [SENDER]: keys('sender.destination.jms'),
        [COLLECTOR]: keys('collector.jms'),
        'etc/org.talend.eventlogging.server.cfg': '',
      }),
    );
    await call(`http://127.0.0.1:${port}/`, { body: AWKWARD_RECORDS.map(toJson).join('\n') });
    await until(async () => (await keelson.rows('event:search')).length === AWKWARD_RECORDS.length);
    await keelson.client('audit:verify');
  });
});
