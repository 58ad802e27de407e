// Every decoder gives the same records, places and errors, however its input is cut into reads.
import { expect } from 'chai';
import fc from 'fast-check';
import { decodeFields } from 'keelson/records';
import { ULTRA, ULTRA_RECORDS } from '../fuzz/ultra-samples.ts';
import { FORMATS } from '../support/formats.ts';
import { makeHome } from '../support/home.ts';
import { decodeStream } from '../syslog/codec.ts';
import { SEEDED, cut, decode, write } from './support.ts';

const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 300 })), { minLength: 1 });
const some = (record) => fc.record(record, { requiredKeys: [] });
const oneOf = (...values) => fc.constantFrom(...values);
const joined = (part, maxLength) => fc.array(part, { maxLength, size: 'max' }).map((parts) => parts.join(''));
const LONG = 'x'.repeat(700);

/** Mostly whole, and otherwise with a few bytes replaced or its end cut off. */
function damaged(bytes, insertions) {
  const edit = fc.tuple(fc.nat(), oneOf(0, 0, 1, 3, 1e6), oneOf('', ...insertions));
  const apply = (whole, [place, removed, inserted]) => {
    const at = place % (whole.length + 1);
    return Buffer.concat([whole.subarray(0, at), Buffer.from(inserted, 'latin1'), whole.subarray(at + removed)]);
  };
  return fc.tuple(bytes, fc.array(edit, { maxLength: 2 })).map(([whole, edits]) => edits.reduce(apply, whole));
}

function inCharset(settings, text, insertions) {
  return fc.tuple(settings, oneOf('utf8', 'utf8', 'utf8', 'latin1', 'utf16le')).chain(([given, charset]) => {
    const bytes = text(given).map((whole) => Buffer.from(whole, charset));
    return fc.tuple(fc.constant({ ...given, charset }), damaged(bytes, insertions));
  });
}

const limit = { 'record.max': fc.constant('1k') };

const csvSettings = some({
  ...limit,
  'csv.delimiter': oneOf(',', 'tab', 'space', '<>'),
  'csv.quote': oneOf('"', '"', "''"),
  'csv.line.break': oneOf('lf', 'lf', '~~'),
  'csv.header': fc.boolean(),
  'csv.skip': fc.nat(1),
  'csv.short.rows': fc.boolean(),
  'csv.totals': oneOf('skip'),
  'csv.units': oneOf('skip'),
  'csv.fields': oneOf(['id'], ['id', 'size:int?']),
});

function csvText(settings) {
  const given = { tab: '\t', space: ' ' }[settings['csv.delimiter']] ?? settings['csv.delimiter'];
  const ends = settings['csv.line.break'] === '~~' ? oneOf('~~') : oneOf('\n', '\r\n', '\r');
  return fc.tuple(given ? oneOf(given) : oneOf(',', ';', '\t'), ends).chain(([delimiter, end]) => {
    const header = `id${delimiter}size${end}`;
    const odd = oneOf('Total', '"a""b"', `"a${end}b"`, '"a', 'b"', '1,5', '', ' é ', LONG, 'cm');
    const cell = fc.oneof({ arbitrary: oneOf('1', '2', '3', 'a'), weight: 4 }, odd);
    const row = fc.tuple(cell, cell).map((cells) => cells.join(delimiter) + end);
    const directive = `#Fields: size${delimiter}id${end}`;
    const other = oneOf(end, header, `\ufeff${header}`, directive, `#Fields: b c${end}`, `# a, b${end}`, `Title${end}`);
    const top = oneOf(
      '',
      '',
      '\ufeff',
      `sep=${delimiter}${end}`,
      `Sales in May${end}${end}`,
      `# a, b${end}`,
      directive,
    );
    return fc
      .tuple(top, oneOf(header), joined(fc.oneof({ arbitrary: row, weight: 8 }, other), 50))
      .map((parts) => parts.join('').replaceAll('"', settings['csv.quote'] ?? '"'));
  });
}

const jsonSettings = some({ ...limit, 'json.fields': oneOf(['id:int'], ['id:decimal?']) });
const jsonRecord = oneOf(
  '{"id":1}',
  '{"id":-1.50e3,"a":[true,{"b":null}]}',
  '{ "id": "é\\u00e9\\n",\r\n "customInfo": {"n": 0.1234567890123456789} }',
  '{"id":1e400,"n":[12345678901234567890]}',
  `{"id":2,"a":"${LONG}"}`,
  `{"id":3,"a":"${LONG}${LONG}"}`,
);
const jsonText = () =>
  fc
    .tuple(fc.array(jsonRecord, { maxLength: 8 }), oneOf('\n', '\r\n', '\r', '', ' ', ',\n'), oneOf('', '\ufeff'))
    .map(([records, gap, mark]) => mark + (gap === ',\n' ? `[ ${records.join(gap)}]` : records.join(gap) + gap));

const LINES = `
  external Line { ascii name : terminated_by(":"); ascii secs : int(base10), terminated_by(0xA); };
  external Text : terminated_by(0xA) { ascii name : terminated_by(":"); ascii secs : int(base10), static_size(1); };
  external Fixed { ascii name : static_size(3); };
  in_map Lines : external(Line), target_internal(A) { automatic; };
  in_map Texts : external(Text), target_internal(B) { automatic; };
  in_map Blocks : external(Fixed), target_internal(C) { automatic; };
  decoder Lines : in_map(Lines);
  decoder Texts : in_map(Texts);
  decoder Blocks : in_map(Blocks), block_size(8), terminated_by(0x00);`;
