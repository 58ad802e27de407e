// The pages that need logger, curl or openssl. test/install also follows docs/getting-started.md with the package.
import { dirname } from 'node:path';
import { KEELSON } from '../support/keelson.ts';
import { followInCheckout } from '../support/manual.ts';

describe('the manual', () => {
  it('is right in README.md', () =>
    followInCheckout('README.md', { first: [`ln -s '${dirname(KEELSON)}' bin`, 'keelson init', 'keelson start'] }));

  it('is right in docs/getting-started.md', () => followInCheckout('docs/getting-started.md', { first: [] }));

  it('is right in docs/fleet.md', () => followInCheckout('docs/fleet.md', { first: [] }));

  it('is right in docs/tls.md', () => followInCheckout('docs/tls.md', { ports: [8443] }));
});
