import { BatchBuilder, type Batch } from 'keelson';
import { MAX_COLUMNS, type Cell, type SpanCells } from 'keelson/records';
import { MAX_FIELDS } from '../settings.js';

/** More names than these are forgotten between scans, so that ever-changing keys take no more and more memory. */
const REMEMBERED_KEYS = 2048;
const NO_BYTES = Buffer.alloc(0);

/** What is wrong with a line, without its text. It is thrown, and made without a stack, since bad lines may be many. */
export class BadLine {
  constructor(
    readonly reason: string,
    readonly at: number,
  ) {}
}

export class PairKey {
  readonly bytes: Buffer;
  /** The key that followed it last time. */
  next: PairKey | undefined = undefined;
  /** The last record that had it, and how often. */
  record = -1;
  count = 0;
  /** Its column in the scan of that number, unless there were too many. */
  scan = -1;
  cells: SpanCells | undefined = undefined;

  constructor(readonly name: string) {
    this.bytes = Buffer.from(name);
  }
}

/** Gathers the named values of records into columns. Records mostly repeat their order, so a key is predicted and compared. */
export class PairColumns {
  private readonly keys = new Map<string, PairKey>();
  private start = new PairKey('');
  private previous = this.start;
  private bytes: Buffer = NO_BYTES;
  private builder: BatchBuilder | undefined;
  private scan = 0;
  private columns = 0;
  private record = 0;
  private row = 0;
  private fields = 0;

  begin(bytes: Buffer, rows: number): void {
    [this.bytes, this.builder, this.columns] = [bytes, new BatchBuilder(bytes, rows), 0];
    this.scan++;
  }

  beginRow(row: number): void {
    this.row = row;
    this.record++;
    this.fields = 0;
    this.previous = this.start;
  }

  /** The key that is written there. */
  keyAt(start: number, end: number): PairKey {
    const { bytes, previous } = this;
    if (++this.fields > MAX_FIELDS) throw new BadLine(`the record has more than ${MAX_FIELDS} fields`, start);
    let key = previous.next;
    let at = start;
    if (key?.bytes.length === end - start) while (at < end && bytes[at] === key.bytes[at - start]) at++;
    if (!key || at < end) key = previous.next = this.named(bytes.toString('utf8', start, end));
    return (this.previous = key);
  }

  named(name: string): PairKey {
    let key = this.keys.get(name);
    if (!key) this.keys.set(name, (key = new PairKey(name)));
    return key;
  }

  /** A value that lies in the bytes. */
  span(given: PairKey, start: number, end: number): void {
    const key = this.claim(given);
    if (key.cells) key.cells.set(this.row, start, end);
    else this.builder!.set(this.row, key.name, this.bytes.toString('utf8', start, end));
  }

  set(key: PairKey, cell: Cell): void {
    this.builder!.set(this.row, this.claim(key).name, cell);
  }

  build(rows: number): Batch {
    const batch = this.builder!.build(rows);
    [this.bytes, this.builder] = [NO_BYTES, undefined];
    if (this.keys.size > REMEMBERED_KEYS) {
      this.keys.clear();
      this.start = new PairKey('');
    }
    return batch;
  }

  /** As in a CSV header, a name that the record has had already gains a number. */
  private claim(given: PairKey): PairKey {
    let key = given;
    while (key.record === this.record) key = this.named(`${given.name}_${++given.count}`);
    key.record = this.record;
    key.count = 1;
    if (key.scan !== this.scan) {
      key.scan = this.scan;
      key.cells = this.columns++ < MAX_COLUMNS ? this.builder!.spans(key.name) : undefined;
    }
    return key;
  }
}
