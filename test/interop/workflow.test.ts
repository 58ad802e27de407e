import { execFileSync } from 'node:child_process';
import { appendFileSync, closeSync, openSync, readFileSync, renameSync, statSync, utimesSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect } from 'chai';
import { until } from '../support/waiting.ts';
import { survivesKills } from '../workflow/kills.ts';
import { FORWARDING, csv, filesIn, range, realWorkflow, rows, workflow } from '../workflow/support.ts';
import { startOpenSsh, startPyftpdlib, startVsftpd } from './peers/workflow-servers.ts';

const SERVERS = {
  OpenSSH: startOpenSsh,
  vsftpd: startVsftpd,
  'vsftpd with TLS': (files) => startVsftpd(files, 'explicit'),
  'vsftpd with implicit TLS': (files) => startVsftpd(files, 'implicit'),
  'vsftpd that answers MDTM with 550': (files) => startVsftpd(files, undefined, ['cmds_denied=MDTM']),
  pyftpdlib: startPyftpdlib,
};

for (const [name, start] of Object.entries(SERVERS)) {
  describe(`workflow agents and ${name}`, () => {
    it('collects, puts away, and forwards to the server', async () => {
      const large = csv(...range(1, 30_000));
      const files = {
        'in/a b*.csv': large,
        'in/deep/é.csv': csv(7),
        'in/x.csv': csv(8, 'bad'),
        'out/x.csv.gz': 'older',
      };
      const { root, settings } = await start(files);
      const scene = await workflow({
        collection: { ...settings, subfolders: true },
        forwarding: { ...settings, encoder: 'csv', compression: 'gzip', filename: '{source}.gz' },
      });
      await scene.batches(3);
      await scene.reaches({ files: 3, waiting: 0 }, 'out');
      expect(filesIn(root.path('in'))).to.deep.equal([
        'done/a b*.csv',
        'done/deep/é.csv',
        'failed/x.csv',
        'failed/x.csv.reason.txt',
      ]);
      expect(filesIn(root.path('out'))).to.deep.equal(['a b*.csv.gz', 'x-3.csv.gz', 'x.csv.gz', 'é.csv.gz']);
      expect(gunzipSync(readFileSync(root.path('out/a b*.csv.gz'))).toString()).to.equal(large);

      await scene.configure({ collection: { after: 'remove' } });
      await scene.command('workflow:recollect', 'calls', 'deep/é.csv');
      await scene.batches(4);
      expect(filesIn(root.path('in')).join()).not.to.include('é.csv');
    });

    it('waits for a server that is down', async () => {
      const server = await start({ 'in/a.csv': csv(1) });
      await server.stop();
      const scene = await workflow({
        collection: server.settings,
        forwarding: { ...server.settings, 'close.udrs': 1 },
      });
      await scene.send(0);
      expect((await scene.reaches({ state: 'retrying', waiting: 1 }, 'out')).problem).to.include('cannot connect');
      await scene.restart();
      await server.start();
      await scene.reaches({ files: 2, waiting: 0 }, 'out');
      expect(filesIn(server.root.path('out'))).to.have.length(2);
    });
  });
}

