import { once } from 'node:events';
import { expect } from 'chai';
import ssh2 from 'ssh2';
import { afterTest } from '../support/cleanup.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { csv, realWorkflow, workflow } from './support.ts';

const { OK, EOF, NO_SUCH_FILE, PERMISSION_DENIED } = ssh2.utils.sftp.STATUS_CODE;

/** Lists these names in every folder, and notes which files are asked about. */
async function listingServer(names) {
  const asked = [];
  const settings = await sftpServer((sftp) => {
    let listing;
    sftp.on('OPENDIR', (id) => {
      listing = names.map((filename) => ({ filename, longname: filename, attrs: { mode: 0o100644, size: 1 } }));
      sftp.handle(id, Buffer.of(1));
    });
    sftp.on('READDIR', (id) => (listing.length > 0 ? sftp.name(id, listing.splice(0)) : sftp.status(id, EOF)));
    sftp.on('CLOSE', (id) => sftp.status(id, OK));
    sftp.on('LSTAT', (id, path) => asked.push(path) && sftp.status(id, PERMISSION_DENIED));
  });
  return { asked, settings };
}

/** Serves a tree for reading. A folder is the list of its names, and a file its text. `locked` cannot be opened. */
function treeOf(tree, { typeBits = true, longNames = true } = {}) {
  const isFolder = (path) => Array.isArray(tree[path]);
  const attrsOf = (path) => {
    const type = isFolder(path) ? 0o40000 : 0o100000;
    return { mode: 0o644 + (typeBits ? type : 0), size: tree[path].length, atime: 1, mtime: 1 };
  };
  const entryOf = (path, filename) => {
    const longname = longNames ? `${isFolder(path) ? 'd' : '-'}rw-r--r-- 1 u u 1 Jan 1 1970 ${filename}` : filename;
    return { filename, longname, attrs: attrsOf(path) };
  };
  return (sftp) => {
    let listing;
    sftp.on('OPENDIR', (id, path) => {
      if (path.endsWith('locked')) return sftp.status(id, PERMISSION_DENIED);
      if (!isFolder(path)) return sftp.status(id, NO_SUCH_FILE);
      listing = tree[path].map((name) => entryOf(`${path}/${name}`, name));
      return sftp.handle(id, Buffer.from(path));
    });
    sftp.on('READDIR', (id) => (listing.length > 0 ? sftp.name(id, listing.splice(0)) : sftp.status(id, EOF)));
    for (const request of ['LSTAT', 'STAT', 'FSTAT'])
      sftp.on(request, (id, path) => (tree[path] ? sftp.attrs(id, attrsOf(path)) : sftp.status(id, NO_SUCH_FILE)));
    sftp.on('OPEN', (id, path) => sftp.handle(id, Buffer.from(path)));
    sftp.on('READ', (id, path, at, length) => sftp.data(id, Buffer.from(tree[path].slice(at, at + length))));
    sftp.on('CLOSE', (id) => sftp.status(id, OK));
  };
}

const byPassword = (login) =>
  login.method === 'password' && login.password === 'right' ? login.accept() : login.reject();

function byQuestion(login) {
  if (login.method !== 'keyboard-interactive') return login.reject(['keyboard-interactive']);
  const judge = ([answer]) => (answer === 'right' ? login.accept() : login.reject());
  return login.prompt([{ prompt: 'Password: ', echo: false }], judge);
}

async function sftpServer(serve, authenticate = byPassword) {
  const server = new ssh2.Server(
    { hostKeys: [ssh2.utils.generateKeyPairSync('ecdsa', { bits: 256 }).private] },
    (client) => {
      client.on('error', () => {});
      client.on('authentication', authenticate);
      client.on('session', (accept) => accept().on('sftp', (acceptSftp) => serve(acceptSftp())));
    },
  );
  const port = await freePort();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  afterTest(() => server.close());
  return { agent: 'sftp', host: '127.0.0.1', port, user: 'u', password: 'right', 'host.key.check': false };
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

  const TREE = { in: ['a.csv', 'deep'], 'in/a.csv': csv(1), 'in/deep': ['b.csv'], 'in/deep/b.csv': csv(2) };
  const READING = { after: 'ignore', subfolders: true, 'repeat.seconds': 0.2 };

  it('gives the password to a server that asks for it keyboard-interactively', async () => {
    const scene = await realWorkflow({ ...READING, ...(await sftpServer(treeOf(TREE), byQuestion)) });
    await scene.delivers([1, 2]);
  });

  for (const longNames of [true, false]) {
    it(`tells files from folders without type bits, ${longNames ? 'by' : 'and without'} long names`, async () => {
      const settings = await sftpServer(treeOf(TREE, { typeBits: false, longNames }));
      await (await realWorkflow({ ...READING, ...settings })).delivers([1, 2]);
    });
  }

  it('reports a subfolder that it cannot read, and collects the rest', async () => {
    const settings = await sftpServer(treeOf({ ...TREE, in: ['locked', ...TREE.in], 'in/locked': [] }));
    const scene = await realWorkflow({ ...READING, ...settings });
    await scene.delivers([1, 2]);
    await scene.diagnosed('locked cannot be read');
  });
});
