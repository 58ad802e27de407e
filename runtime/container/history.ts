/** The latest entries of something, and whoever follows the new ones. */
export class History<Entry> {
  private readonly entries: Entry[] = [];
  private readonly followers = new Set<(entry: Entry) => void>();

  constructor(private readonly size: number) {}

  add(entry: Entry): void {
    if (this.entries.push(entry) > this.size) this.entries.shift();
    for (const follower of this.followers) follower(entry);
  }

  /** Oldest first. */
  latest(): Entry[] {
    return [...this.entries];
  }

  /** Returns the way to stop following. */
  follow(follower: (entry: Entry) => void): () => void {
    this.followers.add(follower);
    return () => void this.followers.delete(follower);
  }

  clear(): void {
    this.entries.length = 0;
  }
}
