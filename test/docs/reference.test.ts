import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { entryPoints } from '../../scripts/api-reference.js';
import { referencePages } from '../../scripts/reference.js';

describe('docs/reference', () => {
  it('is what the schemas and commands give', async () => {
    for (const [path, text] of await referencePages()) {
      expect(readFileSync(path, 'utf8'), `${path} is outdated: run npm run docs`).to.equal(text);
    }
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
