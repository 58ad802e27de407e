import { expect } from 'chai';
import fc from 'fast-check';
import { TimeZone } from 'keelson/time';

const seconds = (text) => Date.parse(`${text}Z`) / 1000;

describe('TimeZone', () => {
  const paris = TimeZone.named('Europe/Paris');

  it('follows summer time', () => {
    expect(paris.toUtc(seconds('2025-01-15T12:00:00'))).to.equal(seconds('2025-01-15T11:00:00'));
    expect(paris.toUtc(seconds('2025-07-15T12:00:00'))).to.equal(seconds('2025-07-15T10:00:00'));
  });

  it('moves a skipped time forward, and takes the earlier of a repeated one', () => {
    expect(paris.toUtc(seconds('2025-03-30T02:30:00'))).to.equal(seconds('2025-03-30T01:30:00'));
    expect(paris.toUtc(seconds('2025-03-30T03:00:00'))).to.equal(seconds('2025-03-30T01:00:00'));
    expect(paris.toUtc(seconds('2025-10-26T02:30:00'))).to.equal(seconds('2025-10-26T00:30:00'));
    expect(paris.toUtc(seconds('2025-10-26T03:00:00'))).to.equal(seconds('2025-10-26T02:00:00'));
  });

  for (const name of ['America/St_Johns', 'Australia/Lord_Howe', 'Pacific/Auckland', 'Africa/Casablanca']) {
    it(`agrees with Intl in ${name}`, () => {
      const zone = TimeZone.named(name);
      const format = new Intl.DateTimeFormat('sv', { timeZone: name, dateStyle: 'short', timeStyle: 'medium' });
      const agrees = (utc) => {
        const local = seconds(format.format(utc * 1000).replace(' ', 'T'));
        expect(zone.toLocal(utc)).to.equal(local);
        expect(zone.toLocal(zone.toUtc(local))).to.equal(local);
      };
      fc.assert(fc.property(fc.integer({ min: 0, max: 2 ** 31 }), agrees), { seed: 1 });
      for (let utc = seconds('2025-04-04T00:00:00'); utc < seconds('2025-04-08T00:00:00'); utc += 1800) agrees(utc);
    });
  }
});
