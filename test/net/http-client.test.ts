import { gunzipSync } from 'node:zlib';
import { expect } from 'chai';
import { Retry, openHttpClient } from 'keelson';
import { fakeServer } from '../http/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

async function open(target, signal = new AbortController().signal) {
  const keep = (_, create) => {
    const kept = create();
    afterTest(async () => (await kept).close());
    return kept;
  };
  const client = await openHttpClient({ signal, keep }, target);
  return (text = '{}') => client.post(Buffer.from(text), 'application/json').catch((error) => error);
}

describe('an HTTP client', () => {
  it('logs in, packs large bodies, and shows no credentials', async () => {
    const server = await fakeServer(() => [400, { 'content-type': 'application/json' }, '{"error":"no \\"x\\""}']);
    const post = await open({ url: `${server.url.replace('//', '//me:p%40ss@')}/in?token=t`, gzip: true });
    expect((await post('x'.repeat(5000))).summary).to.equal(`${server.url}/in answered 400: no "x"`);
    const [{ url, headers, body }] = server.requests;
    expect([url, headers.authorization]).to.deep.equal(['/in?token=t', `Basic ${btoa('me:p@ss')}`]);
    expect(gunzipSync(body)).to.have.length(5000);
  });

  it('asks for a retry unless the answer is about the body', async () => {
    const server = await fakeServer(({ body }) => [Number(body)]);
    const post = await open({ url: server.url });
    for (const status of [401, 404, 429, 500, 503]) expect(await post(String(status))).to.be.instanceOf(Retry);
    for (const status of [204, 400, 403, 413]) expect((await post(String(status))).status).to.equal(status);
    const nobody = await open({ url: `http://127.0.0.1:${await freePort()}` });
    expect(await nobody())
      .to.be.instanceOf(Retry)
      .with.property('message')
      .that.includes('ECONNREFUSED');
  });

  it('follows no redirect', async () => {
    const elsewhere = await fakeServer();
    const server = await fakeServer(() => [307, { location: elsewhere.url }]);
    const post = await open({ url: server.url, username: 'me', password: 'secret' });
    expect((await post()).message).to.include(`it redirects to ${elsewhere.url}`);
    expect(elsewhere.requests).to.have.length(0);
  });

  it('waits as long as Retry-After says', async () => {
    const server = await fakeServer(() => [429, { 'retry-after': '1' }]);
    const post = await open({ url: server.url });
    await post();
    await post();
    expect(server.requests[1].at - server.requests[0].at).to.be.above(990);
  });

  it('gives up on a silent server when it is stopped', async () => {
    const server = await fakeServer(() => new Promise(() => {}));
    const stopping = new AbortController();
    const posted = (await open({ url: server.url }, stopping.signal))();
    await until(() => server.requests.length > 0);
    stopping.abort();
    expect(await posted).to.be.instanceOf(Retry);
  });
});
