import { expect } from 'chai';
import iconv from 'iconv-lite';
import { Charset } from 'keelson/codec';

describe('Charset', () => {
  const damaged = [
    ['utf-8', 'c3a9e921', String.raw`é\xE9!`],
    ['windows-1253', 'e1d221', String.raw`α\xD2!`],
    ['shift_jis', '93fa9321967b', String.raw`日\x93!本`],
    ['utf-16le', '3dd800de3dd8210041', String.raw`😀\x3D\xD8!\x41`],
  ];
  for (const [name, hex, text] of damaged) {
    it(`spells out only the bytes that are not ${name}`, () => {
      const { utf8, isValid } = new Charset(name).read(Buffer.from(hex, 'hex'));
      expect([utf8.toString(), isValid]).to.eql([text, false]);
    });
  }

  it('takes a U+FFFD that was written as such for text', () => {
    for (const name of ['utf-8', 'utf-16be', 'gb18030'])
      expect(new Charset(name).read(iconv.encode('a\ufffd', name)).isValid).to.equal(true);
  });

  it('knows UTF-16 without a mark, in both orders and several alphabets', () => {
    for (const order of ['utf-16le', 'utf-16be']) {
      for (const text of ['ok', '\r\n', 'Привет', 'été']) {
        const bytes = iconv.encode(text, order);
        for (const name of ['utf-8', 'windows-1252'])
          expect(new Charset(name).objectionTo(bytes)).to.contain(`set charset = ${order}`);
        expect(new Charset(order).objectionTo(bytes)).to.equal(undefined);
      }
    }
    expect(new Charset().objectionTo(Buffer.from('\0\0\0\0a\n'))).to.equal(undefined);
  });
});
