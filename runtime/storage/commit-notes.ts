import { ByteReader } from '../records/byte-reader.js';
import { ByteWriter } from '../records/byte-writer.js';
import { readCell, writeCell } from '../records/value-codec.js';
import type { Value } from '../records/value.js';
import type { RecoveredNote } from './journal.js';
import { type Mark, Marks } from './marks.js';

/** What a queue commits along with a batch. */
export interface Commit {
  readonly mark: Mark | undefined;
  readonly state: Value | undefined;
}

const NO_NOTE = Buffer.alloc(0);
const out = new ByteWriter();

/** A note is a list of marks and then a state, which may be absent. */
function encode(marks: Value, state: Value | undefined): Buffer {
  out.clear();
  writeCell(out, marks);
  writeCell(out, state);
  return out.take();
}

export function noteOf({ mark, state }: Commit): Buffer {
  return mark === undefined && state === undefined ? NO_NOTE : encode(mark ? [mark] : [], state);
}

/** What all the commits in a queue's journal amount to. */
export class CommitSummary {
  readonly marks = new Marks();
  state: Value | undefined;

  recover(notes: readonly RecoveredNote[]): void {
    for (const { note, followsDamage } of notes) {
      if (note.length === 0) continue;
      const input = new ByteReader(note);
      const marks = readCell(input) ?? [];
      const state = readCell(input);
      // A power cut can tear one frame of a write and spare the next. Its source will send both again, and the later
      // mark would make us drop the one that we lack.
      if (!followsDamage) this.marks.merge(marks);
      if (state !== undefined) this.state = state;
    }
  }

  add({ mark, state }: Commit): void {
    if (mark) this.marks.merge([mark]);
    if (state !== undefined) this.state = state;
  }

  toNote(): Buffer {
    return encode(this.marks.toValue(), this.state);
  }
}
