import { expect } from 'chai';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { Batch, toJson } from 'keelson';
import { SEEDED, decode, write } from './support.ts';

const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 400 })), { minLength: 1 });
const textOf = (units, maxLength = 8) => fc.string({ unit: fc.constantFrom(...units), maxLength, size: 'max' });
const check = (...args) => fc.assert(fc.asyncProperty(...args), SEEDED);

describe('JSON, against JSON.parse', () => {
  const text = textOf([
    'a',
    'b',
    ' ',
    '"',
    '\\',
    '/',
    '\n',
    '\0',
    'é',
    '€',
    '😀',
    '\ud800',
    '\udc00',
    '}',
    'long text',
  ]);
  const name = fc.oneof(fc.constantFrom('a', 'b', '', 'abc', 'abcdefg', 'logSource', 'customInfo', '__proto__'), text);
  const blank = fc.constantFrom('', '', '', ' ', '\r\n', '\t');
  const escapedFully = (value) =>
    `"${value.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)}"`;
  const spelled = (strings) =>
    fc.oneof({ arbitrary: strings.map((value) => JSON.stringify(value)), weight: 5 }, strings.map(escapedFully));
  const number = fc.oneof(
    fc.maxSafeInteger().map(String),
    fc.double({ min: -1e15, max: 1e15, noNaN: true }).map(String),
    fc.stringMatching(/^-?(0|[1-9]\d{0,8})(\.\d{1,12})?([eE][+-]?\d{1,2})?$/),
  );
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      spelled(text),
      spelled(text),
      number,
      fc.constantFrom('true', 'false', 'null'),
      tie('list'),
      tie('object'),
    ),
    list: fc
      .tuple(fc.array(tie('value'), { maxLength: 3 }), blank)
      .map(([items, gap]) => `[${gap}${items.join(`${gap},${gap}`)}]`),
    object: fc
      .tuple(fc.array(fc.tuple(spelled(name), tie('value')), { maxLength: 6 }), blank)
      .map(
        ([members, gap]) =>
          `{${gap}${members.map((member) => member.join(`${gap}:${gap}`)).join(`${gap},${gap}`)}${gap}}`,
      ),
  }));
  const documents = fc.array(object, { maxLength: 8 });
  /** A column of one value may not tell 0 from -0, and JSON does not either. */
  const comparable = (records) => JSON.parse(toJson(Batch.from(records).records()));
  const oracle = (texts) => comparable(texts.map((each) => JSON.parse(each)));

  it('reads lines, arrays and concatenated documents, cut anywhere', () =>
    check(documents, fc.constantFrom('\n', '\r\n', '', 'array'), sizes, async (texts, layout, sizes) => {
      const input = layout === 'array' ? `[${texts.join(' ,\n')}]\n` : texts.join(layout);
      const { records, error, batches } = await decode('json', input, {}, { sizes, keepRaw: true });
      expect(error).to.equal(undefined);
      expect(records.map(({ raw }) => raw)).to.deep.equal(texts);
      expect(comparable(batches.flatMap((batch) => batch.with('raw', undefined).records()))).to.deep.equal(
        oracle(texts),
      );
    }));

  it('accepts a damaged array exactly when JSON.parse does, and names the same place however it is cut', () => {
    const damage = fc.tuple(
      fc.nat(),
      fc.nat(2),
      textOf(['{', '}', '[', ']', ',', ':', '"', '\\', '0', '-', '.', 't', '\n', '\r'], 2),
    );
    return check(documents, damage, sizes, async (texts, [place, removed, inserted], sizes) => {
      const good = [...texts.join(',')];
      good.splice(place % (good.length + 1), removed, inserted);
      const input = `[${good.join('')}]`;
      const [whole, inParts] = [await decode('json', input), await decode('json', input, {}, { sizes })];
      expect(JSON.stringify(inParts.error)).to.equal(JSON.stringify(whole.error));
      expect(comparable(inParts.records)).to.deep.equal(comparable(whole.records));
      let parsed;
      try {
        parsed = JSON.parse(input);
      } catch {
        // Several documents in a row are no JSON, but a stream of it.
        if (!/]\s*[[{]/.test(input)) expect(whole.error).not.to.equal(undefined);
        return;
      }
      fc.pre(!/\d{16}|e\+?\d{3}/i.test(input));
      if (parsed.every((item) => item && typeof item === 'object' && !Array.isArray(item))) {
        expect(whole.error).to.equal(undefined);
        expect(comparable(whole.records)).to.deep.equal(comparable(parsed));
      } else expect(whole.error).not.to.equal(undefined);
    });
  });

  it('loses no text when it steps over bad lines', () =>
    check(
      fc.array(fc.oneof(object, textOf(['{', '"a"', ':', '1', '}', ' ', 'x', '\r']))),
      sizes,
      async (lines, sizes) => {
        const input = lines.join('\n');
        const { records, error } = await decode('json', input, {}, { sizes, keepRaw: true, keepBad: 'all' });
        expect(error).to.equal(undefined);
        expect(
          records
            .map(({ raw }) => raw as string)
            .join('')
            .replace(/[\s[\],]/g, ''),
        ).to.equal(input.replace(/[\s[\],]/g, ''));
      },
    ));
});

