import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { blocksOf } from '../support/manual.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { call, fakeServer } from './support.ts';

const CHAT = blocksOf('docs/http.md').find(({ file }) => file === 'etc/http.output-chat.cfg').text;
const RECORDS = [{ host: 'web', msg: 'a "b"\n&c=<d>', status: 500 }, { msg: 'é' }];

/** The content type and the body of each request that the records cause. */
async function posted(settings) {
  const [port, server] = [await freePort(), await fakeServer()];
  const cfg = `${settings.replace(/^url = .*$/m, '')}\nurl = ${server.url}\n`;
  await runKeelson(makeHome({ 'etc/http.input-in.cfg': { port, to: 'chat' }, 'etc/http.output-chat.cfg': cfg }));
  await call(`http://127.0.0.1:${port}/`, { body: RECORDS });
  await until(() => server.requests.length >= RECORDS.length);
  return server.requests.map(({ headers, body }) => [headers['content-type'], String(body)]);
}

describe('the body of http.output', () => {
  it('posts the JSON of the manual for each record', async () => {
    expect((await posted(CHAT)).map(([type, body]) => [type, JSON.parse(body)])).to.eql([
      ['application/json', { text: 'web: a "b"\n&c=<d>', status: 500 }],
      ['application/json', { text: 'unknown: é', status: null }],
    ]);
  });

  it('is escaped for its content type', async () => {
    const form = 'application/x-www-form-urlencoded';
    expect((await posted(`body = m={message}\ncontent.type = ${form}`))[0]).to.eql([
      form,
      'm=a%20%22b%22%0A%26c%3D%3Cd%3E',
    ]);
    expect((await posted('body = [{host}] {message}'))[0]).to.eql(['text/plain; charset=utf-8', '[web] a "b"\n&c=<d>']);
  });

  it('has its mistakes named with file, line and column', async () => {
    const url = 'url = http://127.0.0.1:1\n';
    const home = makeHome({
      'etc/http.output-a.cfg': `${url}body = at {time:HH:MM}\n`,
      'etc/http.output-b.cfg': `${url}body = {"a":"{host}", \\\n  "b":1 "c":2}\n`,
      'etc/http.output-c.cfg': `${url}body = {host}\nframing = array\n`,
    });
    const { code, stdout, stderr } = await keelson(home, 'check');
    expect(code).to.not.equal(0);
    expect(stdout + stderr)
      .to.match(/http.output-a.cfg:2:17: .*The minute is m/)
      .and.match(/http.output-b.cfg:3:9: .*not valid JSON/)
      .and.match(/http.output-c.cfg:3: .*one request for each record/);
  });
});
