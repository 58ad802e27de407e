import { appendFileSync } from 'node:fs';
import { expect } from 'chai';
import { messages, startOutput } from '../destinations/support.ts';
import { AWKWARD_RECORDS, fakeServer } from '../http/support.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { startOpenSearch } from './peers/opensearch-server.ts';

const PID = 'elasticsearch.output';
const numbered = (count, first = 0) => Array.from({ length: count }, (_, index) => `line ${first + index}`);

describe('elasticsearch.output to OpenSearch', function () {
  this.timeout(300_000);
  let cluster;
  const start = (settings) => startOutput(PID, { url: cluster.url, ...settings });
  const messagesIn = async (index) => (await cluster.documents(index)).map(({ _source }) => _source.message);
  const expectEachOnce = async (index, texts) => expect((await messagesIn(index)).toSorted()).to.eql(texts.toSorted());

  // So small a queue makes it throttle in earnest.
  const settings = { 'thread_pool.write.size': 1, 'thread_pool.write.queue_size': 2, 'http.max_content_length': '2mb' };
  before(async () => (cluster = await startOpenSearch(settings)));
  after(() => cluster?.remove());

  it('makes syslog searchable under ECS names, with only a URL set and the first one down', async () => {
    const port = await freePort();
    const home = makeHome({
      'etc/syslog.input-in.cfg': { port, to: 'out' },
      [`etc/${PID}-out.cfg`]: { url: `http://127.0.0.1:${await freePort()}, ${cluster.url}` },
    });
    await runKeelson(home);
    (await connectTo(port)).write('<11>1 2027-01-02T03:04:05.678Z web1 sshd 42 - [a@1 b="c"] failed login\n');
    const { _id, _source } = await until(async () => (await cluster.documents('keelson-2027.01.02'))[0]);
    expect(_source).to.include({ '@timestamp': '2027-01-02T03:04:05.678Z', 'event.id': _id, 'process.pid': 42 });
    const { count } = await cluster.ask(
      'GET',
      '/keelson-*/_count?q=host.name:web1+AND+log.level:error+AND+message:login',
    );
    expect(count).to.equal(1);
  });

  it('fills a data stream, and stores an event that comes twice once', async () => {
    await cluster.ask('PUT', '/_index_template/logs', { index_patterns: ['logs-*-*'], data_stream: {} });
    const { deliver, refused } = await start({ index: 'logs-{app}-default' });
    const event = { ...AWKWARD_RECORDS[0], eventUUID: 'one', logSource: { 'app.name': 'CRON' } };
    for (let round = 0; round < 2; round++) await deliver([event]);
    expect(await refused()).to.eql([]);
    expect((await cluster.ask('GET', '/_data_stream')).data_streams[0].name).to.equal('logs-cron-default');
    await expectEachOnce('logs-cron-default', [event.logMessage]);
  });

  it("makes dead letters of what it refuses, with the cluster's reason", async () => {
    await cluster.ask('PUT', '/strict', { mappings: { properties: { status: { type: 'integer' } } } });
    const { deliver, refused } = await start({ index: 'strict' });
    await deliver([
      { logMessage: 'good', status: 200 },
      { logMessage: 'mistyped', status: 'fine' },
      { logMessage: 'nameless field', '': 1 },
      { logMessage: 'long ID', eventUUID: 'x'.repeat(513) },
      { logMessage: 'huge', text: 'x'.repeat(3e6) },
      { logMessage: 'also good' },
    ]);
    await expectEachOnce('strict', ['good', 'also good']);
    const reasons = Object.fromEntries(await refused());
    expect(reasons).to.have.keys('mistyped', 'nameless field', 'long ID', 'huge');
    expect(reasons.mistyped).to.include('mapper_parsing_exception: failed to parse field [status]');
    expect(reasons['long ID']).to.include('is too long');
    expect(reasons.huge).to.include('413');
  });

  it('sends again only the documents that were throttled', async () => {
    const counts = new Map();
    const relay = await fakeServer(async ({ url, headers, body }) => {
      const response = await fetch(cluster.url + url.split('?')[0], {
        method: 'POST',
        headers: { 'content-type': headers['content-type'] },
        body,
      });
      const text = await response.text();
      for (const { create } of JSON.parse(text).items) counts.set(create.status, (counts.get(create.status) ?? 0) + 1);
      return [response.status, {}, text];
    });
    await cluster.ask('PUT', '/busy', { settings: { number_of_shards: 5, number_of_replicas: 0 } });
    const { deliver } = await start({ url: relay.url, index: 'busy', compression: 'none', 'request.records': 500 });
    await deliver(messages(...numbered(2000)));
    expect([...counts.keys()]).to.have.members([201, 429]);
    await expectEachOnce('busy', numbered(2000));
  });

  it('holds the records while a full disk blocks the index', async () => {
    const block = (isOn) => cluster.ask('PUT', '/full/_settings', { 'index.blocks.read_only_allow_delete': isOn });
    await cluster.ask('PUT', '/full');
    await block(true);
    const { deliver, complains } = await start({ index: 'full' });
    const delivered = deliver(messages('a'));
    await complains('the index is blocked');
    await block(null);
    await delivered;
    await expectEachOnce('full', ['a']);
  });

  it('holds the records when the URL is wrong', async () => {
    const { deliver, complains } = await start({ url: `${cluster.url}/app/home/start` });
    deliver(messages('a')).catch(() => {});
    await complains('check that url names the cluster');
  });

  for (const [index, input, output, files] of [
    ['direct', { to: 'out' }, {}, {}],
    [
      'buffered',
      {},
      { buffer: 'disk' },
      { 'etc/org.talend.eventlogging.agent.cfg': { 'agent.sender.destination.default': 'out' } },
    ],
  ] as const) {
    it(`stores each line of a file once under kill -9, ${index}`, async () => {
      let stored: (() => Promise<unknown>) | undefined;
      // The kill comes when the cluster has stored a request, and before Keelson knows.
      const relay = await fakeServer(async ({ url, headers, body }) => {
        const response = await fetch(cluster.url + url, {
          method: 'POST',
          headers: { 'content-type': headers['content-type'] },
          body,
        });
        const text = await response.text();
        if (text.includes('"status":201')) await stored?.();
        return [response.status, {}, text];
      });
      const home = makeHome({
        ...files,
        'app.log': '',
        'etc/file.tail-app.cfg': { path: 'app.log', ...input },
        [`etc/${PID}-out.cfg`]: { url: relay.url, index, compression: 'none', 'request.records': 300, ...output },
      });
      const [KILLS, LINES] = [4, 1000];
      for (let round = 0; round < KILLS; round++) {
        const { kill } = await runKeelson(home);
        const killed = new Promise((resolve) => (stored = () => kill().then(resolve)));
        appendFileSync(home.path('app.log'), `${numbered(LINES, round * LINES).join('\n')}\n`);
        await killed;
        stored = undefined;
      }
      const { rows } = await runKeelson(home);
      appendFileSync(home.path('app.log'), 'last\n');
      await until(async () => new Set(await messagesIn(index)).size > KILLS * LINES, 'every line', 120_000, 500);
      await expectEachOnce(index, [...numbered(KILLS * LINES), 'last']);
      expect(await rows('dlq:list')).to.eql([]);
    });
  }
});
