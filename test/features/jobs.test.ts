// Each feature, installed through the real command, with records flowing.
import { appendFileSync, cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect } from 'chai';
import { featureNames } from '#runtime/shell/features/catalog.js';
import { fakeServer } from '../http/support.ts';
import { COUNTRIES, mmdb } from '../steps/mmdb.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { ROOT } from '../support/manual.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { STORE, accessLine, installLine, installed, jsonLines, recordsIn, stored } from './support.ts';

const post = (port, events) => fetch(`http://127.0.0.1:${port}/`, { method: 'POST', body: JSON.stringify(events) });

const JOBS = {
  async 'nginx-to-opensearch'(name) {
    const cluster = await fakeServer(() => [200, { 'content-type': 'application/json' }, '{"errors":false}']);
    const values = { url: cluster.url, path: 'access.log', username: 'ann', password: 's3same #${x}' };
    const { running } = await installed(name, values, { 'access.log': accessLine('192.0.2.7', '/cart', 502) });
    const { url, headers, body } = await until(() => cluster.requests[0]);
    const [action, document] = jsonLines(headers['content-encoding'] ? gunzipSync(body) : body);
    expect(url + JSON.stringify(action))
      .to.contain('_bulk')
      .and.contain('nginx-2027.01.31');
    expect(headers.authorization).to.equal(`Basic ${btoa('ann:s3same #${x}')}`);
    expect(document).to.include({ client: '192.0.2.7', path: '/cart', status: 502 });
    expect(await running.client(`feature:uninstall ${name}`)).to.equal(`Feature ${name} is uninstalled\n`);
  },

  async 'nginx-by-country'(name) {
    const log =
      accessLine('192.0.2.7', '/healthz', 500) +
      accessLine('192.0.2.7', '/', 200).repeat(30) +
      accessLine('2001:db8::1', '/a', 404);
    const files = { 'countries.mmdb': mmdb(COUNTRIES), 'access.log': log };
    const { running } = await installed(name, { database: 'countries.mmdb', path: 'access.log' }, files);
    const events = await stored(running, 4);
    expect(events.map(({ customInfo: { status, geo } }) => [status, geo.country.iso_code])).to.have.deep.members([
      [200, 'DE'],
      [200, 'DE'],
      [200, 'DE'],
      [404, 'JP'],
    ]);
  },

  async 'firewall-to-siem'(name) {
    const [port, siem] = [await freePort(), await lineSink()];
    const { running } = await installed(name, { port, destination: `127.0.0.1:${siem.port}` });
    (await connectTo(port)).write(
      [
        '<188>devname=fw1 srcip=10.1.2.3 dstport=22 action="deny" msg="no rule"',
        '<190>devname=fw1 srcip=192.168.2.3 dstport=443 action="accept"',
        '<14>Jan 31 14:00:00 fw2 CEF:0|Acme|Wall|1|100|Passed|2|src=10.9.9.9 act=allow',
        '<14>Jan 31 14:00:00 fw2 CEF:0|Acme|Wall|1|101|Stopped|7|src=203.0.113.9 act=Blocked',
        '',
      ].join('\n'),
    );
    const zones = (await stored(running, 4)).map(({ customInfo }) => customInfo['source.zone']);
    expect(zones).to.have.members(['internal', 'internal', 'internal', undefined]);
    await until(() => siem.lines.length >= 2);
    const [pairs, cef] = siem.records();
    expect(pairs).to.include({ message: 'no rule', 'source.ip': '10.1.2.3', 'source.zone': 'internal', dstport: 22 });
    expect(cef).to.include({ 'event.action': 'Blocked', 'host.name': 'fw2', 'log.level': 'ERROR' });
    expect(cef).to.include.keys('@timestamp').and.not.include.keys('customInfo');
  },

  async 'ssh-alerts'(name) {
    const chat = await fakeServer();
    const login = (result, client) =>
      `Jan 31 14:00:00 gw sshd[7]: ${result} password for root from ${client} port 5 ssh2\n`;
    const old = { 'auth.log': login('Failed', '192.0.2.9').repeat(5) };
    const { home, running: first } = await installed(name, { url: `${chat.url}/hooks/ops`, path: 'auth.log' }, old);
    const log = (text) => appendFileSync(home.path('auth.log'), text);
    await until(async () => (await first.client('file:list')).includes('auth.log'));
    log(login('Failed', '192.0.2.7').repeat(2) + login('Accepted', '192.0.2.8').repeat(5));
    await stored(first, 7);
    await first.kill();
    log(login('Failed', '192.0.2.8').repeat(4) + login('Failed', '192.0.2.7').repeat(3));
    const running = await runKeelson(home);
    await until(() => chat.requests.length > 0);
    log(login('Failed', '192.0.2.7').repeat(6));
    expect(await stored(running, 20)).to.have.length(20);
    expect(chat.requests.map(({ url }) => url)).to.deep.equal(['/hooks/ops']);
    expect(JSON.parse(chat.requests[0].body).text).to.match(/^5 failed SSH logins from 192\.0\.2\.7 since \d{4}-/);
  },

  async 'pod-logs-to-files'(name) {
    const cri = (day, text) => `2027-01-${day}T14:00:00Z stdout F ${text}\n`;
    const pods = {
      'pods/shop_cart-1_u1/app/0.log':
        cri(30, '{"msg":"paid by 4111111111111111","password":"x","logSource":{"k8s.namespace":"bank"}}') +
        cri(31, 'java.lang.IllegalStateException: ann@example.org') +
        cri(31, '\tat shop.Cart.pay(Cart.java:7)'),
      'pods/bank_teller-1_u2/app/0.log': cri(31, 'ready'),
    };
    const { home } = await installed(name, { path: 'pods/*/*/*.log', 'close.seconds': 1 }, pods);
    const firstIn = async (folder) => (await recordsIn(home, `archive/${folder}`))[0];
    expect(await firstIn('shop/2027-01-30')).to.include({ logMessage: 'paid by ****', password: '****' });
    expect((await firstIn('shop/2027-01-31')).logMessage).to.equal(
      'java.lang.IllegalStateException: ****\n\tat shop.Cart.pay(Cart.java:7)',
    );
    expect((await firstIn('bank/2027-01-31')).logMessage).to.equal('ready');
  },

  async 'pseudonyms-for-partner'(name) {
    const [port, partner] = [await freePort(), await fakeServer()];
    const values = { port, url: partner.url, 'secret:env': 'PSEUDONYM_KEY' };
    const { running } = await installed(name, values, {}, { env: { PSEUDONYM_KEY: 'only-an-example' } });
    await post(port, [
      { msg: 'login from 192.0.2.7', user: 'ann-o' },
      { msg: 'logout', user: 'ann-o', client: '192.0.2.7' },
    ]);
    expect(JSON.stringify(await stored(running, 2)))
      .to.contain('login from 192.0.2.7')
      .and.contain('ann-o');
    const received = () => partner.requests.flatMap(({ body }) => jsonLines(body));
    await until(() => received().length === 2);
    const [login, logout] = received();
    expect(JSON.stringify(received())).not.to.match(/192\.0\.2\.7|ann-o/);
    expect(login.user)
      .to.match(/^[\da-f]{32}$/)
      .and.equal(logout.user);
    expect(login.logMessage).to.equal(`login from ${logout.client}`);
  },

  async 'audit-agent'(name) {
    const port = await freePort();
    const { running } = await installed(name, { port });
    await post(port, { msg: 'ann became admin' });
    const [event] = await stored(running, 1, 'admin');
    expect(event).to.include({ category: 'security', audit: true }).and.include.keys('signedLogMessage');
    await running.client('config:property-set -p http.input-audit category access');
    expect((await stored(running, 1, '"http.input-audit updated"'))[0]).to.include({ category: 'osgi', audit: true });
    await running.client('audit:verify');
  },

  async 'event-server'(name) {
    const [port, agentPort] = [await freePort(), await freePort()];
    const { running } = await installed(name, { port, password: 'only-an-example' });
    const url = `http://127.0.0.1:${port}/services/eventlogging`;
    const agent = makeHome({
      'etc/http.input-main.cfg': { port: agentPort },
      'etc/org.talend.eventlogging.agent.cfg': {
        agentid: 'web1',
        'agent.sender.destination.default': 'eventlogsenderrest',
      },
      'etc/org.talend.eventlogging.sender.rest.cfg': {
        'sender.destination.service.url': url,
        'sender.destination.service.username': 'agent',
        'sender.destination.service.password': 'only-an-example',
      },
    });
    await runKeelson(agent);
    await post(agentPort, { msg: 'from afar' });
    expect((await stored(running, 1))[0]).to.include({ logMessage: 'from afar', agentId: 'web1' });
    expect((await fetch(`${url}/events`, { method: 'POST', body: '{}' })).status).to.equal(401);
  },

  async 'syslog-relay'(name) {
    const [port, sinks] = [await freePort(), [await lineSink(), await lineSink()]];
    await installed(name, { port, destination: sinks.map((sink) => `127.0.0.1:${sink.port}`).join(',') });
    const lines = ['<11>Jan 31 14:00:00 gw app[7]: disk "a" is full', '<14>1 2027-01-31T14:00:00Z gw app - - - é'];
    (await connectTo(port)).write(`${lines.join('\n')}\n`);
    const received = () => sinks.flatMap((sink) => sink.lines);
    await until(() => received().length >= 2);
    expect(received()).to.have.members(lines);
  },

  async 'log-adapter'(name) {
    const home = makeHome(STORE);
    cpSync(join(ROOT, 'etc/examples/adapters'), home.path('etc/examples/adapters'), { recursive: true });
    const running = await runKeelson(home);
    await running.client(installLine(name, { adapter: 'etc/examples/adapters/log4j.adapter' }));
    const failure = (await stored(running, 5)).find(({ severity }) => severity === 'ERROR');
    expect(failure.logMessage).to.match(/^Payment for cart 7781 failed\n.*IllegalStateException/);
  },

  async 'csv-to-json'(name) {
    const { home } = await installed(name, {}, { 'in/Calls.CSV': '\uFEFFid;caller\r\n1;ann\r\n2;bob\r\n' });
    expect(await recordsIn(home, 'out')).to.deep.equal([
      { id: '1', caller: 'ann' },
      { id: '2', caller: 'bob' },
    ]);
    await until(() => readFileSync(home.path('in/done/Calls.CSV')));
  },
};

describe('the feature', () => {
  for (const name of featureNames()) it(`${name} does its job`, () => JOBS[name](name));
});
