import { expect } from 'chai';
import fc from 'fast-check';
import { escapeForJava, fromJava } from '#bundles/activemq/java-text.js';
import { SEEDED } from '../records/arbitraries.ts';

const texts = fc.string({ unit: fc.constantFrom('a', 'é', '€', '\ud7ff', '😀', '\u{10ffff}', '\ud83d', '\ude00') });

/** As Java's DataOutput writes it. */
function modifiedUtf8(text) {
  const bytesOf = (code) => [0xe0 | (code >> 12), 0x80 | ((code >> 6) & 63), 0x80 | (code & 63)];
  return Buffer.concat(text.split('').map((unit) => Buffer.from(unit < '\u0800' ? unit : bytesOf(unit.charCodeAt(0)))));
}

describe("Java's modified UTF-8", () => {
  it('is read as the text that Java meant', () => {
    const property = fc.property(texts, (text) => {
      expect(JSON.parse(String(fromJava(modifiedUtf8(`"${text}"`))))).to.equal(text);
    });
    fc.assert(property, SEEDED);
  });

  it('does not differ from UTF-8 in what we send', () => {
    const property = fc.property(texts, (text) => {
      const sent = escapeForJava(Buffer.from(JSON.stringify(text)));
      expect([JSON.parse(String(sent)), sent]).to.eql([text, modifiedUtf8(String(sent))]);
    });
    fc.assert(property, SEEDED);
  });
});
