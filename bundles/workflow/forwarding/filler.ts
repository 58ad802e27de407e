import { randomUUID } from 'node:crypto';
import { ByteWriter, collectedFile, type Batch, type CollectedFile, type Encoder, type Value } from 'keelson';
import type { Counter } from 'keelson/admin';
import type { Closing } from './closing.js';
import { Draft } from './draft.js';
import type { FileName } from './file-name.js';
import type { Packing } from './packing.js';
import { DRAFT_PREFIX, type Rejections, type Spool } from './spool.js';

export interface Encoding {
  format: string;
  packing: Packing;
  newEncoder(state?: Value): Promise<Encoder>;
}

/** The fewest rows that are encoded on trial, to see where a file reaches its size. */
const MIN_TRIAL_ROWS = 16;

/** Encodes batches into the spool's drafts, and cuts them where a file is full. */
export class Filler {
  private readonly out = new ByteWriter();

  constructor(
    private readonly spool: Spool,
    private readonly closing: Closing,
    private readonly encoding: Encoding,
    private readonly fileName: FileName,
    private readonly bytes: Counter,
  ) {}

  /** Returns the rows that the format cannot hold. */
  async add(batch: Batch): Promise<Rejections> {
    const source = collectedFile(batch);
    const replayed = batch.length - this.spool.marksAtOpen.fresh(batch).length;
    // The crash may have come before their dead letters were stored.
    const rejections = replayed > 0 ? this.encode(await this.encoding.newEncoder(), batch.slice(0, replayed)) : [];
    const fresh = batch.slice(replayed);
    for (const [outline, rows] of this.fileName.split(fresh)) {
      const rejected = await this.addAlike(rows ? fresh.select(rows) : fresh, source, outline);
      for (const [index, error] of rejected) rejections.push([replayed + (rows?.[index] ?? index), error]);
    }
    this.spool.note(batch);
    return rejections.sort(([one], [other]) => one - other);
  }

  private async addAlike(batch: Batch, source: CollectedFile | undefined, outline: string): Promise<Rejections> {
    const { spool, closing } = this;
    const rejections: Rejections = [];
    for (let row = 0, trial = Infinity; row < batch.length;) {
      const draft = await this.draftFor(batch, source, outline);
      const rows = batch.slice(row, row + Math.min(trial, closing.maxRecords - draft.facts.records));
      const { count, rejected } = await this.fill(draft, rows);
      for (const [index, error] of rejected) rejections.push([row + index, error]);
      row += count;
      trial = Math.max(2 * count, MIN_TRIAL_ROWS);
      if (closing.isFull(draft.facts)) spool.closeDraft(draft);
      spool.closeIdlest(closing.maxOpen);
    }
    return rejections;
  }

  private async draftFor(batch: Batch, source: CollectedFile | undefined, outline: string): Promise<Draft> {
    const { spool, closing } = this;
    const { format, packing } = this.encoding;
    const key = closing.keyOf({ source, outline });
    const open = spool.open.get(key);
    if (open && !closing.isFull(open.facts) && !closing.isBefore(open.facts, source)) {
      open.encoder ??= await this.encoding.newEncoder(open.facts.encoderState);
      if (open.encoder.fits?.(batch) !== false) return open;
    }
    if (open) spool.closeDraft(open);
    const id = DRAFT_PREFIX + randomUUID();
    const contents = { length: 0, records: 0, trailer: '' };
    const facts = { id, seq: 0, opened: Date.now(), source, key, outline, format, ...packing, ...contents };
    return new Draft(spool.folder, facts);
  }

  /** Appends rows, up to the one with which the file reaches its size. */
  private async fill(draft: Draft, rows: Batch): Promise<{ count: number; rejected: Rejections }> {
    const { facts } = draft;
    const { spool, out } = this;
    const room = this.closing.maxBytes - facts.length;
    const ends = room < Infinity ? new Uint32Array(rows.length) : undefined;
    let encoder = draft.encoder ?? (await this.encoding.newEncoder());
    draft.encoder = undefined; // Its state is ahead of the file, unless all goes well.
    let rejected = this.encode(encoder, rows, ends);
    const cut = ends?.find((end) => end >= room);
    const count = cut === undefined ? rows.length : ends!.lastIndexOf(cut) + 1;
    if (count < rows.length) {
      encoder = await this.encoding.newEncoder(facts.encoderState);
      rejected = this.encode(encoder, rows.slice(0, count));
    }
    // No file is begun for nothing.
    if (rejected.length === count) return { count, rejected };
    if (facts.records === 0) facts.seq = ++spool.seq;
    spool.use(draft);
    this.bytes.add(out.position);
    draft.append(out.lend());
    draft.encoder = encoder;
    facts.records += count - rejected.length;
    spool.records += count - rejected.length;
    facts.encoderState = structuredClone(encoder.state);
    if (encoder.end) (await this.encoding.newEncoder(facts.encoderState)).end?.(out);
    facts.trailer = out.take().toString('base64');
    return { count, rejected };
  }

  private encode(encoder: Encoder, rows: Batch, ends?: Uint32Array): Rejections {
    const rejected: Rejections = [];
    this.out.clear();
    encoder.encode(rows, this.out, ends, (row, error) => rejected.push([row, error]));
    return rejected;
  }
}
