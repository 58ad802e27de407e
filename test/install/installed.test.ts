// Installs the package outside the checkout, and uses it there. It needs the npm registry.
// FROM=pack or FROM=git tests one way alone; git installs what is committed. NODES lists further Node programs.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { ROOT, blocksOf, follow } from '../support/manual.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const NODES = [process.execPath, ...(process.env.NODES?.split(':') ?? [])];
const run = promisify(execFile);

/** As in a user's shell, where no `npm run` has left its settings. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^npm_(config_(local_|global_)?prefix|package_|lifecycle_)/.test(name),
  ),
);

/** What to give `npm install`. */
const SOURCES = {
  async pack(folder) {
    const { stdout } = await run('npm', ['pack', '--silent', '--pack-destination', folder], { cwd: ROOT, env });
    return ['--ignore-scripts', join(folder, stdout.trim())];
  },
  git: () => [`git+file://${ROOT}`],
};

for (const from of process.env.FROM ? [process.env.FROM] : Object.keys(SOURCES)) {
  describe(`keelson, installed from ${from}`, function () {
    this.timeout(600_000);
    let prefix, installation;
    before(async () => {
      prefix = mkdtempSync(join(tmpdir(), 'keelson-installed-'));
      const source = await SOURCES[from](prefix);
      installation = await run('npm', ['install', '--global', '--prefix', prefix, ...source], { cwd: prefix, env });
    });
    after(() => rmSync(prefix, { recursive: true, force: true }));

    // From git, npm also installs what the build needs.
    if (from === 'pack')
      it('has no package that declares another version of Node', () =>
        expect(installation.stderr).not.to.include('EBADENGINE'));

    for (const node of NODES) {
      describe(`on ${node}`, () => {
        const path = () => [join(prefix, 'bin'), dirname(node)];

        it('does all that docs/getting-started.md shows', () => follow('docs/getting-started.md', { path: path() }));

        it('has the features of docs/recipes.md', () =>
          follow('docs/recipes.md', { path: path(), first: ['keelson init'] }));

        it('runs in the foreground, with worker threads, and tests a bundle for conformance', async () => {
          const files = [...blocksOf('docs/bundles.md'), ...blocksOf('docs/testing.md')].filter(({ file }) =>
            file?.startsWith('deploy/'),
          );
          const home = makeHome(Object.fromEntries(files.map(({ file, text }) => [file, text])));
          const options = { cwd: home.root, env: { ...env, PATH: [...path(), env.PATH].join(':') } };
          await run('keelson', ['init'], options);
          expect((await run('node', ['deploy/spool.test.js'], options)).stdout).to.match(/pass 2/);

          const port = await freePort();
          for (const name of ['syslog.input-tcp', 'syslog.input-udp']) home.remove(`etc/${name}.cfg`);
          home.write('etc/console.cfg', { port: await freePort() });
          home.write('etc/http.input-main.cfg', { port, via: 'score', audit: true });
          const container = spawn('keelson', ['run'], { ...options, stdio: ['ignore', 'pipe', 'inherit'] });
          afterTest(() => container.kill('SIGKILL'));
          let log = '';
          container.stdout.on('data', (text) => (log += text));
          const [, address] = await until(() => /Console: (\S+)#/.exec(log));
          expect(await (await fetch(address)).text()).to.include('<script');
          await fetch(`http://127.0.0.1:${port}/`, { method: 'POST', body: '{"msg":"hello"}' });
          const client = async (line) => (await run('keelson', ['client', line], options)).stdout;
          await until(async () => (await client('event:search hello --json')).includes('"repeats":true'));
          expect(await client('audit:verify')).to.match(/1 events? proved/);
          container.kill('SIGTERM');
          expect(await once(container, 'exit')).to.deep.equal([0, null]);
        });
      });
    }

    it('has a unit that systemd finds no fault with', async () => {
      const home = makeHome();
      await run(join(prefix, 'bin/keelson'), ['init', '--home', home.root]);
      const verdict = await run('systemd-analyze', ['verify', home.path('etc/examples/keelson.service')]);
      expect(verdict.stdout + verdict.stderr).not.to.include('keelson');
    });
  });
}
