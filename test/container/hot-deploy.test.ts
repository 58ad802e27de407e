import { execFileSync } from 'node:child_process';
import { readdirSync, symlinkSync, renameSync, writeFileSync } from 'node:fs';
import { expect } from 'chai';
import { Deferred } from 'keelson/tasks';
import { cleanUp as restoreFs, interceptFs } from '../storage/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { bundle, makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { until } from '../support/waiting.ts';

const stamp = (version) => bundle('stamp', `ctx.route('stamp', (event) => { event.version = ${version}; });`);
const SHORT = { deadlines: { start: 1500, drain: 100, stop: 100 } };

async function start(files, options = {}) {
  const home = makeHome(files);
  const running = await startContainer(home, options);
  const out = running.collect('out');
  return {
    ...running,
    home,
    out,
    async save(name, content) {
      home.write(name, content);
      await running.refresh();
    },
    /** What the route `stamp` makes of an empty record. */
    async stamped() {
      await running.send({ via: ['stamp'], to: ['out'] }, [{}]);
      return out.at(-1).version;
    },
  };
}

describe('hot deploy', () => {
  it('notices a new file, an edit and a removal by itself', async () => {
    const { home, stamped, route } = await start({});
    home.write('deploy/stamp.ts', stamp(1));
    expect(await stamped()).to.equal(1);
    home.write('deploy/stamp.ts', stamp(2));
    await until(async () => (await stamped()) === 2);
    home.remove('deploy/stamp.ts');
    await until(() => route('stamp') === undefined);
  });

  for (const [fault, text, reason] of [
    ['is half copied', stamp(2).slice(0, -20), /deploy\/stamp\.ts:\d+:\d+: /],
    ['is empty', '', /export default defineBundle/],
    ['throws while loading', `throw new Error('at the top');`, /at the top/],
    [
      'throws while starting',
      bundle('stamp', `ctx.route('stamp', () => {});\nthrow new Error('no');`),
      /no\n.*stamp\.ts:4:/,
    ],
    ['never finishes starting', bundle('stamp', 'await new Promise(() => {});'), /did not finish starting/],
    ['needs a missing service', bundle('stamp', `ctx.use('geo');`), /waiting for service geo/],
  ] as const) {
    it(`keeps the old version when the new one ${fault}`, async () => {
      const { save, stamped, diagnostics, bundle: status } = await start({ 'deploy/stamp.ts': stamp(1) }, SHORT);
      await save('deploy/stamp.ts', text);
      expect(diagnostics()).to.match(reason);
      expect([status('stamp').state, await stamped()]).to.deep.equal(['Active', 1]);
      await save('deploy/stamp.ts', stamp(3));
      expect([diagnostics(), await stamped()]).to.deep.equal(['', 3]);
    });
  }

  it('loads a folder and an archive, and reloads their own packages', async () => {
    const files = (version) => ({
      'package.json': '\ufeff{ "version": "1.2.3", "main": "src/main.ts" }',
      'src/main.ts': bundle(
        'stamp',
        `ctx.route('stamp', (event) => { event.version = common + modern; });`,
        `import common from 'common';\nimport modern from 'modern';`,
      ),
      'node_modules/common/index.js': `module.exports = ${version};`,
      'node_modules/common/package.json': '{}',
      'node_modules/modern/index.js': `export default ${10 * version};`,
      'node_modules/modern/package.json': '{ "type": "module" }',
    });
    const { home, save, refresh, stamped, bundle: status } = await start({});
    for (const version of [1, 2]) {
      for (const [name, text] of Object.entries(files(version))) home.write(`deploy/stamp/${name}`, text);
      await refresh();
      expect([await stamped(), status('stamp').version]).to.deep.equal([11 * version, '1.2.3']);
    }
    for (const [name, text] of Object.entries(files(3))) home.write(`package/${name}`, text);
    home.remove('deploy/stamp');
    await save('deploy/stamp-1.2.3.tgz', execFileSync('tar', ['-czf', '-', '-C', home.root, 'package']));
    expect(await stamped()).to.equal(33);
  });

  it('rebuilds a bundle when a file that it imports appears or changes', async () => {
    const text = bundle(
      'stamp',
      `ctx.route('stamp', (event) => { event.version = version; });`,
      `import { version } from './_shared.ts';`,
    );
    const { save, stamped, diagnostics } = await start({ 'deploy/stamp.ts': text });
    expect(diagnostics()).to.include('_shared.ts');
    for (const version of [1, 2]) {
      await save('deploy/_shared.ts', `export const version = ${version};`);
      expect(await stamped()).to.equal(version);
    }
  });

  it('takes new versions while the disk is slow to delete the builds of old ones', async () => {
    const { save, stamped, home } = await start({ 'deploy/stamp.ts': stamp(1) });
    const disk = new Deferred();
    afterTest(() => (disk.resolve(), restoreFs()));
    interceptFs('rm', async (remove, path) => {
      if (path.includes('builds')) await disk.promise;
      return remove();
    });
    for (const version of [2, 3]) {
      await save('deploy/stamp.ts', stamp(version));
      expect(await stamped()).to.equal(version);
    }
    const builds = () => readdirSync(home.path('data/builds'));
    expect(builds()).to.deep.equal(['1', '2', '3']);
    disk.resolve();
    await until(() => builds().join() === '3', 'the old builds to be deleted');
  });

  it('does not count against a start the time in which others hog the thread', async () => {
    const { save, stamped, diagnostics } = await start({}, { deadlines: { start: 400 } });
    const hog = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150)';
    const turns = `for (let turn = 0; turn < 6; turn++) await new Promise((next) => setImmediate(() => next(${hog})));`;
    await save('deploy/stamp.ts', bundle('stamp', `${turns} ctx.route('stamp', (event) => { event.version = 1; });`));
    expect(diagnostics()).to.equal('');
    expect(await stamped()).to.equal(1);
  });

  it('follows a Kubernetes mount as it flips', async () => {
    const { home, stamped } = await start({ 'deploy/..v1/stamp.ts': stamp(1), 'deploy/..v2/stamp.ts': stamp(2) });
    symlinkSync('..v1', home.path('deploy/..data'));
    symlinkSync('..data/stamp.ts', home.path('deploy/stamp.ts'));
    expect(await stamped()).to.equal(1);
    symlinkSync('..v2', home.path('deploy/..next'));
    renameSync(home.path('deploy/..next'), home.path('deploy/..data'));
    await until(async () => (await stamped()) === 2);
  });

  it("takes no notice of editors' files, tests and type declarations", async () => {
    const { home, refresh, container } = await start({});
    for (const name of ['.stamp.ts.swp', 'stamp.ts~', '#stamp.ts#', 'stamp.test.ts', 'types.d.ts', 'notes.txt'])
      writeFileSync(home.path(`deploy/${name}`), '(');
    await refresh();
    expect(container.bundles().filter(({ shipped }) => !shipped)).to.deep.equal([]);
  });

  it('fails a second owner of a route ID, naming the first, until that one goes', async () => {
    const { home, save, refresh, stamped, diagnostics } = await start({ 'deploy/stamp.ts': stamp(1) });
    await save('deploy/twin.ts', stamp(2).replace(`name: 'stamp'`, `name: 'twin'`));
    expect(diagnostics()).to.include('route ID stamp already belongs to bundle stamp');
    home.remove('deploy/stamp.ts');
    await refresh();
    expect(await stamped()).to.equal(2);
  });

  it('runs a bundle whose name a release has since given to a shipped one', async () => {
    const { stamped, diagnostics } = await start({
      'deploy/stamp.ts': stamp(1).replace(`name: 'stamp'`, `name: 'steps'`),
    });
    expect([await stamped(), diagnostics()]).to.deep.equal([1, '']);
  });

  it('passes the batch of a hung version to the next, and keeps the order', async () => {
    const hung = bundle(
      'stamp',
      `ctx.route('stamp', async (event) => { if (event.n === 1) await new Promise(() => {}); event.version = 1; });`,
    );
    const { save, send, out } = await start({ 'deploy/stamp.ts': hung }, SHORT);
    const sent = [[{ n: 0 }, { n: 1 }], [{ n: 2 }]].map((records) => send({ via: ['stamp'], to: ['out'] }, records));
    await save('deploy/stamp.ts', stamp(2));
    await Promise.all(sent);
    expect(out).to.deep.equal([
      { n: 0, version: 1 },
      { n: 1, version: 2 },
      { n: 2, version: 1 },
    ]);
  });

  it('marks a bundle that never finishes stopping as failed', async () => {
    const { container, bundle: status } = await start(
      { 'deploy/slow.ts': bundle('slow', 'ctx.onStop(() => new Promise(() => {}));') },
      SHORT,
    );
    await container.deployer.setStopped(container.deployer.bundles.all().at(-1), true);
    expect(status('slow').state).to.equal('Failure');
    expect(status('slow').diagnostics.join()).to.include('did not finish stopping');
  });

  it('keeps what is kept across versions, and undoes the rest in reverse', async () => {
    const text = (key) =>
      bundle(
        'life',
        `ctx.keep('${key}', () => { ctx.log.info('open ${key}'); return { close: () => ctx.log.info('close ${key}') }; });
        for (const step of [1, 2]) ctx.onStop(() => ctx.log.info('undo ' + step));`,
      );
    const { save, container } = await start({ 'deploy/life.ts': text('a') });
    const steps = () =>
      container.kernel.logBook.history
        .latest()
        .filter(({ logger }) => logger === 'life')
        .map(({ message }) => message);
    await save('deploy/life.ts', `${text('a')}\n`);
    await until(() => steps().length === 3);
    await save('deploy/life.ts', text('b'));
    await until(() => steps().length === 7);
    expect(steps()).to.deep.equal(['open a', 'undo 2', 'undo 1', 'open b', 'undo 2', 'undo 1', 'close a']);
  });

  it('lets a bundle wait for a service, and restarts it with that service', async () => {
    const user = bundle(
      'stamp',
      `const version = ctx.use('version'); ctx.route('stamp', (event) => { event.version = version; });`,
    );
    const { home, save, refresh, stamped, bundle: status } = await start({ 'deploy/stamp.ts': user });
    expect(status('stamp').state).to.equal('Waiting');
    for (const version of [1, 2]) {
      await save('deploy/version.ts', bundle('version', `ctx.provide('version', ${version});`));
      expect(await stamped()).to.equal(version);
    }
    home.remove('deploy/version.ts');
    await refresh();
    expect(status('stamp').state).to.equal('Waiting');
  });

  it('keeps IDs and stops across a restart, and sees what changed meanwhile', async () => {
    const {
      home,
      container,
      stop,
      bundle: before,
    } = await start({ 'deploy/a.ts': bundle('a', ''), 'deploy/b.ts': bundle('b', '') });
    const { id } = before('b');
    await container.deployer.setStopped(container.deployer.bundles.all().at(-1), true);
    await stop();
    home.remove('deploy/a.ts');
    home.write('deploy/c.ts', bundle('c', ''));
    const after = (await startContainer(home)).bundle;
    expect([after('a'), after('b').id, after('b').state, after('c').state]).to.deep.equal([
      undefined,
      id,
      'Resolved',
      'Active',
    ]);
  });

  it('allows one container in a home', async () => {
    const { home } = await start({});
    expect(await startContainer(home).catch((error) => error.message)).to.include('already running');
  });
});

