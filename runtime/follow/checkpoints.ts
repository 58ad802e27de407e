import type { Value } from '../records/value.js';
import { Checkpoint } from '../storage/checkpoint.js';
import type { Fingerprint } from './content.js';

const VERSION = 1;
/** Acknowledged progress is saved after this many milliseconds, and one more for every two files. */
const SAVE_DELAY_MS = 100;

/** A place where waiting, and not the bytes, ended a record. It is saved first, so that a replay stops there too. */
export interface Stop {
  at: number;
  ended: boolean;
  /** How many bytes of the next file were offered with it. */
  sequel?: number;
}

/** What is kept of one generation of a file. */
export interface Entry extends Fingerprint {
  generation: string;
  /** The path under which it is followed, and where it lies now. */
  name: string;
  path: string;
  /** Empty once that file holds something else. */
  identity: string;
  /** The file's stamp when it was last read to its end. */
  stamp?: string;
  /** The checkpoint, and the reader's state there. */
  done: number;
  state?: Value;
  /** Where the reader's `Header` stands. */
  header?: [offset: number, length: number];
  stops?: Stop[];
  /** The generation whose place it took. */
  after?: string;
  /** The length of content that cannot grow: a copy or an archive. */
  limit?: number;
  /** It goes on in a copy that may lack lines which were read before the truncation. */
  cutShort?: boolean;
  /** Since when no file holds it. */
  lostAt?: number;
}

interface Saved {
  selection: string | undefined;
  since: number;
  archivesSince?: number;
  entries: Entry[];
}

/** The follower's state on disk. */
export class Checkpoints {
  /** The key of the selection that is followed, and since when. */
  selection: string | undefined;
  since: number;
  /** Release 0.1.0 passed over archives other than gzip. Those from its time may hold what it has delivered. */
  readonly archivesSince: number;
  readonly entries: Set<Entry>;
  /** Something has changed that decides the origin of records, so it must be saved before they leave. */
  urgent = false;
  private timer: NodeJS.Timeout | undefined;
  private saving: Promise<unknown> = Promise.resolve();
  private closed = false;

  private constructor(
    private readonly checkpoint: Checkpoint<Saved>,
    private readonly onSaved: (error?: unknown) => void,
  ) {
    this.selection = checkpoint.value?.selection;
    this.since = checkpoint.value?.since ?? 0;
    this.archivesSince = checkpoint.value ? (checkpoint.value.archivesSince ?? Date.now()) : 0;
    this.urgent = this.archivesSince !== (checkpoint.value?.archivesSince ?? 0);
    this.entries = new Set(checkpoint.value?.entries);
  }

  static async open(path: string, onSaved: (error?: unknown) => void): Promise<Checkpoints> {
    return new Checkpoints(await Checkpoint.open<Saved>(path, VERSION), onSaved);
  }

  saveSoon(): void {
    if (!this.closed) this.timer ??= setTimeout(() => void this.save(), SAVE_DELAY_MS + this.entries.size / 2).unref();
  }

  /** False if the save failed. That is reported, and tried again. */
  async saveIfUrgent(): Promise<boolean> {
    if (this.urgent) this.urgent = !(await this.save());
    return !this.urgent;
  }

  async close(): Promise<void> {
    this.closed = true;
    await (this.timer || this.urgent ? this.save() : this.saving);
  }

  private save(): Promise<boolean> {
    clearTimeout(this.timer);
    this.timer = undefined;
    const gather = () => ({
      selection: this.selection,
      since: this.since,
      archivesSince: this.archivesSince,
      entries: [...this.entries],
    });
    return (this.saving = this.checkpoint.save(gather).then(
      () => {
        this.onSaved();
        return true;
      },
      (error: unknown) => {
        this.onSaved(error);
        this.saveSoon();
        return false;
      },
    ));
  }
}