describe('CSV, against csv-parse', () => {
  const dialect = fc.record({
    delimiter: fc.constantFrom(',', ';', '\t', '||', '<=>', '§', ' '),
    quote: fc.constantFrom('"', "'", '«'),
    lineBreak: fc.constantFrom('\n', '\r\n', '\r', '~~', '¶'),
  });
  const cell = textOf(
    [
      'x',
      'y',
      '1',
      'some words',
      ' ',
      ',',
      ';',
      '\t',
      '|',
      '<',
      '=',
      '§',
      '"',
      "'",
      '«',
      '$$',
      '\n',
      '\r',
      '~',
      '¶',
      'é',
      '¢',
      '😀',
    ],
    4,
  );
  const table = fc
    .integer({ min: 1, max: 5 })
    .chain((width) =>
      fc.array(fc.array(cell, { minLength: width, maxLength: width }), { minLength: 1, maxLength: 40 }),
    );
  const settingsOf = ({ delimiter, quote, lineBreak }) => ({
    'csv.delimiter': delimiter,
    'csv.quote': quote,
    'csv.line.break': lineBreak,
    'csv.formula.guard': false,
  });
  /** Between tabs, quotes do not join lines that could each be a row. */
  const isClear = (rows, delimiter) =>
    delimiter !== '\t' || rows.every((row) => !row.join('').includes('\t') || !/[\r\n¶]|~~/.test(row.join()));
  const oracle = (input, { delimiter, quote, lineBreak }) =>
    parse(input, { delimiter, quote, escape: quote, record_delimiter: lineBreak, columns: true });

  it('reads every dialect, cut anywhere', () =>
    check(dialect, table, fc.boolean(), fc.boolean(), sizes, async (dialect, rows, quotesAll, endsLine, sizes) => {
      const { delimiter, quote, lineBreak } = dialect;
      fc.pre(isClear(rows, delimiter));
      const marks = [delimiter[0], quote[0], lineBreak[0], '\r', '\n'];
      const needsQuotes = (text, index) =>
        quotesAll || marks.some((mark) => text.includes(mark)) || (index === 0 && text.trim() === '');
      const written = (text, index) =>
        needsQuotes(text, index) ? quote + text.split(quote).join(quote + quote) + quote : text;
      const lines = [rows[0].map((_, index) => `c${index}`), ...rows].map((row) => row.map(written).join(delimiter));
      const input = lines.join(lineBreak) + (endsLine ? lineBreak : '');
      const { records, error } = await decode('csv', input, { ...settingsOf(dialect), 'csv.skip': 0 }, { sizes });
      expect(error).to.equal(undefined);
      expect(records).to.deep.equal(oracle(input, dialect));
    }));

  it('finds the dialect of a well-formed table by itself, or refuses it', () =>
    check(
      fc.constantFrom(',', ';', '\t', '|'),
      fc.constantFrom('\n', '\r\n', '\r'),
      table,
      sizes,
      async (delimiter, lineBreak, rows, sizes) => {
        fc.pre(isClear(rows, delimiter));
        // One column whose values hold another delimiter is a table with a title as well.
        fc.pre(rows[0].length > 1 && rows.every((row) => row.some((text) => text.trim() !== '')));
        const written = (text) =>
          /["\r\n]/.test(text) || text.includes(delimiter) ? `"${text.replaceAll('"', '""')}"` : text;
        const input = [rows[0].map((_, index) => `c ${index}`), ...rows]
          .map((row) => row.map(written).join(delimiter))
          .join(lineBreak);
        const { records, error } = await decode('csv', input, {}, { sizes });
        if (error) expect([records.length, error.reason]).to.deep.equal([0, /.*set csv\..*/.exec(error.reason)?.[0]]);
        else expect(records).to.deep.equal(oracle(input, { delimiter, quote: '"', lineBreak }));
      },
    ));

  it('ends with records or a decoding error, whatever the bytes', () => {
    const junk = textOf(
      ['a', 'b', '1', ',', ';', '"', '\n', '\r', ' ', '#', '\xff', '\0', 'sep=', 'Total', '\xef\xbb\xbf'],
      60,
    );
    const settings = fc.record(
      { 'csv.header': fc.boolean(), 'csv.skip': fc.nat(2), 'csv.fields': fc.constant(['a:int', 'b:date?']) },
      { requiredKeys: [] },
    );
    return check(junk, settings, fc.constantFrom(undefined, 'all'), sizes, async (text, settings, keepBad, sizes) => {
      const { records, error, decoder } = await decode('csv', Buffer.from(text, 'latin1'), settings, {
        sizes,
        keepBad,
        keepRaw: true,
      });
      expect((error ?? decoder.position).records).to.equal(records.length);
      expect(toJson(records.map((record) => ({ ...record, decodingError: null })))).not.to.contain('\ufffd');
    });
  });

  it('counts every line, and vouches only for text that JSON need not escape', () => {
    const field = fc.oneof(
      { arbitrary: textOf(['x', 'some words', ' '], 4), weight: 20 },
      textOf(['x', '\\', '\t', 'a"', '\x01'], 2),
      textOf(['x', ',', '""', '\n', '\r', '\r\n'], 3).map((text) => `"${text}"`),
    );
    const row = fc
      .tuple(field, field, fc.constantFrom('\n', '\r\n', '\r', '\n\n'))
      .map(([a, b, end]) => `r,${a},${b}${end}`);
    return check(fc.array(row, { maxLength: 30 }), sizes, async (rows, sizes) => {
      const input = `a,b,c\n${rows.join('')}`;
      const settings = {
        ...settingsOf({ delimiter: ',', quote: '"', lineBreak: '\n' }),
        'csv.skip': 0,
        'csv.header': true,
      };
      const { batches, records, error } = await decode('csv', input, settings, { sizes });
      expect(error).to.equal(undefined);
      for (const { next } of batches)
        expect(next.line).to.equal(input.slice(0, next.offset).split(/\r\n|\r|\n/).length);
      expect((await write('json', batches)).text).to.equal(records.map((record) => `${toJson(record)}\n`).join(''));
    });
  });

  it('writes what csv-parse reads back', () =>
    check(dialect, table, async (dialect, rows) => {
      const records = rows.map((row) => Object.fromEntries(row.map((text, index) => [`c${index}`, text])));
      const [spans] = (await decode('json', JSON.stringify(records))).batches;
      for (const batch of [records, spans]) {
        const { text } = await write('csv', [batch], settingsOf(dialect));
        expect(oracle(text, dialect)).to.deep.equal(records);
      }
    }));

  it('reads any text as csv-parse does, or refuses it', () =>
    check(textOf(['x', 'y', ',', ',', '"', '""', '\n', '\n'], 30), sizes, async (body, sizes) => {
      const input = `a,b\n${body}`;
      const settings = { 'csv.delimiter': ',', 'csv.skip': 0 };
      const [whole, inParts] = [await decode('csv', input, settings), await decode('csv', input, settings, { sizes })];
      expect(JSON.stringify(inParts.error)).to.equal(JSON.stringify(whole.error));
      expect(inParts.records).to.deep.equal(whole.records);
      let expected;
      try {
        expected = parse(input, { columns: true, skip_empty_lines: true });
      } catch (error) {
        if (error.code === 'CSV_QUOTE_NOT_CLOSED') expect(whole.error).not.to.equal(undefined);
        return;
      }
      fc.pre(!/^,$/m.test(input));
      expect(whole.error).to.equal(undefined);
      expect(whole.records).to.deep.equal(expected);
    }));
});

describe('resuming a stream', () => {
  const rows = fc.array(
    fc.record({ id: fc.nat().map((id) => `n${id}`), text: textOf(['x', 'é', '€', '"', '\n', ',']) }),
    { minLength: 1 },
  );
  const variant = fc.record({
    format: fc.constantFrom('csv', 'json', 'tagged'),
    charset: fc.constantFrom('utf-8', 'windows-1252', 'utf-16le', 'utf-16be', 'gb18030'),
    'csv.format': fc.constantFrom('unix', 'mac', 'excel'),
    'json.layout': fc.constantFrom('lines', 'array'),
  });

  it('gives the same records, offsets and lines from any position that a batch names', () =>
    check(rows, variant, sizes, fc.nat(), async (records, { format, ...settings }, sizes, pick) => {
      const { bytes } = await write(
        format,
        records.map((record) => [record]),
        settings,
      );
      const places = (batches) =>
        batches.flatMap((batch) =>
          [...batch.offsets()].map((offset, row) => [offset, batch.line(row), batch.first + row]),
        );
      const whole = await decode(format, bytes, settings);
      const inParts = await decode(format, bytes, settings, { sizes });
      expect(whole.records).to.deep.equal(records);
      expect(whole.decoder.position.offset).to.equal(bytes.length);
      expect(places(inParts.batches)).to.deep.equal(places(whole.batches));
      const from = JSON.parse(JSON.stringify(inParts.batches[pick % inParts.batches.length].next));
      const resumed = await decode(format, bytes.subarray(from.offset), settings, { sizes, from });
      expect(resumed.error).to.equal(undefined);
      expect(resumed.records).to.deep.equal(records.slice(from.records));
      expect(places(resumed.batches)).to.deep.equal(places(whole.batches).slice(from.records));
    }));
});
