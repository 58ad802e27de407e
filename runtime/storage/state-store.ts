import { randomBytes } from 'node:crypto';
import { Deferred } from '../common/promises.js';
import { ByteWriter } from '../records/byte-writer.js';
import { ByteReader, readCell, writeCell } from '../records/value-codec.js';
import type { Value } from '../records/value.js';
import { StateLog } from './state-log.js';
import {
  EXPIRY,
  KEY,
  KEY_LENGTH,
  NONE,
  StateTable,
  VALUE_LENGTH,
  copy,
  entryLength,
  type Draft,
} from './state-table.js';
import type { StorageLog } from './storage-log.js';

/** Text, or its UTF-8 bytes. */
export type StateKey = string | Uint8Array;

/** In the place of a value's tag: the rest of the entry is bytes. */
const PLAIN_BYTES = 0xff;
/** @limit State | A key and a value of a state | {bytes} and {bytes MAX_VALUE_BYTES} | Setting it throws. */
const MAX_KEY_BYTES = 4096;
const MAX_VALUE_BYTES = 2 ** 16 - 1;

/** The key of an entry that is set aside ends in this byte, which UTF-8 never has, and seven random ones. */
const ASIDE = 0xff;
const ASIDE_BYTES = 8;

/** Holds the entry that is being looked up or put. */
const staged = new ByteWriter();

/** A value that lies in a writer. */
export class ByteRange {
  constructor(
    readonly from: ByteWriter,
    readonly start: number,
    readonly end: number,
  ) {}
}

/** Changes that others see at once, and that reach the disk only if they are committed. */
export class Transaction implements Draft {
  entries: number[] = [];
  rows: number[] = [];
  overwritten = 0;
  /** Those whose changes it has seen before they were committed. */
  readonly seen = new Set<Transaction>();
  /** Resolves when it is stored or rolled back. */
  readonly ended = new Deferred();

  constructor(
    private readonly store: StateStore,
    readonly id: number,
    /** Where the records that cause it come from, if they have an origin. */
    readonly source: string | undefined,
  ) {}

  undo(isUndone: (row: number) => boolean): void {
    this.store.table.undo(this, isUndone);
  }

  rollBack(): void {
    this.undo(() => true);
    this.end(undefined);
  }

  commit(): Promise<void> {
    const entries = this.store.table.store(this);
    this.end(entries.length > 0 ? this.store.log?.append(entries) : undefined);
    return this.ended.promise;
  }

  private end(synced: Promise<void> | undefined): void {
    this.seen.clear();
    this.ended.resolve(synced);
  }
}

/** One state: its table, and the log that brings it back. */
export class StateStore {
  readonly table = new StateTable();
  readonly log: StateLog | undefined;
  private transactions = 0;

  /** Without a folder it stays in memory. */
  constructor(folder: string | undefined, limits: Pick<StateTable, 'maxKeys' | 'keepsExpired'>, log: StorageLog) {
    Object.assign(this.table, limits);
    this.log = folder === undefined ? undefined : new StateLog(folder, this.table, log);
  }

  begin(source?: string): Transaction {
    return new Transaction(this, ++this.transactions, source);
  }

  /** The newest entry of a key, which may have expired or be its deletion. */
  find(key: StateKey): number {
    stage(key);
    return this.table.find(staged.view, 0);
  }

  isPresent(entry: number): boolean {
    const { table } = this;
    return table.hasValue(entry) && (table.keepsExpired || table.expiryOf(entry) > Date.now());
  }

  /** The transaction that an entry awaits, if any. */
  writerOf(entry: number): Transaction | undefined {
    return entry === NONE ? undefined : (this.table.draftOf(entry) as Transaction | undefined);
  }

  keyOf(entry: number): string {
    const end = this.valueStart(entry) - (this.isAside(entry) ? ASIDE_BYTES : 0);
    return this.table.bytes.toString('utf8', entry + KEY, end);
  }

  isAside(entry: number): boolean {
    return endsAside(this.table.bytes, entry + KEY, this.valueStart(entry));
  }

