import {
  defineBundle,
  defineInput,
  defineOutput,
  setting,
  tlsKeys,
  z,
  type Context,
  type InputSettings,
} from 'keelson';
import { readJsonFile } from 'keelson/codec';
import type { ActiveMq } from './service.js';

const url = setting
  .url()
  .default('tcp://127.0.0.1:61613')
  .describe("The broker's STOMP port: tcp://host:port, ssl://host:port or failover:(url,url).");
const queue = setting.name().default('event.logging.server').describe('The queue between agents and servers.');
const username = setting.name().optional().describe('The login at the broker.');
const password = setting.secret().optional().describe('Its password.');

const senderSchema = z.object({
  'sender.destination.jms.url': url,
  'sender.destination.jms.queue': queue,
  'sender.destination.jms.username': username,
  'sender.destination.jms.password': password,
  'sender.aggregation.eventcount': z
    .int()
    .min(1)
    .default(1)
    .describe("The most events in one message. More are much faster, but Talend's collector reads only one."),
  ...tlsKeys.client,
});

const collectorSchema = z.object({
  'collector.jms.url': url,
  'collector.jms.queue': queue,
  'collector.jms.username': username,
  'collector.jms.password': password,
  'collectorjms.dlq.buffer.jms.queue': setting
    .name()
    .default('collectorjms.dlq')
    .describe('The route under which messages that are not JSON are listed as dead letters.'),
  to: setting.routes().default(['eventlogcollector']).describe('Routes that each get every event.'),
  ...tlsKeys.client,
});

// Neither of these two connects before its version is live, so they also serve `keelson check`.

async function openSender(ctx: Context<z.output<typeof senderSchema>>) {
  const { config } = ctx;
  const { openProducer } = await import('./producer.js');
  const queue = {
    url: config['sender.destination.jms.url'],
    queue: config['sender.destination.jms.queue'],
    username: config['sender.destination.jms.username'],
    password: config['sender.destination.jms.password'],
    tls: config,
  };
  const eventsPerMessage = config['sender.aggregation.eventcount'];
  const { send, window } = await openProducer(ctx, queue, { eventsPerMessage, pings: true });
  return { write: send, window };
}

async function openCollector(ctx: Context<z.output<typeof collectorSchema> & InputSettings>) {
  const { config } = ctx;
  const { openConsumer } = await import('./consumer.js');
  const queue = {
    url: config['collector.jms.url'],
    queue: config['collector.jms.queue'],
    username: config['collector.jms.username'],
    password: config['collector.jms.password'],
    tls: config,
  };
  const options = { unreadableRoute: config['collectorjms.dlq.buffer.jms.queue'], keepRaw: config['keep.raw'] };
  return (await openConsumer(ctx, queue, options)).intakes(ctx.signal);
}

const sender = defineOutput({
  pid: 'org.talend.eventlogging.sender.jms',
  description: "Sends an agent's events to a queue on ActiveMQ.",
  routeId: 'eventlogsenderjms',
  schema: senderSchema,
  open: openSender,
  check: openSender,
});

const collector = defineInput({
  pid: 'org.talend.eventlogging.collector.jms',
  description: 'Takes events from a queue on ActiveMQ to the server.',
  instances: false,
  schema: collectorSchema,
  open: openCollector,
  check: openCollector,
  read: readJsonFile,
});

const service: ActiveMq = {
  producer: async (ctx, queue) =>
    (await import('./producer.js')).openProducer(ctx, queue, { eventsPerMessage: 1, pings: false }),
  consume: async (ctx, queue, deliver) => (await import('./consumer.js')).consume(ctx, queue, deliver),
};

export default defineBundle({
  name: 'activemq',
  description: "ActiveMQ over STOMP: the agent's buffer, the sender and the collector.",
  start: (ctx) => ctx.provide('activemq', service),
  components: [sender, collector],
});
