import { expect } from 'chai';
import fc from 'fast-check';
import { DateParser, dateFormatter, formatTime } from 'keelson/time';

const NOW = Date.parse('2024-01-10T12:00:00Z');

function read(pattern, text, options = {}) {
  const parser = new DateParser(pattern, { zone: 'UTC', ...options });
  parser.writtenBy = NOW;
  const micros = parser.parse(text);
  return Number.isNaN(micros) ? undefined : formatTime(micros);
}

describe('Java date patterns', () => {
  const cases = [
    ['yyyy-MM-dd HH:mm:ss,SSS', '2015-10-18 18:01:47,978', '2015-10-18T18:01:47.978Z'],
    ['yyyy-MM-dd HH:mm:ss,SSS', '2015-10-18T18:01:47.5+02:00', '2015-10-18T16:01:47.500Z'],
    ['yyyy-MM-dd HH:mm:ss.SSS', '2015-10-18 18:01:47', '2015-10-18T18:01:47.000Z'],
    ['yyyy-MM-ddTHH:mm:ss', '2015-10-18T18:01:47.123456789Z', '2015-10-18T18:01:47.123456Z'],
    ['dd/MMM/yyyy:HH:mm:ss Z', '10/Oct/2000:13:55:36 -0700', '2000-10-10T20:55:36.000Z'],
    ['EEE MMM dd HH:mm:ss yyyy', 'Sun DEC  4 04:47:44 2005', '2005-12-04T04:47:44.000Z'],
    ['MMMM dd, yyyy hh:mm:ss z', 'March 14, 2004 10:25:21 EST', '2004-03-14T15:25:21.000Z'],
    ['MMM d, yyyy h:mm:ss a', 'Sept 3, 2021 12:05:00\u202fam', '2021-09-03T00:05:00.000Z'],
    ['yyyy-MM-dd hh:mm', '2021-09-03 12:05', '2021-09-03T12:05:00.000Z'],
    ['yyyy-MM-dd-HH.mm.ss.SSSSSSZ', '2018-05-14-08.47.36.193659-300', '2018-05-14T13:47:36.193659Z'],
    ['yyyyMMddHHmmssSSS', '20240229235959001', '2024-02-29T23:59:59.001Z'],
    ['yyMMdd HHmmss', '081109 203615', '2008-11-09T20:36:15.000Z'],
    ['M/d/yy H:mm:ss:SSS z', '7/4/76 9:00:01:020 GMT+5:30', '1976-07-04T03:30:01.020Z'],
    ['yyyy-MM-dd HH:mm z', '2020-01-01 09:00 GMT+530', '2020-01-01T03:30:00.000Z'],
    ['yyyyMMdd-HH:mm:ss:SSS', '20200101-09:00:01:5', '2020-01-01T09:00:01.005Z'],
    ['yyyyMMdd-HH:mm:ss:S', '20200101-09:00:01:45', '2020-01-01T09:00:01.045Z'],
    ['yyyyMMdd HH:mm:ss SSS', '20200101 09:00:01 120', '2020-01-01T09:00:01.120Z'],
    ['yyyyMMdd-HH:mm:ss:SSSSSS', '20200101-09:00:01:45', '2020-01-01T09:00:01.000045Z'],
    ['MMM d HH:mm:ss', 'Jan 12 12:00:00', '2024-01-12T12:00:00.000Z'],
    ['MMM d HH:mm:ss', 'Jan 12 12:00:01', '2023-01-12T12:00:01.000Z'],
    ['YYYY-MM-dd', '2019-12-31', '2019-12-31T00:00:00.000Z'],
    ['uuuu.DDD kk:mm VV', '2020.366 24:30 Asia/Tokyo', '2020-12-30T15:30:00.000Z'],
    ["yyyy年M月d日 H 'o''clock'", "2020年3月4日 5 o'clock", '2020-03-04T05:00:00.000Z'],
    ['MMM d HH:mm:ss', 'Jan  9 06:06:20', '2024-01-09T06:06:20.000Z'],
    ['MMM d HH:mm:ss', 'Dec 31 23:59:59', '2023-12-31T23:59:59.000Z'],
    ['MMM d HH:mm:ss', 'Feb 29 00:00:00', '2020-02-29T00:00:00.000Z'],
    ['ABSOLUTE', '11:59:00,001', '2024-01-10T11:59:00.001Z'],
    ['HH:mm:ss', '23:59:00', '2024-01-09T23:59:00.000Z'],
    ['UNIX', '1700000000.25', '2023-11-14T22:13:20.250Z'],
    ['unix_millis', '1700000000123', '2023-11-14T22:13:20.123Z'],
    ['UNIX', 'soon', undefined],
    ['yyyy-MM-dd', '2023-02-29', undefined],
    ['yyyy-MM-dd', '2023-13-01', undefined],
    ['yyyy-MM-dd', '2023-00-01', undefined],
    ['yyyy-MM-dd', '2023-01-01 and more', undefined],
    ['yyyy-MM-dd HH:mm', '2023-01-01 24:00', undefined],
    ['yyyy-MM-dd HH:mm z', '2023-01-01 10:00 XYZ', undefined],
    ['yyyy-MM-dd HH:mm z', '2023-01-01 10:00 No/Where', undefined],
    ['yyyy-MM-dd HH:mm Z', '2023-01-01 10:00', undefined],
    ['HH:mm', '', undefined],
  ];
  for (const [pattern, text, expected] of cases) {
    it(`reads "${text}" as ${pattern}`, () => expect(read(pattern, text)).to.equal(expected));
  }

  it('uses the given zone unless the text or the pattern names one', () => {
    const paris = { zone: 'Europe/Paris' };
    expect(read('yyyy-MM-dd HH:mm', '2023-07-01 12:00', paris)).to.equal('2023-07-01T10:00:00.000Z');
    expect(read('yyyy-MM-dd HH:mm', '2023-01-01 12:00', paris)).to.equal('2023-01-01T11:00:00.000Z');
    expect(read("yyyy-MM-dd HH:mm'Z'", '2023-01-01 12:00Z', paris)).to.equal('2023-01-01T12:00:00.000Z');
  });

  it('lets the given zone settle an ambiguous abbreviation', () => {
    const inZone = (zone) => read('yyyy-MM-dd HH:mm z', '2023-01-01 12:00 CST', { zone });
    expect(inZone('Asia/Shanghai')).to.equal('2023-01-01T04:00:00.000Z');
    expect(inZone('Europe/Paris')).to.equal('2023-01-01T18:00:00.000Z');
  });

  it('reads a part of a text, and ignores what follows only if asked to', () => {
    expect(new DateParser('yyyy-MM-d', { zone: 'UTC' }).parse('x1970-01-29', 1, 10)).to.equal(86_400e6);
    expect(read('yyyy-MM-dd', '2023-01-01 INFO up', { allowTrailing: true })).to.equal('2023-01-01T00:00:00.000Z');
  });

  it('names what is wrong with a pattern', () => {
    const faults = {
      'yyyy-mm-dd': 'The month is M',
      'yyyy-MM-DD': 'The day of the month is d',
      'HH:MM:ss': 'The minute is m',
      'HH:mm:SS': 'The second is s',
      '%Y-%m-%d': 'strftime',
      "yyyy 'at": 'not closed',
      'yyyy-MM-dd at HH': 'unknown letter t',
      'YYYY-ww': 'weeks',
      '--': 'no date or time',
    };
    for (const [pattern, cause] of Object.entries(faults)) expect(() => new DateParser(pattern)).to.throw(cause);
  });

  it('writes a time in a zone', () => {
    const write = dateFormatter("EEE d MMMM yy, h:mm a, ss.SSSSSS XXX, 'week' YYYY-ww", 'Asia/Kolkata');
    expect(write(Date.parse('2021-01-02T20:00:07Z') * 1000 + 42)).to.equal(
      'Sun 3 January 21, 1:30 AM, 07.000042 +05:30, week 2020-53',
    );
  });

  it('reads back what it writes', () => {
    const patterns = ["yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", 'EEEE MMM d yyyy h:m:s,SSSSSS a z', 'yyyyDDDkkmmssSSSSSSZ'];
    const zones = ['UTC', 'America/St_Johns', 'Australia/Lord_Howe'];
    const times = fc.integer({ min: 1e14, max: 4e15 });
    fc.assert(
      fc.property(fc.constantFrom(...patterns), fc.constantFrom(...zones), times, (pattern, zone, micros) => {
        expect(new DateParser(pattern).parse(dateFormatter(pattern, zone)(micros))).to.equal(micros);
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  it('gives a time or NaN for damaged text, whatever it read before', () => {
    const damage = fc.tuple(fc.constantFrom(...cases), fc.nat(30), fc.string({ maxLength: 3 }));
    fc.assert(
      fc.property(damage, ([[pattern, text], at, noise]) => {
        const damaged = text.slice(0, at) + noise + text.slice(at + 1);
        const used = Object.assign(new DateParser(pattern, { zone: 'UTC' }), { writtenBy: NOW });
        used.parse(text);
        const micros = used.parse(damaged);
        expect(Number.isNaN(micros) ? undefined : formatTime(micros)).to.equal(read(pattern, damaged));
      }),
      { seed: 1, numRuns: 1000 },
    );
  });
});
