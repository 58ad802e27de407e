import { Agent } from 'node:http';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { tlsFiles } from '../support/certificates.ts';
import { bundle, makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { keelson } from '../support/keelson.ts';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { call } from './support.ts';

async function startInput(settings = {}, files = {}) {
  const port = await freePort();
  const home = makeHome({ 'etc/http.input-in.cfg': { port, to: 'out', ...settings }, ...files });
  const running = await startContainer(home);
  const configure = (changed) => {
    home.write('etc/http.input-in.cfg', { port, to: 'out', ...changed });
    return running.refresh();
  };
  return { ...running, port, configure, url: `http://127.0.0.1:${port}/` };
}

describe('the HTTP input', () => {
  it('takes an object, an array and JSON lines, as people save them', async () => {
    const { url, collect } = await startInput();
    const records = collect('out');
    const bodies = [
      '{"n":1}',
      '[{"n":2},\n {"n":3}]',
      '{"n":4}\n{"n":5}',
      '\uFEFF{"n":6}\r\n\r\n{\r\n"n":7}\r\n',
      '[]',
      '',
    ];
    const counts = [];
    for (const body of bodies) counts.push((await call(url, { body })).json.accepted);
    await call(url, { body: gzipSync('{"n":9223372036854775807}'), headers: { 'content-encoding': 'gzip' } });
    expect(counts).to.deep.equal([1, 2, 2, 2, 0, 0]);
    expect(records.map(({ n }) => n)).to.deep.equal([1, 2, 3, 4, 5, 6, 7, 2n ** 63n - 1n]);
  });

  it('says where JSON is malformed, and takes none of that request', async () => {
    const { url, collect } = await startInput();
    const records = collect('out');
    const { status, json } = await call(url, { body: '{"n":1}\n{"n":2}\n{"n": oops}' });
    expect([status, json.line, json.column]).to.deep.equal([400, 3, 7]);
    expect(json.error).to.include('line 3, column 7');
    for (const body of ['[{"n":1},', '[{"n":1},2]', '"text"']) expect((await call(url, { body })).status).to.equal(400);
    await call(url, { body: { n: 'good' } });
    expect(records).to.deep.equal([{ n: 'good' }]);
  });

  it('judges each of many small requests by itself, and keeps their order', async () => {
    const { port, collect } = await startInput({ 'keep.raw': true });
    const records = collect('out');
    const socket = await connectTo(port);
    let replies = '';
    socket.on('data', (text) => (replies += text));
    const post = async (bodies) => {
      replies = '';
      socket.write(
        bodies
          .map((body) => `POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${body.length}\r\n\r\n${body}`)
          .join(''),
      );
      const answers = () => Array.from(replies.matchAll(/"accepted":(\d)|"error"/g), ([, count]) => count ?? 'bad');
      await until(() => answers().length === bodies.length);
      return answers().join(' ');
    };
    expect(await post(['{"n":1}', '{"n":2}\n', '[{"n":3}]', '{"n":4}'])).to.equal('1 1 1 1');
    expect(await post(['{"n":5}', '{"n":"}', '{"}', '{"n":6}{"n":7}', '{"n":8}'])).to.equal('1 bad bad 2 1');
    expect(records).to.deep.equal([1, 2, 3, 4, 5, 6, 7, 8].map((n) => ({ n, raw: `{"n":${n}}` })));
  });

  it('keeps apart records whose nested objects are alike', async () => {
    const mark = bundle(
      'mark',
      `ctx.route('mark', (event) => { if (event.n === 0) event.agent.tags.push('first'); });`,
    );
    const { url, collect } = await startInput({ via: 'mark' }, { 'deploy/mark.ts': mark });
    const records = collect('out');
    const tags = [['a'], ['a'], ['b'], ['b', 'c'], ['b']];
    await call(url, { body: tags.map((list, n) => ({ n, agent: { tags: list } })) });
    expect(records.map(({ agent }) => agent.tags)).to.deep.equal([['a', 'first'], ...tags.slice(1)]);
  });

  it('reads a large body, and a record that is most of one', async () => {
    const { url, collect } = await startInput();
    const records = collect('out');
    const sent = Array.from({ length: 9000 }, (_, n) => ({ n, text: 'é"'.repeat(n === 4000 ? 300_000 : 20) }));
    expect((await call(url, { body: sent })).json.accepted).to.equal(9000);
    expect(records).to.deep.equal(sent);
  });

  it('refuses other paths and methods, and bodies over body.max', async () => {
    const { url } = await startInput({ 'body.max': '1k' });
    expect((await call(`${url}events`, { body: '{}' })).status).to.equal(404);
    expect((await call(url)).headers.allow).to.equal('POST');
    expect((await call(url, { body: { text: 'x'.repeat(1024) } })).status).to.equal(413);
  });

  it('refuses more records than it should hold at once', async () => {
    const { url, collect } = await startInput();
    collect('out');
    expect((await call(url, { body: '{}'.repeat(100_001) })).json.error).to.include('more than 100000 records');
    expect((await call(url, { body: '{}'.repeat(100_000) })).json.accepted).to.equal(100_000);
  });

  it('reads another charset only when it is told to', async () => {
    const { url, collect, configure } = await startInput();
    const records = collect('out');
    const body = Buffer.from('{"text":"café"}', 'latin1');
    expect((await call(url, { body })).json.error).to.include('set charset');
    await configure({ charset: 'windows-1252' });
    await call(url, { body });
    expect(records).to.deep.equal([{ text: 'café' }]);
  });

  it("applies pino's names and the input's own keys", async () => {
    const { url, collect, configure } = await startInput({ category: 'shop', 'keep.raw': true });
    const records = collect('out');
    const body = '{"level":30, "msg":"paid"}';
    await call(url, { body });
    await configure({ 'map.fields': false });
    await call(url, { body });
    expect(records).to.deep.equal([
      { severity: 'INFO', logMessage: 'paid', category: 'shop', raw: body },
      { level: 30, msg: 'paid' },
    ]);
  });

  it('answers only once the records are safe, also across a reload', async () => {
    const { url, collect, route, configure } = await startInput();
    let answered = false;
    const reply = call(url, { body: { n: 1 } }).finally(() => (answered = true));
    await until(() => route('out').waiting > 0);
    await configure({ category: 'changed' });
    expect(answered).to.equal(false);
    const records = collect('out');
    expect((await reply).status).to.equal(200);
    expect(records).to.deep.equal([{ n: 1 }]);
  });

  it('gathers single events from many clients, and loses none to reloads', async () => {
    const sizes = `ctx.batchRoute('sizes', (batch) => batch.with('batchSize', batch.length));`;
    const { url, collect, configure } = await startInput(
      { via: 'sizes' },
      { 'deploy/sizes.ts': bundle('sizes', sizes) },
    );
    const records = collect('out');
    const agent = new Agent({ keepAlive: true });
    const load = { sent: 0, going: true };
    const client = async () => {
      while (load.going) expect((await call(url, { agent, body: { n: load.sent++ } })).status).to.equal(200);
    };
    const clients = Promise.all(Array.from({ length: 20 }, client));
    for (const category of ['a', 'b', 'c']) await configure({ via: 'sizes', category });
    load.going = false;
    await clients;
    expect(records.map(({ n }) => n).sort((a, b) => a - b)).to.deep.equal([...Array(load.sent).keys()]);
    expect(records.some(({ batchSize }) => batchSize > 1)).to.equal(true);
  });

  it('takes TLS and logins', async () => {
    const files = tlsFiles();
    const { port, collect } = await startInput(
      { 'ssl.cert': 'tls/server.pem', 'ssl.key': 'tls/server.key', 'user.shop.password': 'pä:ss' },
      files,
    );
    collect('out');
    const post = async (auth) =>
      (await call(`https://127.0.0.1:${port}/`, { body: '{}', ca: files['tls/ca.pem'], auth })).status;
    expect([await post(), await post('shop:wrong'), await post('shop:pä:ss')]).to.deep.equal([401, 401, 200]);
  });

  it('sends a plain connection away once TLS is required', async () => {
    const { url, collect, configure } = await startInput({}, tlsFiles());
    collect('out');
    const agent = new Agent({ keepAlive: true });
    expect((await call(url, { agent, body: '{}' })).status).to.equal(200);
    await configure({ 'ssl.cert': 'tls/server.pem', 'ssl.key': 'tls/server.key' });
    await until(async () => (await call(url, { agent, body: '{}' })).status === 503);
  });

  it('serves a path that another bundle adds', async () => {
    const adds = `ctx.use('http.endpoints').add(ctx, '/text', async ({ exchange, body, submit }) => {
      await submit([Batch.from([{ text: String(body) }])]);
      exchange.reply(202);
    });`;
    const { url, collect } = await startInput(
      {},
      { 'deploy/text.ts': bundle('text', adds, `import { Batch } from 'keelson';`) },
    );
    const records = collect('out');
    expect((await call(`${url}text`, { body: 'plain' })).status).to.equal(202);
    expect(records).to.deep.equal([{ text: 'plain' }]);
  });

  it('reads a file for keelson try', async () => {
    const home = makeHome({
      'etc/http.input-in.cfg': { port: 1 },
      'good.json': '[{"msg":"hi"}]',
      'bad.json': '{"msg":',
    });
    const attempt = (file) => keelson(home, 'try', home.path('etc/http.input-in.cfg'), home.path(file));
    const [good, bad] = await Promise.all([attempt('good.json'), attempt('bad.json')]);
    expect(JSON.parse(good.stdout)).to.deep.equal({ logMessage: 'hi' });
    expect(bad.code).to.equal(1);
    expect(bad.stderr).to.match(/bad\.json.*line 1/);
  });
});
