import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const example = (name) => readFileSync(new URL(`../../etc/examples/${name}`, import.meta.url));

describe('Kafka without a broker', () => {
  it('passes keelson check with the examples', async () => {
    const names = ['kafka.output-fleet.cfg', 'kafka.input-fleet.cfg'];
    const files = Object.fromEntries(names.map((name) => [`etc/${name}`, example(name)]));
    const { code, stdout, stderr } = await keelson(
      makeHome({ ...files, 'etc/org.talend.eventlogging.server.cfg': '' }),
      'check',
    );
    expect(code, stdout + stderr).to.equal(0);
  });

  it('names each mistake in a cfg file', async () => {
    const brokers = '127.0.0.1:9092';
    const home = makeHome({
      'etc/kafka.output-a.cfg': { brokers: `SSL://${brokers}`, topic: 'events' },
      'etc/kafka.output-b.cfg': { brokers, topic: 'my events' },
      'etc/kafka.output-c.cfg': { brokers, topic: 'events', 'sasl.username': 'ann' },
      'etc/kafka.input-d.cfg': { brokers, topics: 'logs-*', group: 'g' },
    });
    const { code, stdout, stderr } = await keelson(home, 'check');
    expect(code).to.equal(1);
    for (const expected of [
      /output-a.cfg:1.*expected HOST:PORT, without a scheme/,
      /output-b.cfg:2.*expected a topic's name/,
      /output-c.cfg:3.*a login also needs sasl.password/,
      /input-d.cfg:2.*expected a topic's name/,
    ]) {
      expect(stdout + stderr).to.match(expected);
    }
  });

  it('tries a file of messages', async () => {
    const home = makeHome({
      'etc/kafka.input-in.cfg': { brokers: '127.0.0.1', topics: 'events', group: 'g', to: 'out' },
      messages: '\ufeff{"n":1}\r\n\r\n[{"n":2},{"n":3}]\r\nno JSON',
    });
    const { stdout, stderr } = await keelson(home, 'try', home.path('etc/kafka.input-in.cfg'), home.path('messages'));
    const records = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(
      records.map(({ n, logMessage }) => n ?? logMessage),
      stderr,
    ).to.deep.equal([1, 2, 3, 'no JSON']);
  });

  it('starts, says why it waits, and stops', async () => {
    const brokers = `127.0.0.1:${await freePort()}`;
    const running = await runKeelson(
      makeHome({
        'etc/kafka.output-out.cfg': { brokers, topic: 'events' },
        'etc/kafka.input-in.cfg': { brokers, topics: 'events', group: 'g', to: 'out' },
      }),
    );
    await until(async () => (await running.client('bundle:diag')).match(/kafka.*ECONNREFUSED/g).length === 2);
    expect(await running.stop()).to.equal(0);
  });
});