const TEXT_DAMAGE = ['\n', '\r', '\r\n', '"', ' ', '\t', '\xff', '\0', '\xef\xbb\xbf', '\xc3', LONG + LONG];
const BYTE_DAMAGE = ['\0', '\x01', '\xff', 'A'];

function pairLines(...records) {
  const line = fc.tuple(oneOf(...records, '', ' ', records[0] + LONG + LONG), oneOf('\n', '\r\n', '\r'));
  const text = () =>
    joined(
      line.map((parts) => parts.join('')),
      8,
    );
  return inCharset(some(limit), text, [...TEXT_DAMAGE, '=', '|', '\\']);
}

/** For each format, its settings and an input. */
const INPUTS = {
  csv: () => inCharset(csvSettings, csvText, [...TEXT_DAMAGE, ',', '#']),
  json: () => inCharset(jsonSettings, jsonText, [...TEXT_DAMAGE, '{', '}', '[', ']', ',', '\\']),
  kv: () => pairLines('a=1 b=é', 'up: a="x \\" y" SYN a=', '\ufeffb=2'),
  cef: () => pairLines('CEF:0|a|b|1|2|n|5|rt=1700000000000 msg=é \\= b', 'gw CEF:1|a\\||b|1|2|n|Low|'),
  leef: () => pairLines('LEEF:1.0|a|b|1|2|sev=5\tmsg=é', 'gw LEEF:2.0|a|b|1|2|xa6|a=1¦b=2'),
  async tagged() {
    const batches = [[{ udrType: 'A', n: 2n ** 60n }, { udrType: 'A' }], [{ udrType: 'B', text: LONG }]];
    const files = [await write('tagged', batches), await write('tagged', batches, { 'tagged.compress': true })];
    const bytes = fc
      .array(oneOf(...files.map((file) => file.bytes)), { maxLength: 3 })
      .map((all) => Buffer.concat(all));
    return fc.tuple(some({ ...limit, 'tagged.types': oneOf(['A']) }), damaged(bytes, BYTE_DAMAGE));
  },
  ultra() {
    const home = makeHome({ 'binary.ufdl': ULTRA, 'lines.ufdl': LINES });
    const using = (file, decoder) =>
      some({ ...limit, 'ultra.full.decode': fc.boolean() }).map((settings) => ({
        ...settings,
        'ultra.file': home.path(file),
        'ultra.decoder': decoder,
      }));
    const textOf = (...parts) => joined(oneOf(...parts), 8).map((text) => Buffer.from(text));
    const lines = damaged(textOf('a:1\n', 'b:2\r\n', 'c:x\n', '\n', '  \n', '\ufeff', `${LONG}:3\n`), TEXT_DAMAGE);
    return fc.oneof(
      fc.tuple(using('binary.ufdl', 'D'), damaged(oneOf(ULTRA_RECORDS), BYTE_DAMAGE)),
      fc.tuple(using('lines.ufdl', 'Lines'), lines),
      fc.tuple(using('lines.ufdl', 'Texts'), lines),
      fc.tuple(using('lines.ufdl', 'Blocks'), damaged(textOf('abcdef\0\0', 'abc\0\0\0\0\0'), BYTE_DAMAGE)),
    );
  },
};

async function outcomeOf(format, bytes, settings, options) {
  const [doubts, skipped] = [[], []];
  const listeners = { warn: (doubt) => doubts.push(doubt), onSkip: (setting) => skipped.push(setting) };
  const { batches, error } = await decode(format, bytes, settings, { ...options, ...listeners });
  const rows = batches.flatMap((batch) => {
    const { batch: decoded, corrupt } = decodeFields(batch);
    return [...batch.offsets()].map((offset, row) => ({
      place: [offset, batch.line(row)],
      record: corrupt.get(row)?.message ?? decoded.record(row),
    }));
  });
  return { rows, doubts, skipped, error: error && [error.message, error.offset, error.records] };
}

describe('however its input is cut into reads', () => {
  const options = some({ keepBad: oneOf('all'), keepRaw: fc.boolean(), lazy: fc.boolean() });

  for (const { name } of FORMATS.filter((format) => format.decoder)) {
    it(`${name} gives the same records and errors`, async () => {
      const property = fc.asyncProperty(
        await INPUTS[name](),
        options,
        sizes,
        async ([settings, bytes], given, sizes) => {
          const whole = await outcomeOf(name, bytes, settings, given);
          expect(await outcomeOf(name, bytes, settings, { ...given, sizes })).to.deep.equal(whole);
        },
      );
      await fc.assert(property, SEEDED);
    });
  }

  it('syslog gives the same records', () => {
    const line = '<38>Mar  4 09:26:53 gw sshd[9]: é';
    const frames = oneOf(
      `${line}\n`,
      `${line}\r\n`,
      `${line}\0`,
      `${line.length + 1} ${line}`,
      '12 x\n',
      `${line}${LONG}\n`,
    );
    const bytes = damaged(
      joined(frames, 8).map((text) => Buffer.from(text)),
      [...TEXT_DAMAGE, '7', '<'],
    );
    const property = fc.property(bytes, oneOf('auto', 'octet'), sizes, (input, framing, sizes) => {
      const outcome = (chunks) => decodeStream(chunks, { framing, maxBytes: 512 });
      expect(outcome(cut(input, sizes))).to.deep.equal(outcome(cut(input, [Infinity])));
    });
    fc.assert(property, SEEDED);
  });
});
