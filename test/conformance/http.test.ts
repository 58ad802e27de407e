import { setTimeout as delay } from 'node:timers/promises';
import { grpcClient, saying } from '../otlp/grpc-client.ts';
import { httpDestination, poster } from './peers.ts';
import { inputConforms, outputConforms } from './suite.ts';

describe('the conformance over HTTP', () => {
  const settings = ({ port }) => ({ port });
  const url = ({ port }) => ({ url: `http://127.0.0.1:${port}` });
  const logs = (messages) => ({
    resourceLogs: [{ scopeLogs: [{ logRecords: messages.map((stringValue) => ({ body: { stringValue } })) }] }],
  });

  inputConforms('of http.input', { cfg: 'http.input-test', settings, connect: poster('/') });
  inputConforms('of the OTLP endpoint', { cfg: 'http.input-test', settings, connect: poster('/v1/logs', logs) });
  inputConforms("of Splunk's collector", {
    cfg: 'http.input-test',
    settings,
    connect: poster('/services/collector', (messages) => messages.map((event) => ({ event }))),
  });
  inputConforms('of otlp.input', {
    cfg: 'otlp.input-test',
    settings,
    connect({ port, signal }) {
      const { send, close } = grpcClient(port);
      signal.addEventListener('abort', close);
      // On a slow machine the input asks for a repeat, which must add nothing.
      const deliver = (bytes) =>
        send(bytes).catch(async (error) => {
          if (!/is busy|are waiting/.test(error.details)) throw error;
          await delay(200);
          return deliver(bytes);
        });
      return (messages) => deliver(saying(messages));
    },
  });
  inputConforms('of the REST service', {
    cfg: 'org.talend.eventlogging.service',
    settings,
    connect: poster('/services/eventlogging/events'),
  });

  outputConforms('of http.output', { cfg: 'http.output-test', settings: url, destination: httpDestination(204) });
  outputConforms('of otlp.output', { cfg: 'otlp.output-test', settings: url, destination: httpDestination(200) });
  outputConforms('of the REST sender', {
    cfg: 'org.talend.eventlogging.sender.rest',
    settings: (bench) => ({ 'sender.destination.service.url': `${url(bench).url}/services/eventlogging` }),
    destination: httpDestination(204),
  });
});
