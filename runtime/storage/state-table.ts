// The keys and values of one state, outside the JavaScript heap, where a million of them cost the collector nothing.
import { randomInt } from 'node:crypto';
import { viewOf } from '../records/byte-writer.js';

// An entry, as it is stored: when it expires, two lengths, the key and the value. One without a value deletes its key.
export const EXPIRY = 0;
export const KEY_LENGTH = 8;
export const VALUE_LENGTH = 10;
export const KEY = 12;

// In memory it follows its writer, and the entry that it hides.
const WRITER = -8;
const HIDDEN = -4;
const PREFIX = 8;

// In the place of a draft's ID.
const STORED = 0;
const DEAD = -1;

/** No entry lies at this offset. */
export const NONE = 0;

const MB = 2 ** 20;
/**
 * @limit State | The size of a state, or of a step's windows | {bytes} | The entry that was set longest ago is
 *   forgotten, and counted.
 */
export const MAX_BYTES = 128 * MB;
/** How many bytes of dead entries may gather before they are cleared away. */
const LEAST_SLACK = 64 * 1024;
const MOST_SLACK = 12 * MB;
const MOST_OVERWRITTEN = MB;
const LARGEST_ENTRY = 128 * 1024;
const LEAST_SLOTS = 256;
/** The part of a slot that holds an offset. The rest is a tag from the key's hash, which spares most comparisons. */
const OFFSET_BITS = 2 ** 28 - 1;

/** Unknown to senders, so that they cannot choose keys that share a slot. */
const SEED = randomInt(2 ** 31);

/** The entries that one writer has put in, and that may yet be undone. */
export interface Draft {
  readonly id: number;
  entries: number[];
  /** For each entry, the row that caused it. */
  rows: number[];
  /** The bytes of its entries that hide another of its own. */
  overwritten: number;
}

export function entryLength(view: DataView, entry: number): number {
  return KEY + view.getUint16(entry + KEY_LENGTH, true) + view.getUint16(entry + VALUE_LENGTH, true);
}

/**
 * Entries lie end to end in the order in which they were put, and are known by their offsets. A hash index leads to the
 * newest of each key. That hides the older ones until it is stored, so that it can be undone.
 */
export class StateTable {
  bytes = Buffer.alloc(0);
  view = viewOf(this.bytes);
  /** How many keys have a value. */
  size = 0;
  liveBytes = 0;
  maxKeys = Infinity;
  /** Expired entries stay until they are deleted. */
  keepsExpired = false;
  /** A key that had not expired has made room for another. */
  onEviction = () => {};
  private readonly drafts = new Map<number, Draft>();
  /** Each slot that is used leads to the newest entry of a key. */
  private index = new Int32Array(LEAST_SLOTS);
  private usedSlots = 0;
  /** What the last `find` ended at. */
  private slot = 0;
  private tag = 0;
  private end = PREFIX;
  /** Where `end` has to stop for more room. */
  private limit = 0;
  /** No key's newest entry lies before this. */
  private front = PREFIX;
  /** How far the copy that `beginCopy` started has come, and where it ends. */
  private copied = PREFIX;
  private copyEnd = PREFIX;

  /** The newest entry with the key of the one at `at` in `source`. */
  find(source: DataView, at: number): number {
    const { index, view } = this;
    const length = source.getUint16(at + KEY_LENGTH, true);
    const hash = hashOf(source, at + KEY, length);
    const mask = index.length - 1;
    const tag = (this.tag = hash & ~OFFSET_BITS);
    for (let slot = hash & mask; ; slot = (slot + 1) & mask) {
      const entry = index[slot] & OFFSET_BITS;
      if (entry !== NONE && (index[slot] !== (tag | entry) || !hasKey(view, entry, source, at, length))) continue;
      this.slot = slot;
      let newest = entry;
      while (newest !== NONE && !this.isLive(newest)) newest = this.hiddenBy(newest);
      if (newest !== NONE) index[slot] = tag | newest;
      return newest;
    }
  }

  hasValue(entry: number): boolean {
    return entry !== NONE && this.view.getUint16(entry + VALUE_LENGTH, true) > 0;
  }

  expiryOf(entry: number): number {
    return this.view.getFloat64(entry + EXPIRY, true);
  }

  /** The draft that an entry belongs to, unless it is stored. */
  draftOf(entry: number): Draft | undefined {
    const writer = this.writerOf(entry);
    return writer > STORED ? this.drafts.get(writer) : undefined;
  }

