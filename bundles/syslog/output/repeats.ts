import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { Batch, messageOf, type ByteWriter, type Context } from 'keelson';
import { unlessMissing, writeAtomically } from 'keelson/files';
import { oneAtATime } from 'keelson/tasks';
import { LF } from '../ascii.js';
import { Delivery } from './delivery.js';
import { escapeLineBreaks } from '../encode/header-encoding.js';
import { boundsOf, type Stretch } from './tail.js';
import type { Target } from './transport.js';

const VERSION = 1;
/** Most repeats are on their way sooner, and never reach the disk. */
const SAVE_AFTER_MS = 1000;
/** Repeats go before every batch, whose turns count from 0. */
const FIRST_TURN = Number.MIN_SAFE_INTEGER;

/** A stretch of a tail on its way to a destination again. Its batch is blank: the records are encoded already. */
export class Repeat extends Delivery {
  private readonly bounds: Int32Array;

  /** `address` is the destination that may have lost it. */
  constructor(
    readonly stretch: Stretch,
    readonly address: string,
    turn: number,
  ) {
    const bounds = boundsOf(stretch);
    super(Batch.blank(bounds.length / 2), turn);
    this.bounds = bounds;
  }

  /** As an encoder does. The destination may frame its records otherwise than the one that lost them. */
  encode(rows: Uint32Array, { terminator, wrapsText }: Target, out: ByteWriter, ends: Uint32Array): void {
    const { bytes, framing } = this.stretch;
    for (let index = 0; index < rows.length; index++) {
      const record = bytes.subarray(this.bounds[2 * rows[index]], this.bounds[2 * rows[index] + 1]);
      if (wrapsText) out.text(JSON.stringify({ message: record.toString() }));
      else if (terminator !== '' && framing === 'octet') out.text(escapeLineBreaks(record.toString()));
      else out.append(record);
      out.text(terminator);
      ends[index] = out.position;
    }
  }
}

type Log = Pick<Context['log'], 'warn'>;

/** The file's first line, in JSON. The bytes of the stretches follow it. */
interface Contents {
  version: number;
  stretches: (Omit<Stretch, 'bytes'> & { address: string; length: number; crc32: number })[];
}

/** The repeats of one output that are not delivered yet. Their sources have let go of them, so they are kept in a file. */
export class Repeats {
  readonly open = new Set<Repeat>();
  private turn = FIRST_TURN;
  private timer: NodeJS.Timeout | undefined;
  private isSaved = false;
  private readonly inTurn = oneAtATime();

  private constructor(
    readonly path: string,
    private readonly log: Log,
  ) {}

  static async open(folder: string, log: Log): Promise<Repeats> {
    const repeats = new Repeats(join(folder, 'repeats'), log);
    const saved = await unlessMissing(readFile(repeats.path));
    if (saved) repeats.restore(saved);
    return repeats;
  }

  add(stretches: readonly Stretch[], address: string): Repeat[] {
    this.timer ??= setTimeout(() => void this.save(), SAVE_AFTER_MS).unref();
    return stretches.map((stretch) => this.track(stretch, address));
  }

  /** How many records wait, of one destination or of all. */
  count(address?: string): number {
    const chosen = [...this.open].filter((repeat) => address === undefined || repeat.address === address);
    return chosen.reduce((sum, { unsettled }) => sum + unsettled, 0);
  }

  /** Brings the file up to date. */
  save(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    return this.inTurn(() => this.write()).catch((error: unknown) => {
      this.log.warn(`cannot save the records that wait to be sent again: ${messageOf(error)}`);
    });
  }

  private track(stretch: Stretch, address: string): Repeat {
    const repeat = new Repeat(stretch, address, this.turn++);
    this.open.add(repeat);
    void repeat.done.promise.then(() => {
      this.open.delete(repeat);
      if (this.open.size === 0) void this.save();
    });
    return repeat;
  }

  private restore(saved: Buffer): void {
    const damaged = `${this.path} is damaged, so some of its records cannot be sent again`;
    let at = saved.indexOf(LF) + 1;
    let contents: Contents;
    this.isSaved = true;
    try {
      contents = JSON.parse(saved.toString('utf8', 0, at)) as Contents;
    } catch {
      return this.log.warn(damaged);
    }
    if (contents.version !== VERSION)
      throw new Error(`${this.path} has format version ${contents.version}. This release reads version ${VERSION}`);
    for (const { address, length, crc32: checksum, ...rest } of contents.stretches) {
      const bytes = saved.subarray(at, (at += length));
      if (crc32(bytes) === checksum) this.track({ ...rest, bytes }, address);
    }
    if (this.open.size < contents.stretches.length) this.log.warn(damaged);
  }

  private async write(): Promise<void> {
    if (this.open.size === 0 && !this.isSaved) return;
    this.isSaved = this.open.size > 0;
    if (!this.isSaved) return rm(this.path, { force: true });
    const open = [...this.open];
    const stretches = open.map(({ address, stretch: { bytes, ...rest } }) => ({
      ...rest,
      address,
      length: bytes.length,
      crc32: crc32(bytes),
    }));
    const header = Buffer.from(`${JSON.stringify({ version: VERSION, stretches } satisfies Contents)}\n`);
    await writeAtomically(this.path, [header, ...open.map(({ stretch }) => stretch.bytes)]);
  }
}
