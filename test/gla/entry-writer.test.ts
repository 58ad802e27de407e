import { expect } from 'chai';
import { shapeOf } from '#bundles/gla/cbe/cbe.js';
import { EntryWriter } from '#bundles/gla/engine/entry-writer.js';
import { randomFor } from '../bench/syslog-lines.ts';

describe("an adapter's entries", () => {
  it('hold what was written, whether fields are alike, varied, rare or lists, and however often a row is begun again', () => {
    for (let seed = 0; seed < 60; seed++) {
      const below = randomFor(seed);
      const [writer, expected] = [new EntryWriter(), []];
      const [rows, alikeUntil] = [1 + below(700), below(700)];
      while (expected.length < rows) {
        const entry = {};
        const add = (name, value) => {
          writer.addData(shapeOf('extended', [name]), value);
          entry[name] = name in entry ? [entry[name], value].flat() : value;
        };
        writer.begin();
        writer.fill('CreationTime', 1e6 * (expected.length < alikeUntil ? 1 : expected.length));
        add('alike', expected.length < alikeUntil ? 'zoë' : `李${below(3)}`);
        if (below(100) === 0) add('rare', '');
        for (let count = below(4); count > 0; count--) add('list', String(below(9)));
        expected.push({
          ...entry,
          CreationTime: new Date(1000 * (expected.length < alikeUntil ? 1 : expected.length)).toISOString(),
        });
        if (below(20) === 0) writer.truncate((expected.length = Math.max(expected.length - 1 - below(2), 0)));
      }
      const batch = writer.build();
      expect(expected.map((_, row) => batch.record(row))).to.deep.equal(expected, `seed ${seed}`);
    }
  });
});
