import {
  closeSync,
  mkdirSync,
  openSync,
  readFileSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { until } from '../support/waiting.ts';
import { numbered, scene } from './support.ts';

const BANNER = numbered(0, 200, 'the same banner');

describe('the file follower', () => {
  it('reads what is there and what is added, and holds a half-written line across a restart', async () => {
    const logs = scene();
    logs.append('app.log', 'one\ntw');
    await logs.start();
    await logs.arrival('one');
    await logs.stop();
    await logs.start();
    logs.append('app.log', 'o\nthree\n');
    await logs.arrival('three');
    expect(logs.lines).to.deep.equal(['one', 'two', 'three']);
  });

  it('skips from the end only the files that were there at first, and no part of a line', async () => {
    const logs = scene(/\.log$/);
    logs.append('a.log', 'old\nhalf');
    const { follower } = await logs.start({ from: 'end' });
    await until(() => follower.status().length === 1);
    await logs.stop();
    logs.append('a.log', ' and half\n');
    logs.append('b.log', 'new file\n');
    await logs.start({ from: 'end' });
    await until(() => logs.lines.length === 2);
    expect(logs.lines).to.have.members(['half and half', 'new file']);
  });

  const gzip = (logs, name) => {
    writeFileSync(logs.path(`${name}.gz`), gzipSync(readFileSync(logs.path(name))));
    logs.remove(name);
  };
  const copytruncate = (logs, to) => (logs.copy('app.log', to), logs.truncate('app.log'));
  const rotations = {
    rename: (logs, count) => logs.rename('app.log', `app.log.${count}`),
    'rename with the number inside': (logs, count) => logs.rename('app.log', `app-${count}.log`),
    'rename and gzip': (logs, count) => (logs.rename('app.log', `app.log.${count}`), gzip(logs, `app.log.${count}`)),
    copytruncate: (logs, count) => copytruncate(logs, `app.log.${count}`),
    'copytruncate and gzip': (logs, count) => (copytruncate(logs, `app.log.${count}`), gzip(logs, `app.log.${count}`)),
  };
  const moments = {
    running: async () => false,
    stopped: async (logs) => (await logs.stop(), true),
    crashed: async (logs) => (await logs.crash(), true),
  };
  for (const [how, rotate] of Object.entries(rotations)) {
    for (const [moment, interrupt] of Object.entries(moments)) {
      it(`reads each line once through three rotations by ${how} while ${moment}`, async () => {
        for (const names of [/^app\.log$/, /^app/]) {
          const logs = scene(names);
          logs.append('app.log', numbered(0, 300));
          await logs.start({ acknowledge: moment !== 'crashed' });
          await logs.arrival('line 299');
          const mustStart = await interrupt(logs);
          for (let round = 1; round <= 3; round++) {
            logs.append('app.log', numbered(300 * round, 300 * round + 300));
            rotate(logs, 4 - round);
          }
          logs.append('app.log', numbered(1200, 1201));
          if (mustStart) await logs.start();
          await until(() => logs.lines.length >= 1201, `all lines of ${String(names)}`);
          await logs.stop();
          await (
            await logs.start({ once: true })
          ).ended;
          expect(logs.lines.toSorted()).to.deep.equal(numbered(0, 1201).sort());
          if (how === 'rename' || how === 'copytruncate') expect(logs.lines).to.deep.equal(numbered(0, 1201));
        }
      });
    }
  }

  it('reads a file that was filled and rotated unseen just after the start, by a clock that lags', async () => {
    const logs = scene();
    const lagging = new Date(Date.now() - 20);
    logs.append('app.log.3', ['from before']);
    utimesSync(logs.path('app.log.3'), new Date(+lagging - 1), new Date(+lagging - 1));
    logs.append('app.log', ['first']);
    await logs.start();
    await logs.arrival('first');
    logs.rename('app.log', 'app.log.2');
    logs.append('app.log.1', ['unseen']);
    utimesSync(logs.path('app.log.1'), lagging, lagging);
    logs.append('app.log', ['last']);
    await logs.arrival('last');
    expect(logs.lines).to.deep.equal(['first', 'unseen', 'last']);
  });

  it('does not read a copy that is still being made, nor again what was written after it', async () => {
    const logs = scene(/^app/);
    logs.append('app.log', numbered(0, 5));
    await logs.start();
    await logs.arrival('line 4');
    logs.copy('app.log', 'app.log.1');
    logs.append('app-other.log', ['a scan has happened']);
    await logs.arrival('a scan has happened');
    logs.append('app.log', numbered(5, 6));
    await logs.arrival('line 5');
    logs.truncate('app.log');
    logs.append('app.log', numbered(6, 20));
    await logs.arrival('line 19');
    expect(logs.lines.filter((line) => line.startsWith('line'))).to.deep.equal(numbered(0, 20));
  });

  it('does not read a copy that is being made of a file that it has not seen yet', async () => {
    const logs = scene();
    await logs.start();
    logs.append('app.log', numbered(0, 5));
    logs.copy('app.log', 'app.log.1');
    await logs.arrival('line 4');
    logs.truncate('app.log');
    logs.append('app.log', numbered(5, 6));
    await logs.arrival('line 5');
    expect(logs.lines).to.deep.equal(numbered(0, 6));
  });

  it('does not take a later file with the same heading for the copy of a lost one', async () => {
    const logs = scene();
    logs.append('app.log', ['heading', ...numbered(0, 50)]);
    const { follower } = await logs.start();
    await logs.arrival('line 49');
    logs.truncate('app.log');
    await until(() => follower.status().length === 0);
    await logs.stop();
    const lostAt = Date.now();
    await until(() => Date.now() > lostAt + 20);
    logs.append('app.log.1', ['heading', 'short']);
    await logs.start();
    await logs.arrival('short');
  });

  it('says so when bytes are gone that were seen and not yet safe', async () => {
    const logs = scene();
    logs.append('app.log', ['one']);
    await logs.start({ acknowledge: false });
    await logs.arrival('one');
    await logs.stop();
    logs.remove('app.log');
    await logs.start();
    await until(() => logs.problems.length > 0);
    expect(logs.problems[0]).to.contain('app.log was deleted or truncated before its last 4 bytes were read');
  });

  it('says nothing of finished files that are removed during a stop', async () => {
    const logs = scene(/^app-\w+\.log$/);
    logs.append('app-old.log', ['old']);
    utimesSync(logs.path('app-old.log'), 1e9, 1e9);
    logs.append('app-new.log', ['one']);
    await logs.start();
    await Promise.all([logs.arrival('old'), logs.arrival('one')]);
    await logs.stop();
    logs.remove('app-old.log');
    logs.append('app-new.log', ['two']);
    await logs.start();
    await logs.arrival('two');
    expect(logs.problems).to.deep.equal([]);
  });

  it('leaves alone the rotated files from before its time', async () => {
    const logs = scene();
    logs.append('app.log.1', ['history']);
    utimesSync(logs.path('app.log.1'), 1e9, 1e9);
    logs.append('app.log', ['now']);
    await logs.start();
    await logs.arrival('now');
    expect(logs.lines).to.deep.equal(['now']);
  });

  it('reads on in a file that is renamed, moved away or deleted under its writer', async () => {
    const logs = scene();
    const writer = openSync(logs.path('app.log'), 'a');
    await logs.start();
    const changes = [
      () => {},
      () => logs.rename('app.log', 'anything'),
      () => logs.rename('anything', '../elsewhere'),
      () => logs.remove('../elsewhere'),
    ];
    for (const [index, change] of changes.entries()) {
      change();
      writeSync(writer, `line ${index}\n`);
      await logs.arrival(`line ${index}`);
    }
    closeSync(writer);
    expect(logs.lines).to.deep.equal(numbered(0, 4));
  });

  it('gives the unfinished last line of a rotated file once the next has begun', async () => {
    const logs = scene();
    logs.append('app.log', 'one\nno line end');
    await logs.start();
    await logs.arrival('one');
    logs.rename('app.log', 'app.log.1');
    logs.append('app.log', ['next']);
    await logs.arrival('next');
    expect(logs.lines).to.deep.equal(['one', 'no line end', 'next']);
  });

  for (const [moment, interrupt] of Object.entries(moments)) {
    it(`starts over in a file that is refilled with the same opening while ${moment}`, async () => {
      const logs = scene();
      logs.append('app.log', [...BANNER, 'first life']);
      await logs.start({ acknowledge: moment !== 'crashed' });
      await logs.arrival('first life');
      const mustStart = await interrupt(logs);
      writeFileSync(logs.path('app.log'), `${[...BANNER, 'other life', 'and more'].join('\n')}\n`);
      if (mustStart) await logs.start();
      await logs.arrival('and more');
      expect(logs.lines).to.deep.equal([...BANNER, 'first life', ...BANNER, 'other life', 'and more']);
    });
  }

  it('reads a new file in full that may have the inode of a deleted one', async () => {
    const logs = scene();
    logs.append('app.log', ['heading', 'one']);
    await logs.start();
    await logs.arrival('one');
    await logs.stop();
    logs.remove('app.log');
    logs.append('app.log', ['heading', 'two', 'three']);
    await logs.start();
    await logs.arrival('three');
    expect(logs.lines).to.deep.equal(['heading', 'one', 'heading', 'two', 'three']);
  });

  it('goes on in a file that is replaced by a longer copy of itself', async () => {
    const logs = scene();
    logs.append('app.log', numbered(0, 100));
    await logs.start();
    await logs.arrival('line 99');
    logs.home.write('logs/app.log', `${numbered(0, 101).join('\n')}\n`);
    await logs.arrival('line 100');
    expect(logs.lines).to.deep.equal(numbered(0, 101));
  });

  it('keeps files with equal content apart, and reads a file with two names once', async () => {
    const logs = scene(/\.log$/);
    logs.append('a.log', ['same']);
    symlinkSync(logs.path('a.log'), logs.path('link.log'));
    await logs.start();
    await logs.arrival('same');
    logs.append('b.log', ['same']);
    await until(() => logs.lines.length === 2);
    logs.append('a.log', ['last']);
    await logs.arrival('last');
    expect(logs.lines).to.deep.equal(['same', 'same', 'last']);
  });

  it('follows a link to a file that rotates in another folder', async () => {
    const logs = scene();
    mkdirSync(logs.path('pod'));
    logs.append('pod/0.log', ['one']);
    symlinkSync(logs.path('pod/0.log'), logs.path('app.log'));
    await logs.start();
    await logs.arrival('one');
    await logs.stop();
    logs.append('pod/0.log', ['two']);
    logs.rename('pod/0.log', 'pod/0.log.20240501-120000');
    logs.append('pod/0.log', ['three']);
    logs.rename('pod/0.log', 'pod/0.log.20240501-130000');
    logs.append('pod/0.log', ['four']);
    await logs.start();
    await logs.arrival('four');
    expect(logs.lines).to.deep.equal(['one', 'two', 'three', 'four']);
  });

  it('reads once, the oldest file first, and not again', async () => {
    const logs = scene(/\.log$/);
    logs.append('b.log', numbered(0, 50_000).join('\n'));
    utimesSync(logs.path('b.log'), 1e9, 1e9);
    logs.append('a.log', 'line 50000');
    for (let run = 0; run < 2; run++) {
      await (
        await logs.start({ once: true })
      ).ended;
      await logs.stop();
    }
    expect(logs.lines.join()).to.equal(numbered(0, 50_001).join());
  });

  it('follows more files than it keeps open', async () => {
    const logs = scene(/\.log$/);
    await logs.start();
    for (const round of [0, 1]) {
      for (let file = 0; file < 300; file++) logs.append(`${file}.log`, [`line ${300 * round + file}`]);
      await until(() => logs.lines.length >= 300 * (round + 1));
    }
    expect(logs.lines.toSorted()).to.deep.equal(numbered(0, 600).sort());
  });

  it('names a file that it cannot read, and goes on with the others', async () => {
    const logs = scene(/log/);
    logs.append('broken.log.gz', 'this is not gzip');
    logs.append('good.log', ['fine']);
    await logs.start();
    await logs.arrival('fine');
    await until(() => logs.problems.length > 0);
    expect(logs.problems).to.deep.equal([`cannot read ${logs.path('broken.log.gz')}: it is not gzip, or is damaged`]);
    logs.remove('broken.log.gz');
    await until(() => logs.problems.at(-1) === undefined);
  });
});