  /** Copies an entry in. Without a draft it is stored already. Any offset from before may be void afterwards. */
  put(source: DataView, at: number, draft?: Draft, row = 0): void {
    if (this.end >= this.limit || this.isIndexFull) this.makeRoom();
    const entry = this.end;
    const length = entryLength(source, at);
    copy(source, at, this.view, entry, length);
    this.view.setInt32(entry + WRITER, draft?.id ?? STORED, true);
    this.end += PREFIX + length;
    const hidden = this.find(source, at);
    this.link(entry, hidden);
    if (draft) {
      // A batch that sets one large value again and again must not crowd out other keys with what it might undo to.
      if (hidden !== NONE && this.writerOf(hidden) === draft.id && (draft.overwritten += length) > MOST_OVERWRITTEN) {
        this.view.setInt32(entry + HIDDEN, this.hiddenBy(hidden), true);
        this.kill(hidden);
      }
      if (draft.entries.length === 0) this.drafts.set(draft.id, draft);
      draft.entries.push(entry);
      draft.rows.push(row);
    } else this.markStored(entry);
    while (this.size > this.maxKeys || this.liveBytes > MAX_BYTES) if (!this.evictOldest()) break;
  }

  /** Ends a draft, and gives the entries that are to be written. Those that a stored one has replaced are not. */
  store(draft: Draft): number[] {
    this.drafts.delete(draft.id);
    for (const entry of draft.entries) if (this.isLive(entry)) this.markStored(entry);
    return draft.entries.splice(0).filter((entry) => this.isLive(entry));
  }

  /** Takes back the entries of some rows. A key that a later entry has changed keeps that value. */
  undo(draft: Draft, isUndone: (row: number) => boolean): void {
    for (let index = draft.entries.length - 1; index >= 0; index--) {
      const entry = draft.entries[index];
      if (!isUndone(draft.rows[index]) || !this.isLive(entry)) continue;
      const hadValue = this.hasValue(this.find(this.view, entry));
      this.kill(entry);
      const newest = this.find(this.view, entry);
      this.size += Number(this.hasValue(newest)) - Number(hadValue);
      if (newest !== NONE) this.front = Math.min(this.front, newest);
    }
    this.prune(draft);
  }

  /** Up to `most` of the keys' newest entries that have a value and whose expiry passes the test, oldest first. */
  select(test: (expiry: number) => boolean, most = Infinity): number[] {
    const found: number[] = [];
    for (let entry = this.front; entry < this.end && found.length < most; entry = this.after(entry)) {
      if (this.isLive(entry) && test(this.expiryOf(entry)) && this.hasValue(entry) && this.isNewest(entry))
        found.push(entry);
    }
    return found;
  }

  /** Forgets the oldest keys as far as they have expired. */
  trim(now: number): void {
    for (let entry; !this.keepsExpired && (entry = this.oldest()) !== NONE && this.expiryOf(entry) <= now;)
      this.forget(entry);
  }

  /** Starts a pass over what is stored now, which others may change between its steps. */
  beginCopy(): void {
    [this.copied, this.copyEnd] = [PREFIX, this.end];
  }

  /** The next stored entries of that pass, of about so many bytes. None at its end. */
  continueCopy(bytes: number): number[] {
    const entries: number[] = [];
    const now = Date.now();
    for (let left = bytes; left > 0 && this.copied < this.copyEnd; this.copied = this.after(this.copied)) {
      if (this.writerOf(this.copied) !== STORED || this.isSpent(this.copied, now)) continue;
      entries.push(this.copied);
      left -= entryLength(this.view, this.copied);
    }
    return entries;
  }

  /** The entries end to end, as they are stored. */
  bytesOf(entries: readonly number[]): Buffer {
    const bytes = Buffer.allocUnsafe(entries.reduce((sum, entry) => sum + entryLength(this.view, entry), 0));
    const target = viewOf(bytes);
    let at = 0;
    for (const entry of entries) {
      const length = entryLength(this.view, entry);
      copy(this.view, entry, target, at, length);
      at += length;
    }
    return bytes;
  }

  private writerOf(entry: number): number {
    return this.view.getInt32(entry + WRITER, true);
  }

  private hiddenBy(entry: number): number {
    return this.view.getInt32(entry + HIDDEN, true);
  }

  private isLive(entry: number): boolean {
    return this.writerOf(entry) !== DEAD;
  }

  private isNewest(entry: number): boolean {
    return this.find(this.view, entry) === entry;
  }

  /** Whether a stored entry need not be kept. */
  private isSpent(entry: number, now: number): boolean {
    return !this.hasValue(entry) || (!this.keepsExpired && this.expiryOf(entry) <= now);
  }

  private after(entry: number): number {
    return entry + entryLength(this.view, entry) + PREFIX;
  }

  /** Puts an entry in the slot of the last `find`, which gave `hidden`. */
  private link(entry: number, hidden: number): void {
    const { index, slot } = this;
    if (index[slot] === NONE) this.usedSlots++;
    index[slot] = this.tag | entry;
    this.view.setInt32(entry + HIDDEN, hidden, true);
    this.size += Number(this.hasValue(entry)) - Number(this.hasValue(hidden));
    this.liveBytes += this.after(entry) - entry;
  }

  private kill(entry: number): void {
    if (!this.isLive(entry)) return;
    this.view.setInt32(entry + WRITER, DEAD, true);
    this.liveBytes -= this.after(entry) - entry;
  }

