import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect } from 'chai';
import { afterTest } from '../../support/cleanup.ts';
import { until } from '../../support/waiting.ts';
import { asLines, numbered, shows, startInput, startOutput } from './support.ts';

export function outages(kafka) {
  it('stores a batch once although its confirmation was lost', async () => {
    let [losesAnswer, lost] = [false, 0];
    const relay = createServer((near) => {
      const far = connect(kafka.ports.RELAYED, '127.0.0.1');
      let isDoomed = false;
      for (const socket of [near, far]) socket.on('error', () => {}).on('close', () => [near.destroy(), far.destroy()]);
      near.on('data', (bytes) => {
        if (losesAnswer && bytes.includes('{"n":')) [isDoomed, losesAnswer] = [true, false];
        far.write(bytes);
      });
      far.on('data', (bytes) => (isDoomed ? (lost++, near.destroy()) : near.write(bytes)));
    });
    await once(relay.listen(kafka.ports.RELAY, '127.0.0.1'), 'listening');
    afterTest(() => void relay.close());
    const topic = await kafka.topic({ partitions: 2 });
    const { post } = await startOutput(kafka, { topic, brokers: `127.0.0.1:${kafka.ports.RELAY}` });
    for (let round = 0; round < 5; round++) {
      losesAnswer = true;
      await post(numbered(10, 10 * round));
    }
    expect(lost).to.equal(5);
    expect(await kafka.read(topic)).to.have.members(asLines(numbered(50)));
  });

  /** Sends all the while, and then expects each record once and in order. */
  async function flowing(topic, trouble) {
    const [output, input] = [await startOutput(kafka, { topic }), await startInput(kafka, { topics: topic })];
    const records = input.collect('sink');
    let [count, isOver] = [0, false];
    const sending = until(
      async () => (await output.post(numbered(100, (count += 100) - 100)), isOver),
      'the end',
      150_000,
    );
    const flows = async (from = records.length) => until(() => records.length > from + 200, 'records', 60_000);
    await flows();
    await trouble({ output, input, flows }).finally(() => (isOver = true));
    await sending;
    await until(() => records.length >= count && output.diagnostics() + input.diagnostics() === '');
    expect(records).to.deep.equal(numbered(count));
  }

  it('follows a partition to its new leader, and waits while too few replicas are in sync', async () => {
    await kafka.startNode(2);
    const strict = await until(() => kafka.topic({ replicas: [[1, 2]], 'min.insync.replicas': 2 }));
    const held = await startOutput(kafka, { topic: strict });
    await flowing(await kafka.topic({ replicas: [[2, 1]] }), async ({ flows }) => {
      await kafka.stopNode(2);
      await flows();
    });
    const posted = held.post(numbered(3));
    await shows(held, /fewer replicas are in sync than min.insync.replicas/);
    await kafka.startNode(2);
    await posted;
    expect(await kafka.read(strict)).to.deep.equal(asLines(numbered(3)));
  });

  it("loses, doubles and reorders nothing across a broker's kill -9", async () => {
    await flowing(await kafka.topic({ replicas: [[1]] }), async ({ output, input, flows }) => {
      await kafka.kill();
      for (const side of [output, input]) await shows(side, /ECONNREFUSED/);
      await kafka.start();
      await flows();
    });
  });
}
