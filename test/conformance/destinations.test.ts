import { once } from 'node:events';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { buffer } from 'node:stream/consumers';
import { TOKEN, fakeSplunk, json, textOf } from '../destinations/fakes.ts';
import { outputConforms } from './suite.ts';

function posting(name, settings, answer) {
  outputConforms(`of ${name}.output`, {
    cfg: `${name}.output-test`,
    // The suite expects the order, which only one request at a time keeps.
    settings: ({ port }) => ({ url: `http://127.0.0.1:${port}`, concurrency: 1, ...settings }),
    async destination({ signal }, arrived) {
      const server = createServer((incoming, response) => {
        const take = (body) => {
          const request = { url: incoming.url, headers: incoming.headers, body };
          arrived(textOf(request));
          const [status, headers, text] = answer(request);
          response.writeHead(status, headers).end(text);
        };
        buffer(incoming).then(take, () => {});
      });
      await once(server.listen({ port: 0, host: '127.0.0.1', signal }), 'listening');
      return server.address().port;
    },
  });
}

function printing() {
  let [stdout, onLine] = [undefined, undefined];
  return {
    cfg: 'stdout.output-test',
    settings: () => ({}),
    onStdout: (stream) => createInterface({ input: (stdout = stream) }).on('line', onLine),
    destination(_, arrived) {
      onLine = arrived;
      return { stall: () => stdout.pause(), resume: () => stdout.resume() };
    },
  };
}

describe('the conformance of the destinations', () => {
  const splunk = fakeSplunk({ usesAcks: true });
  after(() => (splunk.events.length = 0));

  posting('elasticsearch', {}, () => json(200, { errors: false }));
  posting('clickhouse', { table: 'logs' }, () => [200]);
  posting('loki', {}, () => [204]);
  posting('splunk', { token: TOKEN, acknowledge: true }, (request) => splunk.answer(request));
  outputConforms('of stdout.output', printing(), ['reload', 'back-pressure', 'acknowledgement', 'stop']);
});
