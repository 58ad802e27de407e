import { expect } from 'chai';
import fc from 'fast-check';
import { adapter, messagesOf, run } from './support.ts';

const cut = (extractor, log) => messagesOf(run(adapter({ extractor }), log).entries);

describe('the extractor', () => {
  it('takes each line that is not blank, if it has no patterns', () => {
    for (const extractor of [undefined, { startPattern: '^', endPattern: '$' }])
      expect(cut(extractor, '\ufeffa\r\n\r\n \nb')).to.eql(['a', 'b']);
  });

  it('keeps lines with the start before them', () => {
    for (const endPattern of ['', '$', '^\\d'])
      expect(cut({ startPattern: '^\\d', endPattern }, '1 a\r\n b\r\n\r\n2 c')).to.eql(['1 a\n b', '2 c']);
  });

  it('replaces or removes line breaks', () => {
    const replacing = (lineBreakSymbol) =>
      cut({ startPattern: '^\\d', replaceLineBreaks: true, lineBreakSymbol }, '1\na\n');
    expect([replacing('$&'), replacing('')]).to.eql([['1$&a'], ['1a']]);
  });

  it('includes the start and the end as told, also within a line', () => {
    const between = (includeStartPattern, includeEndPattern) =>
      cut({ startPattern: '<r>', endPattern: '</r>', includeStartPattern, includeEndPattern }, '<r>a</r><r>b\nc</r>\n');
    expect(between(false, false)).to.eql(['a', 'b\nc']);
    expect(between(true, false)).to.eql(['<r>a', '<r>b\nc']);
    expect(between(false, true)).to.eql(['a</r>', 'b\nc</r>']);
  });

  it('cuts at an end alone, which may span lines', () => {
    expect(cut({ endPattern: '\\n\\n' }, 'a\nb\n\nc\n')).to.eql(['a\nb', 'c']);
    expect(cut({ endPattern: '^--$' }, 'a\nb\n--\nc\n--\n')).to.eql(['a\nb', 'c']);
    expect(cut({ endPattern: ';', containsLineBreaks: false }, 'a;b\nc;\n')).to.eql(['a', 'b', 'c']);
  });

  it('reads the patterns of a SimpleExtractor as plain text', () => {
    const text = adapter({ extractor: { startPattern: '[*' }, extractorClass: 'SimpleExtractor' });
    expect(messagesOf(run(text, '[* a\n[* b').entries)).to.eql(['[* a', '[* b']);
  });

  it('flags text that no start comes before, and counts what lies between an end and a start', () => {
    for (const containsLineBreaks of [true, false]) {
      const { entries } = run(adapter({ extractor: { startPattern: '^\\d', containsLineBreaks } }), 'title\n1 a\n');
      expect(messagesOf(entries)).to.eql(['title', '1 a']);
      expect(entries.map(({ decodingError }) => decodingError)).to.eql([
        'no startPattern comes before this text',
        undefined,
      ]);
    }
    const { entries, skipped } = run(
      adapter({ extractor: { startPattern: '<', endPattern: '>' } }),
      'x\n<a>\n\ny\n<b>',
    );
    expect([messagesOf(entries), skipped]).to.eql([['<a', '<b'], 2]);
  });

  it('gives a record that is too long in flagged parts, and loses none of it', () => {
    const long = `<${'x'.repeat(999).concat('\n').repeat(2500)}y>`;
    const text = adapter({ extractor: { startPattern: '<', endPattern: '>', includeEndPattern: true } });
    const { entries } = run(text, `${long}\n<a>\n`, [2 ** 20 + 5000]);
    expect(entries.map(({ decodingError }) => decodingError !== undefined)).to.eql([true, true, true, false]);
    expect(
      entries
        .slice(0, 3)
        .map(({ raw }) => raw)
        .join('') === long,
    ).to.equal(true);
  });

  it('reads other charsets, and flags bytes that are not in the charset', () => {
    expect(
      messagesOf(run(adapter({ instance: { charset: 'UTF-16' } }), Buffer.from('\ufeffé\r\nb', 'utf16le')).entries),
    ).to.eql(['é', 'b']);
    const { entries } = run(adapter(), Buffer.from('a\ncafé\nb\n', 'latin1'));
    expect(entries.map(({ decodingError }) => /charset/.test(decodingError))).to.eql([false, true, false]);
  });

  it('flags the line on which its pattern never finishes', () => {
    const { entries } = run(adapter({ extractor: { startPattern: '^(a+)+:' } }), `a: one\n${'a'.repeat(60)}\na: two\n`);
    expect(entries.map(({ decodingError }) => decodingError)).to.eql([
      undefined,
      'the extractor failed: it took longer than 500 ms',
      undefined,
    ]);
  });

  it('finds the same records at the same positions wherever the log is cut', () => {
    const extractors = fc.record({
      startPattern: fc.constantFrom('', '^S', 'S', 'S|^$'),
      endPattern: fc.constantFrom('', 'E', '^E$', 'S', '\\n\\n'),
      containsLineBreaks: fc.boolean(),
      includeStartPattern: fc.boolean(),
      includeEndPattern: fc.boolean(),
    });
    const logs = fc.string({
      unit: fc.constantFrom('S', 'E', 'x', '😀', '\n', '\n', '\r\n'),
      maxLength: 25,
      size: 'max',
    });
    const property = fc.property(extractors, logs, fc.array(fc.nat(60), { maxLength: 6 }), (extractor, log, places) => {
      const cuts = places.map((place) => place % (Buffer.byteLength(log) + 1)).sort((a, b) => a - b);
      const [whole, pieces] = [[], cuts].map((at) => run(adapter({ extractor }), log, at));
      expect([messagesOf(pieces.entries), pieces.positions]).to.eql([messagesOf(whole.entries), whole.positions]);
      expect(whole.positions.every((position, row) => row === 0 || position > whole.positions[row - 1])).to.equal(true);
    });
    fc.assert(property, { seed: 6, numRuns: 150 });
  });
});
