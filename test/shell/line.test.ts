import { expect } from 'chai';
import fc from 'fast-check';
import { parseLine, quoteWord, tokenize } from '#runtime/shell/line.js';
import { visible } from '#runtime/shell/output.js';

const SEEDED = { seed: 20_270_102, numRuns: 500 };
const awkward = fc.string({ unit: fc.constantFrom(...'ab \t\n\\\'"|;#é-'.split('')) });

describe('a shell line', () => {
  it('has words, quotes, pipes, semicolons and comments', () => {
    expect(parseLine(`a "b c" 'd|e'|grep f\\ g; h # i\n# remark`)).to.deep.equal([
      [
        ['a', 'b c', 'd|e'],
        ['grep', 'f g'],
      ],
      [['h', '#', 'i']],
    ]);
  });

  it('keeps the backslashes of patterns and paths', () => {
    expect(parseLine(String.raw`x \d+ "C:\logs" '\\'`)).to.deep.equal([[['x', '\\d+', 'C:\\logs', '\\\\']]]);
  });

  it('says what is unfinished or too long', () => {
    expect(() => parseLine('echo "abc')).to.throw('the " in the word at column 6 is never closed');
    expect(() => parseLine('list |')).to.throw('a | needs a command on each side');
    expect(() => parseLine('x'.repeat(2 ** 20 + 1))).to.throw('1 MiB');
  });

  it('reads back any quoted words', () => {
    fc.assert(
      fc.property(fc.array(fc.oneof(awkward, fc.string({ unit: 'binary' })), { minLength: 1 }), (words) => {
        expect(parseLine(words.map(quoteWord).join(' '))).to.deep.equal([[words]]);
      }),
      SEEDED,
    );
  });

  it('is cut into tokens that follow each other, whatever it holds', () => {
    fc.assert(
      fc.property(awkward, (line) => {
        tokenize(line).reduce((before, { start, end }) => {
          expect(before <= start && start < end && end <= line.length).to.equal(true);
          return end;
        }, 0);
      }),
      SEEDED,
    );
  });

  it('shows control characters in a way that keeps JSON intact', () => {
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom(...'a"\\\x1b\x7f\x9b\r\n\u202e\u2028'.split('')) }), (text) => {
        expect(visible(text)).to.match(/^[ -~]*$/);
        expect(JSON.parse(visible(JSON.stringify(text)))).to.equal(text);
      }),
      SEEDED,
    );
  });
});
