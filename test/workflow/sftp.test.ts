import { once } from 'node:events';
import { expect } from 'chai';
import ssh2 from 'ssh2';
import { afterTest } from '../support/cleanup.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { workflow } from './support.ts';

const { OK, EOF, PERMISSION_DENIED } = ssh2.utils.sftp.STATUS_CODE;

/** Takes the password `right`, lists these names in every folder, and notes which files are asked about. */
async function listingServer(names) {
  const asked = [];
  const serve = (sftp) => {
    let listing;
    sftp.on('OPENDIR', (id) => {
      listing = names.map((filename) => ({ filename, longname: filename, attrs: { mode: 0o100644, size: 1 } }));
      sftp.handle(id, Buffer.of(1));
    });
    sftp.on('READDIR', (id) => (listing.length > 0 ? sftp.name(id, listing.splice(0)) : sftp.status(id, EOF)));
    sftp.on('CLOSE', (id) => sftp.status(id, OK));
    sftp.on('LSTAT', (id, path) => asked.push(path) && sftp.status(id, PERMISSION_DENIED));
  };
  const server = new ssh2.Server(
    { hostKeys: [ssh2.utils.generateKeyPairSync('ecdsa', { bits: 256 }).private] },
    (client) => {
      client.on('error', () => {});
      client.on('authentication', (login) =>
        login.method === 'password' && login.password === 'right' ? login.accept() : login.reject(),
      );
      client.on('session', (accept) => accept().on('sftp', (acceptSftp) => serve(acceptSftp())));
    },
  );
  const port = await freePort();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  afterTest(() => server.close());
  return { asked, settings: { agent: 'sftp', host: '127.0.0.1', port, user: 'u', 'host.key.check': false } };
}

describe('collection by SFTP', () => {
  it('logs in by password, and follows no listed name out of the directory', async () => {
    const { asked, settings } = await listingServer([
      '../a.csv',
      '/b.csv',
      'c/../../d.csv',
      '..',
      'e\r\n.csv',
      'f.csv',
    ]);
    const scene = await workflow({ collection: { ...settings, password: 'wrong' } });
    expect((await scene.reaches({ state: 'retrying' })).problem).to.match(/cannot connect: .*authentication/);
    await scene.configure({ collection: { password: 'right' } });
    await until(() => asked.length > 1);
    expect([...new Set(asked)]).to.deep.equal(['in/f.csv']);
  });
});
