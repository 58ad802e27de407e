import { expect } from 'chai';
import { protobufType } from '#bundles/otlp/protobuf.js';
import { call, fakeServer } from '../http/support.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { attributes, requestWith, text } from './support.ts';

const ENCODERS = {
  'application/json': (request) => Buffer.from(JSON.stringify(request)),
  'application/x-protobuf': (request) => Buffer.from(protobufType('LogsRequest').encode(request).finish()),
};
const saying = (...messages) => requestWith(...messages.map((message) => ({ body: text(message) })));

/** The real command. `received(count)` waits for that many records to have left it. */
async function run() {
  const [port, server] = [await freePort(), await fakeServer()];
  const { client } = await runKeelson(
    makeHome({ 'etc/http.input-in.cfg': { port, to: 'out' }, 'etc/http.output-out.cfg': { url: server.url } }),
  );
  const url = `http://127.0.0.1:${port}`;
  const post = (body, type = 'application/json') => call(`${url}/v1/logs`, { body, headers: { 'content-type': type } });
  const lines = () => server.requests.flatMap(({ body }) => String(body).trimEnd().split('\n'));
  const received = async (count) => (
    await until(() => lines().length >= count),
    lines().map((line) => JSON.parse(line))
  );
  return { client, url, post, received };
}

describe('an OTLP sender', () => {
  for (const [type, encode] of Object.entries(ENCODERS)) {
    it(`loses nothing to a byte that is not UTF-8 in ${type}`, async () => {
      const { post, received } = await run();
      const records = [
        { body: text('caf~ é') },
        { body: text('\ufffd 😀') },
        { attributes: attributes({ '~': text('v') }) },
      ];
      const body = encode(requestWith(...records)).map((byte) => (byte === '~'.charCodeAt(0) ? 0xe9 : byte));
      expect((await post(body, type)).status).to.equal(200);
      const decodingError = 'the text is not valid utf-8';
      expect(await received(3)).to.eql([
        { logMessage: 'caf\\xE9 é', decodingError },
        { logMessage: '\ufffd 😀' },
        { customInfo: { '\\xE9': 'v' }, decodingError },
      ]);
    });
  }

  it('may write IDs in base64, and keeps a text that is no ID', async () => {
    const { post, received } = await run();
    await post(requestWith({ traceId: 'W47/95gDgQPSabYzgT/GDA==', spanId: '7uGbfsPBsXQ=' }, { traceId: 'Order-7' }));
    expect(await received(2)).to.eql([
      { correlationId: '5b8efff798038103d269b633813fc60c', customInfo: { 'otel.span_id': 'eee19b7ec3c1b174' } },
      { correlationId: 'Order-7' },
    ]);
  });

  it('may send the 64 MB that the specification recommends', async () => {
    const { post, received, url } = await run();
    const [type, encode] = Object.entries(ENCODERS)[1];
    const bodyOf = (count) => encode(saying(...Array(count).fill('x'.repeat(2 ** 16))));
    expect((await post(bodyOf(1025), type)).status).to.equal(413);
    // A busy machine asks for it again.
    await until(async () => (await post(bodyOf(1020), type)).status === 200);
    expect(await received(1020)).to.have.length(1020);
    expect((await call(url, { body: ' '.repeat(2 ** 24 + 1) })).status).to.equal(413);
  });

  it('is asked to come again while the pipeline stands, and its repeats add nothing', async () => {
    const { client, post, received } = await run();
    await client('route:stop out');
    for (const message of ['first', 'second', 'first']) {
      const { status, headers, json } = await post(saying(message));
      expect([status, headers['retry-after'], json]).to.eql([503, '1', { message: 'the pipeline is busy' }]);
    }
    await client('config:property-set -p http.input-in map.fields false');
    await client('route:start out');
    await received(1);
    for (const message of ['first', 'second', 'first'])
      await until(async () => (await post(saying(message))).status === 200);
    expect((await received(3)).map(({ logMessage }) => logMessage)).to.eql(['first', 'second', 'first']);
  });

  it("is asked to come again while other senders' bodies take all the room", async () => {
    const { client, post, url } = await run();
    await client('route:stop out');
    const body = `{"msg":"${'x'.repeat(1000)}"}\n`.repeat(9000);
    const waiting = call(url, { body });
    const long = saying('x'.repeat(100_000));
    await until(async () => (await post(long)).json.message === 'too many bodies are waiting', 'a 503', 30_000);
    await client('route:start out');
    expect((await waiting).json).to.eql({ accepted: 9000 });
  });
});
