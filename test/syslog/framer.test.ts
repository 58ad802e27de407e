import { expect } from 'chai';
import fc from 'fast-check';
import { Framer } from '#bundles/syslog/input/framer.js';
import { HoldingRoom } from 'keelson/net';
import { BlockGatherer } from '#bundles/syslog/input/message-block.js';
import { SEEDED, cutAt, cuts, decodeStream, textOf } from './codec.ts';

const counted = (text) => `${Buffer.byteLength(text)} ${text}`;
const rawOf = (chunks, options = {}) => decodeStream(chunks, { keepRaw: true, ...options }).map(({ raw }) => raw);

describe('syslog framing', () => {
  const line = textOf('12 <>aé李😀').map((text) => `<13>${text}`);
  const anyText = textOf('12 <>aé😀\n\r\0').map((text) => `<13>${text}.`);
  const FRAMINGS = {
    newline: fc.tuple(line, fc.constantFrom('\n', '\r\n', '\n\n')).map(([text, end]) => [text, text + end]),
    octet: anyText.map((text) => [text, counted(text)]),
    auto: fc.oneof(
      fc.tuple(line, fc.constantFrom('\n', '\r\n', '\0', '\n\0')).map(([text, end]) => [text, text + end]),
      fc.tuple(anyText, fc.constantFrom('', '\n')).map(([text, end]) => [text, counted(text) + end]),
      anyText.map((text) => [text, counted(`${text}\n`)]),
      fc.constantFrom('404 <html>', '12 monkeys', '7', '3 <', '1234567890 <1>').map((text) => [text, `${text}\n`]),
    ),
  };

  for (const [framing, message] of Object.entries(FRAMINGS)) {
    it(`gives the same messages wherever a stream in ${framing} is cut`, () => {
      const holds = (messages, places) => {
        const bytes = Buffer.from(messages.map(([, wire]) => wire).join(''));
        expect(rawOf(cutAt(bytes, places), { framing })).to.deep.equal(messages.map(([text]) => text));
      };
      fc.assert(fc.property(fc.array(message), cuts, holds), SEEDED);
    });
  }

  it('gives the same records wherever any bytes are cut, with messages over the limit', () => {
    const piece = fc.constantFrom('1', '12 <1>', ' ', '<', '\n', '\r', '\0', 'abc', '\xc3\xa9', '\xe6\x9d\x8e', '\xff');
    const holds = (pieces, places, framing) => {
      const bytes = Buffer.from(pieces.join(''), 'latin1');
      const options = { framing, maxBytes: 8, keepRaw: true };
      expect(decodeStream(cutAt(bytes, places), options)).to.deep.equal(decodeStream([bytes], options));
    };
    const framing = fc.constantFrom('auto', 'newline', 'octet');
    fc.assert(fc.property(fc.array(piece, { maxLength: 60, size: 'max' }), cuts, framing, holds), SEEDED);
  });

  it('takes thousands of lines in one go, among them empty, long and counted ones', () => {
    const odd = ['', '\r', '1 line', 'x'.repeat(30), 'crlf\r'];
    const lines = Array.from({ length: 30_000 }, (_, n) => (n % 701 === 0 ? odd[(n / 701) % 5] : `<1>line ${n}`));
    const expected = lines.map((line) => line.replace('\r', '').slice(0, 20)).filter(Boolean);
    const wire = `${lines.join('\n')}\n${counted('<1>a\nb')}`;
    expect(rawOf([wire], { maxBytes: 20 })).to.deep.equal([...expected, '<1>a\nb']);
  });

  it('counts bytes before any text once the framing is pinned', () => {
    expect(rawOf(['2 {}3 a\nbplain\n'], { framing: 'octet' })).to.deep.equal(['{}', 'a\nb', 'plain']);
    expect(rawOf(['5 <1>a\0b\n'], { framing: 'newline' })).to.deep.equal(['5 <1>a\0b']);
  });

  it('cuts a long message between characters, flags it, and goes on', () => {
    const records = decodeStream([`<1>1234567\r\n<1>123456é\n${counted('<1>12345678901234567890')}<1>next\n`], {
      maxBytes: 10,
    });
    expect(records.map(({ logMessage, customInfo }) => [logMessage, customInfo['syslog.truncated']])).to.deep.equal([
      ['1234567', undefined],
      ['123456', true],
      ['1234567', true],
      ['next', undefined],
    ]);
  });

  it('keeps what has come of a last message', () => {
    expect(rawOf(['a\n12'])).to.deep.equal(['a', '12']);
    expect(decodeStream(['50 <1>half'])[0]).to.nested.include({
      logMessage: 'half',
      'customInfo.syslog\\.truncated': true,
    });
  });

  it('shares a bounded room among connections, and gives it back', () => {
    const room = Object.assign(new HoldingRoom(), { free: 100_000 });
    const messages = new BlockGatherer('auto', 2 ** 20);
    const framers = [new Framer('a', room), new Framer('b', room)];
    for (const framer of framers) framer.feed(Buffer.alloc(90_000, 'x'), messages);
    for (const framer of framers) framer.end(messages);
    expect(messages.take()).to.deep.include({ length: 2, truncated: [1] });
    expect(room.free).to.equal(100_000);
  });
});
