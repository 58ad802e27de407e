import { isUtf8 } from 'node:buffer';
import { expect } from 'chai';
import fc from 'fast-check';
import { DateParser, formatTime } from 'keelson/time';
import { spellOutStrayBytes } from 'keelson/codec';
import { SEEDED, SENDER, decodeMessages, textOf } from './codec.ts';

const decode = (line, options?) => decodeMessages([line], options).record(0);

/** `time host app procid | text`, where ~ is a part that the line does not have. */
function summary({ logTimestamp = '~', logSource, logMessage }) {
  const words = Object.values<string>(logSource).map((word) => (word === SENDER || word === '-' ? '~' : word));
  return `${logTimestamp.replace('.000Z', '').replace('Z', '')} ${words.join(' ')} | ${logMessage}`;
}

// prettier-ignore
const DIALECTS = {
  'RFC 5424': [
    ['<14>1 2024-11-05T08:00:01.250Z db1 pg 77 - - ready', '2024-11-05T08:00:01.250 db1 pg 77 | ready'],
    ['<14>1 2024-11-05T08:00:01.123456789-03:30 db1 a:b w-2 - - x', '2024-11-05T11:30:01.123456 db1 a:b w-2 | x'],
    ['<14>1 2024-11-05T08:00:01+0100 db1 pg - - - \ufeff  naïve ', '2024-11-05T07:00:01 db1 pg ~ |   naïve '],
    ['<14>1 - - - - - -', '~ ~ ~ ~ | '],
    ['<14>1 - db1 pg 1 ID', '~ db1 pg 1 | '],
    ['<14>1 - db1 pg 1 ID -5 degrees', '~ db1 pg 1 | -5 degrees'],
    ['<14>1 - db1 pg 1 - [main] [x y] started', '~ db1 pg 1 | [x y] started'],
    ['<14>1 - db1 pg 1 - [a b="never closed] text', '~ db1 pg 1 | [a b="never closed] text'],
    ['<14>1 2024-11-05T08:00:01Z db1 went away', '2024-11-05T08:00:01 db1 ~ ~ | went away'],
    ['<134>1 1730793601.5 MX64 flows src=a dst=b allow', '2024-11-05T08:00:01.500 MX64 ~ ~ | flows src=a dst=b allow'],
    ['<14>1 2024-02-30T08:00:01Z db1 pg - - - x', '~ ~ ~ ~ | 1 2024-02-30T08:00:01Z db1 pg - - - x'],
    ['<14>1 user has logged in from afar', '~ ~ ~ ~ | 1 user has logged in from afar'],
  ],
  'what stands around a worded time': [
    ['<30>Aug  3 01:02:03 2001:db8::53 dns[4]: x', '2025-08-03T01:02:03 2001:db8::53 dns 4 | x'],
    ['<30>Aug  3 01:02:03 2003::1 dns: x', '2025-08-03T01:02:03 2003::1 dns ~ | x'],
    ['<30>Aug  3 01:02:03 2024 2001:db8::1 dns: x', '2024-08-03T01:02:03 2001:db8::1 dns ~ | x'],
    ['<30>Aug  3 01:02:03 fe80::1%eth0 dns: x', '2025-08-03T01:02:03 fe80::1%eth0 dns ~ | x'],
    ['<30>Aug  3 09:02:03 2024 CEST gw a[1]: x', '2024-08-03T07:02:03 gw a 1 | x'],
    ['<30>Aug  3 09:02:03 2024 -0330 gw a[1]: x', '2024-08-03T12:32:03 gw a 1 | x'],
    ['<30>Aug  3 09:02:03 +0100 2024 gw a[1]: x', '2024-08-03T08:02:03 gw a 1 | x'],
    ['<30>Aug  3 2024 09:02:03 GMT+1 gw a[1]: x', '2024-08-03T08:02:03 gw a 1 | x'],
    ['<30>Aug  3 09:02:03 UTC-05:30 2024 gw a[1]: x', '2024-08-03T14:32:03 gw a 1 | x'],
    ['<30>2024-08-03 09:02:03 GMT+0200 gw a[1]: x', '2024-08-03T07:02:03 gw a 1 | x'],
    ['<30>2024-08-03 09:02:03 +0200 CEST gw a[1]: x', '2024-08-03T07:02:03 gw a 1 | x'],
    ['<30>Aug  3 09:02:03 EAT gw a[1]: x', '2025-08-03T06:02:03 gw a 1 | x'],
    ['<30>Aug  3 09:02:03 CAT a[1]: x', '2025-08-03T09:02:03 CAT a 1 | x'],
    ['<30>Aug  3 09:02:03 UTC-gw a[1]: x', '2025-08-03T09:02:03 UTC-gw a 1 | x'],
    ['<30>Aug  3 09:02:03 EAT 2001:db8::1 a: x', '2025-08-03T06:02:03 2001:db8::1 a ~ | x'],
    ['<30>Aug  3 09:02:03 2024 Z gw a[1]: x', '2024-08-03T09:02:03 gw a 1 | x'],
    ['<30>Aug  3 09:02:03 Z a[1]: x', '2025-08-03T09:02:03 Z a 1 | x'],
    ['<30>Sat Aug  3 09:02:03 +03 2024 gw a[1]: x', '2024-08-03T06:02:03 gw a 1 | x'],
    ['<30>Aug  3 09:02:03 2024 -03 gw a[1]: x', '2024-08-03T12:02:03 gw a 1 | x'],
    ['<30>Aug  3 09:02:03 -10 degrees outside', '2025-08-03T09:02:03 ~ ~ ~ | -10 degrees outside'],
    ['<30>Aug  3 09:02:03 2024 GMT+530 gw a[1]: x', '2024-08-03T03:32:03 gw a 1 | x'],
    ['<30>2024-08-03T09:02:03 CEST gw a[1]: x', '2024-08-03T07:02:03 gw a 1 | x'],
    ['<30>Aug  3 09:02:03:45 gw a[1]: x', '2025-08-03T09:02:03.045 gw a 1 | x'],
  ],
  'tags with blanks': [
    ['<14>Aug  3 01:02:03 pc My App[123]: x', '2025-08-03T01:02:03 pc My App 123 | x'],
    ['Aug  3 01:02:03 pc Café Helper (GPU)[7]:x', '2025-08-03T01:02:03 pc Café Helper (GPU) 7 | x'],
    ['<14>Aug  3 01:02:03 pc bad item[3] was skipped', '2025-08-03T01:02:03 pc ~ ~ | bad item[3] was skipped'],
    ['<14>Aug  3 01:02:03 pc ERROR worker[3]: x', '2025-08-03T01:02:03 pc ~ ~ | ERROR worker[3]: x'],
    ['<14>Aug  3 01:02:03 pc app: My App[1]: x', '2025-08-03T01:02:03 pc app ~ | My App[1]: x'],
  ],
  'RFC 3164': [
    ['<38>Aug  3 01:02:03 gw sshd[9]: hello', '2025-08-03T01:02:03 gw sshd 9 | hello'],
    ['<38> AUG 3 1:02:03 gw su(pam)[9]:hello', '2025-08-03T01:02:03 gw su(pam) 9 | hello'],
    ['<38>Aug 03 01:02:03.5 10.1.2.3 cron[4] ran', '2025-08-03T01:02:03.500 10.1.2.3 cron 4 | ran'],
    ['<38>Aug  3 01:02:03 fe80::1 kernel:  [1.0] up', '2025-08-03T01:02:03 fe80::1 kernel ~ |  [1.0] up'],
    ['<38>Aug  3 01:02:03 gw kernel:', '2025-08-03T01:02:03 gw kernel ~ | '],
    ['<38>2024-11-05T09:00:01+01:00 mx mail/smtp[3]: sent', '2024-11-05T08:00:01 mx mail/smtp 3 | sent'],
    ['Aug  3 01:02:03 gw sshd[9]: from a file', '2025-08-03T01:02:03 gw sshd 9 | from a file'],
    ['2024-11-05T08:00:01.5Z gw sshd[9]: from a file', '2024-11-05T08:00:01.500 gw sshd 9 | from a file'],
  ],
  'lines without a host or a tag': [
    ['<29>Aug  3 01:02:03 dnsmasq[5]: query', '2025-08-03T01:02:03 ~ dnsmasq 5 | query'],
    ['<29>Aug  3 01:02:03 CRON: ran', '2025-08-03T01:02:03 ~ CRON ~ | ran'],
    ['<29>Aug  3 01:02:03 ERROR disk full', '2025-08-03T01:02:03 ~ ~ ~ | ERROR disk full'],
    ['<29>Aug  3 01:02:03 gw WARNING: hot', '2025-08-03T01:02:03 gw ~ ~ | WARNING: hot'],
    ['<29>Aug  3 01:02:03 3 fans failed', '2025-08-03T01:02:03 ~ ~ ~ | 3 fans failed'],
    ['<29>Aug  3 01:02:03 a=1 b=2', '2025-08-03T01:02:03 ~ ~ ~ | a=1 b=2'],
    ['<29>Aug  3 01:02:03 gw {"a": 1}', '2025-08-03T01:02:03 gw ~ ~ | {"a": 1}'],
    ['<29>Aug  3 01:02:03 gw LEEF:2.0|A|B', '2025-08-03T01:02:03 gw ~ ~ | LEEF:2.0|A|B'],
    ['<29>Aug  3 01:02:03 CEF:0|A|B c', '2025-08-03T01:02:03 ~ ~ ~ | CEF:0|A|B c'],
    ['<29>Aug  3 01:02:03 pa 1,2025/08/03 01:02:03,THREAT', '2025-08-03T01:02:03 pa ~ ~ | 1,2025/08/03 01:02:03,THREAT'],
    ['<29>Aug  3 01:02:03 win\tMSWinEventLog\t1', '2025-08-03T01:02:03 win ~ ~ | MSWinEventLog\t1'],
  ],
  'network devices': [
    ['<189>7: .Aug  3 01:02:03.004: %SYS-5-X: y', '2025-08-03T01:02:03.004 ~ ~ ~ | %SYS-5-X: y'],
    ['<189>7: sw1: 000044: *Aug  3 01:02:03 PDT: %SYS-5-X: y', '2025-08-03T08:02:03 sw1 ~ ~ | %SYS-5-X: y'],
    ['<189>7: Aug  3 2021 01:02:03 NPT: %SYS-5-X: y', '2021-08-03T01:02:03 ~ ~ ~ | %SYS-5-X: y'],
    ['<189>: 2021 Aug  3 01:02:03 UTC: %VSHD-5-X: y', '2021-08-03T01:02:03 ~ ~ ~ | %VSHD-5-X: y'],
    ['<189>Aug 03 2021 01:02:03 asa : %ASA-4-1: y', '2021-08-03T01:02:03 asa ~ ~ | %ASA-4-1: y'],
    ['<189>Aug 03 2021 01:02:03: %ASA-4-1: y', '2021-08-03T01:02:03 ~ ~ ~ | %ASA-4-1: y'],
    ['<189>Aug  3 01:02:03 2021 h3c %%10IF/3/DOWN: y', '2021-08-03T01:02:03 h3c ~ ~ | %%10IF/3/DOWN: y'],
    ['<189>Tue Aug  3 01:02:03 CEST 2021 nas smb: y', '2021-08-02T23:02:03 nas smb ~ | y'],
    ['<189>2021:08:03-01:02:03 utm ulogd[2]: y', '2021-08-03T01:02:03 utm ulogd 2 | y'],
    ['<189>2021-08-03 01:02:03 +0200 fw filter: y', '2021-08-02T23:02:03 fw filter ~ | y'],
    ['<189>date=2021-08-03 time=01:02:03 devname="a"', '~ ~ ~ ~ | date=2021-08-03 time=01:02:03 devname="a"'],
    ['<189>backup: Aug  3 01:02:03 was the last run', '~ ~ ~ ~ | backup: Aug  3 01:02:03 was the last run'],
  ],
};

