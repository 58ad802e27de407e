import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { Producer } from '@platformatic/kafka';
import { expect } from 'chai';
import { checkOutput } from 'keelson/testing';
import { inputConforms } from '../../conformance/suite.ts';

export function conformance(kafka) {
  inputConforms('of the input', {
    cfg: 'kafka.input-test',
    async settings() {
      await kafka.topic({ name: 'in', 'max.message.bytes': 2 ** 25 });
      return { brokers: kafka.address, topics: 'in', group: 'conformance' };
    },
    connect() {
      const producer = new Producer({ clientId: 'test', bootstrapBrokers: [kafka.address] });
      const messageOf = (logMessage) => ({ topic: 'in', value: Buffer.from(JSON.stringify({ logMessage })) });
      let last: Promise<unknown> = Promise.resolve();
      return (messages) => (last = last.then(() => producer.send({ messages: messages.map(messageOf) })));
    },
  });

  it('of the output', async () => {
    const checks = await checkOutput({
      cfg: 'kafka.output-test',
      port: kafka.ports.RELAY,
      settings: ({ port }) => ({ brokers: `127.0.0.1:${port}`, topic: 'out' }),
      async destination({ signal }, arrived) {
        const options = ['-C', '-q', '-u', '-b', kafka.address, '-t', await kafka.topic({ name: 'out' })];
        const kcat = spawn('kcat', options, { signal }).on('error', () => {});
        createInterface({ input: kcat.stdout }).on('line', arrived);
        return kafka.ports.RELAYED;
      },
    });
    expect(checks).to.have.members(['reload', 'back-pressure', 'outage', 'acknowledgement', 'stop']);
  });
}
