import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { expect } from 'chai';
import { TOKEN } from '../console/support.ts';
import { call } from '../http/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { bundle } from '../support/home.ts';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { GB, MB, STORING, eachCase, gzipped, joined, post, repeated, withContainer } from './support.ts';

describe('the limits of the REST service', () => {
  const path = '/services/eventlogging/events';
  async function withService(use) {
    const port = await freePort();
    const service = { port, 'eventlogging.retrieval.api.enabled': true };
    await withContainer({ ...STORING, 'etc/org.talend.eventlogging.service.cfg': service }, () => use(port));
  }

  eachCase(
    [
      ['an event of 15 MB', () => joined(repeated('{"logMessage":"', 'some text ', 15 * MB, '"}')), /^204/],
      ['a body of 1 GB', () => repeated('', '{"logMessage":"a"}\n', GB), /^413 .*limit/],
      ['a body that unpacks to 1 GB', () => gzipped(repeated('', ' ', GB)), /^413/, { 'content-encoding': 'gzip' }],
      ['5 million events', () => joined(repeated('', '{}\n', 15e6)), /^413/],
    ],
    (body, answer, headers = {}) =>
      withService(async (port) => expect(await post(port, await body(), { path, headers })).to.match(answer)),
  );

  it('a page of 10,000 events, and of a million', () =>
    withService(async (port) => {
      await post(port, `{"logMessage":"${'x'.repeat(200)}"}\n`.repeat(20_000), { path });
      const page = (limit) => call(`http://127.0.0.1:${port}${path}?limit=${limit}`);
      expect(JSON.parse((await page(10_000)).text).events).to.have.length(10_000);
      expect((await page(1e6)).status).to.equal(400);
    }));
});

describe('the limits of the console', () => {
  const headers = { authorization: `Bearer ${TOKEN}` };
  async function withConsole(use) {
    const [port, input] = [await freePort(), await freePort()];
    const files = {
      'etc/console.cfg': { port, token: TOKEN },
      'etc/http.input-a.cfg': { port: input, to: 'fail' },
      'deploy/fail.ts': bundle('fail', `ctx.route('fail', () => { throw new Error('no'); });`),
    };
    await withContainer(files, () => use(`http://127.0.0.1:${port}/api`, input));
  }

  it('16 taps, and 500', () =>
    withConsole(async (api) => {
      const statuses = [];
      while (statuses.length < 500) {
        const request = get(`${api}/tap?route=sink`, { headers, agent: false }).on('error', () => {});
        afterTest(() => void request.destroy());
        statuses.push((await once(request, 'response'))[0].statusCode);
      }
      expect(statuses.filter((status) => status === 200)).to.have.length(16);
    }));

  it('a page of dead letters of 1 MB each', () =>
    withConsole(async (api, input) => {
      for (let sent = 0; sent < 60; sent++) await post(input, `{"msg":"${'x'.repeat(MB)}"}`);
      const { status, text } = await call(`${api}/dead-letters`, { headers });
      // Each of the 50 shows its text twice: as the message, and as a field.
      expect([status, text.length < MB, text.match(/x{400}/g).length]).to.deep.equal([200, true, 100]);
    }));
});

describe('the limit of a buffer', () => {
  it('holds a sender of 1 GB up at buffer.max, and one more segment', async () => {
    const [port, nobody] = [await freePort(), await freePort()];
    const files = {
      'etc/syslog.input-a.cfg': { port, to: 'out' },
      'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: nobody, 'buffer.max': '64MB' },
    };
    await withContainer(files, async ({ home, logs }) => {
      const socket = await connectTo(port);
      for (const chunk of repeated('', `${'x'.repeat(199)}\n`, GB)) socket.write(chunk);
      await logs('Senders wait');
      const sizeOf = (name) => statSync(join(home.path('data'), name)).size;
      const journals = () =>
        readdirSync(home.path('data'), { recursive: true, encoding: 'utf8' }).filter((name) =>
          name.endsWith('.journal'),
        );
      const stored = () => journals().reduce((sum, name) => sum + sizeOf(name), 0);
      await until(() => stored() > 60 * MB);
      expect(stored()).to.be.below(80 * MB);
      expect(socket.writableLength).to.be.above(GB / 2);
    });
  });
});
