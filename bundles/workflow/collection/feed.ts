import { Batch, DecodeError, bytesIn, counted, type AcknowledgedIntake, type Context } from 'keelson';
import { withoutHeaderBytes, type StreamPosition } from 'keelson/codec';
import { collectedOrigin } from 'keelson/files';
import { numberedOrigin } from 'keelson/records';
import { Alarm } from 'keelson/tasks';
import { rawItinerary, type CollectionSettings } from './settings.js';
import type { Content, Prefix } from './content.js';
import { decoded, skipCounter, type NewDecoder } from './decoding.js';
import type { CurrentFile, InFlight, Ledger, Progress } from './ledger.js';

export type Intakes<Result = void> = AsyncGenerator<AcknowledgedIntake, Result>;

/** What one version of a workflow reads files with. */
export interface Tools {
  ctx: Context<CollectionSettings>;
  ledger: Ledger;
  newDecoder: NewDecoder;
  /** The digest of the decoder's settings. */
  format: string;
  /** It is there from the start, or an alert would miss the first file. */
  cancelled: ReturnType<Context['counter']>;
}

/** The file is no longer what was listed. */
export class FileChanged extends Error {}

export interface Ending {
  /** How many records of the file have been delivered, by earlier versions of it too. */
  delivered: number;
  /** Why the batch is cancelled. */
  fault?: string;
  /** What may hold the text of records, and so belongs in the reason file alone. */
  detail?: string;
  hasChanged?: boolean;
}

/** Sends the records of one file on their way, and notes how far they are safe. */
export class Feed {
  private readonly inFlight: InFlight;
  /** How many records have been decoded, those that are skipped too. */
  private reached = 0;
  private prefix: Prefix | undefined;

  constructor(
    private readonly tools: Tools,
    private readonly file: CurrentFile,
    private readonly content: Content,
    private readonly signal: AbortSignal,
  ) {
    this.inFlight = tools.ledger.inFlightOf(file);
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
    const { cutoff, sent } = this.inFlight;
    if (cutoff.position < Infinity) {
      const line = await this.cancelledLine();
      const place = line === undefined ? `record ${cutoff.position + 1}` : `line ${line}`;
      return { delivered: cutoff.position, fault: `${place}: a route cancelled it`, detail: cutoff.reason };
    }
    if (!failure && this.reached < this.file.skip)
      return {
        delivered: 0,
        fault: `it has ${counted(this.reached, 'record')}, too few to leave out ${this.file.skip}`,
      };
    const delivered = Math.max(this.file.skip, sent.position?.records ?? 0);
    if (!(failure instanceof DecodeError)) return { delivered, hasChanged: failure !== undefined };
    if (ctx.config['on.decoding.error'] === 'cancel')
      return { delivered, fault: failure.message, detail: failure.excerpt };
    yield* this.rawRest(failure);
    yield* this.untilSafe();
    const rest = this.content.size - failure.offset;
    ctx.log.warn(
      `${this.file.name}, ${failure.message.replace(/[^?]$/, '$&.')} After ${counted(delivered, 'record')}, ${counted(rest, 'byte')} went to raw.to`,
    );
    return { delivered };
  }

  private async *records(beforeEnd: () => Promise<void>): Intakes {
    const { inFlight, signal } = this;
    const { ctx, newDecoder, format } = this.tools;
    const { position } = inFlight.sent;
    const skip = Math.max(this.file.skip, position?.records ?? 0);
    // With other settings, only the count of records still means anything.
    const from = inFlight.sent.format === format ? position : undefined;
    this.reached = from?.records ?? 0;
    this.prefix = from && inFlight.sent.prefix;
    const keepRaw = ctx.config['keep.raw'];
    const reading = { from, keepRaw, name: this.file.name, signal, beforeEnd, onSkip: skipCounter(ctx) };
    for await (const batch of decoded(this.content, newDecoder, reading)) {
      const { next } = batch;
      if (inFlight.cutoff.position < Infinity) return;
      this.reached = next.records;
      this.prefix = this.content.extend(this.prefix, next.offset);
      if (next.records > skip) yield this.intakeOf(batch, next, skip);
      signal.throwIfAborted();
    }
  }

  private intakeOf(whole: Batch, next: StreamPosition, skip: number): AcknowledgedIntake {
    const { inFlight } = this;
    const { cutoff, sent: before } = inFlight;
    const first = next.records - whole.length;
    const batch = whole.withOrigin({ ...this.originOf(first, whole.length), cutoff }).slice(Math.max(skip - first, 0));
    bytesIn(this.tools.ctx).add(Math.max(next.offset - (before.position?.offset ?? 0), 0));
    const position = withoutHeaderBytes(next);
    const progress = (inFlight.sent = { position, prefix: this.prefix, format: this.tools.format });
    const ack = () => {
      if (cutoff.position < next.records) return;
      cutoff.acknowledged = next.records;
      this.noteSafe(progress);
    };
    return { batch, ack };
  }

  /** The line of the record at which a route has cancelled the file. It lies just after those that are safe. */
  private async cancelledLine(): Promise<number | undefined> {
    const { newDecoder, format } = this.tools;
    const { safe } = this.file;
    const record = this.inFlight.cutoff.position;
    const from = safe.format === format ? safe.position : undefined;
    try {
      for await (const batch of decoded(this.content, newDecoder, { from, signal: this.signal, warn: () => {} })) {
        if (batch.next.records > record) return batch.line(record - batch.first);
      }
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
    }
    return undefined;
  }

  /** In pieces, so that a rest of any size fits through. They end with a line, so that a mask sees each text whole. */
  private async *rawRest(error: DecodeError): Intakes {
    const { inFlight } = this;
    const itinerary = rawItinerary(this.tools.ctx.config);
    let offset = inFlight.sent.rawOffset ?? error.offset;
    for (let chunk; (chunk = await this.content.read(offset)).length > 0;) {
      this.signal.throwIfAborted();
      const isLast = offset + chunk.length >= this.content.size;
      const raw = isLast ? chunk : chunk.subarray(0, chunk.lastIndexOf('\n') + 1 || chunk.length);
      const record = { raw, fileName: this.file.name, offset, decodingError: error.message };
      const batch = Batch.from([record]).withOrigin(this.originOf(offset, 1)).forked('raw');
      const progress = (inFlight.sent = { ...inFlight.sent, rawOffset: (offset += raw.length) });
      yield { batch, itinerary, ack: () => this.noteSafe(progress) };
    }
  }

  private async *untilSafe(): Intakes {
    const safe = new Alarm();
    yield { batch: Batch.blank(0), ack: () => safe.ring() };
    await safe.wait(Infinity, this.signal);
    this.signal.throwIfAborted();
  }

  private noteSafe(progress: Progress): void {
    this.file.safe = progress;
    this.tools.ledger.saveSoon();
  }

  private originOf(first: number, count: number) {
    const { name: fileName, batchCount, unique, workflow = this.tools.ctx.storageId.replace(/^.*?-/, '') } = this.file;
    const { source, generation } = collectedOrigin({ workflow, fileName, batchCount }, unique);
    return numberedOrigin(source, generation, first, count);
  }
}
