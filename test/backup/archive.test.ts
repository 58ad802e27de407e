import { execFileSync, spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import {
  chmodSync,
  existsSync,
  readFileSync,
  readdirSync,
  readlinkSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect } from 'chai';
import fc from 'fast-check';
import { Header } from 'tar';
import { readArchive } from '#runtime/cli/backup/archive.js';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { KEELSON, runKeelson } from '../support/keelson.ts';
import { onSmallDisk } from '../support/small-disk.ts';
import { until } from '../support/waiting.ts';
import { AGENT, SERVER, backUp, contentsOf, makeFolder, refusal, restored, succeed } from './support.ts';

const FILES = {
  'etc/notes.txt': 'kept',
  'deploy/.previous/old.txt': 'kept',
  'data/components/mine/large.bin': randomBytes(300_000),
  'data/components/mine/empty': '',
  [`data/components/mine/${'größe '.repeat(30)}.json`]: '{}',
};
const MANIFEST = {
  version: 1,
  keelson: '0.2.0',
  time: '2026-01-01T00:00:00Z',
  home: '/old',
  settings: [],
  leftOut: [],
};

/** An archive of format 1 with right checksums, whatever else is wrong with it. */
function crafted(entries, manifest = {}) {
  const files = [{ path: 'keelson-backup.json', text: JSON.stringify({ ...MANIFEST, ...manifest }) }, ...entries];
  const sums = files.flatMap(({ path, text }) =>
    text ? [[path, createHash('sha256').update(text).digest('hex')]] : [],
  );
  files.push({ path: 'keelson-checksums.json', text: JSON.stringify(Object.fromEntries(sums)) });
  const blocks = files.flatMap(({ text = '', ...fields }) => {
    const header = new Header({ type: 'File', mode: 0o600, size: text.length, ...fields });
    header.encode();
    return [header.block, Buffer.from(text), Buffer.alloc(-text.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

const folder = (path) => ({ path, type: 'Directory' });
const link = (path, linkpath, type = 'SymbolicLink') => ({ path, linkpath, type });

function saved(bytes) {
  const place = makeFolder();
  place.write('home.tar.gz', bytes);
  return place.path('home.tar.gz');
}

function spawnVerb(home, ...args) {
  const child = spawn(process.execPath, [KEELSON, ...args, '--home', home.root], { stdio: 'ignore' });
  afterTest(() => child.kill('SIGKILL'));
  const closed = once(child, 'close');
  return (signal) => child.kill(signal) && closed;
}

describe('the archive of a home', function () {
  this.timeout(120_000);

  it('is private, can be listed by tar, and gives the files back with their modes', async () => {
    const home = makeHome({ ...FILES, 'data/log/keelson.log': 'old news' });
    chmodSync(home.path('etc/notes.txt'), 0o400);
    const { archive } = await backUp(home);
    expect(statSync(archive).mode & 0o777).to.equal(0o600);
    expect(readdirSync(dirname(archive))).to.deep.equal(['home.tar.gz']);
    const listed = execFileSync('tar', ['tf', archive], { encoding: 'utf8' }).split('\n');
    expect(listed).to.include.members(['keelson-backup.json', 'etc/notes.txt', 'data/components/mine/large.bin']);

    const copy = await restored(archive);
    home.remove('data/log');
    const withoutLock = (root) => ({ ...contentsOf(root), 'data/keelson.pid': null });
    expect(withoutLock(copy.root)).to.deep.equal(withoutLock(home.root));
    expect(statSync(copy.path('etc/notes.txt')).mode & 0o777).to.equal(0o400);
    expect(statSync(copy.path('data')).mode & 0o777).to.equal(0o700);
  });

  it('keeps links within a folder, and holds what the others lead to', async () => {
    const [home, disk] = [makeHome({ 'etc/..v1/a.txt': 'a', 'data/x': 'x' }), makeFolder()];
    disk.write('far/cursor.txt', 'far');
    symlinkSync('..v1', home.path('etc/..data'));
    symlinkSync('..data/a.txt', home.path('etc/a.txt'));
    symlinkSync('gone', home.path('etc/dangling'));
    symlinkSync(disk.root, home.path('data/queues'));
    symlinkSync(home.path('data'), disk.path('back'));
    const { archive, printed } = await backUp(home);
    expect(printed).to.include('etc/dangling, a link').and.include('data/queues/back, a link');
    const copy = await restored(archive);
    expect(readlinkSync(copy.path('etc/a.txt'))).to.equal('..v1/a.txt');
    expect(contentsOf(copy.root)['data/queues/far/cursor.txt']).to.equal('far');
  });

  it('says what it lacks, without a password', async () => {
    const home = makeHome({
      [SERVER]: { 'event.logging.db.url': 'postgresql://me:hunter22@127.0.0.1:1/events' },
      [AGENT]: { 'agent.buffer.jms.url': 'tcp://127.0.0.1:1' },
      'tls/key.pem': 'x',
    });
    const { archive, printed } = await backUp(home);
    for (const text of [printed, (await restored(archive)).printed]) {
      expect(text).to.include('PostgreSQL at 127.0.0.1:1/events').and.include('ActiveMQ');
      expect(text).to.include('the rest of the home (tls)').and.not.include('hunter22');
    }
  });

  it('replaces no file, and does not lie in what it copies', async () => {
    const home = makeHome({ ...FILES, 'old.tgz': 'precious' });
    const before = contentsOf(home.root);
    expect(await refusal(home, 'backup', home.path('old.tgz'))).to.include('overwrites nothing');
    expect(await refusal(home, 'backup', home.path('data/x.tgz'))).to.include('would be part of');
    expect(await refusal(home, 'backup', home.path('none/x.tgz'))).to.include('there is no folder');
    expect(await refusal(makeFolder(), 'backup', home.path('x.tgz'))).to.include('is not a home');
    expect(contentsOf(home.root)).to.deep.equal(before);
  });

  it('is not written if a restore could not read it', async () => {
    const target = makeFolder();
    expect(await refusal(makeHome({ 'etc/ä\nb': '' }), 'backup', target.path('x.tgz'))).to.include('a line break');
    expect(readdirSync(target.root)).to.deep.equal([]);
  });

  it('does not appear if the backup is interrupted', async () => {
    const [home, target] = [makeHome({ 'data/huge': '' }), makeFolder()];
    truncateSync(home.path('data/huge'), 2 ** 36);
    const end = spawnVerb(home, 'backup', target.path('x.tgz'));
    await until(() => readdirSync(target.root, { recursive: true }).length > 1);
    expect(existsSync(target.path('x.tgz'))).to.equal(false);
    await end('SIGINT');
    expect(readdirSync(target.root)).to.deep.equal([]);
  });
});

describe('keelson restore', function () {
  this.timeout(120_000);

  it('reads format 1', async () => {
    const copy = await restored(saved(crafted([folder('data/'), { path: 'data/x', text: 'x' }])));
    expect(readFileSync(copy.path('data/x'), 'utf8')).to.equal('x');
  });

  it('refuses a home that has data or runs, and changes nothing', async () => {
    const archive = saved(crafted([folder('etc'), { path: 'etc/a', text: 'new' }, { path: 'events.db', text: 'new' }]));
    for (const name of ['data/queues/x', 'events.db', 'events.db-wal']) {
      const home = makeHome({ [name]: 'old', 'etc/a': 'old' });
      const before = contentsOf(home.root);
      expect(await refusal(home, 'restore', archive)).to.include('never overwrites');
      expect(contentsOf(home.root)).to.deep.equal(before);
    }
    const running = makeHome();
    await runKeelson(running);
    expect(await refusal(running, 'restore', archive)).to.match(/has data|already running/);
    expect(await succeed(running, 'status')).to.include('Running');
  });

  it('fills a data/ that is a volume, and leaves it empty if the backup does not fit', async function () {
    const home = makeFolder();
    const disk = await onSmallDisk(home, 1);
    if (!disk) this.skip();
    const large = await backUp(makeHome({ ...FILES, 'data/more.bin': randomBytes(2 ** 21) }));
    expect(await refusal(home, 'restore', large.archive)).to.include('no space left');
    await succeed(home, 'restore', (await backUp(makeHome(FILES))).archive);
    disk.fill();
    const copy = await restored((await backUp(home)).archive);
    expect(readFileSync(copy.path('data/components/mine/large.bin'))).to.deep.equal(
      FILES['data/components/mine/large.bin'],
    );
    expect(existsSync(copy.path('data/more.bin'))).to.equal(false);
  });

  it('sets the cfg files of a new home aside', async () => {
    const home = makeFolder();
    await succeed(home, 'init');
    const printed = await succeed(home, 'restore', (await backUp(makeHome(FILES))).archive);
    const [aside] = /etc\/\.before-restore-\w+/.exec(printed);
    expect(readdirSync(home.path('etc'))).to.have.members([aside.slice(4), 'notes.txt']);
    expect(readdirSync(home.path(aside))).to.include('console.cfg');
  });

  it('refuses a bad archive by its cause, and leaves nothing behind', async () => {
    const sound = readFileSync((await backUp(makeHome(FILES))).archive);
    const tar = gunzipSync(sound);
    const flipped = (bytes, at) => Buffer.from(bytes).fill(bytes[at] ^ 1, at, at + 1);
    const parent = makeFolder();
    const etc = folder('etc');
    const setting = { cfg: 'etc/a', key: 'k', prefix: '', path: '/x', name: '../x' };
    const cases = [
      [Buffer.alloc(0), /is not a Keelson backup/],
      [Buffer.from('some text'), /is not a Keelson backup/],
      [gzipSync(tar.subarray(1024)), /is not a Keelson backup/],
      [sound.subarray(0, 100_000), /is damaged: it is cut short/],
      [sound.subarray(0, -1), /is damaged: it is cut short/],
      [gzipSync(tar.subarray(0, 100_000)), /is damaged: it is cut short/],
      [flipped(sound, 100_000), /is damaged/],
      [gzipSync(flipped(tar, 100_000)), /large.bin does not match its checksum/],
      [crafted([], { version: 2 }), /format version 2, from a newer release/],
      [crafted([{ path: '../../out', text: 'x' }]), /leaves the home/],
      [crafted([etc, { path: 'etc/../../out', text: 'x' }]), /leaves the home/],
      [crafted([{ path: parent.path('out'), text: 'x' }]), /leaves the home/],
      [crafted([etc, link('etc/a', parent.root)]), /the link etc\/a leaves/],
      [crafted([etc, link('etc/a', '../..'), { path: 'etc/a/out', text: 'x' }]), /in none of its folders/],
      [crafted([etc, link('etc/a', '.'), link('etc/b', 'a/a/../..')]), /the link etc\/b leaves/],
      [crafted([etc, link('etc/a', '../out', 'Link')]), /neither a file/],
      [crafted([etc, { path: 'etc/a', text: 'x' }], { settings: [setting] }), /outside the home/],
    ];
    for (const [bytes, cause] of cases) {
      const archive = saved(bytes);
      expect(await refusal({ root: parent.path('new/home') }, 'restore', archive))
        .to.match(cause)
        .and.include(archive);
      expect(readdirSync(parent.root), String(cause)).to.deep.equal([]);
    }
  });

  it('never accepts other files than were saved, whatever byte is changed', async () => {
    const path = saved('');
    const sound = crafted([folder('data'), { path: 'data/a', text: 'one' }, { path: 'data/b', text: 'two' }]);
    const unpacked = async (bytes) => {
      const files = {};
      writeFileSync(path, bytes);
      const file = ({ name }) => ({ write: (chunk) => (files[name] = (files[name] ?? '') + chunk), end() {} });
      return readArchive(path, { folder() {}, link() {}, file }).then(
        () => files,
        (error) => void expect(error.message).to.include(path),
      );
    };
    const changed = (bytes, at, bits) =>
      Buffer.from(bytes).fill(bytes[at % bytes.length] ^ bits, at % bytes.length, (at % bytes.length) + 1);
    const property = fc.asyncProperty(fc.nat(5000), fc.integer({ min: 1, max: 255 }), async (at, bits) => {
      for (const bytes of [changed(sound, at, bits), gzipSync(changed(gunzipSync(sound), at, bits))]) {
        const files = await unpacked(bytes);
        if (files) expect(files).to.deep.equal({ 'data/a': 'one', 'data/b': 'two' });
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  for (const signal of ['SIGTERM', 'SIGKILL']) {
    it(`leaves no half home that would run after ${signal}`, async () => {
      const { archive } = await backUp(makeHome(FILES));
      const [home, pipe] = [makeFolder(), makeFolder().path('pipe')];
      execFileSync('mkfifo', [pipe]);
      const end = spawnVerb(home, 'restore', pipe);
      const writer = await open(pipe, 'w');
      await writer.write(readFileSync(archive).subarray(0, 200_000));
      await until(() => existsSync(home.path('data/.restoring/components/mine/large.bin')));
      const ended = end(signal);
      await until(() => signal === 'SIGKILL' || readdirSync(home.root).length === 0);
      await writer.close();
      await ended;
      if (signal === 'SIGKILL') {
        expect(await refusal(home, 'run')).to.include('has not finished');
        home.remove('data');
      }
      await succeed(home, 'restore', archive);
      expect(readdirSync(home.path('etc'))).to.deep.equal(['notes.txt']);
    });
  }
});
