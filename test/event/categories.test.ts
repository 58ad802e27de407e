import { expect } from 'chai';
import { Batch } from 'keelson';
import { CategorySplit, lookUp } from 'keelson/event';
import { numberedOrigin } from 'keelson/records';

const routes = { default: 'plain', audit: 'sealed', Security: 'guard' };
const splitBy = (table) => new CategorySplit([table], (kind) => lookUp(table, kind));
const sorted = (split, records) =>
  Object.fromEntries(split.split(Batch.from(records)).map(([part, way]) => [way, part.column('n').cells()]));

describe('the look-up by category', () => {
  const events = [
    { n: 0, category: 'SECURITY' },
    { n: 1, category: 'security', audit: true },
    { n: 2, category: 'constructor' },
    { n: 3 },
    { n: 4, category: 'audit', audit: false },
    { n: 5, audit: 'TRUE' },
  ];

  it('takes the audit flag, then the category, then the default', () => {
    expect(sorted(splitBy(routes), events)).to.eql({ guard: [0], sealed: [1, 5], plain: [2, 3, 4] });
  });

  it('treats an audit event by its category where no entry is for audit', () => {
    expect(sorted(splitBy({ security: 'guard' }), events)).to.eql({ guard: [0, 1], undefined: [2, 3, 4, 5] });
  });

  it('keeps an entry that is false', () => {
    expect(lookUp({ default: true, audit: false }, { category: 'default', audit: true })).to.equal(false);
  });

  it('leaves a batch whole when all its events go one way', () => {
    const batch = Batch.from(events);
    expect(splitBy({ default: 'a', security: 'a' }).split(batch)[0][0]).to.equal(batch);
  });

  it('gives an event the same origin whatever shares its batch', () => {
    const pathOf = (records) =>
      splitBy(routes).split(Batch.from(records).withOrigin(numberedOrigin('s', 'g', 0, records.length)))[0][0].origin
        .path;
    expect(pathOf(events)).to.equal(pathOf([events[0]]));
    expect(pathOf([events[0]])).to.not.equal(pathOf([events[1]]));
  });

  it('says which events take each way', () => {
    expect(splitBy(routes).ways.map(({ label }) => label)).to.eql(['default', 'audit events', 'category security']);
  });
});
