import { appendFileSync, existsSync, readFileSync, readdirSync, statSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { z } from 'zod';
import { bindConfig } from '#runtime/config/bind.js';
import { parseConfigFile } from '#runtime/config/config-file.js';
import { featureNamed, featureNames } from '#runtime/shell/features/catalog.js';
import { filesWith, valuesIn } from '#runtime/shell/features/values.js';
import { fakeServer } from '../http/support.ts';
import { openShell } from '../shell/support.ts';
import { COUNTRIES, mmdb } from '../steps/mmdb.ts';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { ROOT } from '../support/manual.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { STORE, installLine, installed, recordsIn } from './support.ts';

const textsIn = (home, folder) =>
  Object.fromEntries(
    readdirSync(home.path(folder), { recursive: true, encoding: 'utf8' })
      .map((name) => `${folder}/${name}`)
      .map((name) => [name, statSync(home.path(name)).isFile() ? readFileSync(home.path(name), 'latin1') : '']),
  );
const relay = async (values = {}) =>
  installLine('syslog-relay', { port: await freePort(), destination: `127.0.0.1:${await freePort()}`, ...values });
const stateOf = async (shell, name) => (await shell.rows('feature:list')).find((row) => row.name === name).state;

describe('feature:install', () => {
  it('installs all features side by side, and uninstalls them without a trace in etc/', async function () {
    this.timeout(120_000);
    const home = makeHome({ ...STORE, 'c.mmdb': mmdb(COUNTRIES), 'in/.keep': '' });
    const [running, before, peer] = [await runKeelson(home), textsIn(home, 'etc'), await fakeServer()];
    home.write('a.adapter', readFileSync(`${ROOT}/etc/examples/adapters/log4j.adapter`));
    const local = {
      url: peer.url,
      destination: `127.0.0.1:${(await lineSink()).port}`,
      database: 'c.mmdb',
      adapter: 'a.adapter',
    };
    for (const { name, keys } of await running.rows('feature:list')) {
      const values = { ...local, path: `${name}.log`, port: await freePort() };
      const needed = keys.filter(({ key, required }) => required || key in values);
      await running.client(
        installLine(name, Object.fromEntries(needed.map(({ key }) => [key, values[key] ?? 'open-sesame']))),
      );
    }
    const ports = featureNames().flatMap(
      (name) => featureNamed(name).keys.find(({ key }) => key === 'port')?.default ?? [],
    );
    expect(new Set([...ports, '5514', '5580', '8181']).size).to.equal(ports.length + 3);
    expect((await running.rows('feature:list -i')).map(({ state }) => state)).to.eql(
      featureNames().map(() => 'Started'),
    );
    expect((await keelson(home, 'check')).stdout).to.contain('0 errors, 0 warnings');
    expect((await running.client('config:list')) + running.output()).not.to.contain('open-sesame');
    for (const name of featureNames()) await running.client(`feature:uninstall ${name}`);
    expect(textsIn(home, 'etc')).to.deep.equal(before);
  });

  it('names the missing keys where it cannot ask', async () => {
    const home = makeHome();
    await runKeelson(home);
    const { code, stderr } = await keelson(home, 'client', 'feature:install', 'nginx-to-opensearch', 'username=ann');
    expect([code, readdirSync(home.path('etc'))]).to.deep.equal([1, []]);
    expect(stderr).to.contain('nginx-to-opensearch needs url=… password=…');
  });

  it('explains a slip without repeating what may be a secret', async () => {
    const shell = await openShell();
    for (const [words, cause] of Object.entries({
      'event-servr password=hunter2': 'did you mean event-server?',
      'event-server pasword=hunter2': 'has no key pasword; did you mean password?',
      'event-server password=a hunter2': 'word 2 after event-server is not key=value',
      'event-server hunter2==': 'word 1 after event-server is not key=value',
      'event-server password= hunter2': 'password has no value',
      'event-server password=hunter2 Password=b': 'password is given twice',
      'event-server password:env=A:-hunter2': 'takes a name without',
      '../etc': 'there is no feature',
    })) {
      const { error, confidential } = await shell.begin(`feature:install ${words}`).done;
      expect(error).to.contain(cause).and.not.contain('hunter2');
      expect(confidential).to.equal(true);
    }
  });

  it("checks the files together with the home's own, whose own errors do not count", async () => {
    const port = await freePort();
    const shell = await openShell({ 'etc/syslog.input-mine.cfg': { port }, 'etc/nobody.reads.cfg': 'a = 1' });
    const before = textsIn(shell.home, 'etc');
    expect(await shell.errorOf(await relay({ port }))).to.contain('etc/syslog.input-mine.cfg listens on TCP');
    expect(await shell.errorOf(await relay({ port: 'x' }))).to.match(/syslog.input-relay.cfg:\d+: port = x/);
    expect(await shell.errorOf(`feature:install audit-agent port=${await freePort()}`)).to.contain(
      'eventloggingagent is not deployed',
    );
    expect(textsIn(shell.home, 'etc')).to.deep.equal(before);
    expect(await shell.run('log:display')).not.to.contain('relay');
    shell.home.write('etc/route.filter-relay.cfg', { keep: 'a' });
    expect(await shell.errorOf(await relay())).to.contain('relay already belongs to');
    shell.home.remove('etc/route.filter-relay.cfg');
    expect(await shell.run(await relay())).to.contain('Feature syslog-relay is installed');
    expect(await shell.errorOf(await relay())).to.contain('is installed already');
  });

  it('overwrites no file, in whatever case it is named', async () => {
    const shell = await openShell({ 'etc/Syslog.Output-relay.cfg': '# mine' });
    expect(await shell.errorOf(await relay())).to.contain('would overwrite etc/Syslog.Output-relay.cfg');
    expect(textsIn(shell.home, 'etc')).to.deep.equal({ 'etc/Syslog.Output-relay.cfg': '# mine' });
  });

  it('leaves nothing behind when a port is in use', async () => {
    const home = makeHome({ ...STORE, 'etc/route.filter-mine.cfg': { keep: 'a' } });
    const [running, taken] = [await runKeelson(home), await lineSink()];
    const snapshot = async () => [
      await running.client('route:list; queue:list; bundle:diag; feature:list; event:search'),
      textsIn(home, 'etc'),
      readdirSync(home.path('data'), { recursive: true }),
      readFileSync(home.path('data/instances.json'), 'utf8'),
    ];
    const before = await snapshot();
    const destination = `127.0.0.1:${await freePort()}`;
    for (const line of [`firewall-to-siem destination=${destination}`, 'audit-agent']) {
      const { code, stderr } = await keelson(home, 'client', `feature:install ${line} port=${taken.port}`);
      expect(code).to.equal(1);
      expect(stderr).to.contain('was not installed').and.contain('the port is already in use');
      expect(await snapshot()).to.deep.equal(before);
    }
  });

  it('leaves nothing behind after Ctrl-C, or while a bundle is stopped', async () => {
    const shell = await openShell();
    const running = shell.begin(await relay());
    shell.container.kernel.lifecycle.follow(({ name }) => name === 'syslog.output-relay' && running.interrupt());
    expect((await running.done).interrupted).to.equal(true);
    await until(() => readdirSync(shell.home.path('etc')).length === 0);
    await shell.run('bundle:stop syslog');
    expect(await shell.errorOf(await relay())).to.contain('the bundle syslog is stopped');
  });

  it('writes any value so that it reads back as that text', () => {
    const [feature, name] = [featureNamed('event-server'), 'org.talend.eventlogging.service.cfg'];
    const schema = z.object({ host: z.string(), port: z.number(), 'user.agent.password': z.string() });
    const unit = fc.constantFrom(
      ...'a $ { } \\ # = : " \' é ${port} ${env:HOME} $${ \\u0041'.split(' '),
      ' ',
      '\n',
      '\r',
      '\t',
      '\nport = 1',
    );
    const readsBack = (password) => {
      const text = filesWith(feature, valuesIn([`password=${password}`], feature)).get(name);
      const bound = bindConfig(parseConfigFile(name, text), schema, { home: '/' });
      const config = { host: '127.0.0.1', port: 8040, 'user.agent.password': password };
      expect(bound).to.eql({ config, input: config, warnings: [] });
    };
    fc.assert(fc.property(fc.string({ unit, minLength: 1 }), readsBack), { seed: 1, numRuns: 500 });
  });

  it("keeps a webhook's address and short secrets out of what is shown and remembered", async () => {
    const shell = await openShell(STORE);
    const url = `http://127.0.0.1:${await freePort()}/hooks/T0KEN`;
    shell.home.write('auth.log', 'Jan 31 14:00:00 gw sshd[7]: Failed password for a from 192.0.2.7 port 5 ssh2\n');
    const alerts = await shell.begin(
      installLine('ssh-alerts', { url, path: 'auth.log', from: 'beginning', failures: 1 }),
    ).done;
    await until(async () => (await shell.run('route:list')).includes('Retrying'));
    const shown = await shell.run(
      'config:list; log:display; route:list; bundle:diag; feature:list --json; feature:info ssh-alerts',
    );
    expect(alerts.text + shown).not.to.contain('T0KEN');
    expect(statSync(shell.home.path('etc/http.output-ssh-alerts.cfg')).mode & 0o777).to.equal(0o600);
    const server = await shell.begin(`feature:install event-server password=a port=${await freePort()}`).done;
    const plain = await shell.begin(await relay()).done;
    expect([alerts, server, plain].map(({ confidential }) => confidential)).to.deep.equal([true, true, false]);
  });

  it('can leave a secret in a file of its own', async () => {
    const port = await freePort();
    const { home } = await installed('event-server', { port, 'password:file': 'pw' }, { pw: 'open-sesame\n' });
    const headers = { authorization: `Basic ${btoa('agent:open-sesame')}`, 'content-type': 'application/json' };
    const url = `http://127.0.0.1:${port}/services/eventlogging/events`;
    expect((await fetch(url, { method: 'POST', headers, body: '[]' })).ok).to.equal(true);
    expect(JSON.stringify(textsIn(home, 'etc')))
      .to.contain('${file:pw}')
      .and.not.contain('sesame');
  });

  it('completes names and keys, and leaves the bare install to bundles', async () => {
    const shell = await openShell();
    expect(await shell.complete('feature:install ssh')).to.deep.equal(['ssh-alerts ']);
    expect(await shell.complete('feature:install ssh-alerts url=a pa')).to.deep.equal(['path=']);
    expect(await shell.errorOf('install none.ts')).to.contain('there is no file');
  });
});

describe('feature:uninstall', () => {
  it('keeps an edited file under another name, each time', async () => {
    const shell = await openShell();
    for (const kept of ['etc/syslog.input-relay.cfg.edited', 'etc/syslog.input-relay.cfg.edited-2']) {
      await shell.run(await relay());
      appendFileSync(shell.home.path('etc/syslog.input-relay.cfg'), `# ${kept}\n`);
      expect(await shell.run('feature:info syslog-relay')).to.contain('etc/syslog.input-relay.cfg (edited)');
      expect(await shell.run('feature:uninstall syslog-relay')).to.contain(`was edited, so it is kept as ${kept}\n`);
      expect(readFileSync(shell.home.path(kept), 'utf8')).to.contain(`# ${kept}\n`);
    }
    expect(readdirSync(shell.home.path('etc'))).to.have.length(2);
    expect(await shell.errorOf('feature:uninstall syslog-relay')).to.contain('is not installed');
  });

  it("refuses while the operator's own files name its routes, and takes a feature that has lost a file", async () => {
    const shell = await openShell();
    await shell.run(await relay());
    await shell.run(
      `config:edit syslog.input-mine; property-set port ${await freePort()}; property-set to relay; config:update`,
    );
    expect(await shell.errorOf('feature:uninstall syslog-relay')).to.contain('syslog.input-mine sends to relay');
    expect(await stateOf(shell, 'syslog-relay')).to.equal('Started');
    await shell.run('config:delete syslog.input-mine; config:delete syslog.input-relay');
    expect(await stateOf(shell, 'syslog-relay')).to.equal('Incomplete');
    shell.home.write('etc/.feature-syslog-relay.tmp', 'what a crash has left');
    await shell.run('feature:uninstall syslog-relay');
    expect(readdirSync(shell.home.path('etc'))).to.deep.equal([]);
  });

  it('reports a backlog, which the next installation delivers', async () => {
    const [port, away] = [await freePort(), await freePort()];
    const { home, running } = await installed('syslog-relay', { port, destination: `127.0.0.1:${away}` });
    (await connectTo(port)).write('one\ntwo\n');
    await until(async () => (await running.rows('queue:list')).some(({ records }) => records === 2));
    expect(await running.client('feature:uninstall syslog-relay')).to.contain('Queue relay still holds 2 records');
    await running.stop();
    const sink = await lineSink();
    await (await runKeelson(home)).client(await relay({ destination: `127.0.0.1:${sink.port}` }));
    await until(() => sink.lines.length >= 2);
    expect(sink.lines).to.deep.equal(['one', 'two']);
  });

  it('reports dead letters', async () => {
    const [port, partner] = [await freePort(), await fakeServer(() => [400])];
    const { running } = await installed('pseudonyms-for-partner', {
      port,
      url: partner.url,
      secret: 'only-an-example',
    });
    await fetch(`http://127.0.0.1:${port}/`, { method: 'POST', body: '{"msg":"a"}' });
    await until(async () => (await running.rows('dlq:list')).length > 0);
    expect(await running.client('feature:uninstall pseudonyms-for-partner')).to.contain('have left 1 dead letter');
  });

  it('reports files that could not be forwarded, which the next installation puts in place', async () => {
    const files = { 'pods/shop_cart_u1/app/0.log': '2027-01-31T14:00:00Z stdout F ready\n', blocked: '' };
    const values = { path: 'pods/*/*/*.log' };
    const { home, running } = await installed('pod-logs-to-files', { ...values, directory: 'blocked/out' }, files);
    await until(async () => (await running.rows('route:list')).find(({ id }) => id === 'pod-files').total > 0);
    expect(await running.client('feature:uninstall pod-logs-to-files')).to.contain('has left 1 file to forward');
    await running.client(installLine('pod-logs-to-files', values));
    expect((await recordsIn(home, 'archive/shop/2027-01-31'))[0].logMessage).to.equal('ready');
  });

  it('puts an open file in place', async () => {
    const pods = { 'pods/shop_cart_u1/app/0.log': '2027-01-31T14:00:00Z stdout F ready\n' };
    const { home, running } = await installed('pod-logs-to-files', { path: 'pods/*/*/*.log' }, pods);
    await until(async () => (await running.rows('route:list')).find(({ id }) => id === 'pod-files').total > 0);
    await running.client('feature:uninstall pod-logs-to-files');
    expect(existsSync(home.path('archive/shop'))).to.equal(true);
    expect((await recordsIn(home, 'archive/shop/2027-01-31'))[0].logMessage).to.equal('ready');
  });
});
