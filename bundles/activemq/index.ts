import { defineBundle, defineInput, defineOutput, type Context, type InputSettings, type z } from 'keelson';
import { readJsonFile } from 'keelson/codec';
import type { ActiveMq } from './service.js';
import { collectorSchema, senderSchema } from './settings.js';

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
