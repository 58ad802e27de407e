import { Content } from './content.js';
import { holds } from './fingerprint.js';
import type { FollowedFile } from './followed-file.js';

const MAX_OPEN_FILES = 128;

/** The files that were read last stay open, so that one which is deleted or moved away can be read to its end. */
export class OpenFiles {
  /** In order of last use. */
  private readonly contents = new Map<FollowedFile, Content>();

  peek(file: FollowedFile): Content | undefined {
    return this.contents.get(file);
  }

  files(): Iterable<FollowedFile> {
    return this.contents.keys();
  }

  /** `moved` if its path now leads elsewhere, `replaced` if the file is there but begins otherwise. */
  async get(file: FollowedFile): Promise<Content | 'moved' | 'replaced'> {
    const known = this.contents.get(file);
    const content = known ?? (await Content.open(file.entry.path, file.entry.identity));
    if (!content) return 'moved';
    await this.put(file, content);
    return known || (await holds(content, file.entry.head)) ? content : 'replaced';
  }

  async close(file: FollowedFile): Promise<void> {
    const content = this.contents.get(file);
    this.contents.delete(file);
    await content?.close();
  }

  async closeAll(): Promise<void> {
    for (const file of this.contents.keys()) await this.close(file);
  }

  private async put(file: FollowedFile, content: Content): Promise<void> {
    this.contents.delete(file);
    this.contents.set(file, content);
    if (this.contents.size <= MAX_OPEN_FILES) return;
    const others = [...this.contents.keys()].slice(0, -1);
    // A missing file could not be opened again.
    await this.close(others.find(({ missing }) => !missing) ?? others[0]);
  }
}
