import { expect } from 'chai';
import fc from 'fast-check';
import { makeHome } from '../support/home.ts';
import { editRecords } from 'keelson/records';
import { SEEDED, decode, formatNamed, read, refusal, startError, write } from './support.ts';

const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const defined = (text, settings = {}) => ({ 'ultra.file': makeHome({ 'f.ufdl': text }).path('f.ufdl'), ...settings });

/** Maps each of the named externals, both ways, to a generated type of its name in lower case. */
function automatic(externals, names = ['R'], coderOptions = '') {
  const maps = names.map(
    (name) => `in_map In${name} : external(${name}), target_internal(${name.toLowerCase()}) { automatic; };
      out_map Out${name} : internal(${name.toLowerCase()}), external(${name}) { automatic; };`,
  );
  return `${externals}\n${maps.join('\n')}
    decoder D : ${names.map((name) => `in_map(In${name})`).join(', ')}${coderOptions};
    encoder E : ${names.map((name) => `out_map(Out${name})`).join(', ')}${coderOptions};`;
}

async function bothWays(settings, bytes, records) {
  expect(await read('ultra', bytes, settings)).to.deep.equal(records);
  const written = await write('ultra', [records], settings);
  expect(written.rejected).to.deep.equal([]);
  expect(written.bytes.toString('hex')).to.equal(Buffer.from(bytes).toString('hex'));
}

const LINES = `
  external Header : identified_by(kind == "H") { ascii kind : terminated_by(","); ascii site : terminated_by(0xA); };
  external Line {
    ascii caller : terminated_by(',');
    ascii secs   : terminated_by(",");
    ascii start  : terminated_by(",");
    ascii spare  : int(base16), terminated_by('\\n');
  };
  internal Call { string aNumber; int secs; date start; string added : optional; };
  in_map Headers : external(Header), discard_output { };
  in_map Calls : external(Line), internal(Call) { i:aNumber and e:caller; automatic; };
  out_map Lines : internal(Call), external(Line) { e:caller and i:aNumber; automatic; };
  decoder D : in_map(Headers), in_map(Calls);
  encoder E : out_map(Lines);`;
const lines = (settings = {}) => defined(LINES, { 'date.format': 'yyyyMMddHHmmss', ...settings });
const CALL = { udrType: 'Call', aNumber: '070é', secs: 12, start: '2026-01-31T12:00:00.000Z' };
const LINE = '070é,12,20260131120000,\n';
const latin1 = (text) => Buffer.from(text, 'latin1');

const BINARY = automatic(
  `external Leg { byte kind; bcd(lsn_fd) number : static_size(3); };
  external R sequential : identified_by(tag == 0x10 || tag == 'A'), dynamic_size(length) {
    byte tag;
    short(little_endian) length : external_only;
    int delta : signed, static_size(3);
    long id;
    byte size : external_only, encode_value(field_size(name) + 1);
    ascii name : dynamic_size(size - 1), character_encoding("UTF-8");
    bytearray extra : static_size(2), present if((tag & 0x40) != 0);
    Leg first;
    byte count : external_only;
    list<Leg> legs : element_count(count);
    list<short> rest;
  };
  external T : static_size(4) { byte tag : external_only, encode_value(0xFF); bcd total : int(base10), static_size(2); };`,
  ['R', 'T'],
);

