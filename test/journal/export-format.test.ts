import { expect } from 'chai';
import fc from 'fast-check';
import { eventsOf } from '#bundles/journal/events.js';
import { ExportReader } from '#bundles/journal/export-format.js';
import { cutAt, cuts } from '../syslog/codec.ts';
import { exported } from './support.ts';

function* fieldsIn(chunks, most) {
  const reader = new ExportReader(most);
  for (const chunk of chunks) {
    const { bytes, names, valueEnds, entryEnds = [], cut } = reader.feed(chunk) ?? {};
    const field = (at) => [
      names[at].text,
      bytes.toString('hex', at && valueEnds[at - 1] + 1, valueEnds[at]),
      cut.includes(at),
    ];
    for (const [row, end] of entryEnds.entries()) {
      const start = entryEnds[row - 1] ?? 0;
      yield Array.from({ length: end - start }, (_, index) => field(start + index));
    }
  }
}

const recordsOf = (entries, most = 1024) => {
  const withCursors = entries.map((fields) => [
    ['__CURSOR', 's=1'],
    ...(Array.isArray(fields) ? fields : Object.entries(fields)),
  ]);
  return eventsOf(new ExportReader(most).feed(exported(withCursors))).batch.records();
};

describe("the journal's export format", () => {
  it('gives the same fields wherever the stream is cut', () => {
    const value = fc.oneof(
      fc.string({ unit: 'grapheme' }),
      fc.uint8Array({ maxLength: 30 }),
      fc.constant(Buffer.from('\n\n')),
    );
    const entries = fc.array(
      fc.array(fc.tuple(fc.constantFrom('A', 'AB', 'ABC', 'B', 'MESSAGE'), value), { minLength: 1 }),
    );
    const holds = (sent, places) => {
      const cut = ([name, content]) => [
        name,
        Buffer.from(content).toString('hex', 0, 12),
        Buffer.from(content).length > 12,
      ];
      expect([...fieldsIn(cutAt(exported(sent), places), 12)]).to.eql(sent.map((fields) => fields.map(cut)));
    };
    fc.assert(fc.property(entries, cuts, holds), { seed: 252, numRuns: 200 });
  });

  it('becomes events', () => {
    const usual = {
      __REALTIME_TIMESTAMP: 1_700_000_000_000_009,
      __MONOTONIC_TIMESTAMP: 5,
      MESSAGE: Buffer.from('two\nlines'),
      PRIORITY: 3,
      SYSLOG_FACILITY: 10,
      _HOSTNAME: 'db1',
      _PID: 77,
      _COMM: 'postgres',
      _SYSTEMD_UNIT: 'pg.service',
    };
    const odd = {
      _SOURCE_REALTIME_TIMESTAMP: 1000,
      __REALTIME_TIMESTAMP: 2000,
      PRIORITY: 'high',
      SYSLOG_IDENTIFIER: 'own',
      _COMM: 'sh',
    };
    expect(recordsOf([usual, odd])).to.eql([
      {
        logMessage: 'two\nlines',
        logTimestamp: '2023-11-14T22:13:20.000009Z',
        severity: 'ERROR',
        logSource: { 'host.name': 'db1', 'process.id': '77', 'app.name': 'postgres', 'systemd.unit': 'pg.service' },
        customInfo: { _COMM: 'postgres', 'syslog.severity': 3, 'syslog.facility': 10 },
      },
      {
        logTimestamp: '1970-01-01T00:00:00.001Z',
        logSource: { 'app.name': 'own' },
        customInfo: { _SOURCE_REALTIME_TIMESTAMP: '1000', PRIORITY: 'high', _COMM: 'sh' },
      },
    ]);
  });

  it('keeps repeated fields, stray bytes, the start of a long value, and any number of names', () => {
    const many = Object.fromEntries(Array.from({ length: 200 }, (_, number) => [`F${number}`, `${number}`]));
    const repeated = ['a', 'b', 'c'].map((value) => ['TAG', value]);
    expect(recordsOf([repeated, { MESSAGE: Buffer.of(0xe9) }, { MESSAGE: 'x'.repeat(20) }, many], 10)).to.eql([
      { customInfo: { TAG: ['a', 'b', 'c'] } },
      { logMessage: '\\xE9', decodingError: 'MESSAGE is not valid utf-8' },
      { logMessage: 'x'.repeat(10), decodingError: 'MESSAGE was cut at max.field' },
      { customInfo: many },
    ]);
  });
});
