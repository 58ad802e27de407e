import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { entryPoints } from '../../scripts/api-reference.js';
import { limitsIn } from '../../scripts/limits-reference.js';
import { referencePages } from '../../scripts/reference.js';

describe('docs/reference', () => {
  it('is what the schemas and commands give', async () => {
    for (const [path, text] of await referencePages()) {
      expect(readFileSync(path, 'utf8'), `${path} is outdated: run npm run docs`).to.equal(text);
    }
  });
});

describe('a @limit tag', () => {
  const read = (figure, code) =>
    limitsIn(`\n/**\n * @limit Shell | A line |\n *   ${figure} | No. */\n${code}`, 'a.ts');

  it('takes its figures from the code', () => {
    const code = 'const MOST = 16 * MB;\nconst MB = 2 ** 20;\nconst WAIT = { idle: 75_000 };\nask(2000);';
    expect(read('{bytes}, {time idle}, {count 2000}', code)).to.eql([
      { subject: 'Shell', what: 'A line', figure: '16 MiB, 75 s, 2,000', beyond: 'No.' },
    ]);
  });

  it('is refused where it could drift', () => {
    expect(() => read('{count} or 16', 'const MOST = 16;')).to.throw('a.ts:3: take the figure from the code');
    expect(() => read('{count GONE}', 'const MOST = 16;')).to.throw('GONE is not a number');
    expect(() => read('{count 2000}', 'ask(3000);')).to.throw('no longer has 2000');
  });
});

describe('the API', () => {
  it('describes every export', async () => {
    for (const { specifier, exports } of entryPoints()) {
      expect(exports.map(({ name }) => name)).to.include.members(Object.keys(await import(specifier)));
      const bare = exports.filter(({ description }) => !description).map(({ name }) => name);
      expect(bare, `${specifier} needs doc comments`).to.deep.equal([]);
    }
  });

  it('has at most 50 values in its main entry point', async () => {
    expect(Object.keys(await import('keelson'))).to.have.length.of.at.most(50);
  });
});
