import { createInterface } from 'node:readline';
import { connection, events } from '../conformance/peers.ts';
import { inputConforms, outputConforms } from '../conformance/suite.ts';
import { LOGIN, startBroker } from './peers/activemq-broker.ts';

describe('the conformance with ActiveMQ', function () {
  this.timeout(180_000);
  let broker;
  before(async () => (broker = await startBroker()));
  after(() => broker?.remove());

  const keys = (prefix, values) =>
    Object.fromEntries(Object.entries({ ...LOGIN, ...values }).map(([key, value]) => [`${prefix}.${key}`, value]));

  /** A STOMP client that gives `onLine` each line that it receives. */
  async function client({ signal }, onLine) {
    const socket = await connection({ port: broker.ports.stomp, signal });
    createInterface({ input: socket })
      .on('line', onLine)
      .on('error', () => {});
    socket.write(`CONNECT\nlogin:${LOGIN.username}\npasscode:${LOGIN.password}\n\n\0`);
    return socket;
  }

  inputConforms('of the collector', {
    cfg: 'org.talend.eventlogging.collector.jms',
    settings: () => keys('collector.jms', { url: broker.url, queue: 'in' }),
    async connect(bench) {
      const waiting = [];
      const socket = await client(bench, (line) => line.startsWith('receipt-id:') && waiting.shift()());
      return (messages) => {
        const id = `transaction:${messages[0].slice(0, 12)}\n`;
        const sends = events(messages).map(
          (event) => `SEND\n${id}destination:/queue/in\npersistent:true\n\n${JSON.stringify(event)}\0`,
        );
        socket.write(`BEGIN\n${id}\n\0${sends.join('')}COMMIT\n${id}receipt:1\n\n\0`);
        return new Promise((resolve) => waiting.push(resolve));
      };
    },
  });

  outputConforms('of the sender', {
    cfg: 'org.talend.eventlogging.sender.jms',
    settings: ({ port }) => keys('sender.destination.jms', { url: `tcp://127.0.0.1:${port}`, queue: 'out' }),
    async destination(bench, arrived) {
      (await client(bench, arrived)).write('SUBSCRIBE\ndestination:/queue/out\n\n\0');
      return broker.ports.stomp;
    },
  });
});
