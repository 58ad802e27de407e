import { mkdirSync, writeFileSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import properties from 'properties-parser';
import { isConfigFileName, parseConfigFile, readConfigFile } from '#runtime/config/config-file.js';
import { ConfigError, formatDiagnostic } from '#runtime/config/diagnostic.js';
import { pairs, SEEDED, useFolder } from './support.js';

const { raw } = String;

describe('reading a cfg file', () => {
  const at = useFolder();
  const failure = (name) => readConfigFile(at(name)).catch((error) => error.message);

  it('takes the PID and the instance from the name', () => {
    const file = parseConfigFile('syslog.input-edge-1.CFG', '');
    expect(file).to.include({ id: 'syslog.input-edge-1', pid: 'syslog.input', instance: 'edge-1' });
    expect(['a.CFG', 'a.cfg~', '.a.cfg', 'a.cfg.bak'].filter(isConfigFileName)).to.eql(['a.CFG']);
    expect(() => parseConfigFile('a-.cfg', '')).to.throw('a name must follow the hyphen');
  });

  it('reads every separator and line end, and numbers the lines', () => {
    const { entries } = parseConfigFile('x.cfg', '\uFEFFa=1\r\n# c\r! d\n\n  b : é \nc 3\nd\ne = x,\\\n #y,\\\n  z');
    expect(entries.map(({ line, key, value }) => `${line} ${key}=${value}`).join('|')).to.equal(
      '1 a=1|5 b=é|6 c=3|7 d=|8 e=x,z',
    );
  });

  it('keeps a backslash that starts no escape', () => {
    for (const value of [raw`\d+\S`, raw`\bfoo`, raw`\(\.`, 'C:\\users\\bob']) {
      expect(pairs(`k = ${value}`)).to.eql([['k', value]]);
    }
    expect(pairs(raw`k = \\d\t\u00e9\:\ `)).to.eql([['k', '\\d\té: ']]);
  });

  it('refuses a final backslash that joins lines by accident, or fails to', () => {
    expect(() => pairs('dir = C:\\logs\\\nnext = 1')).to.throw('x.cfg:1: the backslash that ends this path');
    expect(() => pairs('via = a, \\ \n  b')).to.throw('x.cfg:1: blanks follow the backslash');
  });

  it('refuses other encodings by line', async () => {
    writeFileSync(at('latin.cfg'), 'a = 1\r\nb = café\r\n', 'latin1');
    writeFileSync(at('wide.cfg'), '\uFEFFa = 1', 'utf16le');
    writeFileSync(at('bare.cfg'), 'a = 1', 'utf16le');
    expect(await failure('latin.cfg')).to.match(/^etc\/latin.cfg:2: .*not UTF-8/);
    expect(await failure('wide.cfg')).to.match(/^etc\/wide.cfg:1: .*UTF-16/);
    expect(await failure('bare.cfg')).to.match(/^etc\/bare.cfg:1: .*UTF-16/);
  });

  it('refuses what is too large, missing or no file', async () => {
    writeFileSync(at('big.cfg'), '#'.repeat(2 ** 20 + 1));
    mkdirSync(at('folder.cfg'));
    expect(await failure('big.cfg')).to.include('larger than 1 MiB');
    expect(await failure('folder.cfg')).to.include('not a regular file');
    expect(await failure('none.cfg')).to.include('ENOENT');
    expect(() => pairs('a\n'.repeat(20_001))).to.throw('more than 20000 keys');
  });

  it('shows control characters in a message', () => {
    expect(formatDiagnostic({ file: 'f', message: 'a\x1b[2J\n' })).to.equal('f: a\\u001b[2J\\n');
  });

  it('agrees with properties-parser wherever only standard escapes occur', () => {
    const unit = fc.constantFrom('a', 'é', '😀', ' b', '=', ':', '\\t', '\\\\', '\\u0041', '\\ ', '\\=', 'c\\\n  d');
    const line = fc.array(unit, { maxLength: 8 }).map((units) => `k${units.join('')}z`);
    fc.assert(
      fc.property(fc.array(line), fc.constantFrom('\n', '\r\n', '\r'), (lines, end) => {
        const text = lines.join(end);
        fc.pre(!/[a-z]:\\/.test(text));
        expect(Object.fromEntries(pairs(text))).to.eql({ ...properties.parse(text) });
      }),
      SEEDED,
    );
  });

  it('gives entries in line order or a ConfigError for any text', () => {
    const unit = fc.constantFrom(...'ab \t\\\r\n#!=:u0"\0\uFEFF'.split(''));
    fc.assert(
      fc.property(fc.string({ unit, maxLength: 60, size: 'max' }), (text) => {
        try {
          const lines = parseConfigFile('x.cfg', text).entries.map(({ line }) => line);
          return lines.every((line, index) => line > (lines[index - 1] ?? 0));
        } catch (error) {
          return error instanceof ConfigError;
        }
      }),
      SEEDED,
    );
  });
});
