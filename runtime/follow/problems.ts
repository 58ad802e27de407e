import { codeOf, messageOf } from '../common/errors.js';
import type { FollowedFile } from './followed-file.js';

/** A gap stays the problem for so long, unless the file turns up. */
const GAP_SHOWN_MS = 15 * 60_000;

/** Where a follower reports. */
export interface FollowerHost {
  readonly log?: { warn(message: string): void };
  problem(reason: string | undefined): void;
  /** Counts the files that went away before they were read to their end. */
  readonly gaps?: { add(count: number): void };
}

const CAUSES: Readonly<Record<string, string>> = {
  EACCES: 'permission denied',
  EMFILE: 'too many open files',
  Z_BUF_ERROR: 'the gzip file is incomplete',
  Z_DATA_ERROR: 'it is not gzip, or is damaged',
};

/** What cannot be read or saved now, summed up as one problem. */
export class Problems {
  private host: FollowerHost | undefined;
  private readonly unreadable = new Map<string, string>();
  private lastGap: { file: FollowedFile; text: string; until: number } | undefined;
  private unsaved: string | undefined;
  private told: string | undefined;

  add(path: string, error: unknown): void {
    this.unreadable.set(path, `cannot read ${path}: ${CAUSES[codeOf(error) ?? ''] ?? messageOf(error)}`);
  }

  gap(file: FollowedFile, outcome: string): void {
    const text = `${file.entry.path} ${outcome}, and no copy was found`;
    this.lastGap = { file, text, until: Date.now() + GAP_SHOWN_MS };
    this.host?.log?.warn(text);
    this.host?.gaps?.add(1);
  }

  /** A scan tries everything again. */
  clear(): void {
    this.unreadable.clear();
  }

  saved(error?: unknown): void {
    const unsaved = error === undefined ? undefined : `cannot save how far the files were read: ${messageOf(error)}`;
    if (unsaved === this.unsaved) return;
    this.unsaved = unsaved;
    this.tell();
  }

  attach(host: FollowerHost | undefined): void {
    [this.host, this.told] = [host, undefined];
  }

  /** A reader that ends by itself is not told of a gap again, since to try again would not close it. */
  tell(once = false): void {
    if (once || !this.lastGap?.file.isLost || Date.now() > this.lastGap.until) this.lastGap = undefined;
    const [first] = this.unreadable.values();
    const more = this.unreadable.size > 1 ? ` (and ${this.unreadable.size - 1} more)` : '';
    const problem = this.unsaved ?? (first && first + more) ?? this.lastGap?.text;
    if (problem !== this.told) this.host?.problem((this.told = problem));
  }
}
