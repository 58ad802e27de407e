import { expect } from 'chai';
import fc from 'fast-check';
import { PatternError } from '#bundles/gla/adapter/java-regex-sets.js';
import { literalPattern, translatePattern } from '#bundles/gla/adapter/java-regex.js';

/** The match and its groups, by Java's numbers. */
function find(pattern, text) {
  const { source, groups } = translatePattern(pattern);
  const match = new RegExp(source, 'u').exec(text);
  return match && groups.map((group) => match[group]);
}

describe('Java regular expressions', () => {
  const cases = [
    ['(?s)a.b', 'a\nb', ['a\nb']],
    ['a.b', 'a\nb', null],
    ['a.b', 'a\rb', ['a\rb']],
    ['^b$', 'a\nb\nc', ['b']],
    ['(?-m)^b', 'a\nb', null],
    [String.raw`\Ab`, 'a\nb', null],
    [String.raw`a\Z`, 'a\n', ['a']],
    [String.raw`a\z`, 'a\n', null],
    ['a(?i)b(?-i)c', 'AbC aBc', ['aBc']],
    ['(?i:[a-c]+)d', 'ABD BCd', ['BCd']],
    ['(?i)é', 'É', null],
    ['(?iu)é', 'É', ['É']],
    ['(?x) a b # remark\n c', 'abc', ['abc']],
    [String.raw`\Qa.*[\E+`, 'a.*[[', ['a.*[[']],
    ['a*+a', 'aaa', null],
    ['(?>(a+))(b)', 'aab', ['aab', 'aa', 'b']],
    [String.raw`x++(a)\10`, 'xaa0', ['xaa0', 'a']],
    [String.raw`(?<quote>['"]).*?\k<quote>`, `"it's"`, [`"it's"`, '"']],
    ['[a-z&&[^aeiou]]+', 'aexyo', ['xy']],
    ['[^a[0-9]]+', 'a1bc2', ['bc']],
    [String.raw`[]\w-.]+`, ' a]-.b ', ['a]-.b']],
    [String.raw`[^\S\n]+`, 'a\n \tb', [' \t']],
    [String.raw`\s`, '\u00a0', null],
    [String.raw`\h\R\v`, '\u00a0\r\n\f', ['\u00a0\r\n\f']],
    [String.raw`\p{Alpha}+\p{Punct}\p{IsGreek}\pL`, 'éab!λé', ['ab!λé']],
    [String.raw`\x41\u0042\0103\x{1F600}\e\cA\:\ `, 'ABC😀\x1b\x01: ', ['ABC😀\x1b\x01: ']],
    ['a]}', 'a]}', ['a]}']],
  ];
  for (const [pattern, text, expected] of cases) {
    it(`reads ${JSON.stringify(pattern)} as Java does`, () => expect(find(pattern, text)).to.eql(expected));
  }

  it('refuses by name what it cannot translate, and what is malformed', () => {
    const refusals = {
      '\\Gx': 'the escape \\G',
      '\\X': 'the escape \\X',
      '\\p{InGreek}': 'the Unicode block \\p{InGreek}',
      '(?U)\\w': 'the flag (?U)',
      '(?i)(a)\\1': 'a back reference under (?i)',
      '(?<=a++)b': 'in a lookbehind',
      '(a': 'a group is not closed',
      'a)': 'closes no group',
      '[a': 'a character class is not closed',
      '*.log': '* has nothing to repeat',
      '[z-a]': 'range out of order',
      'a\\': 'ends in a backslash',
      '(a)\\2': 'a group that the pattern lacks',
      ['('.repeat(5000)]: 'nests deeper than 100',
    };
    for (const [pattern, cause] of Object.entries(refusals)) expect(() => translatePattern(pattern)).to.throw(cause);
  });

  it('gives any text either a pattern that compiles or a PatternError', () => {
    const pieces = fc.constantFrom(...'ab1\\()[]{}^$.|*+?-&<>=!:,iQEpk \x01\x02;'.split(''), '(?', '(?i)', '😀');
    const property = fc.property(fc.string({ unit: pieces }), (pattern) => {
      try {
        new RegExp(translatePattern(pattern).oneLineSource, 'u');
      } catch (error) {
        expect(error).to.be.instanceOf(PatternError);
      }
    });
    fc.assert(property, { seed: 6, numRuns: 3000 });
  });

  it('matches any quoted text with itself', () => {
    const property = fc.property(
      fc.string({ unit: 'binary' }),
      (text) => find(`\\A${literalPattern(text)}\\z`, text)[0] === text,
    );
    fc.assert(property, { seed: 6 });
  });
});
