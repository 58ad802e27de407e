import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { PARTS } from '../shell/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { bundle, makeHome } from '../support/home.ts';
import { KEELSON, keelson, runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';

/** One verb in a terminal of its own tmux server. */
async function openTerminal(home, verb) {
  const socket = makeHome().path('tmux');
  const tmux = (...args) =>
    execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', socket, ...args], { encoding: 'utf8' });
  const script = '"$0" "$1" "$2"; echo "exit $? $(stty -a | grep -o .icanon)"; read line';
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
  );
  afterTest(() => tmux('kill-server'));
  const screen = () => tmux('capture-pane', '-p').trimEnd();
  const shows = (pattern) => until(() => expect(screen()).to.match(pattern), `the screen to show ${pattern}`, 20_000);
  await shows(/\(\)>$/);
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
});
