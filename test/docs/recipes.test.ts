import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { featureNamed, featureNames } from '#runtime/shell/features/catalog.js';
import { STORE } from '../features/support.ts';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';
import { ROOT, followInCheckout } from '../support/manual.ts';

const PAGE = 'docs/recipes.md';

describe('the page of features and recipes', () => {
  it('shows what its commands print', () => followInCheckout(PAGE));

  it('lists every feature with the keys that it needs', () => {
    const rows = [...readFileSync(join(ROOT, PAGE), 'utf8').matchAll(/^\| `(.+?)` \|.*\|(.*)\|$/gm)];
    const needsOf = (name) => featureNamed(name).keys.flatMap(({ key, required }) => (required ? key : []));
    expect(rows.map(([, name, needs]) => [name, needs.match(/\w+/g) ?? []])).to.have.deep.members(
      featureNames().map((name) => [name, needsOf(name)]),
    );
  });
});

describe('the examples of steps', () => {
  const folder = join(ROOT, 'etc/examples');
  const names = readdirSync(folder).filter((name) => name.startsWith('route.'));

  it('pass keelson check, also with every commented key', async () => {
    expect(names).to.have.length(9);
    for (const comments of [/^$/g, /^#(?=\w)/gm]) {
      const home = makeHome({ ...STORE, 'etc/examples/networks.csv': readFileSync(join(folder, 'networks.csv')) });
      for (const name of names)
        home.write(
          `etc/${name}`,
          readFileSync(join(folder, name), 'utf8')
            .replace(comments, '')
            .replace(/\$\{env:\w+\}/, 'key'),
        );
      expect((await keelson(home, 'check')).stdout).to.contain('0 errors, 0 warnings');
    }
  });
});
