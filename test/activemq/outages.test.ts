// What needs no real broker. test/interop/activemq.test.ts has the rest.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect } from 'chai';
import { brokersOf } from '#bundles/activemq/link.js';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { until } from '../support/waiting.ts';

/** Lets a client in, and confirms commits only if `confirms` is set. */
async function fakeBroker(product = 'ActiveMQ/5.17.2') {
  const broker = { url: '', received: '', confirms: false };
  const server = createServer((socket) => {
    afterTest(() => socket.destroy());
    socket
      .on('error', () => {})
      .on('data', (chunk) => {
        broker.received += String(chunk);
        if (chunk.includes('CONNECT\n')) socket.write(`CONNECTED\nversion:1.2\nserver:${product}\n\n\0`);
        for (const [, id] of String(chunk).matchAll(/receipt:(.*)/g)) {
          if (broker.confirms) socket.write(`RECEIPT\nreceipt-id:${id}\n\n\0`);
        }
      });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterTest(() => void server.close());
  return Object.assign(broker, { url: `tcp://127.0.0.1:${server.address().port}` });
}

describe("a broker's URL", () => {
  const addresses = (url) =>
    brokersOf({}, { url }).then(
      (brokers) => brokers.map(({ host, port, tls }) => `${host} ${port}${tls ? ' tls' : ''}`),
      (error) => error.message,
    );

  it('is read as Java clients write it', async () => {
    expect(await addresses('TCP://one:1?wireFormat.maxInactivityDuration=0')).to.deep.equal(['one 1']);
    expect(await addresses('stomp+nio+ssl://[::1]')).to.deep.equal(['::1 61614 tls']);
    expect(await addresses('failover:(tcp://a, ssl://b:2)?randomize=false')).to.deep.equal(['a 61613', 'b 2 tls']);
    expect(await addresses('failover:tcp://a:1,tcp://b:2')).to.deep.equal(['a 1', 'b 2']);
  });

  it('is refused if it names no STOMP port', async () => {
    for (const url of ['amqp://a', 'tcp:a', 'failover:()']) expect(await addresses(url)).to.include('must look like');
    expect(await addresses('vm://eventloggingbroker')).to.include('only inside one process');
  });
});

describe('Artemis', () => {
  it('is asked for an anycast queue under its plain name', async () => {
    const broker = Object.assign(await fakeBroker('ActiveMQ-Artemis/2.40.0'), { confirms: true });
    const home = makeHome({
      'etc/org.talend.eventlogging.sender.jms.cfg': { 'sender.destination.jms.url': broker.url },
      'etc/org.talend.eventlogging.collector.jms.cfg': { 'collector.jms.url': broker.url },
    });
    await (await startContainer(home)).send('eventlogsenderjms', [{ n: 1 }]);
    await until(() => broker.received.includes('subscription-type:ANYCAST') && broker.received.includes('COMMIT'));
    expect(broker.received).to.include('destination-type:ANYCAST').and.not.include('/queue/');
  });
});

describe('the JMS sender', () => {
  it('stops although the broker never confirms, and sends those events after the next start', async () => {
    const broker = await fakeBroker();
    const home = makeHome({
      'etc/org.talend.eventlogging.sender.jms.cfg': { 'sender.destination.jms.url': broker.url },
    });
    const first = await startContainer(home);
    const safe = first.send('eventlogsenderjms', [{ n: 1 }]);
    await until(() => broker.received.includes('COMMIT'));
    await Promise.all([first.stop(), safe]);

    Object.assign(broker, { received: '', confirms: true });
    const second = await startContainer(home);
    await until(() => second.route('eventlogsenderjms:write').passed === 1);
    expect(broker.received).to.include('\n\n{"n":1}\0');
  });
});
