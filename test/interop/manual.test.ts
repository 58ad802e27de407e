// The pages that need logger, curl or openssl. test/install follows docs/getting-started.md.
import { symlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { makeHome } from '../support/home.ts';
import { KEELSON } from '../support/keelson.ts';
import { follow } from '../support/manual.ts';

describe('the manual', () => {
  function followWithCheckout(page, first = []) {
    const programs = makeHome();
    symlinkSync(KEELSON, programs.path('keelson'));
    return follow(page, { path: [programs.root, dirname(process.execPath)], first });
  }

  it('is right in README.md', () =>
    followWithCheckout('README.md', [`ln -s '${dirname(KEELSON)}' bin`, 'keelson init', 'keelson start']));

  it('is right in docs/fleet.md', () => followWithCheckout('docs/fleet.md'));

  it('is right in docs/migrating.md', () => followWithCheckout('docs/migrating.md', ['keelson init']));
});