describe('collection from a server, through the keelson command', () => {
  for (const key of ['ec', 'rsa']) {
    it(`trusts OpenSSH by the fingerprint of its ${key} key, though it prefers another`, async () => {
      const server = await startOpenSsh({ 'in/a.csv': csv(1) });
      await (await realWorkflow({ ...server.settings, 'host.key': server.fingerprintOf(key) })).delivers([1]);
    });
  }

  it('refuses OpenSSH if host.key is none of its keys', async () => {
    const server = await startOpenSsh({ 'in/a.csv': csv(1) });
    const scene = await realWorkflow({ ...server.settings, 'host.key': server.fingerprintOf('user') });
    await scene.diagnosed('is not the one in host.key');
    expect(scene.ids()).to.deep.equal([]);
  });

  it('collects each file once from a server that answers MDTM with 550', async () => {
    const { root, settings } = await startVsftpd({ 'in/a.csv': csv(1) }, undefined, ['cmds_denied=MDTM']);
    const scene = await realWorkflow({ ...settings, after: 'ignore', settle: '300ms' });
    await scene.delivers([1]);
    root.write('in/b.csv', csv(2));
    await scene.delivers([1, 2]);
  });

  it('collects another file with the same name, size and time', async () => {
    const { root, settings } = await startVsftpd({ 'in/.keep': '' });
    const scene = await realWorkflow({ ...settings, after: 'remove', 'settle.after': '0s' });
    for (const id of [1, 2]) {
      root.write('in/.next', csv(id));
      utimesSync(root.path('in/.next'), 1_700_000_040, 1_700_000_040);
      renameSync(root.path('in/.next'), root.path('in/a.csv'));
      await scene.delivers(range(1, id));
      await until(() => !filesIn(root.path('in')).includes('a.csv'));
    }
  });

  it('gives a file its file.mode over SFTP', async () => {
    const { root, settings } = await startOpenSsh({ 'out/.keep': '' });
    const forwarding = { ...settings, directory: 'out', filename: 'a', 'file.mode': 604 };
    await realWorkflow({}, { 'in/a.csv': csv(1), [FORWARDING]: forwarding });
    await until(() => filesIn(root.path('out')).includes('a'));
    expect(statSync(root.path('out/a')).mode & 0o777).to.equal(0o604);
  });

  it('removes files from a server that refuses to rename them', async () => {
    const { root, settings } = await startVsftpd({ 'in/a.csv': csv(1) }, undefined, ['cmds_denied=RNFR']);
    await (await realWorkflow({ ...settings, after: 'remove' })).delivers([1]);
    await until(() => filesIn(root.path('in')).length === 0);
  });

  it('loses nothing to after = remove when a writer there goes on after a pause', async () => {
    const { root, settings } = await startOpenSsh({ 'in/a.csv': csv(1, 2, 3) });
    const writer = openSync(root.path('in/a.csv'), 'a');
    const scene = await realWorkflow({ ...settings, after: 'remove', 'repeat.seconds': 0.2 });
    await until(() => filesIn(root.path('in'))[0].startsWith('.removed-'));
    appendFileSync(writer, rows(...range(4, 20)));
    closeSync(writer);
    await scene.delivers(range(1, 20));
    await scene.running.client('config:property-set -p workflow.collection-calls settle.after 0s');
    await until(() => filesIn(root.path('in')).length === 0);
  });
});

describe('workflow agents and a server that they do not trust', () => {
  it('refuses an unknown or changed host key, and says how to trust it', async () => {
    const server = await startOpenSsh({ 'in/a.csv': csv(1) });
    const scene = await workflow({ collection: server.untrusting });
    const { problem } = await scene.reaches({ state: 'retrying' });
    expect(problem).to.include('is not known').and.include(`host.key = ${server.fingerprint}`);
    server.trust('user');
    await until(async () => (await scene.status()).problem.includes('is not the one in'));
    expect(scene.records()).to.deep.equal([]);
    server.trust('ec');
    await scene.batches(1);
  });

  it('refuses an FTP server whose certificate nobody known has signed', async () => {
    const server = await startVsftpd({ 'in/a.csv': csv(1) }, 'explicit');
    const scene = await workflow({ collection: server.untrusting });
    expect((await scene.reaches({ state: 'retrying' })).problem).to.include('ssl.ca');
  });
});

describe('forwarding by SFTP under kill -9', () => {
  it('uploads each record exactly once, in whole files', async function () {
    this.timeout(240_000);
    const { killed } = await survivesKills({ files: 40, kills: 6, seed: 5, server: (await startOpenSsh()).settings });
    expect(killed).to.be.above(0);
  });
});

describe('workflow.collection and lzop', () => {
  it('reads every part of a file, and cancels one that has something else after them', async () => {
    const lzop = (input) => execFileSync('lzop', ['-c'], { input });
    const parts = [lzop(csv(1)), ...range(2, 30).map((id) => lzop(rows(id)))];
    const files = {
      'in/a.lzo': Buffer.concat(parts),
      'in/b.lzo': Buffer.concat([...parts, Buffer.from(rows(31, 32))]),
    };
    const scene = await realWorkflow({ compression: 'lzo' }, files);
    await until(() => scene.files('in').join() === 'done/a.lzo,failed/b.lzo,failed/b.lzo.reason.txt');
    await scene.delivers(range(1, 30));
  });

  it('reads a compressed file, and cancels a corrupt or plain one before any record', async () => {
    const good = execFileSync('lzop', ['-c'], { input: csv(...range(1, 40_000)) });
    const files = { 'in/cut.lzo': good.subarray(0, -20), 'in/good.lzo': good, 'in/plain.lzo': csv(1) };
    const scene = await workflow({ collection: { compression: 'lzo' }, files });
    expect(await scene.batches(3)).to.include({ cancelled: 2 });
    expect(scene.records()).to.have.length(40_000);
    expect(scene.text('in/failed/plain.lzo.reason.txt')).to.include('not a lzop file');
  });
});
