import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { PARTS } from '../shell/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { bundle, makeHome } from '../support/home.ts';
import { KEELSON, keelson, runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

/** One verb in a terminal of its own tmux server. */
async function openTerminal(home, verb, line = '') {
  const socket = makeHome().path('tmux');
  const tmux = (...args) =>
    execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', socket, ...args], { encoding: 'utf8' });
  const script = '"$0" "$1" "$2" $3; echo "exit $? $(stty -a | grep -o .icanon)"; read line';
  tmux(
    'new-session',
    '-d',
    '-x',
    '120',
    '-y',
    '100',
    '-c',
    home.root,
    'sh',
    '-c',
    script,
    process.execPath,
    KEELSON,
    verb,
    line,
  );
  afterTest(() => tmux('kill-server'));
  const screen = () => tmux('capture-pane', '-p').trimEnd();
  const shows = (pattern) => until(() => expect(screen()).to.match(pattern), `the screen to show ${pattern}`, 20_000);
  if (!line) await shows(/\(\)>$/);
  return { screen, shows, type: (...keys) => tmux('send-keys', ...keys) };
}

describe('the shell in a terminal', () => {
  it('completes, remembers and searches, and keeps secrets out of its history', async () => {
    const home = makeHome({ 'deploy/parts.ts': PARTS, 'etc/probe.output-one.cfg': { size: 2 } });
    await runKeelson(home);
    const { type, shows, screen } = await openTerminal(home, 'client');
    type('bundle:li', 'Tab', 'par', 'Tab', 'Enter');
    await shows(/> bundle:list parts\n(.*\n){3}.*Active .* parts\n.*>$/);
    type('route:st', 'Tab', 'Tab');
    await shows(/route:start +route:stop/);
    type('C-c', 'config:edit probe.output-o', 'Tab', 'Enter');
    await shows(/\(probe.output-one\)>$/);
    type('property-set pin 7-4-1-8', 'Enter', 'Up');
    await shows(/7-4-1-8\n.*\)> config:edit probe.output-one$/);
    type('C-u', 'config:update', 'Enter', 'C-r', 'list');
    await shows(/\(reverse-i-search\)`list': bundle:list parts$/);
    type('C-e', '| wc -l', 'Enter');
    await shows(/\n4\n.*>$/);
    type('C-d');
    await shows(/exit 0 +icanon$/);
    expect(readFileSync(home.path('etc/probe.output-one.cfg'), 'utf8')).to.include('pin = 7-4-1-8');
    expect(readFileSync(home.path('data/shell-history'), 'utf8')).not.to.include('7-4-1-8');
    expect(screen()).not.to.include('Error');

    const later = await openTerminal(home, 'client');
    later.type('Up', 'Up');
    await later.shows(/> config:update$/);
  });

  it('in run, shows how the start went and what changes, outlasts Ctrl-C, and stops at Ctrl-D', async () => {
    const home = makeHome({
      'deploy/door.ts': bundle('door', `ctx.log.info('listening on 127.0.0.1:1');`),
      'deploy/broken.ts': 'export default {{',
    });
    const { type, shows } = await openTerminal(home, 'run');
    await shows(/is running in .*\n +door: listening on 127.0.0.1:1\n +ERROR deploy\/broken.ts failed/);
    type('log:ta');
    home.write('deploy/broken.ts', bundle('mended', ''));
    await shows(/bundle mended installed .*\n.*> log:ta$/);
    type('Tab', 'Enter');
    await shows(/\| bundle mended installed .*$/);
    type('C-c');
    await shows(/\^C\n.*>$/);
    type('C-c', 'C-z', 'echo still here', 'Enter');
    await shows(/\nstill here\n/);
    expect((await keelson(home, 'status')).code).to.equal(0);
    type('C-d');
    await shows(/Keelson has stopped\nexit 0 +icanon$/);
  });

  it("asks for a feature's values, and neither shows nor remembers a secret", async () => {
    const home = makeHome();
    await runKeelson(home);
    const { type, shows, screen } = await openTerminal(home, 'client');
    const url = `http://127.0.0.1:${await freePort()}`;
    type('feature:install nginx-to-opensearch path=a.log username=ann', 'Enter');
    await shows(/\nurl:$/);
    type('half', 'C-c');
    await shows(/\nurl: half\n\^C\n.*>$/);
    type('Up', 'Enter');
    await shows(/\nurl:$/);
    type(url, 'Enter', 'open-sesamx', 'BSpace', 'e', 'Enter');
    await shows(/\npassword:\n(.*\n)+Feature nginx-to-opensearch is installed\n.*>$/);
    const written = readFileSync(home.path('etc/elasticsearch.output-opensearch.cfg'), 'utf8');
    expect(written).to.include(`url = ${url}\n`).and.include('password = open-sesame\n');
    expect(screen() + readFileSync(home.path('data/shell-history'), 'utf8')).not.to.include('sesam');
  });

  it('asks in a client that runs one line, and gives the terminal back', async () => {
    const home = makeHome({ 'etc/org.talend.eventlogging.server.cfg': '' });
    await runKeelson(home);
    const line = `feature:install event-server port=${await freePort()}`;
    for (const [keys, code] of [
      [['half', 'C-c'], 130],
      [['open-sesame', 'Enter'], 0],
    ]) {
      const { type, shows, screen } = await openTerminal(home, 'client', line);
      await shows(/\npassword:$/);
      type(...keys);
      await shows(new RegExp(`exit ${String(code)} +icanon$`));
      expect(screen()).not.to.match(/half|sesame/);
    }
    expect(readFileSync(home.path('etc/org.talend.eventlogging.service.cfg'), 'utf8')).to.include('= open-sesame\n');
  });
});