  /** Moves entries to keys that no text has, and gives those. */
  setAside(transaction: Transaction, entries: readonly number[]): Buffer[] {
    const suffix = randomBytes(ASIDE_BYTES).fill(ASIDE, 0, 1);
    // All are read first, since a change may move them.
    const copies = entries.map((entry) => ({
      key: Buffer.from(this.table.bytes.subarray(entry + KEY, this.valueStart(entry))),
      value: this.isAside(entry) ? undefined : this.valueOf(entry),
      expiry: this.table.expiryOf(entry),
    }));
    return copies.map(({ key, value, expiry }) => {
      if (value === undefined) return key;
      const aside = Buffer.concat([key, suffix]);
      this.put(transaction, -1, key, undefined, 0);
      this.put(transaction, -1, aside, value, expiry);
      return aside;
    });
  }

  valueOf(entry: number): Value {
    const { bytes, view } = this.table;
    const value = bytes.subarray(this.valueStart(entry), entry + entryLength(view, entry));
    return value[0] === PLAIN_BYTES ? Buffer.from(value.subarray(1)) : readCell(new ByteReader(value))!;
  }

  /** Adds an entry's value to `out` if it is bytes, and tells whether it is. */
  readBytes(entry: number, out: ByteWriter): boolean {
    const { view } = this.table;
    if (view.getUint8(this.valueStart(entry)) !== PLAIN_BYTES) return false;
    const start = this.valueStart(entry) + 1;
    const length = entry + entryLength(view, entry) - start;
    out.reserve(length);
    copy(view, start, out.view, out.position, length);
    out.position += length;
    return true;
  }

  /** Without a value it deletes the key. */
  put(
    transaction: Transaction,
    row: number,
    key: StateKey,
    value: Value | ByteRange | undefined,
    expiresAt: number,
  ): void {
    stage(key);
    const start = staged.position;
    if (value instanceof ByteRange) stageRange(value);
    else if (value instanceof Uint8Array) {
      staged.byte(PLAIN_BYTES);
      staged.append(value);
    } else if (value !== undefined) writeCell(staged, value);
    const length = staged.position - start;
    if (length > MAX_VALUE_BYTES) throw new RangeError(`a state's value takes ${length} bytes; the limit is 64 KB`);
    staged.view.setFloat64(EXPIRY, expiresAt, true);
    staged.view.setUint16(VALUE_LENGTH, length, true);
    this.table.put(staged.view, 0, transaction, row);
  }

  private valueStart(entry: number): number {
    return entry + KEY + this.table.view.getUint16(entry + KEY_LENGTH, true);
  }
}

function stage(key: StateKey): void {
  staged.clear();
  staged.position = KEY;
  if (typeof key === 'string') staged.text(key);
  else if (key instanceof Uint8Array) stageBytes(key);
  else if (typeof key === 'number') staged.text(String(key));
  else throw new TypeError(`a state's key must be text, not ${key === null ? 'null' : typeof key}`);
  const length = staged.position - KEY;
  if (length > MAX_KEY_BYTES + (endsAside(staged.bytes, KEY, staged.position) ? ASIDE_BYTES : 0))
    throw new RangeError(`a state's key takes ${length} bytes; the limit is 4 KB`);
  staged.view.setUint16(KEY_LENGTH, length, true);
}

function stageRange({ from, start, end }: ByteRange): void {
  staged.byte(PLAIN_BYTES);
  staged.reserve(end - start);
  copy(from.view, start, staged.view, staged.position, end - start);
  staged.position += end - start;
}

/** For a few bytes, a loop is faster than a call out of JavaScript. */
function stageBytes(bytes: Uint8Array): void {
  staged.reserve(bytes.length);
  const target = staged.bytes;
  for (let index = 0; index < bytes.length; index++) target[KEY + index] = bytes[index];
  staged.position += bytes.length;
}

function endsAside(bytes: Buffer, start: number, end: number): boolean {
  return end - start >= ASIDE_BYTES && bytes[end - ASIDE_BYTES] === ASIDE;
}