describe('Ultra records', () => {
  it('of terminated text map to a declared type', () => bothWays(lines(), latin1(LINE + LINE), [CALL, CALL]));

  it('of text may have a header that is discarded, CRLF, blank lines and no last line end', async () => {
    const input = latin1(`\xef\xbb\xbfH,north\n${LINE}\n${LINE.trim()}`.replaceAll('\n', '\r\n'));
    expect(await read('ultra', input, lines())).to.deep.equal([CALL, CALL]);
  });

  it('of a fixed size are padded and aligned', () =>
    bothWays(
      defined(
        automatic(`external R : static_size(21), terminated_by(0x0A) {
          ascii name : static_size(5);
          ascii code : static_size(4), align(right), padded_with("*");
          ascii amount : static_size(5), int(base10), padded_with("0");
          ebcdic city : static_size(4);
          ascii flags : static_size(2), int(base16);
        };`),
      ),
      latin1('Ann  **x1-0012\xd9\x96\x94\x40FF\nBo   ****00000\x40\x40\x40\x40  \n'),
      [
        { udrType: 'r', name: 'Ann', code: 'x1', amount: -12, city: 'Rom', flags: 255 },
        { udrType: 'r', name: 'Bo', code: '', amount: 0, city: '' },
      ],
    ));

  it('with a length prefix hold integers of both byte orders, BCD, bytes, nested records and lists', () =>
    bothWays(
      defined(BINARY),
      hex('41 2400 fffffe ffffffffffffffff 03 c3a9 abcd 01 2143f5 02 02ffffff 0321ffff 00010100  ff 0042 00'),
      [
        {
          udrType: 'r',
          tag: 0x41,
          delta: -2,
          id: 2n ** 64n - 1n,
          name: 'é',
          extra: hex('abcd'),
          first: { kind: 1, number: '12345' },
          legs: [
            { kind: 2, number: '' },
            { kind: 3, number: '12' },
          ],
          rest: [1, 256],
        },
        { udrType: 't', total: 42 },
      ],
    ));

  it('may end in a switched set of tagged entries', () =>
    bothWays(
      defined(`external R : dynamic_size(size) {
          byte size : external_only;
          float ratio;
          switched_set(type) {
            byte type; byte length : encode_value(case_size);
            case(1) { ascii user : dynamic_size(length - 2); };
            case(4) { int address; };
            case(5) { bytearray address6 : static_size(16); };
            case(9) { list<ascii> notes : dynamic_size(length - 2); };
          };
        };
        internal Base { ipaddress address : optional; ipaddress address6 : optional; };
        in_map I : external(R), internal(Base), target_internal(Login) { automatic { }; };
        out_map O : internal(Login), external(R) { automatic; };
        decoder D : in_map(I); encoder E : out_map(O);`),
      hex(`16 3fc00000 01044a6f 0406c0000201 090361 09046263  17 00000000 0512 20010db8${'00'.repeat(11)}01`),
      [
        { udrType: 'Login', ratio: 1.5, user: 'Jo', address: '192.0.2.1', notes: ['a', 'bc'] },
        { udrType: 'Login', ratio: 0, address6: '2001:db8::1' },
      ],
    ));

  it('may stand in blocks', () =>
    bothWays(
      defined(automatic('external R { short n; byte m; };', ['R'], ', block_size(7), terminated_by(0xFF)')),
      hex('000101 000202 ff 000303'),
      [1, 2, 3].map((n) => ({ udrType: 'r', n, m: n })),
    ));

  const leg = fc.record({ kind: fc.nat(255), number: fc.stringMatching(/^\d{0,6}$/) });
  const record = fc.record(
    {
      udrType: fc.constant('r'),
      tag: fc.constant(0x10),
      delta: fc.integer({ min: -(2 ** 23), max: 2 ** 23 - 1 }),
      id: fc.oneof(fc.maxSafeNat(), fc.bigInt(2n ** 53n, 2n ** 64n - 1n)),
      name: fc.string({ unit: 'binary', maxLength: 40 }),
      first: leg,
      legs: fc.array(leg),
      rest: fc.array(fc.nat(65_535)),
    },
    { noNullPrototype: true },
  );

  it('come back as they were written, cut anywhere', () => {
    const settings = defined(BINARY);
    const property = async (records, size) => {
      const { bytes } = await write('ultra', [records], settings);
      expect((await decode('ultra', bytes, settings, { sizes: [size] })).records).to.deep.equal(records);
    };
    return fc.assert(fc.asyncProperty(fc.array(record), fc.integer({ min: 1, max: 99 }), property), {
      ...SEEDED,
      numRuns: 150,
    });
  });

  it('that are damaged give the same records and error however they are cut', () => {
    const settings = defined(BINARY);
    const property = async (records, place, byte, size) => {
      const { bytes } = await write('ultra', [records], settings);
      bytes[place % bytes.length] = byte;
      const [whole, inParts] = [
        await decode('ultra', bytes, settings),
        await decode('ultra', bytes, settings, { sizes: [size] }),
      ];
      expect([inParts.records, inParts.error?.message]).to.deep.equal([whole.records, whole.error?.message]);
    };
    const records = fc.array(record, { minLength: 1, maxLength: 3 });
    return fc.assert(
      fc.asyncProperty(records, fc.nat(), fc.nat(255), fc.integer({ min: 1, max: 9 }), property),
      SEEDED,
    );
  });
});

