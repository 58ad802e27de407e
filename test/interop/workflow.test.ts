import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect } from 'chai';
import { until } from '../support/waiting.ts';
import { survivesKills } from '../workflow/kills.ts';
import { csv, filesIn, range, workflow } from '../workflow/support.ts';
import { startOpenSsh, startPyftpdlib, startVsftpd } from './workflow-servers.ts';

const SERVERS = {
  OpenSSH: startOpenSsh,
  vsftpd: startVsftpd,
  'vsftpd with TLS': (files) => startVsftpd(files, 'explicit'),
  'vsftpd with implicit TLS': (files) => startVsftpd(files, 'implicit'),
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
  it('reads a compressed file, and cancels a corrupt or plain one before any record', async () => {
    const good = execFileSync('lzop', ['-c'], { input: csv(...range(1, 40_000)) });
    const files = { 'in/cut.lzo': good.subarray(0, -20), 'in/good.lzo': good, 'in/plain.lzo': csv(1) };
    const scene = await workflow({ collection: { compression: 'lzo' }, files });
    expect(await scene.batches(3)).to.include({ cancelled: 2 });
    expect(scene.records()).to.have.length(40_000);
    expect(scene.text('in/failed/plain.lzo.reason.txt')).to.include('not a lzop file');
  });
});
