import { appendFileSync, existsSync, readFileSync, readdirSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { text as textOf } from 'node:stream/consumers';
import { expect } from 'chai';
import { COUNTRIES, mmdb } from '../steps/mmdb.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { KEELSON, keelson, runKeelson } from '../support/keelson.ts';
import { ROOT, blocksOf, follow } from '../support/manual.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const PAGE = 'docs/recipes.md';
const STORE = { 'etc/org.talend.eventlogging.agent.cfg': '', 'etc/org.talend.eventlogging.server.cfg': '' };

/** The files of the recipe that has this one, with the texts in `local` replaced. */
function recipe(name, local = {}) {
  const recipes = [[]];
  for (const block of blocksOf(PAGE)) {
    if (block.language === 'console') recipes.push([]);
    else if (block.file) recipes.at(-1).push(block);
  }
  const localised = (text) => Object.entries(local).reduce((result, [from, to]) => result.replace(from, to), text);
  const blocks = recipes.find((each) => each.some(({ file }) => file === `etc/${name}.cfg`));
  return Object.fromEntries(blocks.map(({ file, text }) => [file, localised(text)]));
}

const stored = (running, count) =>
  until(async () => {
    const rows = await running.rows('event:search --limit 100');
    return rows.length >= count && rows;
  });
const jsonLines = (text) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

describe('the recipes', () => {
  it('show what keelson try prints', () => {
    const given = makeHome({ 'countries.mmdb': mmdb(COUNTRIES) });
    symlinkSync(KEELSON, given.path('keelson'));
    const first = ['keelson init', `cp '${given.path('countries.mmdb')}' etc/`];
    return follow(PAGE, { path: [given.root, dirname(process.execPath)], first });
  });

  it('thin out access logs, and add countries', async () => {
    const line = (client, path, status) =>
      `${client} - - [31/Jan/2027:14:00:00 +0000] "GET ${path} HTTP/1.1" ${status} 5 "-" "curl"\n`;
    const log =
      line('192.0.2.7', '/healthz', 500) + line('192.0.2.7', '/', 200).repeat(30) + line('2001:db8::1', '/a', 404);
    const files = {
      ...STORE,
      ...recipe('file.tail-nginx'),
      'etc/countries.mmdb': mmdb(COUNTRIES),
      'logs/access.log': log,
    };
    const events = await stored(await runKeelson(makeHome(files)), 4);
    expect(events.map(({ customInfo: { status, geo } }) => [status, geo.country.iso_code])).to.have.deep.members([
      [200, 'DE'],
      [200, 'DE'],
      [200, 'DE'],
      [404, 'JP'],
    ]);
  });

  it("store two firewalls' lines, and send their denials to a SIEM", async () => {
    const [port, siem] = [await freePort(), await lineSink()];
    const files = recipe('syslog.input-firewalls', { 5515: port, 'logs.example.com:6514': `127.0.0.1:${siem.port}` });
    const running = await runKeelson(makeHome({ ...STORE, ...files }));
    (await connectTo(port)).write(
      [
        '<188>devname=fw1 srcip=10.1.2.3 dstport=22 action="deny" msg="no rule"',
        '<190>devname=fw1 srcip=10.2.2.3 dstport=443 action="accept"',
        '<14>Jan 31 14:00:00 fw2 CEF:0|Acme|Wall|1|100|Passed|2|src=10.9.9.9 act=allow',
        '<14>Jan 31 14:00:00 fw2 CEF:0|Acme|Wall|1|101|Stopped|7|src=203.0.113.9 act=Blocked',
        '',
      ].join('\n'),
    );
    const events = await stored(running, 4);
    expect(events.map(({ customInfo }) => customInfo['source.zone'])).to.have.members([
      'lab',
      'office',
      'office',
      undefined,
    ]);
    await until(() => siem.lines.length >= 2);
    const [pairs, cef] = jsonLines(siem.lines.join('\n'));
    expect(pairs).to.include({ message: 'no rule', 'source.ip': '10.1.2.3', 'source.zone': 'lab', dstport: 22 });
    expect(cef).to.include({ 'event.action': 'Blocked', 'host.name': 'fw2', 'log.level': 'ERROR' });
    expect(cef).to.include.keys('@timestamp', 'event.id').and.not.include.keys('customInfo');
  });

  it('post one alert for five failed logins, also across a kill', async () => {
    const [port, alerts] = [await freePort(), []];
    const chat = createServer((request, response) => {
      void textOf(request).then((body) => response.end(() => alerts.push(JSON.parse(body).text)));
    }).listen(port, '127.0.0.1');
    afterTest(() => chat.close().closeAllConnections());
    const login = (result, client) =>
      `Jan 31 14:00:00 gw sshd[7]: ${result} password for root from ${client} port 5 ssh2\n`;
    const home = makeHome({
      ...STORE,
      ...recipe('file.tail-auth', { '/var/log/': '', 'https://chat.example.com': `http://127.0.0.1:${port}` }),
      'auth.log': login('Failed', '192.0.2.7').repeat(2) + login('Accepted', '192.0.2.8').repeat(5),
    });
    const first = await runKeelson(home);
    await stored(first, 7);
    await first.kill();
    const log = (text) => appendFileSync(home.path('auth.log'), text);
    log(login('Failed', '192.0.2.8').repeat(4) + login('Failed', '192.0.2.7').repeat(3));
    const running = await runKeelson(home);
    await until(() => alerts.length > 0);
    log(login('Failed', '192.0.2.7').repeat(6));
    await stored(running, 20);
    expect(alerts).to.have.length(1);
    expect(alerts[0]).to.match(/^5 failed SSH logins from 192\.0\.2\.7 since \d{4}-/);
  });

  it('write masked pod logs to a file for each namespace and day', async () => {
    const cri = (day, text) => `2027-01-${day}T14:00:00Z stdout F ${text}\n`;
    const home = makeHome({
      ...recipe('file.tail-pods', { '/var/log/pods': 'pods', 'close.on = day': 'close.seconds = 1' }),
      'pods/shop_cart-1_u1/app/0.log':
        cri(30, '{"msg":"paid by 4111111111111111","password":"x","logSource":{"k8s.namespace":"bank"}}') +
        cri(31, 'java.lang.IllegalStateException: ann@example.org') +
        cri(31, '\tat shop.Cart.pay(Cart.java:7)'),
      'pods/bank_teller-1_u2/app/0.log': cri(31, 'ready'),
    });
    await runKeelson(home);
    const recordsIn = (folder) =>
      until(() => {
        const path = home.path(`archive/${folder}`);
        const name = existsSync(path) && readdirSync(path).find((entry) => /^\d+\.json$/.test(entry));
        return name && jsonLines(readFileSync(join(path, name), 'utf8'));
      });
    expect((await recordsIn('shop/2027-01-30'))[0]).to.include({ logMessage: 'paid by ****', password: '****' });
    expect((await recordsIn('shop/2027-01-31'))[0].logMessage).to.equal(
      'java.lang.IllegalStateException: ****\n\tat shop.Cart.pay(Cart.java:7)',
    );
    expect((await recordsIn('bank/2027-01-31'))[0].logMessage).to.equal('ready');
  });

  it('store a stream in full, and send it pseudonymised to a partner', async () => {
    const [inPort, partnerPort, received] = [await freePort(), await freePort(), []];
    const partner = createServer((request, response) => {
      void textOf(request).then((body) => response.end(() => received.push(...jsonLines(body))));
    }).listen(partnerPort, '127.0.0.1');
    afterTest(() => partner.close().closeAllConnections());
    const files = recipe('http.output-partner', { 'https://partner.example.com': `http://127.0.0.1:${partnerPort}` });
    const home = makeHome({ ...STORE, ...files, 'etc/http.input-main.cfg': { port: inPort } });
    const running = await runKeelson(home, { env: { PSEUDONYM_KEY: 'only-an-example' } });
    const sent = [
      { msg: 'login from 192.0.2.7', user: 'ann-o' },
      { msg: 'logout', user: 'ann-o', client: '192.0.2.7' },
    ];
    await fetch(`http://127.0.0.1:${inPort}/`, { method: 'POST', body: JSON.stringify(sent) });
    expect(JSON.stringify(await stored(running, 2)))
      .to.contain('login from 192.0.2.7')
      .and.contain('ann-o');
    await until(() => received.length === 2);
    expect(JSON.stringify(received)).not.to.match(/192\.0\.2\.7|ann-o/);
    expect(received[0].user)
      .to.match(/^[\da-f]{32}$/)
      .and.equal(received[1].user);
    expect(received[0].logMessage).to.equal(`login from ${received[1].client}`);
  });
});

describe('the examples of steps', () => {
  const folder = join(ROOT, 'etc/examples');
  const names = readdirSync(folder).filter((name) => name.startsWith('route.'));

  it('pass keelson check, also with every commented key', async () => {
    expect(names).to.have.length(9);
    for (const comments of [/^$/g, /^#(?=\w)/gm]) {
      const home = makeHome({ ...STORE, 'etc/examples/networks.csv': readFileSync(join(folder, 'networks.csv')) });
      for (const name of names)
        home.write(
          `etc/${name}`,
          readFileSync(join(folder, name), 'utf8')
            .replace(comments, '')
            .replace(/\$\{env:\w+\}/, 'key'),
        );
      expect((await keelson(home, 'check')).stdout).to.contain('0 errors, 0 warnings');
    }
  });
});
