import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { referencePages } from '../../scripts/reference.js';

describe('docs/reference', () => {
  it('is what the schemas and commands give', async () => {
    for (const [path, text] of await referencePages()) {
      expect(readFileSync(path, 'utf8'), `${path} is outdated: run npm run docs`).to.equal(text);
    }
  });
});
