import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { replaceCards } from 'keelson';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';

function masked(text) {
  const record = { text };
  replaceCards(record, '*');
  return record.text;
}

function withCheckDigit(digits) {
  const doubled = [0, 2, 4, 6, 8, 1, 3, 5, 7, 9];
  const sum = [...digits].reverse().reduce((total, digit, place) => total + (place % 2 ? +digit : doubled[digit]), 0);
  return digits + ((10 - (sum % 10)) % 10);
}

describe('replaceCards', () => {
  it('finds a card of any length, in one run or in groups', () => {
    const cards = fc.stringMatching(/^[456]\d{11,17}$/).map(withCheckDigit);
    const gaps = fc.constantFrom('', ' ', '-', '_', '  ', ' - ', '\u00a0', '\u2013');
    const hides = (card, gap) => masked(`pan_${card.replace(/\d{4}(?=\d)/g, `$&${gap}`)}_x`) === 'pan_*_x';
    fc.assert(fc.property(cards, gaps, hides), { seed: 1, numRuns: 500 });
  });

  for (const [text, result] of [
    ['3782 822463 10005 and 3056-930902-5904', '* and *'],
    ['2223003122003222', '*'],
    ['4111.1111.1111.1111. 3782.822463.10005', '*. *'],
    ['2024 4111 1111 1111 1111 0527', '2024 * 0527'],
    ['4111111111111111 5555555555554444,4111111111111111.', '* *,*.'],
    ['card4111111111111111 %B4111111111111111^DOE', 'card* %B*^DOE'],
    ['q=pay%204111111111111111', 'q=pay%20*'],
    [String.raw`{"a":"x\n4111111111111111","b":"\u00224111111111111111"}`, String.raw`{"a":"x\n*","b":"\u0022*"}`],
  ]) {
    it(`hides ${text}`, () => expect(masked(text)).to.equal(result));
  }

  it('leaves times and other IDs, even where they end in a check digit', () => {
    const times = ['170000000012', '170000000012345', '170000000012345678', '2024022923595', '2024022923595912'];
    for (const text of [
      ...times.map(withCheckDigit),
      withCheckDigit('35693803564380'),
      '4111111111111112',
      '41111111111111110000',
      '0.4111111111111111',
      '4111.1111 1111.1111',
      '550e8400-4111-1111-1111-1111abcdef01',
      'abcdef01-4111-1111-1111-111111111111',
      'ab4111111111111111cdef0123456789',
      '4222222222222abc',
      '2024-05-06 12:00:00 200 512',
    ]) {
      expect(masked(text)).to.equal(text);
    }
  });

  it('gives a function the card as it was written', () => {
    const record = { text: 'a 4111-1111-1111-1111 b' };
    replaceCards(record, (card) => card.slice(-5));
    expect(record.text).to.equal('a -1111 b');
  });

  it('leaves no card in a record that passes the shipped mask-cards', async () => {
    const home = makeHome({
      'deploy/mask-cards.ts': readFileSync(new URL('../../deploy/mask-cards.ts', import.meta.url)),
      'etc/file.tail-a.cfg': { path: 'in/*', decoder: 'json', 'keep.raw': true, via: 'mask-cards' },
      'in.json': [
        '{"n":4111111111111111,"big":6011000990139424009,"at":1700000000123456}',
        '{"4111111111111111":1,"5555555555554444":2}',
        '{"customInfo":{"pan_4111111111111111":true},"deep":[{"378282246310005":[4111111111111111,7]}]}',
      ].join('\n'),
    });
    const { stdout } = await keelson(home, 'try', 'file.tail-a', home.path('in.json'));
    const records = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(records.map(({ raw: _raw, logSource: _source, ...rest }) => rest)).to.eql([
      { n: '****', big: '****', at: 1700000000123456 },
      { '****': 1, '****_2': 2 },
      { customInfo: { 'pan_****': true }, deep: [{ '****': ['****', 7] }] },
    ]);
    expect(stdout).not.to.match(/4111|5555555|6011000|37828/);
  });
});
