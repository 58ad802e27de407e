import { existsSync } from 'node:fs';
import { expect } from 'chai';
import { Deferred, settlesWithin } from 'keelson/tasks';
import { cleanUpAfterEach, interceptFs } from '../storage/support.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';

describe('a container that stops', () => {
  cleanUpAfterEach();

  it('keeps its home until a slow disk has taken the bundle IDs', async () => {
    const [home, disk] = [makeHome(), new Deferred()];
    interceptFs('rename', async (rename, _, to) => {
      if (to.endsWith('bundles.json')) await disk.promise;
      return rename();
    });
    const stopped = (await startContainer(home)).stop();
    const endedEarly = await settlesWithin(stopped, 300);
    disk.resolve();
    await stopped;
    expect(endedEarly).to.equal(false);
    expect(existsSync(home.path('data/bundles.json'))).to.equal(true);
  });
});
