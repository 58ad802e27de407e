import { expect } from 'chai';
import { Marks, MAX_MARKS } from '#runtime/storage/marks.js';
import { numbered, numbersOf, replayable } from './support.js';

describe('marks', () => {
  it('leave the rows past the highest position noted, also after a trip through JSON', () => {
    const marks = new Marks();
    marks.note(replayable(0, 5));
    marks.note(replayable(1, 1));
    const restored = new Marks(JSON.parse(JSON.stringify(marks.toValue())));
    expect(numbersOf(restored.fresh(replayable(3, 4)))).to.eql([5, 6]);
    expect(restored.fresh(replayable(0, 5)).length).to.equal(0);
  });

  it('keep sources, generations and paths apart', () => {
    const marks = new Marks();
    const batch = replayable(0, 2);
    marks.note(batch);
    const others = ['source', 'generation', 'path'].map((part) => batch.withOrigin({ ...batch.origin, [part]: 'x' }));
    for (const other of [...others, numbered(0)]) expect(marks.fresh(other)).to.equal(other);
  });

  it('forget the source that was used least recently', () => {
    const marks = new Marks();
    const from = (source) => replayable(0, 1, 20, String(source));
    for (let source = 0; source < MAX_MARKS; source++) marks.note(from(source));
    marks.fresh(from(0));
    marks.note(from('one more'));
    expect([0, 1, 2].map((source) => marks.fresh(from(source)).length)).to.eql([0, 1, 0]);
    expect(marks.toValue()).to.have.length(MAX_MARKS);
  });

  it('refuse a value that they did not save', () => {
    expect(() => new Marks({ file: 3 })).to.throw('saved marks must be [key, position] pairs');
  });
});
