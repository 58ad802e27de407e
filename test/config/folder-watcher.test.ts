import { EventEmitter, once } from 'node:events';
import { appendFileSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect } from 'chai';
import { scanFolder } from '#runtime/config/watch/folder-scan.js';
import { FolderWatcher } from '#runtime/config/watch/folder-watcher.js';
import { useFolder } from './support.js';

describe('watching a folder', () => {
  let watcher;
  afterEach(() => watcher?.close());
  const at = useFolder();
  const events = new EventEmitter();
  const nextChange = async () => (await once(events, 'change'))[0];
  const accept = (name) => name !== 'unwanted';

  function write(path, text = 'x') {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), text);
  }

  function start() {
    watcher = new FolderWatcher(at('etc'), {
      accept,
      onChange: (snapshot) => events.emit('change', snapshot),
      onError: (error) => events.emit('failure', error),
    });
    return watcher.start();
  }

  it('reports additions, edits and removals, and ignores what editors leave', async () => {
    for (const name of ['a', '.a.swp', 'a~', '#a#', '4913', 'unwanted']) write(`etc/${name}`);
    const first = await start();
    expect([...first.keys()]).to.eql(['a']);
    write('etc/a', 'edited');
    expect((await nextChange()).get('a')).to.not.equal(first.get('a'));
    write('etc/b');
    expect([...(await nextChange()).keys()]).to.eql(['a', 'b']);
    rmSync(at('etc/a'));
    expect([...(await watcher.rescan()).keys()]).to.eql(['b']);
  });

  it('keeps the old fingerprint of a growing file, without holding up another', async () => {
    write('etc/growing');
    // Growing the file during each scan makes the test independent of timing.
    let growing = false;
    watcher = new FolderWatcher(at('etc'), {
      accept() {
        if (growing) appendFileSync(at('etc/growing'), 'x');
        return true;
      },
      onChange() {},
      onError: expect.fail,
    });
    const first = await watcher.start();
    growing = true;
    write('etc/small');
    const second = await watcher.rescan();
    expect([second.has('small'), second.get('growing')]).to.eql([true, first.get('growing')]);
  });

  it('reports a rename as one change', async () => {
    write('etc/a');
    await start();
    renameSync(at('etc/a'), at('etc/b'));
    expect([...(await nextChange()).keys()]).to.eql(['b']);
  });

  it('sees the new name of a file that is renamed in the middle of a look', async () => {
    write('etc/a');
    let renames = 0;
    const renaming = () => (renames++ === 0 && renameSync(at('etc/a'), at('etc/b')), true);
    expect([...(await scanFolder(at('etc'), renaming)).keys()]).to.eql(['b']);
  });

  it('follows a Kubernetes mount', async () => {
    write('etc/..1/a');
    symlinkSync('..1', at('etc/..data'));
    symlinkSync('..data/a', at('etc/a'));
    const first = await start();
    write('etc/..2/a');
    symlinkSync('..2', at('etc/..data_tmp'));
    renameSync(at('etc/..data_tmp'), at('etc/..data'));
    const second = await nextChange();
    expect([...second.keys()]).to.eql(['a']);
    expect(second.get('a')).to.not.equal(first.get('a'));
  });

  it('follows a folder that appears and is replaced', async () => {
    expect((await start()).size).to.equal(0);
    write('one/a');
    symlinkSync('one', at('etc'));
    expect([...(await nextChange()).keys()]).to.eql(['a']);
    write('two/b');
    symlinkSync('two', at('link'));
    renameSync(at('link'), at('etc'));
    expect([...(await watcher.rescan()).keys()]).to.eql(['b']);
  });

  it('keeps its snapshot when the folder cannot be read', async () => {
    write('etc/a');
    await start();
    const failure = once(events, 'failure');
    renameSync(at('etc'), at('away'));
    write('etc');
    expect([...(await watcher.rescan()).keys()]).to.eql(['a']);
    expect((await failure)[0].code).to.equal('ENOTDIR');
  });

  it('fingerprints a tree, but only the top of node_modules', async () => {
    const fingerprint = async () => (await scanFolder(at('etc'), accept)).get('b');
    write('etc/b/src/a.ts');
    write('etc/b/node_modules/m/lib/a.js');
    symlinkSync('..', at('etc/b/src/loop'));
    const first = await fingerprint();
    write('etc/b/src/.a.ts.swp');
    write('etc/b/node_modules/m/lib/a.js', 'deep');
    expect(await fingerprint()).to.equal(first);
    write('etc/b/node_modules/n/a.js');
    const second = await fingerprint();
    write('etc/b/src/a.ts', 'edited');
    expect(new Set([first, second, await fingerprint()]).size).to.equal(3);
  });
});
