import {
  Batch,
  DecodeError,
  Deferred,
  bytesIn,
  collectedOrigin,
  numberedOrigin,
  type AcknowledgedIntake,
  type Context,
  type DecodedBatch,
} from 'keelson';
import type { CollectionSettings } from './collection-settings.js';
import type { Content } from './content.js';
import { decoded, type NewDecoder } from './decoding.js';
import type { CurrentFile, Flight, Ledger, Progress } from './ledger.js';

export type Intakes<Result = void> = AsyncGenerator<AcknowledgedIntake, Result>;

/** What one version of a workflow reads files with. */
export interface Tools {
  ctx: Context<CollectionSettings>;
  ledger: Ledger;
  newDecoder: NewDecoder;
  /** The digest of the decoder's settings. */
  format: string;
}

/** The file is no longer what was listed. */
export class FileChanged extends Error {}

export interface Ending {
  /** How many records of the file have been delivered, by earlier versions of it too. */
  delivered: number;
  /** Why the batch is cancelled. */
  fault?: string;
  hasChanged?: boolean;
}

/** Sends the records of one file on their way, and notes how far they are safe. */
export class Feed {
  private readonly flight: Flight;

  constructor(
    private readonly tools: Tools,
    private readonly file: CurrentFile,
    private readonly content: Content,
    private readonly signal: AbortSignal,
  ) {
    this.flight = tools.ledger.flightOf(file);
  }

  /** Returns once all that it sent is safe. `checkUnchanged` throws `FileChanged`. */
  async *run(checkUnchanged: () => Promise<void>): Intakes<Ending> {
    const { ctx } = this.tools;
    let failure: DecodeError | FileChanged | undefined;
    try {
      yield* this.records(checkUnchanged);
    } catch (error) {
      if (!(error instanceof DecodeError || error instanceof FileChanged)) throw error;
      failure = error;
    }
    yield* this.untilSafe();
    const { cutoff, line, sent } = this.flight;
    if (cutoff.position < Infinity) {
      const place = line === undefined ? `record ${cutoff.position + 1}` : `line ${line}`;
      return { delivered: cutoff.position, fault: `${place}: a route cancelled it: ${cutoff.reason}` };
    }
    const delivered = Math.max(this.file.skip, sent.position?.records ?? 0);
    if (!(failure instanceof DecodeError)) return { delivered, hasChanged: failure !== undefined };
    if (ctx.config['on.decoding.error'] === 'cancel') return { delivered, fault: failure.message };
    yield* this.rawRest(failure);
    yield* this.untilSafe();
    const rest = this.content.size - failure.offset;
    ctx.log.warn(`${this.file.name}, ${failure.message}. After ${delivered} records, ${rest} bytes went to raw.to`);
    return { delivered };
  }

  private async *records(beforeEnd: () => Promise<void>): Intakes {
    const { flight, signal } = this;
    const { ctx, newDecoder, format } = this.tools;
    const { position } = flight.sent;
    const skip = Math.max(this.file.skip, position?.records ?? 0);
    // With other settings, only the count of records still means anything.
    const from = flight.sent.format === format ? position : undefined;
    const keepRaw = ctx.config['keep.raw'];
    const { name } = this.file;
    for await (const whole of decoded(this.content, newDecoder, { from, keepRaw, name, signal, beforeEnd })) {
      if (flight.cutoff.position < Infinity) return;
      if (whole.next.records > skip) yield* this.intakesOf(whole, Math.max(skip - whole.first, 0));
      signal.throwIfAborted();
    }
  }

  private *intakesOf(whole: DecodedBatch, skipped: number): Generator<AcknowledgedIntake> {
    const { flight } = this;
    const { cutoff } = flight;
    const { first, next } = whole;
    const batch = whole.withOrigin({ ...this.originOf(first, whole.length), cutoff }).slice(skipped);
    bytesIn(this.tools.ctx).add(Math.max(next.offset - (flight.sent.position?.offset ?? 0), 0));
    const progress = (flight.sent = { position: next, format: this.tools.format });
    const ack = () => {
      if (cutoff.position >= next.records) {
        cutoff.acknowledged = next.records;
        this.noteSafe(progress);
      } else if (cutoff.position >= first) flight.line = whole.line(cutoff.position - first);
    };
    yield { batch, ack };
  }

  /** In pieces, so that a rest of any size fits through. */
  private async *rawRest(error: DecodeError): Intakes {
    const { flight } = this;
    const itinerary = { via: [], to: this.tools.ctx.config['raw.to'] ?? [] };
    let offset = flight.sent.rawOffset ?? error.offset;
    for await (const raw of this.content.chunks(offset)) {
      this.signal.throwIfAborted();
      const record = { raw, fileName: this.file.name, offset, decodingError: error.message };
      const batch = Batch.from([record]).withOrigin(this.originOf(offset, 1)).forked('raw');
      const progress = (flight.sent = { ...flight.sent, rawOffset: (offset += raw.length) });
      yield { batch, itinerary, ack: () => this.noteSafe(progress) };
    }
  }

  private async *untilSafe(): Intakes {
    const safe = new Deferred();
    yield { batch: Batch.blank(0), ack: () => safe.resolve() };
    const giveUp = () => safe.resolve();
    this.signal.throwIfAborted();
    this.signal.addEventListener('abort', giveUp);
    await safe.promise;
    this.signal.removeEventListener('abort', giveUp);
    this.signal.throwIfAborted();
  }

  private noteSafe(progress: Progress): void {
    this.file.safe = progress;
    this.tools.ledger.saveSoon();
  }

  private originOf(first: number, count: number) {
    const { name: fileName, batchCount, unique } = this.file;
    const { source, generation } = collectedOrigin({ workflow: this.tools.ctx.name, fileName, batchCount }, unique);
    return numberedOrigin(source, generation, first, count);
  }
}
