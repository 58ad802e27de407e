import { readFileSync, readdirSync, statSync } from 'node:fs';
import { expect } from 'chai';
import { call } from '../http/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { startContainer } from '../support/in-process.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { TOKEN, consoleHome } from './support.ts';

describe("the console's token", () => {
  it('guards every reading, and no other site gets in even with it', async () => {
    const { home, url, api } = await consoleHome();
    await startContainer(home);
    for (const path of ['overview', 'events', 'histogram', 'event', 'audit', 'dead-letters', 'bundles', 'tap']) {
      expect((await call(`${url}/api/${path}?token=${TOKEN}`)).status, path).to.equal(401);
      expect((await api(path, `${TOKEN}x`)).status, path).to.equal(401);
    }
    expect((await api('login', TOKEN, { method: 'POST' })).status).to.equal(401);
    expect((await api('bundles', TOKEN, { method: 'POST' })).status).to.equal(405);
    const headers = { authorization: `Bearer ${TOKEN}`, origin: 'http://127.0.0.1:1' };
    expect((await api('bundles', TOKEN, { headers })).status).to.equal(403);
    const { status, text } = await api('bundles');
    expect([status, text.includes(TOKEN)]).to.eql([200, false]);

    const page = await call(`${url}/events`);
    expect(page.headers['content-security-policy']).to.include("default-src 'none'").and.not.include('unsafe');
    expect(page.headers['referrer-policy']).to.equal('no-referrer');
    expect((await call(`${url}/../index.js`)).status).to.equal(401);
  });

  it('changes with its file, and a weak one is refused without being shown', async () => {
    const { home, url, api } = await consoleHome();
    const { refresh, diagnostics, log, admin } = await startContainer(home);
    const { port } = new URL(url);
    home.write('etc/console.cfg', { port, token: 'too-short' });
    await refresh();
    expect(diagnostics()).to.include('at least 16');
    const { text } = await api('bundles');
    expect(text).to.include('at least 16');
    expect(text + log() + JSON.stringify(admin.lifecycle.latest())).not.to.include('too-short');

    home.write('etc/console.cfg', { port, token: `another-${TOKEN}` });
    await refresh();
    expect([(await api('bundles')).status, (await api('bundles', `another-${TOKEN}`)).status]).to.eql([401, 200]);
    expect(log() + JSON.stringify(admin.lifecycle.latest())).not.to.include(TOKEN);
  });

  it('is made once, kept privately, and lies in no log', async () => {
    const { home, url, api } = await consoleHome({}, {});
    const running = await runKeelson(home);
    const [, address, token] = /^(\S+)\/#token=(\S+)\n$/.exec(await running.client('console:url'));
    expect([address, (await api('bundles', token)).status]).to.eql([url, 200]);

    const [, ticket] = await until(() => /Console: \S+#ticket=(\S+)/.exec(running.output()));
    expect((await api('bundles', ticket)).status).to.equal(401);
    expect((await api('login', ticket, { method: 'POST' })).json).to.eql({ token });
    expect((await api('login', ticket, { method: 'POST' })).status).to.equal(401);

    await running.stop();
    expect(running.output()).not.to.include(token);
    const files = readdirSync(home.path('data'), { recursive: true })
      .map((name) => home.path(`data/${String(name)}`))
      .filter((path) => statSync(path).isFile());
    const holding = (secret) => files.filter((path) => readFileSync(path).includes(secret));
    expect([holding(token), holding(ticket)]).to.eql([[home.path('data/components/console/token.json')], []]);
    expect(statSync(holding(token)[0]).mode & 0o077).to.equal(0);

    afterTest(() => keelson(home, 'stop'));
    const [, next] = /Console: \S+#ticket=(\S+)/.exec((await keelson(home, 'start')).stdout);
    expect((await api('login', next, { method: 'POST' })).json).to.eql({ token });
  });
});
