import { expect } from 'chai';
import fc from 'fast-check';
import { hostKeysOf } from '#bundles/workflow/places/host-keys.js';
import { makeHome } from '../support/home.ts';

const textOf = (characters) => fc.string({ unit: fc.constantFrom(...characters), minLength: 1, maxLength: 6 });

describe('a pattern in known_hosts', () => {
  it('concerns the hosts that the same pattern as a regular expression matches', async () => {
    const home = makeHome();
    const agrees = async (host, pattern) => {
      home.write('known_hosts', `other,${pattern} ssh-ed25519 AAAA\n`);
      const { types } = await hostKeysOf({ host, 'known.hosts': home.path('known_hosts'), 'host.key.check': true }, 22);
      const expected = new RegExp(`^${pattern.replaceAll('?', '.').replaceAll('*', '.*')}$`, 'i').test(host);
      expect(types).to.deep.equal(expected ? ['ssh-ed25519'] : []);
    };
    await fc.assert(fc.asyncProperty(textOf('ab'), textOf('aAb**?'), agrees), { seed: 22, numRuns: 400 });
  });
});
