import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { z } from 'zod';
import { editConfigFile, editConfigText } from '#runtime/config/edit.js';
import { bind, pairs, SEEDED, useFolder } from './support.js';

const changes = (object) => new Map(Object.entries(object));
const edit = (text, object) => editConfigText(text, changes(object));

describe('editing cfg text', () => {
  it('changes only the value', () => {
    const text = '\uFEFF# c\r\n  Port:1   # remark\r\nq = ${port} \r\nflag\r\nlist = a,\\\r\n b';
    expect(edit(text, { port: '2', flag: 'on', list: 'c', new: 'é' })).to.equal(
      '\uFEFF# c\r\n  Port:2   # remark\r\nq = ${port} \r\nflag = on\r\nlist = c\r\nnew = é\r\n',
    );
  });

  it('sets the duplicate that counts, and deletes all of them', () => {
    expect(edit('a=1\nA=2\n', { a: '3' })).to.equal('a=1\nA=3\n');
    expect(edit('\uFEFFa=1\n# c\n  A=2\nb=1', { a: undefined })).to.equal('\uFEFF# c\nb=1');
  });

  it('carries no part of an old password over', () => {
    expect(edit('password = a # b\n', { password: 'c' })).to.equal('password = c\n');
  });

  const unit = fc.constantFrom(...'ab \t\\\r\n#!=:u0"é\u00a0\uFEFF'.split(''));

  it('writes any value so that it binds back without a warning', () => {
    fc.assert(
      fc.property(fc.string({ unit }), fc.constantFrom('', 'k', 'k old', 'k = "x" #y'), (value, text) => {
        expect(bind({ k: z.string() }, edit(text, { k: value }))).to.eql({ config: { k: value }, warnings: [] });
      }),
      SEEDED,
    );
  });

  it('leaves the other entries of any text alone', () => {
    const texts = fc.string({ unit, maxLength: 50, size: 'max' }).filter((text) => !/:\\|\\[^\S\r\n]/.test(text));
    const keys = fc.oneof(fc.constantFrom('a', 'b'), fc.string({ unit, minLength: 1 }));
    fc.assert(
      fc.property(texts, keys, fc.option(fc.string({ unit }), { nil: undefined }), (text, key, value) => {
        const after = pairs(editConfigText(text, new Map([[key, value]])));
        const others = (entries) => entries.filter(([name]) => name !== key);
        expect(others(after)).to.eql(others(pairs(text)));
        expect(new Map(after).get(key)).to.equal(value);
      }),
      { ...SEEDED, numRuns: 3000 },
    );
  });
});

describe('editing a cfg file', () => {
  const at = useFolder();

  it('creates a private file, and loses none of many edits at once', async () => {
    await Promise.all(Array.from({ length: 8 }, (_, n) => editConfigFile(at('x.cfg'), changes({ [`k${n}`]: 'v' }))));
    expect(pairs(readFileSync(at('x.cfg'), 'utf8'))).to.have.length(8);
    expect(statSync(at('x.cfg')).mode & 0o777).to.equal(0o600);
    expect(readdirSync(at())).to.eql(['x.cfg']);
  });

  it('follows a symlink, and keeps the mode and the BOM', async () => {
    symlinkSync('real', at('x.cfg'));
    await editConfigFile(at('x.cfg'), changes({ a: '1' }));
    writeFileSync(at('real'), `\uFEFF${readFileSync(at('real'), 'utf8')}`);
    chmodSync(at('real'), 0o664);
    await editConfigFile(at('x.cfg'), changes({ a: '2' }));
    expect(lstatSync(at('x.cfg')).isSymbolicLink()).to.equal(true);
    expect(readFileSync(at('real'), 'utf8')).to.equal('\uFEFFa = 2\n');
    expect(statSync(at('real')).mode & 0o777).to.equal(0o664);
  });

  it('leaves a file that is not UTF-8 untouched', async () => {
    writeFileSync(at('x.cfg'), 'a = é', 'latin1');
    expect(await editConfigFile(at('x.cfg'), changes({ b: '1' })).catch(String)).to.include('not UTF-8');
    expect(readFileSync(at('x.cfg'), 'latin1')).to.equal('a = é');
  });
});