describe('the syslog scanner', () => {
  for (const [kind, cases] of Object.entries(DIALECTS)) {
    it(`reads ${kind}`, () => {
      const records = decodeMessages(cases.map(([line]) => line)).records();
      expect(records.map(summary)).to.deep.equal(cases.map(([, expected]) => expected));
    });
  }

  it('gives each part its place in the event', () => {
    const line =
      '<165>1 2024-11-05T08:00:01Z db1 pg 77 ID7 [q@1.2 a.b="x\\"\\]\\\\" c="\\n"][o ip="1" ip="2" ip="3"][z] hi';
    expect(decode(line, { keepRaw: true })).to.deep.equal({
      logTimestamp: '2024-11-05T08:00:01.000Z',
      severity: 'INFO',
      logMessage: 'hi',
      raw: line,
      logSource: { 'host.name': 'db1', 'app.name': 'pg', 'process.id': '77' },
      customInfo: {
        'syslog.facility': 20,
        'syslog.severity': 5,
        'syslog.msgid': 'ID7',
        'q@1.2.a.b': 'x"]\\',
        'q@1.2.c': '\\n',
        'o.ip': ['1', '2', '3'],
        'z.': '',
      },
    });
  });

  it('names the eight severities', () => {
    const records = decodeMessages(Array.from({ length: 8 }, (_, priority) => `<${priority}>x`)).records();
    expect(records.map(({ severity }) => severity)).to.deep.equal(
      'FATAL FATAL FATAL ERROR WARN INFO INFO DEBUG'.split(' '),
    );
  });

  it('keeps a line that is not syslog whole', () => {
    const lines = ['hello', '<192>too high', '<1234>x', '<>x', '<13', '  ', '2024-11-05 08:00:01 main app: started'];
    for (const line of [...lines, '2024-11-05T08:00:01Z INFO started', 'May 5 people came']) {
      expect(decode(line)).to.deep.equal({
        severity: 'INFO',
        logMessage: line,
        logSource: { 'host.name': SENDER, 'app.name': '-', 'process.id': '-' },
        customInfo: { 'syslog.facility': 1, 'syslog.severity': 5 },
      });
    }
  });

  it('takes the latest year that is at most two days ahead, in the zone', () => {
    const timeOf = (stamp, now, zone = 'UTC') =>
      decode(`<1>${stamp} h a: x`, { now: Date.parse(now), zone }).logTimestamp;
    expect(timeOf('Dec 31 23:59:59', '2026-01-01T00:00:05Z')).to.equal('2025-12-31T23:59:59.000Z');
    expect(timeOf('Jan  1 00:00:02', '2025-12-31T23:59:58Z')).to.equal('2026-01-01T00:00:02.000Z');
    expect(timeOf('Jan  1 08:00:00', '2025-12-31T23:00:00Z', 'Asia/Tokyo')).to.equal('2025-12-31T23:00:00.000Z');
    expect(timeOf('Jul  1 12:00:00', '2025-07-01T00:00:00Z', 'Europe/Paris')).to.equal('2025-07-01T10:00:00.000Z');
    expect(timeOf('Feb 29 12:00:00', '2025-06-01T00:00:00Z')).to.equal('2024-02-29T12:00:00.000Z');
    expect(timeOf('Feb 29 12:00:00', '2027-12-01T00:00:00Z')).to.equal('2024-02-29T12:00:00.000Z');
    expect(timeOf('Jun  3 09:00:00', '2025-06-01T00:00:00Z', 'Asia/Tokyo')).to.equal('2025-06-03T00:00:00.000Z');
    expect(timeOf('Jun  3 09:01:00', '2025-06-01T00:00:00Z', 'Asia/Tokyo')).to.equal('2024-06-03T00:01:00.000Z');
  });

  it('reads years and zones as a date pattern does', () => {
    const zones = fc.constantFrom('UTC', 'Asia/Shanghai', 'America/Chicago', 'Europe/Dublin');
    const names = fc.constantFrom('', ' CST', ' IST', ' NZDT', ' GMT-3', ' +0545');
    const minutes = fc.integer({ min: 28_000_000, max: 31_000_000 });
    const holds = (zone, name, minute, daysAhead) => {
      const now = minute * 60_000;
      const [, day, month] = new Date(now + daysAhead * 86_400_000).toUTCString().split(' ');
      const stamp = `${month} ${day} 12:00:00${name}`;
      const parser = new DateParser('MMM d HH:mm:ss', { zone });
      parser.writtenBy = now;
      expect(decode(`<1>${stamp} h a: x`, { now, zone }).logTimestamp).to.equal(formatTime(parser.parse(stamp)));
    };
    fc.assert(fc.property(zones, names, minutes, fc.integer({ min: -3, max: 200 }), holds), SEEDED);
  });

  it('lets no parameter stand in for the priority or the prototype', () => {
    const { customInfo } = decode('<14>1 - - - - - [syslog severity="0"][__proto__ a="b"] x');
    expect(customInfo).to.include({ 'syslog.severity': 6, '_syslog.severity': '0', '__proto__.a': 'b' });
  });

  it('keeps ever-changing parameter names', () => {
    const records = decodeMessages(
      Array.from({ length: 5000 }, (_, n) => `<14>1 - - - - - [a k${n}="${n}"] x`),
    ).records();
    expect(records.filter(({ customInfo }, n) => customInfo[`a.k${n}`] === `${n}`)).to.have.length(5000);
  });

  it('spells out bytes that are not UTF-8, and leaves the neighbours alone', () => {
    const broken = Buffer.concat([Buffer.from('<14>é caf'), Buffer.from([0xe9, 0x20, 0xc3])]);
    const records = decodeMessages(['<14>zoë', broken, Buffer.from([0xa9, 0xed, 0xa0, 0x80])]).records();
    expect(records.map(({ logMessage }) => logMessage)).to.deep.equal([
      'zoë',
      'é caf\\xE9 \\xC3',
      '\\xA9\\xED\\xA0\\x80',
    ]);
    expect(records.map(({ customInfo }) => customInfo['syslog.escaped'])).to.deep.equal([undefined, true, true]);
  });

  it('reads a damaged line the same beside any other, and keeps its end as the text', () => {
    const lines = Object.values(DIALECTS).flatMap((cases) => cases.map(([line]) => line));
    const noise = textOf(' :[]"\\=-.1<>é\n\t%', 3);
    const damaged = fc
      .tuple(fc.constantFrom(...lines), fc.nat(60), fc.nat(60), noise)
      .map(([line, from, to, text]) => (line.slice(0, from) + text + line.slice(from + to)).replace(/\n*$/, '') || 'x');
    const holds = (texts) => {
      const together = decodeMessages(texts).records();
      texts.forEach((text, row) => {
        expect(together[row]).to.deep.equal(decode(text));
        expect(text.endsWith(together[row].logMessage), text).to.equal(true);
        for (const word of Object.values(together[row].logSource)) expect(`${SENDER} - ${text}`).to.include(word);
      });
    };
    fc.assert(fc.property(fc.array(damaged, { minLength: 5, maxLength: 10 }), holds), SEEDED);
  });
});

describe('bytes that are not UTF-8', () => {
  it('are spelt out, and all others stay', () => {
    const byte = fc.constantFrom(
      0x61,
      0x80,
      0x8f,
      0x90,
      0x9f,
      0xa0,
      0xbf,
      0xc1,
      0xc2,
      0xe0,
      0xe1,
      0xed,
      0xf0,
      0xf4,
      0xf5,
    );
    const holds = (codes) => {
      const spelt = spellOutStrayBytes(Buffer.from(codes));
      const restored = spelt.toString('latin1').replace(/\\x(..)/g, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
      expect([isUtf8(spelt), Buffer.from(restored, 'latin1')]).to.deep.equal([true, Buffer.from(codes)]);
      expect(spelt.toString().replace(/\\x../g, '')).to.equal(Buffer.from(codes).toString().replaceAll('\ufffd', ''));
    };
    fc.assert(fc.property(fc.array(byte), holds), { ...SEEDED, numRuns: 3000 });
  });
});
