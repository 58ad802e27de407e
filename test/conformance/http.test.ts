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
