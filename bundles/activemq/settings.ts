import { setting, tlsKeys, z } from 'keelson';

const url = setting
  .url()
  .default('tcp://127.0.0.1:61613')
  .describe("The broker's STOMP port: tcp://host:port, ssl://host:port or failover:(url,url).");
const queue = setting.name().default('event.logging.server').describe('The queue between agents and servers.');
const username = setting.name().optional().describe('The login at the broker.');
const password = setting.secret().optional().describe('Its password.');

export const senderSchema = z.object({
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

export const collectorSchema = z.object({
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