  private killHidden(entry: number): void {
    for (let older = this.hiddenBy(entry); older !== NONE; older = this.hiddenBy(older)) this.kill(older);
    this.view.setInt32(entry + HIDDEN, NONE, true);
  }

  private markStored(entry: number): void {
    this.view.setInt32(entry + WRITER, STORED, true);
    this.killHidden(entry);
  }

  /** The newest entry of the key that was set longest ago. */
  private oldest(): number {
    for (; this.front < this.end; this.front = this.after(this.front))
      if (this.isLive(this.front) && this.hasValue(this.front) && this.isNewest(this.front)) return this.front;
    return NONE;
  }

  private forget(newest: number): void {
    this.killHidden(newest);
    this.kill(newest);
    this.size--;
  }

  private evictOldest(): boolean {
    const entry = this.oldest();
    if (entry === NONE) return false;
    if (this.keepsExpired || this.expiryOf(entry) > Date.now()) this.onEviction();
    this.forget(entry);
    return true;
  }

  private prune(draft: Draft): void {
    draft.rows = draft.rows.filter((_, index) => this.isLive(draft.entries[index]));
    draft.entries = draft.entries.filter((entry) => this.isLive(entry));
    if (draft.entries.length === 0) this.drafts.delete(draft.id);
  }

  private get isIndexFull(): boolean {
    return this.usedSlots > this.index.length * 0.75;
  }

  private makeRoom(): void {
    this.trim(Date.now());
    const slack = Math.min(Math.max(this.liveBytes, LEAST_SLACK), MOST_SLACK);
    if (this.end - this.liveBytes > slack / 2 || this.isIndexFull) this.compact();
    this.limit = this.end + slack;
    this.reserve(this.limit + LARGEST_ENTRY);
  }

  /** Slides the entries that are still needed together, and indexes them anew. */
  private compact(): void {
    const { view, end, copied, copyEnd } = this;
    const now = Date.now();
    // A key that a draft deletes needs its slot too.
    let keys = this.size;
    for (const draft of this.drafts.values()) {
      this.prune(draft);
      keys += draft.entries.filter((entry) => !this.hasValue(entry)).length;
      draft.entries = [];
    }
    // Growing fourfold saves rebuilds, and the largest index is still small beside its entries.
    const slots = 2 * 4 ** Math.ceil(Math.log2(Math.max(keys, LEAST_SLOTS)) / 2);
    this.index = slots === this.index.length ? this.index.fill(NONE) : new Int32Array(slots);
    this.usedSlots = this.size = this.liveBytes = 0;
    this.end = this.front = this.copied = this.copyEnd = PREFIX;
    for (let from = PREFIX, next; from < end; from = next) {
      next = this.after(from);
      const [writer, entry] = [this.writerOf(from), this.end];
      if (writer === DEAD || (writer === STORED && this.isSpent(from, now))) continue;
      if (entry < from) copy(view, from - PREFIX, view, entry - PREFIX, next - from);
      this.end += next - from;
      this.link(entry, this.find(view, entry));
      if (writer !== STORED) this.drafts.get(writer)!.entries.push(entry);
      if (from < copied) this.copied = this.end;
      if (from < copyEnd) this.copyEnd = this.end;
    }
  }

  /** A large table gets all the room that it can ever need, and is spared a copy. Pages cost nothing until they are used. */
  private reserve(needed: number): void {
    const size = needed < 4 * MB ? needed : Math.max(needed, MAX_BYTES + 3 * MOST_SLACK);
    if (size <= this.bytes.length && size > this.bytes.length / 8) return;
    const bytes = Buffer.allocUnsafeSlow(size);
    this.bytes.copy(bytes, 0, 0, this.end);
    [this.bytes, this.view] = [bytes, viewOf(bytes)];
  }
}

/** Forwards, so the target may overlap the source from below. */
export function copy(source: DataView, from: number, target: DataView, to: number, length: number): void {
  let done = 0;
  for (; done + 4 <= length; done += 4) target.setInt32(to + done, source.getInt32(from + done, true), true);
  for (; done < length; done++) target.setUint8(to + done, source.getUint8(from + done));
}

function hasKey(view: DataView, entry: number, source: DataView, at: number, length: number): boolean {
  if (view.getUint16(entry + KEY_LENGTH, true) !== length) return false;
  let done = KEY;
  for (; done + 4 <= KEY + length; done += 4)
    if (view.getInt32(entry + done, true) !== source.getInt32(at + done, true)) return false;
  for (; done < KEY + length; done++) if (view.getUint8(entry + done) !== source.getUint8(at + done)) return false;
  return true;
}

function hashOf(view: DataView, start: number, length: number): number {
  let hash = SEED ^ length;
  let at = start;
  for (; at + 4 <= start + length; at += 4) hash = mixed(hash ^ view.getInt32(at, true));
  for (; at < start + length; at++) hash = mixed(hash ^ view.getUint8(at));
  return mixed(hash);
}

function mixed(word: number): number {
  const product = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  return product ^ (product >>> 13);
}
