import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Producer } from '@platformatic/kafka';
import { expect } from 'chai';
import { afterTest } from '../../support/cleanup.ts';
import { makeHome } from '../../support/home.ts';
import { runKeelson } from '../../support/keelson.ts';
import { until } from '../../support/waiting.ts';
import { asLines, committed, inOrder, numbered, readBy, shows, startInput, startOutput } from './support.ts';

export function inputs(kafka) {
  const fill = (topic, records, partition = 0) => kafka.write(topic, asLines(records), '-p', String(partition));

  it('reads the four codecs as Java and librdkafka write them', async () => {
    const sent = numbered(5000).map(({ n }) => ({ n, text: 'é'.repeat(n % 100) }));
    const topics = [];
    for (const codec of ['gzip', 'snappy', 'lz4', 'zstd']) {
      // The broker compresses what comes to a topic that names a codec.
      topics.push(await kafka.topic({ 'compression.type': codec }), await kafka.topic());
      await fill(topics.at(-2), sent);
      await kafka.write(topics.at(-1), asLines(sent), '-z', codec);
    }
    const records = await readBy(kafka, { topics: topics.join(), metadata: true }, topics.length * sent.length);
    for (const topic of topics) {
      const own = records.filter(({ logSource }) => logSource['kafka.topic'] === topic);
      expect(own.map(({ n, text }) => ({ n, text }))).to.deep.equal(sent);
    }
  });

  it('takes lists, flags what does not decode, skips tombstones, and tells where each record stood', async () => {
    const topics = await kafka.topic();
    const text = 'k1|{"n":0}\nk2|[{"n":1},{"n":2}]\nk3|\nk\xff|no JSON \xe9\n{"n":3}\n';
    await kafka.kcat(
      ['-P', '-t', topics, '-K|', '-Z', '-H', 'header=\xff', '-H', 'via=a', '-H', 'via=b'],
      Buffer.from(text, 'latin1'),
    );
    const records = await readBy(kafka, { topics, metadata: true }, 5);
    const rows = records.map(({ n, logMessage, logSource }) => [
      n ?? logMessage,
      logSource['kafka.offset'],
      logSource['kafka.key'],
    ]);
    expect(rows).to.deep.equal([
      [0, 0, 'k1'],
      [1, 1, 'k2'],
      [2, 1, 'k2'],
      ['no JSON \\xE9', 3, 'k\\xFF'],
      [3, 4, undefined],
    ]);
    expect(records[2].logSource['kafka.headers']).to.deep.equal({ header: 'ÿ', via: ['a', 'b'] });
    expect(records[3].decodingError).to.be.a('string');
  });

  it('reads plain text and other formats', async () => {
    const topics = await kafka.topic();
    await kafka.write(topics, ['a=1 b="x y"']);
    expect(await readBy(kafka, { topics, decoder: 'raw' }, 1)).to.deep.equal([{ logMessage: 'a=1 b="x y"' }]);
    const [record] = await readBy(kafka, { topics, group: 'kv', decoder: 'kv', 'keep.raw': true }, 1);
    expect(record).to.include({ b: 'x y', raw: 'a=1 b="x y"' });
  });

  it('sets aside a batch that unpacks to too much, and goes on', async () => {
    const topics = await kafka.topic();
    const bomb = ['-P', '-t', topics, '-z', 'zstd', '-X', 'message.max.bytes=100000000'];
    await kafka.kcat([...bomb, makeHome({ bomb: Buffer.alloc(65 * 2 ** 20, 'x') }).path('bomb')]);
    await fill(topics, numbered(1));
    const input = await startInput(kafka, { topics });
    const records = input.collect('sink');
    await until(async () => (await committed(kafka, topics)) === 2);
    expect(records).to.deep.equal(numbered(1));
    expect((await input.deadLetters())[0].reason).to.include('partition 0, offset 0: it unpacks to more than 64 MiB');
  });

  it('leaves out aborted transactions', async () => {
    const topic = await kafka.topic();
    const options = { clientId: 'test', bootstrapBrokers: [kafka.address], retries: 50, retryDelay: 100 };
    const producer = new Producer({ ...options, idempotent: true, transactionalId: 'test' });
    afterTest(() => producer.close());
    for (const { n } of numbered(4)) {
      const transaction = await producer.beginTransaction();
      await transaction.send({ messages: [{ topic, value: Buffer.from(`{"n":${n}}`) }] });
      await (n % 2 === 0 ? transaction.abort() : transaction.commit());
    }
    expect(await readBy(kafka, { topics: topic }, 2)).to.deep.equal([{ n: 1 }, { n: 3 }]);
  });

  it('starts at the end only once, and reads a new partition whole', async () => {
    const topics = await kafka.topic();
    await fill(topics, numbered(5));
    const first = await startInput(kafka, { topics, from: 'end' });
    await until(async () => (await committed(kafka, topics)) === 5);
    await first.stop();
    await fill(topics, numbered(2, 5));
    const records = (await startInput(kafka, { topics, from: 'end' })).collect('sink');
    await until(() => records.length === 2);
    await kafka.admin((admin) => admin.createPartitions({ topics: [{ name: topics, count: 2, assignments: null }] }));
    await until(() => fill(topics, numbered(2, 7), 1));
    await until(() => records.length >= 4);
    expect(records).to.deep.equal(numbered(4, 5));
  });

  it('waits for a topic, and follows it when it is made again', async () => {
    const input = await startInput(kafka, { topics: 'remade' });
    const records = input.collect('sink');
    for (const first of [0, 3]) {
      await shows(input, /topic remade.*: the cluster has no such topic/);
      await fill(await kafka.topic({ name: 'remade' }), numbered(3, first));
      await until(() => records.length >= first + 3 && input.diagnostics() === '');
      await kafka.admin((admin) => admin.deleteTopics({ topics: ['remade'] }));
    }
    expect(records).to.deep.equal(numbered(6));
  });

  it('says when retention has overtaken it', async () => {
    const topics = await kafka.topic();
    await fill(topics, numbered(2));
    await readBy(kafka, { topics }, 2);
    await fill(topics, numbered(8, 2));
    const partitions = [{ partition: 0, offset: 7n }];
    await kafka.admin((admin) => admin.deleteRecords({ topics: [{ name: topics, partitions }] }));
    const input = await startInput(kafka, { topics });
    const records = input.collect('sink');
    await until(() => records.length >= 3);
    expect(records).to.deep.equal(numbered(3, 7));
    expect(input.log()).to.include('Kafka deleted offsets 2 to 6 before they were read');
  });

  it('delivers again, under the same IDs, after an operator has reset the offsets', async () => {
    const topics = await kafka.topic();
    await fill(topics, numbered(3));
    // A buffer on disk discards what it takes for a replay.
    const copy = { brokers: kafka.address, topic: await kafka.topic(), buffer: 'disk' };
    const agent = { 'agent.sender.destination.default': 'copy' };
    const files = { 'etc/org.talend.eventlogging.agent.cfg': agent, 'etc/kafka.output-copy.cfg': copy };
    const { home, cfg, refresh } = await startInput(kafka, { topics, to: 'eventloggingagent' }, files);
    await until(async () => (await committed(kafka, topics)) === 3);
    home.remove('etc/kafka.input-in.cfg');
    await refresh();
    const reset = { groupId: topics, topics: [{ name: topics, partitionOffsets: [{ partition: 0, offset: 0n }] }] };
    await until(() => kafka.admin((admin) => admin.alterConsumerGroupOffsets(reset)).then(() => true));
    home.write('etc/kafka.input-in.cfg', cfg);
    const copies = await readBy(kafka, { topics: copy.topic }, 6);
    const ids = copies.map(({ eventUUID }) => eventUUID);
    expect(new Set(ids).size).to.equal(3);
    expect(ids.slice(3)).to.deep.equal(ids.slice(0, 3));
  });

  it('commits nothing that is not safe, and does not wait for its own killed run', async () => {
    const topics = await kafka.topic();
    await fill(topics, numbered(50));
    const cfg = { brokers: kafka.address, topics, group: topics, to: 'sink', 'session.timeout': '10m' };
    const home = makeHome({ 'etc/kafka.input-in.cfg': cfg });
    const doomed = await runKeelson(home);
    await until(async () => (await doomed.rows('route:list')).some(({ waiting }) => waiting === 50));
    await doomed.kill();
    expect(await committed(kafka, topics)).to.equal(0);
    home.write('etc/kafka.output-sink.cfg', {
      brokers: kafka.address,
      topic: await kafka.topic({ name: 'after-kill' }),
    });
    await runKeelson(home);
    await until(async () => (await committed(kafka, topics)) === 50);
    expect(await readBy(kafka, { topics: 'after-kill' }, 50)).to.deep.equal(numbered(50));
  });

  it('shares partitions, and repeats nothing as members come, reload and go under traffic', async () => {
    const topics = await kafka.topic({ partitions: 4 });
    const { post } = await startOutput(kafka, { topic: topics, key: '{n}' });
    let count = 0;
    const postUntil = (check) => until(async () => (await post(numbered(200, (count += 200) - 200)), check()));
    const first = await startInput(kafka, { topics });
    const shares = [first.collect('sink')];
    await postUntil(() => shares[0].length > 0);
    const second = await startInput(kafka, { topics });
    shares.push(second.collect('sink'));
    await postUntil(() => shares[1].length > 0);
    first.home.write('etc/kafka.input-in.cfg', { ...first.cfg, 'map.fields': false });
    await Promise.all([first.refresh(), postUntil(() => true)]);
    expect(first.assignments()).to.have.length(2);
    await Promise.all([second.stop(), postUntil(() => first.assignments().length === 3)]);
    await until(() => shares.flat().length >= count);
    expect(inOrder(shares.flat())).to.deep.equal(numbered(count));
  });

  it('stays in its group under back-pressure, and hands over partitions without loss', async () => {
    const topics = await kafka.topic({ partitions: 2 });
    const sent = numbered(40_000).map(({ n }) => ({ n, text: 'x'.repeat(500) }));
    await (await startOutput(kafka, { topic: topics, key: '{n}' })).post(sent);
    const settings = { topics, 'session.timeout': '4s' };
    const stalled = await startInput(kafka, settings);
    await until(() => stalled.route('sink')?.waiting > 0);
    // The hand-over takes longer than a session, which only heartbeats get the stalled member through.
    const other = await startInput(kafka, settings);
    const theirs = other.collect('sink');
    await until(async () => theirs.length > 0 && (await committed(kafka, topics)) === theirs.length);
    expect([stalled, other].map((input) => input.assignments().at(-1))).to.have.members([`${topics}/0`, `${topics}/1`]);
    expect(other.assignments()).to.have.length(1);
    const own = stalled.collect('sink');
    await until(async () => (await committed(kafka, topics)) === sent.length);
    expect(new Set([...own, ...theirs].map(({ n }) => n)).size).to.equal(sent.length);
    expect(new Set(own.map(({ n }) => n)).size).to.equal(own.length);
  });

  it("shares a group with librdkafka's consumer", async () => {
    const topics = await kafka.topic({ partitions: 2 });
    const input = await startInput(kafka, { topics });
    const records = input.collect('sink');
    await until(() => input.assignments().length === 1);
    const group = ['-G', topics, '-X', 'partition.assignment.strategy=roundrobin', '-c', '1', topics];
    const kcat = spawn('kcat', ['-q', '-b', kafka.address, ...group]);
    afterTest(() => kcat.kill('SIGKILL'));
    const printed = once(kcat.stdout, 'data');
    await until(() => input.assignments().length === 2);
    for (const partition of [0, 1]) await fill(topics, [{ n: partition }], partition);
    await until(() => records.length > 0);
    expect(inOrder([records[0], JSON.parse(String(await printed))])).to.deep.equal(numbered(2));
  });
}