describe('live configuration', () => {
  const configured = (offset) => `import { defineBundle, z } from 'keelson';
    export default defineBundle({
      name: 'stamp',
      config: { pid: 'stamp', schema: z.object({ version: z.number().default(0), password: z.string().optional() }) },
      start(ctx) {
        ctx.log.info('starting with ' + ctx.config.password);
        ctx.route('stamp', (event) => { event.version = ctx.config.version + ${offset}; });
      },
    });`;

  it('binds defaults, then the file, and keeps the last good settings', async () => {
    const { save, stamped, diagnostics } = await start({ 'deploy/stamp.ts': configured(0) });
    expect(await stamped()).to.equal(0);
    await save('etc/stamp.cfg', 'version = 5');
    for (const [edit, reason] of [
      ['\nversion = five', 'etc/stamp.cfg:2'],
      ['verison = 6', 'version'],
      ['', 'no settings'],
    ]) {
      await save('etc/stamp.cfg', edit);
      expect(diagnostics()).to.include(reason);
      expect(await stamped()).to.equal(5);
    }
    await save('deploy/stamp.ts', configured(100));
    expect(await stamped()).to.equal(105);
    expect(diagnostics()).to.include('no settings');
    await save('etc/stamp.cfg', 'version = 6');
    expect([await stamped(), diagnostics()]).to.deep.equal([106, '']);
  });

  it('restarts nothing for a comment, and keeps secrets out of the log and the lifecycle', async () => {
    const { save, log, container } = await start({
      'deploy/stamp.ts': configured(0),
      'etc/stamp.cfg': 'password = hunter2',
    });
    await save('etc/stamp.cfg', '# a remark\npassword = hunter2');
    expect(log().match(/starting with.*/g)).to.deep.equal(['starting with ********']);
    expect(JSON.stringify(container.kernel.lifecycle.latest())).to.include('password').and.not.include('hunter2');
  });
});
