import { readdir, rm, stat, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import type { Batch, Value } from 'keelson';
import { Checkpoint, Marks, makeFolder, unlessMissing } from 'keelson/files';
import { gathering, oneAtATime } from 'keelson/tasks';
import type { Upload } from '../places/s3/delivery.js';
import { Draft, type DraftFacts } from './draft.js';

/** A file that is complete, on its way to the directory. */
export interface ClosedFile extends DraftFacts {
  isPacked?: boolean;
  /** Where a whole copy lies under a hidden name. If that is gone, it has been renamed into place. */
  stagedAt?: string;
  /** How far its way into a bucket has come. */
  upload?: Upload | undefined;
}

interface State {
  seq: number;
  records: number;
  open: DraftFacts[];
  closed: ClosedFile[];
  /** Those that are newer than the ones in marks.json. */
  marks: Value;
}

export type Rejections = [row: number, error: Error][];

export interface Taken {
  rejections: Rejections;
  /** The version that waits for its commit. */
  writer: object | undefined;
}

const VERSION = 1;
/** Each collected file leaves a mark. Past this many they move to a file that is not written at every commit. */
const MAX_RECENT_MARKS = 64;
/** Each takes a descriptor. */
const SYNCS_AT_ONCE = 16;
export const DRAFT_PREFIX = 'file-';
/** Of a packed draft, whatever packed it. */
export const PACKED_SUFFIX = '.gz';

/**
 * The temporary files of a forwarding agent. One commit stores their lengths together with the marks of the records in
 * them, so after a crash a record is either in a file and recognised when it comes again, or cut off and taken anew.
 */
export class Spool {
  /** By key, in the order of their last records. */
  readonly open = new Map<string, Draft>();
  /** Committed as closed, oldest first. */
  readonly closed: ClosedFile[];
  /** Never moves: sources replay only after a restart, and within a run a mark could overtake rows that are new. */
  readonly marksAtOpen: Marks;
  /** Batches that are in the drafts, so that another try after a failed commit does not add them again. */
  readonly taken = new WeakMap<Batch, Taken>();
  /** Versions of the agent take turns at adding records, and at putting files in place. */
  readonly adding = oneAtATime();
  readonly publishing = oneAtATime();
  seq: number;
  records: number;
  private closing: Draft[] = [];
  private recentMarks: Marks;
  private committed: State;

  private constructor(
    readonly folder: string,
    private readonly checkpoint: Checkpoint<State>,
    private readonly olderMarks: Checkpoint<Value>,
  ) {
    this.committed = checkpoint.value ?? { seq: 0, records: 0, open: [], closed: [], marks: [] };
    ({ seq: this.seq, records: this.records, closed: this.closed } = this.committed);
    for (const facts of this.committed.open) this.open.set(facts.key, new Draft(folder, { ...facts }));
    this.recentMarks = new Marks(this.committed.marks);
    this.marksAtOpen = new Marks(olderMarks.value);
    this.marksAtOpen.merge(this.committed.marks);
  }

  static async open(folder: string): Promise<Spool> {
    await makeFolder(folder);
    const checkpoint = await Checkpoint.open<State>(join(folder, 'state.json'), VERSION);
    const spool = new Spool(folder, checkpoint, await Checkpoint.open(join(folder, 'marks.json'), VERSION));
    await spool.recover(checkpoint.value !== undefined);
    return spool;
  }

  /** How many files are closed and not in place yet. */
  get waiting(): number {
    return this.closing.length + this.closed.length;
  }

  note(batch: Batch): void {
    this.recentMarks.note(batch);
  }

  /** Notes that a draft is open, and has just taken records. */
  use(draft: Draft): void {
    this.open.delete(draft.facts.key);
    this.open.set(draft.facts.key, draft);
  }

  closeIdlest(keep: number): void {
    for (const draft of this.open.values()) {
      if (this.open.size <= keep) return;
      this.closeDraft(draft);
    }
  }

  closeDraft(draft: Draft): void {
    draft.append(Buffer.from(draft.facts.trailer, 'base64'));
    this.open.delete(draft.facts.key);
    this.closing.push(draft);
  }

  /** Resolves when all that was added before the call is safe. Calls that come during a commit share the next. */
  readonly commit = gathering(async () => {
    // Taken between two batches, so that the marks and the lengths agree.
    const { state, closing, drafts } = await this.adding(() => ({
      state: {
        seq: this.seq,
        records: this.records,
        open: [...this.open.values()].map(({ facts }) => ({ ...facts })),
        marks: this.recentMarks.toValue(),
      },
      closing: [...this.closing],
      drafts: [...this.closing, ...this.open.values()],
    }));
    await syncAll(drafts);
    this.closing = this.closing.slice(closing.length);
    for (const { facts } of closing) this.closed.push(facts);
    this.committed = { ...state, closed: this.closed };
    await this.save();
    if ((state.marks as Value[]).length > MAX_RECENT_MARKS) await this.retireMarks(state.marks as Value[]);
  });

  /** Stores what was last committed, with the closed files as they are now. */
  save(): Promise<void> {
    return this.checkpoint.save(() => this.committed);
  }

  async close(): Promise<void> {
    await syncAll([...this.open.values()]).catch(() => {}); // What is not committed comes again.
    await this.publishing(() => {});
  }

  private async retireMarks(marks: Value[]): Promise<void> {
    const older = new Marks(this.olderMarks.value);
    older.merge(marks);
    await this.olderMarks.save(older.toValue());
    const retired = new Set(marks.map((mark) => JSON.stringify(mark)));
    const rest = (this.recentMarks.toValue() as Value[]).filter((mark) => !retired.has(JSON.stringify(mark)));
    this.recentMarks = new Marks(rest);
  }

  /** Undoes what was written after the last commit. */
  private async recover(hasState: boolean): Promise<void> {
    const { open, closed } = this.committed;
    for (const { id, length } of open) {
      const path = join(this.folder, id);
      const size = (await unlessMissing(stat(path)))?.size ?? 0;
      if (size < length)
        throw new Error(`${path} has ${size} of its ${length} bytes. Restore it, or move its folder away`);
      if (size > length) await truncate(path, length);
    }
    const known = new Set([...open, ...closed].map(({ id }) => id));
    const strays = (await readdir(this.folder)).filter(
      (name) => name.startsWith(DRAFT_PREFIX) && !known.has(name.replace(PACKED_SUFFIX, '')),
    );
    // Without a state nothing says that these were never acknowledged, so they must not be deleted.
    if (hasState) for (const name of strays) await rm(join(this.folder, name));
    else if (strays.length === 0) await this.save();
    else throw new Error(`${this.folder} has files but no state.json. Restore that, or move the folder away`);
  }
}

async function syncAll(drafts: Draft[]): Promise<void> {
  for (let start = 0; start < drafts.length; start += SYNCS_AT_ONCE) {
    const results = await Promise.allSettled(drafts.slice(start, start + SYNCS_AT_ONCE).map((draft) => draft.sync()));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }
}
