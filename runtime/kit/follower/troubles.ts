import { codeOf, messageOf } from '../../common/errors.js';

/** Where a follower reports. A component's context will do. */
export interface FollowerHost {
  readonly log?: { warn(message: string): void };
  problem(reason: string | undefined): void;
}

const CAUSES: Readonly<Record<string, string>> = {
  EACCES: 'permission denied',
  EMFILE: 'too many open files',
  Z_BUF_ERROR: 'the gzip file is incomplete',
  Z_DATA_ERROR: 'it is not gzip, or is damaged',
};

/** What cannot be read or saved now, summed up as one problem. */
export class Troubles {
  private host: FollowerHost | undefined;
  private readonly unreadable = new Map<string, string>();
  private unsaved: string | undefined;
  private told: string | undefined;

  add(path: string, error: unknown): void {
    this.unreadable.set(path, `cannot read ${path}: ${CAUSES[codeOf(error) ?? ''] ?? messageOf(error)}`);
  }

  lost(path: string, bytes: number): void {
    this.host?.log?.warn(`${path} was deleted or truncated before its last ${bytes} bytes were read, and has no copy`);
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

  tell(): void {
    const [first] = this.unreadable.values();
    const more = this.unreadable.size > 1 ? ` (and ${this.unreadable.size - 1} more)` : '';
    const problem = this.unsaved ?? (first && first + more);
    if (problem !== this.told) this.host?.problem((this.told = problem));
  }
}