describe('a bad Ultra record', () => {
  const corrupt = latin1(LINE + LINE.replace('12', 'xx') + LINE);
  const corruptButUnused = latin1(LINE.replace(',\n', ',zz\n'));

  it('with a corrupt field fails where that field is read, and nowhere else', async () => {
    const [lazy] = (await formatNamed('ultra').decoder(lines(), { lazy: true })).decode(corrupt);
    expect(lazy.with('secs', undefined).record(1)).to.have.keys(Object.keys(CALL).filter((key) => key !== 'secs'));
    expect(lazy.select([0, 2]).records()).to.deep.equal([CALL, CALL]);
    expect(() => lazy.slice(1).record(0)).to.throw('record 2, at byte 24: in Line, secs has a value');
    const mended = editRecords(lazy, (call, row) => {
      if (row === 1) call.secs = CALL.secs;
    });
    expect(mended.records()).to.deep.equal([CALL, CALL, CALL]);
  });

  it('with a corrupt field is stepped over when asked to', async () => {
    const { records, batches } = await decode('ultra', corrupt, lines(), { keepBad: 'all' });
    const message = 'record 2, at byte 24: in Line, secs has a value which is not a number';
    expect(records).to.deep.equal([CALL, { raw: corrupt.subarray(24, 48), decodingError: message }, CALL]);
    expect(batches[0].faults).to.deep.equal([{ row: 1, message }]);
    expect(await read('ultra', corruptButUnused, lines())).to.deep.equal([CALL]);
  });

  it('is a decoding error with Full Decode, even if no map uses the field', async () => {
    const settings = lines({ 'ultra.full.decode': true });
    const { records, error } = await decode('ultra', corrupt, settings, { lazy: true });
    expect([records, error.offset]).to.deep.equal([[CALL], 24]);
    expect(await refusal('ultra', corruptButUnused, settings)).to.contain('spare is not a whole number in base 16');
  });

  it('is named if the lines end in CR alone, and a line of blanks is none', async () => {
    expect(await refusal('ultra', latin1((LINE + LINE).replaceAll('\n', '\r')), lines())).to.contain('CR alone');
    expect(await read('ultra', latin1(`${LINE}  \n${LINE}`), lines())).to.deep.equal([CALL, CALL]);
  });

  it('that lacks a field does not swallow the next line', async () => {
    const input = latin1(`070,12\n${LINE}`);
    expect((await decode('ultra', input, lines(), { lazy: true })).error.message).to.contain(
      'the terminator 0x2C of secs is missing',
    );
    expect((await read('ultra', input, lines(), { keepBad: 'all' }))[1]).to.deep.equal(CALL);
  });

  it('is named where it is cut off, unknown, or of a wrong size', async () => {
    const only = defined(BINARY.replace(', in_map(InT)', ''));
    expect(await refusal('ultra', hex('10 2400 00'), only)).to.equal(
      'record 1, at byte 0: in R, it needs more than the 4 bytes that are left',
    );
    expect(await refusal('ultra', hex('10 0000'), only)).to.contain('its size is given as less');
    expect(await refusal('ultra', hex('77'), only)).to.contain('identified as none of R');
    expect(await refusal('ultra', hex('ff 0a42 00'), defined(BINARY))).to.contain('total is not BCD');
  });

  it('is rejected by the encoder rather than cut or guessed at', async () => {
    const settings = defined(
      automatic('external R { ascii a : static_size(2); byte n; ascii z : terminated_by(";"); };'),
    );
    const good = { a: 'ok', n: 1, z: '' };
    const bad = [
      { a: 'long' },
      { n: 256 },
      { n: 1.5 },
      { n: undefined },
      { z: 'a;b' },
      { z: '漢' },
      { udrType: 'Other' },
    ];
    const { text, rejected } = await write(
      'ultra',
      [[...bad.map((change) => ({ ...good, ...change })), good]],
      settings,
    );
    expect(text).to.equal('ok\x01;');
    expect(rejected.map(([, message]) => message)).to.deep.equal([
      'a takes 4 bytes, and has room for 2',
      'n has a value which is out of range for 1 unsigned bytes',
      'n has a value which is not a whole number',
      'the field n is missing',
      'z holds its own terminator, 0x3B',
      'z has a value which needs a character_encoding such as "UTF-8"',
      "the encoder E has no out_map for the record's udrType",
    ]);
  });
});

describe('Ultra definitions', () => {
  for (const [text, message] of [
    ['// BER\r\n/* two\r\nlines */ asn_block { X ::= [1] "', ':3: ASN.1 (asn_block) is not implemented'],
    ['import Default.Types;', ':1: import is not implemented'],
    ['external R {\n bit_block : static_size(1) { }; };', ':2: bit_block is not implemented'],
    ['external R { int a : static_sise(1); };', ':1: the option static_sise is unknown here'],
    ['external R {\n int a\n int b; };', ':3: expected ;, but found "int"'],
    ['external R { ascii a; byte b; };', 'a needs static_size, dynamic_size or terminated_by'],
    ['external R { ascii a : dynamic_size(b); byte b; };', 'b is needed here before it has been read'],
    ['external R { Leg a; };', 'Leg is neither a type nor an external'],
    ['external R { byte a; R b; };', 'R contains itself'],
    [`external R : identified_by(${'('.repeat(9999)}`, 'more than 500 terms'],
    ['decoder D { decoder A *; };', 'a constructed decoder is not implemented'],
    [automatic('external R { byte a; }; external T { byte a; };', ['R', 'T']), 'R needs identified_by'],
    [LINES.replace('e:caller;', 'e:callee;'), ':11: Line has no field callee'],
    [LINES.replace('int secs', 'list<int> secs'), 'the external field secs does not fit'],
    [`${LINES} decoder F : in_map(Calls);`, 'has several decoders; set ultra.decoder to one of D, F'],
  ]) {
    it(`are refused with ${message}`, async () => expect(await startError('ultra', defined(text))).to.contain(message));
  }

  it('are read or refused with a line, whatever is missing from them', () => {
    const home = makeHome();
    const property = async (start, length) => {
      home.write('f.ufdl', BINARY.slice(0, start) + BINARY.slice(start + length));
      await decode('ultra', hex('10 1a00'.padEnd(61, '0')), { 'ultra.file': home.path('f.ufdl') }).catch((error) =>
        expect(error.message).to.match(/f\.ufdl(:\d+: | has no)/),
      );
    };
    return fc.assert(fc.asyncProperty(fc.nat(BINARY.length), fc.nat(12), property), SEEDED);
  });
});
