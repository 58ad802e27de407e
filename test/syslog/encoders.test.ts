import { expect } from 'chai';
import fc from 'fast-check';
import { formatTime } from 'keelson/time';
import { formatNamed } from '../support/formats.ts';
import { SEEDED, cutAt, cuts, streamBatch, decodeMessages, encodeRows, textOf } from './codec.ts';

const encoderOf = (name, key) => (value, terminator) => formatNamed(name).encoder({ [key]: value }, { terminator });
const rfc5424Encoder = encoderOf('rfc5424', 'rfc5424.sd.id');
const rfc3164Encoder = encoderOf('rfc3164', 'time.zone');
const fieldsEncoder = encoderOf('fields', 'fields');
const counted = await rfc5424Encoder('info@1', '');
const lined = await rfc5424Encoder('x@1', '\n');
const word = fc.stringMatching(/^[a-z][a-z\d.:_]{0,10}$/);
const text = textOf('ab "\\]=[é😀\n\t', 20);
const escaped = (value) => value.replace(/["\\\]]/g, '\\$&');

describe('the format rfc5424', () => {
  it('relays a line as it came', () => {
    const lines = [
      '<0>1 2024-11-05T08:00:01.123456Z db1 pg 77 ID7 [q@1.2 a.b="x\\"\\]\\\\"][o ip="1" ip="2"][z] zoë',
      '<189>1 - db1 - - - -  spaced ',
      '<191>1 2024-11-05T08:00:01.120Z db1 pg - - [o ip="3"][syslog severity="1"] x',
    ];
    expect(encodeRows(counted, decodeMessages(lines))).to.deep.equal(lines);
  });

  it('loses nothing in a relay, also with more parameter names than columns', () => {
    const parameter = fc.tuple(word, text).map(([name, value]) => ` ${name}="${escaped(value)}"`);
    const element = fc
      .tuple(fc.constantFrom('meta', 'a@1', 'junos@2636.1.1'), fc.array(parameter, { maxLength: 4 }))
      .map(([id, parameters]) => `[${id}${parameters.join('')}]`);
    const data = fc.uniqueArray(element, { maxLength: 3, selector: (one) => one.slice(0, 3) });
    const time = fc.maxSafeNat().map((micros) => formatTime(micros));
    const line = fc
      .tuple(fc.nat(191), time, fc.array(word, { minLength: 4, maxLength: 4 }), data, text)
      .map(
        ([priority, at, words, elements, message]) =>
          `<${priority}>1 ${at} ${words.join(' ')} ${elements.join('') || '-'} ${message}.`,
      );
    const holds = (lines) => {
      const batch = decodeMessages(lines);
      expect(decodeMessages(encodeRows(counted, batch)).records()).to.deep.equal(batch.records());
    };
    fc.assert(fc.property(fc.array(line, { minLength: 1, maxLength: 60, size: 'max' }), holds), {
      ...SEEDED,
      numRuns: 30,
    });
  });

  it('writes what was decoded as it writes the same records from strings, whatever controls they hold', () => {
    const piece = fc.constantFrom(
      '<13>1 - ',
      '<13>Mar 14 09:26:53 ',
      '9 <13>',
      'ab ',
      'c[1]: ',
      '- ',
      ...'\n\r\0\té'.split(''),
    );
    const holds = (pieces, places, framing) => {
      const batch = streamBatch(cutAt(Buffer.from(pieces.join('')), places), { framing });
      expect(encodeRows(lined, batch)).to.eql(encodeRows(lined, batch.records()));
    };
    const framing = fc.constantFrom('auto', 'newline', 'octet');
    fc.assert(fc.property(fc.array(piece, { maxLength: 40, size: 'max' }), cuts, framing, holds), {
      ...SEEDED,
      numRuns: 1000,
    });
  });

  it('keeps to the grammar, whatever the names, header fields and times', () => {
    const name = '[!#-<>-\\\\^-~]{1,32}';
    const element = `\\[${name}( ${name}="([^"\\\\\\]]|\\\\["\\\\\\]])*")*\\]`;
    const time = '\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d\\.\\d{1,6}Z';
    const header = `<\\d+>1 (-|${time}) [!-~]{1,255} [!-~]{1,48} [!-~]{1,128} [!-~]{1,32}`;
    const grammar = new RegExp(`^${header} (-|(${element})+) end$`);
    const odd = fc.oneof(
      textOf('aaaaaaaaé😀\x7f\x80ÿ', 12),
      textOf('aaaaaaaaaaaaaaaaaaaa~\x7f', 12),
      textOf('ab1.@ ="]', 12),
      fc.tuple(word, fc.nat(60), textOf('.@1é', 4)).map(([part, count, end]) => part.repeat(count) + end),
    );
    const record = fc.record({
      logMessage: fc.constant('end'),
      logTimestamp: fc.oneof(
        fc.double(),
        fc.maxSafeInteger(),
        fc.date({ noInvalidDate: true }).map((date) => date.toISOString()),
      ),
      logSource: fc.record({ 'host.name': odd, 'app.name': odd, 'process.id': fc.oneof(odd, fc.double()) }),
      customInfo: fc.tuple(odd, fc.dictionary(odd, text)).map(([id, rest]) => ({ ...rest, 'syslog.msgid': id })),
    });
    const holds = (records) => encodeRows(counted, records).forEach((line) => expect(line).to.match(grammar));
    fc.assert(fc.property(fc.array(record, { minLength: 1, maxLength: 40, size: 'max' }), holds), SEEDED);
  });

  it('finds one character that a header may not hold, wherever it lies', () => {
    for (const odd of ['\x7f', 'é'])
      for (let size = 0; size < 10; size++)
        for (let place = 0; place <= size; place++) {
          const line = (mark) => `<14>1 - ${'h'.repeat(place)}${mark}${'h'.repeat(size - place)} - - - - x`;
          expect(encodeRows(counted, decodeMessages([line('~'), line(odd)]))).to.eql([line('~'), line('_')]);
        }
  });

  it('follows a severity that a route has changed', () => {
    const batch = decodeMessages(['<160>a', '<165>b', '<167>c']);
    const priorities = (severity) =>
      encodeRows(counted, batch.with('severity', severity)).map((line) => line.slice(0, 5));
    expect(priorities('FATAL')).to.deep.equal(['<160>', '<162>', '<162>']);
    expect(priorities('info')).to.deep.equal(['<166>', '<165>', '<166>']);
    expect(priorities('ODD')).to.deep.equal(['<160>', '<165>', '<167>']);
  });

  it('writes events of any origin', () => {
    const records = [
      {
        severity: 'warning',
        logMessage: 'x',
        agentTimestamp: '2024-11-05T09:00:00+01:00',
        logSource: { 'process.id': 7 },
      },
      {
        audit: true,
        logMessage: 'y',
        logSource: { 'host.name': 'a b\n', 'app.name': 'é'.repeat(30), 'process.id': '' },
      },
      { logMessage: { a: 1 }, logTimestamp: 'noon', customInfo: { 'the zone': 3, raw: 'r', 'syslog.facility': 99 } },
      { id: 1, name: 'n' },
    ];
    expect(encodeRows(counted, records)).to.deep.equal([
      '<12>1 2024-11-05T08:00:00.000Z - - 7 - - x',
      `<110>1 - a_b_ ${'_'.repeat(30)} - - - y`,
      '<14>1 - - - - - [info@1 the_zone="3"] {"a":1}',
      '<14>1 - - - - - - {"id":1,"name":"n"}',
    ]);
  });
});

describe('the format rfc3164', () => {
  it('writes local time, and leaves out the parts that a line lacks', async () => {
    const batch = decodeMessages([
      '<38>1 2025-08-03T22:02:03.9Z gw sshd 9 - - a',
      '<38>1 2025-08-03T22:02:03Z gw a:b - - - b',
      '<38>1 2025-12-24T22:02:03Z gw - - - - c',
    ]);
    expect(encodeRows(await rfc3164Encoder('Europe/Paris', '\n'), batch)).to.deep.equal([
      '<38>Aug  4 00:02:03 gw sshd[9]: a\n',
      '<38>Aug  4 00:02:03 gw a_b: b\n',
      '<38>Dec 24 23:02:03 gw c\n',
    ]);
  });
});

describe('the format fields', () => {
  const records = [
    { a: 'say "hi"', b: 2, logSource: { 'host.name': 'h' } },
    { a: '', customInfo: { b: 'x=y' } },
    { a: 'one field' },
  ];

  it('sends one field as it is', async () => {
    expect(encodeRows(await fieldsEncoder(['a'], ''), records)).to.deep.equal(['say "hi"', '', 'one field']);
    expect(encodeRows(await fieldsEncoder(undefined, ''), [{ a: 'x y' }, { a: 'z' }])).to.deep.equal(['x y', 'z']);
  });

  it('sends several as pairs, quoted where needed', async () => {
    expect(encodeRows(await fieldsEncoder(['b', 'a', 'logSource.host.name'], ''), records)).to.deep.equal([
      'b=2 a="say \\"hi\\"" logSource.host.name=h',
      'b="x=y" a=""',
      'a="one field"',
    ]);
  });

  it('quotes a cell the same whatever its neighbours are', async () => {
    const encoder = await fieldsEncoder(['a', 'b'], '');
    const cell = fc.oneof(text, word, fc.integer(), fc.constantFrom(undefined, null, ['x']));
    const holds = (cells) => {
      const rows = cells.map((a) => ({ a, b: 1 }));
      expect(encodeRows(encoder, rows)).to.deep.equal(rows.map((row) => encodeRows(encoder, [{ a: 'x' }, row])[1]));
    };
    fc.assert(fc.property(fc.array(cell, { minLength: 1 }), holds), SEEDED);
  });

  it('sends all the fields of each record if none is named', async () => {
    const all = ['a="say \\"hi\\"" b=2 logSource.host.name=h', 'a="" customInfo.b="x=y"', 'one field'];
    expect(encodeRows(await fieldsEncoder(undefined, ''), records)).to.deep.equal(all);
    expect(encodeRows(await fieldsEncoder(undefined, ''), [records[0], records[0]])).to.deep.equal([all[0], all[0]]);
  });
});

describe('a line break', () => {
  it('never makes a second record, in any field of any format', async () => {
    const hostile = textOf('a \n\r\0', 12);
    const map = fc.dictionary(
      fc.oneof(hostile, fc.constantFrom('host.name', 'app.name', 'syslog.msgid', 'a.b')),
      hostile,
    );
    const records = fc.array(fc.record({ logMessage: hostile, logSource: map, customInfo: map }), { minLength: 1 });
    const encoders = [
      await rfc5424Encoder('info@1', '\n'),
      await rfc3164Encoder('UTC', '\n'),
      ...(await Promise.all(
        [undefined, ['logMessage'], ['logMessage', 'customInfo']].map((names) => fieldsEncoder(names, '\n')),
      )),
    ];
    const holds = (some) => {
      for (const line of encoders.flatMap((encoder) => encodeRows(encoder, some)))
        expect(line.replaceAll('\0', '\r')).to.match(/^[^\n\r]*\n$/);
    };
    fc.assert(fc.property(records, holds), { ...SEEDED, numRuns: 50 });
    const batch = decodeMessages(['<14>1 - h a - - [x y="1\n2"] a\r\nb\0c', '<14>1 - h a - - [x y="3"] d']);
    expect(encodeRows(encoders[0], batch)[0]).to.equal('<14>1 - h a - - [x y="1#0122"] a#015#012b#000c\n');
  });
});
