import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { Deferred } from 'keelson/tasks';
import { call, fakeServer } from '../http/support.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { runKeelson } from '../support/keelson.ts';
import { blocksOf } from '../support/manual.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const TICKETS = blocksOf('docs/http.md').find(({ file }) => file === 'deploy/tickets.ts').text;
const TEXT = { 'content-type': 'text/plain' };
const messages = (count, first = 0) => Array.from({ length: count }, (_, n) => ({ logMessage: `m${first + n}` }));
const textsOf = (records) => records.map(({ logMessage }) => logMessage);
const textsIn = ({ body }) => [...String(body).matchAll(/"(m\d+)"/g)].map(([, text]) => text);
const taken = ({ requests }) => requests.filter(({ status }) => status < 300).flatMap(textsIn);

/** The real command, with an HTTP input that sends to the route `out`. */
async function run(files, to = 'out') {
  const port = await freePort();
  const home = makeHome({ 'etc/http.input-in.cfg': { port, to }, ...files });
  return { ...(await runKeelson(home)), home, post: (body) => call(`http://127.0.0.1:${port}/`, { body }) };
}

describe('the host of HTTP outputs', () => {
  it('repeats nothing after a 400 and a 503, also across a reload, and logs none of the answers', async () => {
    let isBusy = true;
    const server = await fakeServer((request) => {
      const texts = textsIn(request);
      if (texts.includes('m1')) return [400, TEXT, 'cannot take secret-m1'];
      return texts.includes('m6') && isBusy ? [503, TEXT, 'no room for secret-m6'] : [200];
    });
    const { post, home, output, client, rows } = await run({ 'etc/http.output-out.cfg': { url: server.url } });
    await post(messages(8));
    const [, file] = await until(() => /answered 503 \(see (\S+)\)/.exec(output()), output);
    expect(readFileSync(home.path(file), 'utf8')).to.equal('no room for secret-m6');
    await client('config:property-set -p http.output-out framing array');
    await until(() => server.requests.at(-1).body.includes('['));
    isBusy = false;
    await until(async () => (await rows('dlq:list')).length > 0);
    expect(taken(server)).to.eql(textsOf(messages(8).toSpliced(1, 1)));
    expect((await rows('dlq:list')).map(({ reason }) => reason)).to.eql([
      `${server.url}/ answered 400: cannot take secret-m1`,
    ]);
    expect(output()).not.to.include('secret-m6');
  });

  it("runs the manual's connector, which has a verdict for each row", async () => {
    expect(TICKETS.split('\n').length).to.be.below(40);
    const statuses = { m1: [429, 503], m2: [400] };
    const itemOf = (text) => ({ status: statuses[text]?.shift() ?? 201, error: `${text} is a duplicate` });
    const server = await fakeServer((request) => [200, {}, JSON.stringify(textsIn(request).map(itemOf))]);
    const url = `http://127.0.0.1:${await freePort()}, ${server.url}/api/?v=2`;
    const { post, rows } = await run({ 'deploy/tickets.ts': TICKETS, 'etc/tickets.output-out.cfg': { url } });
    await post(messages(4));
    await until(async () => (await rows('dlq:list')).length > 0);
    const sent = server.requests.map(textsIn);
    expect(sent).to.eql([['m0', 'm1', 'm2', 'm3'], ['m1'], ['m1']]);
    expect(server.requests[0].url).to.equal('/api/bulk?v=2&project=ops');
    expect((await rows('dlq:list')).map(({ reason }) => reason)).to.eql(['m2 is a duplicate']);
  });

  it('has four requests under way, unless the output asks for order', async () => {
    const gate = new Deferred();
    const [unordered, ordered] = await Promise.all([0, 1].map(() => fakeServer(() => gate.promise)));
    const files = {
      'deploy/tickets.ts': TICKETS,
      'etc/tickets.output-out.cfg': { url: unordered.url, 'request.records': 1 },
      'etc/http.output-ordered.cfg': { url: ordered.url, 'request.records': 1 },
    };
    await (await run(files, 'out, ordered')).post(messages(9));
    await until(() => unordered.requests.length >= 4 && ordered.requests.length >= 1);
    expect([unordered.requests.length, ordered.requests.length]).to.eql([4, 1]);
    gate.resolve([200, {}, '[{"status":201}]']);
    await until(() => taken(unordered).length + taken(ordered).length >= 18);
    expect(taken(unordered)).to.have.members(textsOf(messages(9)));
    expect(taken(ordered)).to.eql(textsOf(messages(9)));
  });

  it('settles every row once and keeps a token with its rows, whatever the peer answers', async () => {
    const dice = fc.sample(fc.noBias(fc.nat(99)), { seed: 1, numRuns: 5000 });
    const [stored, rowsOfToken, failedTokens] = [[], new Map(), new Set()];
    const server = await fakeServer((request) => {
      const [texts, token] = [textsIn(request), request.headers['idempotency-key']];
      rowsOfToken.set(token, new Set(rowsOfToken.get(token)).add(texts.join()));
      failedTokens.delete(token);
      const chance = dice.pop();
      if (chance < 10) return (failedTokens.add(token), chance < 5 ? [503] : [200, {}, '[]']);
      if (texts.some((text) => text.endsWith('77'))) return [400];
      const statusOf = (text) => (text.endsWith('33') ? 400 : dice.pop() < 2 ? 429 : (stored.push(text), 201));
      return [200, {}, JSON.stringify(texts.map((text) => ({ status: statusOf(text), error: 'no' })))];
    });
    const settings = { url: server.url, buffer: 'none', 'request.records': 16 };
    const home = makeHome({ 'deploy/tickets.ts': TICKETS, 'etc/tickets.output-out.cfg': settings });
    const { send, deadLetters } = await startContainer(home);
    await Promise.all(Array.from({ length: 40 }, (_, batch) => send('out', messages(7, 7 * batch))));
    const refused = textsOf((await deadLetters()).map(({ record }) => record));
    expect(refused).to.have.members(['m33', 'm77', 'm133', 'm177', 'm233', 'm277']);
    expect([...stored, ...refused]).to.have.members(textsOf(messages(280)));
    expect([...rowsOfToken.values()].filter(({ size }) => size > 1)).to.eql([]);
    expect([...failedTokens]).to.eql([]);
  });

  it('makes a dead letter of only the record that a connector throws at', async () => {
    const server = await fakeServer();
    const connector = `import { defineBundle, defineHttpOutput, eachRecord, z } from 'keelson';
      const unless = (bad, text) => { if (text.includes(bad)) throw new Error('not ' + bad); return text; };
      const open = () => ({
        encode: eachRecord((event) => unless('m1', JSON.stringify(event.logMessage))),
        request: (rows) => ({ type: 'text/plain', body: unless('m3', rows.list().join()) }),
      });
      const output = defineHttpOutput({ pid: 'picky', schema: z.object({}), open });
      export default defineBundle({ name: 'picky', components: [output] });`;
    const home = makeHome({ 'deploy/picky.ts': connector, 'etc/picky-out.cfg': { url: server.url, buffer: 'none' } });
    const { send, deadLetters } = await startContainer(home);
    await send('out', messages(5));
    expect(taken(server)).to.eql(['m0', 'm2', 'm4']);
    expect((await deadLetters()).map(({ reason }) => reason)).to.eql(['not m1', 'not m3']);
  });
});
