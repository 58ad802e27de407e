import { gunzipSync } from 'node:zlib';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { until } from '../support/waiting.ts';
import { fakeServer } from './support.ts';

const numbered = (count) => Array.from({ length: count }, (_, n) => ({ n }));
const linesOf = (body) =>
  String(body)
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

async function start(answer, settings = {}) {
  const server = await fakeServer(answer);
  const output = { url: `${server.url}/in?x=1`, buffer: 'none', ...settings };
  const taken = () => server.requests.filter(({ status }) => status < 300).flatMap(({ body }) => linesOf(body));
  return { ...server, taken, ...(await startContainer(makeHome({ 'etc/http.output-out.cfg': output }))) };
}

describe('http.output', () => {
  it('posts JSON lines in order, within the limit of a request', async () => {
    const { send, requests, taken } = await start(undefined, { 'request.records': 4, 'header.X-Team': 'payments' });
    await send('out', numbered(10));
    expect(taken()).to.eql(numbered(10));
    expect(requests).to.have.length(3);
    expect(requests[0].url).to.equal('/in?x=1');
    expect(requests[0].headers).to.include({ 'content-type': 'application/x-ndjson', 'x-team': 'payments' });
  });

  it('posts a packed array with a login, and shows no header value', async () => {
    const settings = {
      framing: 'array',
      compression: 'gzip',
      username: 'u',
      password: 'secret-1',
      'header.X-Team': 'key-2',
    };
    const { send, requests, container } = await start(undefined, settings);
    await send('out', numbered(500));
    expect(JSON.parse(String(gunzipSync(requests[0].body)))).to.eql(numbered(500));
    expect(requests[0].headers.authorization).to.equal(`Basic ${btoa('u:secret-1')}`);
    expect(JSON.stringify(container.configs()[0].entries)).not.to.match(/secret-1|key-2/);
  });

  it('holds the records while the fault is not theirs', async () => {
    const statuses = [204, 500, 403, 415];
    const { send, taken, deadLetters } = await start(() => [statuses.shift() ?? 200], { 'request.records': 2 });
    await send('out', numbered(5));
    expect(taken()).to.eql(numbered(5));
    expect(await deadLetters()).to.eql([]);
  });

  it('makes a dead letter of only the record that is refused', async () => {
    const refusal = [400, { 'content-type': 'application/json' }, '{"error":"five is wrong"}'];
    const { send, taken, deadLetters } = await start(({ body }) => (body.includes('"n":5') ? refusal : [200]));
    await send('out', numbered(9));
    expect(taken()).to.eql(numbered(9).toSpliced(5, 1));
    const [letter, ...others] = await deadLetters();
    expect([letter.record, others]).to.eql([{ n: 5 }, []]);
    expect(letter.reason).to.include('answered 400: five is wrong');
  });

  it('has several requests under way only when order is given up', async () => {
    for (const [settings, most] of [
      [{}, 1],
      [{ concurrency: 3 }, 3],
    ]) {
      const seen = { now: 0, most: 0 };
      const answer = async () => {
        seen.most = Math.max(seen.most, ++seen.now);
        await until(() => seen.most >= most);
        seen.now--;
        return [200];
      };
      const { send, taken } = await start(answer, { 'request.records': 1, ...settings });
      await send('out', numbered(12));
      expect([seen.most, taken().sort((a, b) => a.n - b.n)]).to.eql([most, numbered(12)]);
    }
  });

  it('refuses a header that it sets itself', async () => {
    const { diagnostics } = await start(undefined, { 'header.Content-Length': 5 });
    expect(diagnostics()).to.include('header.content-length: the output sets that header itself');
  });
});
