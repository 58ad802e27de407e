import { randomBytes } from 'node:crypto';
import { expect } from 'chai';
import { toJson } from 'keelson';
import { STORE, examples, stored } from '../../docs/examples.ts';
import { AWKWARD_RECORDS } from '../../http/support.ts';
import { makeHome } from '../../support/home.ts';
import { runKeelson } from '../../support/keelson.ts';
import { until } from '../../support/waiting.ts';
import { asLines, numbered, readBy, shows, startOutput } from './support.ts';

export function outputs(kafka) {
  for (const compression of ['none', 'gzip', 'snappy', 'lz4', 'zstd']) {
    it(`writes records that librdkafka and our input read, with compression = ${compression}`, async () => {
      const topic = await kafka.topic();
      const sent = [
        ...AWKWARD_RECORDS,
        ...numbered(3000),
        { text: 'é'.repeat(400_000) },
        { text: 'x'.repeat(400_000) },
      ];
      await (await startOutput(kafka, { topic, compression })).post(sent);
      expect((await kafka.read(topic)).slice(3)).to.deep.equal(sent.slice(3).map((record) => toJson(record)));
      expect(await readBy(kafka, { topics: topic }, sent.length)).to.deep.equal(sent);
    });
  }

  it("puts a key in the partition that Java's producer would, and keeps its order", async () => {
    const [ours, theirs] = [await kafka.topic({ partitions: 7 }), await kafka.topic({ partitions: 7 })];
    const sent = numbered(2000).map(({ n }) => ({ n, user: 'aé😀0123456789'.slice(0, 4 + (n % 11)) + (n % 9) }));
    const { post } = await startOutput(kafka, { topic: ours, key: '{user}' });
    await Promise.all([post(sent.slice(0, 700)), post(sent.slice(700))]);
    const lines = sent.map((record) => `${record.user}|${JSON.stringify(record)}`);
    await kafka.write(theirs, lines, '-K|', '-X', 'partitioner=murmur2');
    const placed = async (topic) => (await kafka.read(topic, '%p %o %k %s')).sort();
    expect(await placed(ours)).to.deep.equal(await placed(theirs));
  });

  it('runs the example of the manual', async () => {
    await kafka.topic({ name: 'logs' });
    const cluster = { brokers: kafka.address };
    const sender = examples('kafka', { 'file.tail-shop': {}, 'kafka.output-central': cluster });
    await runKeelson(makeHome({ ...sender, 'logs/shop.log': 'order paid\n' }));
    const receiver = await runKeelson(makeHome({ ...STORE, ...examples('kafka', { 'kafka.input-apps': cluster }) }));
    expect((await stored(receiver))[0]).to.include({ logMessage: 'order paid' });
    expect((await kafka.read('logs', '%k'))[0]).to.match(/shop\.log$/);
  });

  it('spreads records that have no key', async () => {
    const topic = await kafka.topic({ partitions: 3 });
    const { post } = await startOutput(kafka, { topic, key: '{user}' });
    for (const record of numbered(6)) await post([record]);
    expect((await kafka.read(topic, '%p %K')).sort()).to.deep.equal(['0 -1', '0 -1', '1 -1', '1 -1', '2 -1', '2 -1']);
  });

  it('writes other formats, and sets aside a record that the format cannot hold', async () => {
    const topic = await kafka.topic();
    const output = await startOutput(kafka, { topic, format: 'raw' });
    await output.post([{ raw: 'one' }, { n: 1 }, { raw: 'two' }]);
    expect(await kafka.read(topic)).to.deep.equal(['one', 'two']);
    expect((await output.deadLetters()).map(({ record }) => record)).to.deep.equal([{ n: 1 }]);
  });

  it('lets records name their topic, and sets aside those whose topic cannot be', async () => {
    const [web, db] = [await kafka.topic({ name: 'app-web' }), await kafka.topic({ name: 'app-db' })];
    const output = await startOutput(kafka, { topic: 'app-{kind:-db}' });
    await output.post([{ kind: 'web' }, { kind: '../x' }, { n: 1 }, { kind: 'unknown' }]);
    expect([await kafka.read(web), await kafka.read(db)]).to.deep.equal([['{"kind":"web"}'], ['{"n":1}']]);
    const reasons = (await output.deadLetters()).map(({ reason }) => reason).join('\n');
    expect(reasons).to.match(
      /"app-..\/x" is not up to 249 letters[^]*topic app-unknown: the cluster has no such topic/,
    );
    expect(output.diagnostics()).to.equal('');
  });

  it('holds records for a configured topic until it exists', async () => {
    const output = await startOutput(kafka, { topic: 'later' });
    const posted = output.post(numbered(3));
    await shows(output, /topic later: the cluster has no such topic; create it/);
    await kafka.topic({ name: 'later' });
    await posted;
    expect(await kafka.read('later')).to.deep.equal(asLines(numbered(3)));
    expect(output.diagnostics()).to.equal('');
  });

  it('follows a topic that is made again with fewer partitions', async () => {
    const topic = await kafka.topic({ partitions: 4 });
    const { post } = await startOutput(kafka, { topic, key: '{n}' });
    await post(numbered(20));
    await kafka.admin((admin) => admin.deleteTopics({ topics: [topic] }));
    await until(() => kafka.topic({ name: topic }));
    await post(numbered(20, 20));
    expect(await kafka.read(topic)).to.have.members(asLines(numbered(20, 20)));
  });

  it('splits batches that are too large, and sets aside only the records that are', async () => {
    const topic = await kafka.topic({ 'max.message.bytes': 20_000 });
    const output = await startOutput(kafka, { topic });
    const [large, huge] = [{ text: randomBytes(15_000).toString('hex') }, { text: 'x'.repeat(33 * 2 ** 20) }];
    await output.post([...numbered(5000), large, ...numbered(5000, 5000), huge]);
    expect(await kafka.read(topic)).to.deep.equal(asLines(numbered(10_000)));
    const letters = await output.deadLetters();
    expect(letters.map(({ record }) => record.text.length)).to.deep.equal([large.text.length, huge.text.length]);
    expect(letters[0].reason).to.include(`larger than max.message.bytes of the topic ${topic}`);
  });

  it('sends a record of several megabytes where the topic takes it', async () => {
    const topic = await kafka.topic({ 'max.message.bytes': 10 * 2 ** 20 });
    const sent = [{ n: 0 }, { text: 'x'.repeat(6 * 2 ** 20) }, { n: 1 }];
    await (await startOutput(kafka, { topic })).post(sent);
    expect(await readBy(kafka, { topics: topic }, 3)).to.deep.equal(sent);
  });

  it('sets aside the records to which the broker objects, with its reason', async () => {
    const topic = await kafka.topic({ 'cleanup.policy': 'compact' });
    const output = await startOutput(kafka, { topic, key: '{id}' });
    await output.post([{ id: 'a' }, { n: 1 }, { id: 'b' }]);
    expect(await kafka.read(topic, '%k')).to.deep.equal(['a', 'b']);
    const [letter, ...others] = await until(() => output.deadLetters());
    expect([letter.record, others]).to.deep.equal([{ n: 1 }, []]);
    expect(letter.reason).to.include('Compacted topic cannot accept message without key');
  });
}
