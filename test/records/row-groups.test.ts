import { expect } from 'chai';
import { Column } from '#runtime/records/columns/column.js';
import { RowGroups } from '#runtime/records/columns/row-groups.js';
import { spansOf } from '#runtime/records/columns/spans.js';

const groupsOf = (...columns) => new RowGroups(columns[0].length, columns);
const keysOf = (groups) => [...groups.groupOf].map((group) => Buffer.from(groups.keyOf(group)).toString('hex'));
const spans = (texts) => Column.spans(spansOf(texts).bytes, spansOf(texts).offsets);

describe('groups of rows', () => {
  it('have the same keys whatever kind of column holds the text', () => {
    const numbers = Array.from({ length: 100 }, (_, index) => (index % 9 === 0 ? undefined : index * 1.5));
    const texts = numbers.map((number) => number?.toString());
    const keys = keysOf(groupsOf(spans(texts)));
    expect(keysOf(groupsOf(Column.of(numbers)))).to.eql(keys);
    expect(keysOf(groupsOf(Column.of(texts)))).to.eql(keys);
    expect(keysOf(groupsOf(Column.of(texts.slice(0, 5))))).to.eql(keys.slice(0, 5));
    expect(keysOf(groupsOf(Column.constant(1, 1.5)))).to.eql([keys[1]]);
  });

  it('tell apart cells that are swapped, cut elsewhere or padded', () => {
    const groups = groupsOf(
      Column.of(['a', 'b', 'ab', '', 'a\0', 'a', null]),
      Column.of(['b', 'a', '', 'ab', 'b', 'b', '']),
    );
    expect([...groups.groupOf]).to.eql([0, 1, 2, 3, 4, 0, 5]);
    expect(groups.firstRows.filter((_, group) => groups.isBlank(group))).to.eql([6]);
  });

  it('spread texts that are nearly the same evenly', () => {
    const groups = groupsOf(spans(Array.from({ length: 200_000 }, (_, index) => `user${index}`)));
    expect(groups.count).to.equal(200_000);
    expect(groups.firstRows.filter((group) => groups.hashOf(group) % 8 === 0).length).to.be.within(24_400, 25_600);
  });

  it('keep the keys that are stored', () => {
    expect(keysOf(groupsOf(Column.of(['web1']), Column.of(['Zoë logged in'])))).to.eql(['7a5d216c5f135d4561201052']);
  });
});
