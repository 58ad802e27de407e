import { Batch, ByteWriter, DecodeError } from 'keelson';
import { decodeAll, decodeTogether, gatherSmall, spellOutStrayBytes } from 'keelson/codec';
import { mapFieldNames } from 'keelson/event';
import { Column } from 'keelson/records';
import type { AcknowledgedIntake, Decoder } from 'keelson';
import type { Counter } from 'keelson/admin';
import type { DecodedBatch } from 'keelson/codec';
import { LF } from '../ascii.js';
import type { Connection } from '../input/connection.js';
import { HOST, TRUNCATED } from '../fields.js';
import type { HoldingRoom } from '../input/held-bytes.js';
import { ProtocolError } from './frames.js';
import { LumberjackReader, type EventSink, type LumberjackLimits } from './reader.js';

const FULL_BYTES = 256 * 1024;
const FULL_COUNT = 8192;

/** Where the events of all Lumberjack senders meet, and become batches with their acknowledgements. */
export class LumberjackIntake implements EventSink {
  /** The events as JSON lines, where each starts, and who sent it. */
  private readonly lines = new ByteWriter();
  private starts: number[] = [];
  private senders: string[] = [];
  private acks: (() => void)[] = [];
  /** A cut event, which follows the lines. */
  private cut: Batch | undefined;
  private from!: Connection;

  constructor(
    readonly limits: LumberjackLimits,
    private readonly decoder: Decoder,
    private readonly keepRaw: boolean,
    private readonly mapsFields: boolean,
    private readonly truncated: Counter,
    private readonly warn: (message: string) => void,
  ) {}

  get isFull(): boolean {
    if (this.cut) return true;
    return this.lines.position >= FULL_BYTES || this.starts.length + this.acks.length >= FULL_COUNT;
  }

  /** Without `bytes`, the stream has ended. */
  async *feed(from: Connection, bytes: Buffer | undefined, room: HoldingRoom): AsyncGenerator<AcknowledgedIntake> {
    if (from.refused) return;
    const reader = (from.lumberjack ??= new LumberjackReader(room));
    this.from = from;
    try {
      if (bytes) for await (const _ of reader.feed(bytes, this)) yield* this.take();
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.warn(`closed the connection from ${from.sender}: ${error.message}`);
      from.refused = true;
      from.end();
    }
    if (bytes && !from.refused) return;
    reader.end(this);
    this.acks.push(() => from.dismiss());
  }

  add(source: Buffer, start: number, end: number): void {
    const { lines } = this;
    this.starts.push(lines.position);
    this.senders.push(this.from.sender);
    lines.reserve(end - start + 1);
    lines.position += source.copy(lines.bytes, lines.position, start, end);
    lines.bytes[lines.position++] = LF;
  }

  addCut(fields: Record<string, string>): void {
    const { sender } = this.from;
    this.cut = this.named(Batch.from([fields]))
      .fill(HOST, sender)
      .with(TRUNCATED, true);
    this.truncated.add();
    this.warn(`an event from ${sender} was too large; its start is kept with syslog.truncated`);
  }

  owe(sequence: number): void {
    const { from } = this;
    from.pending++;
    this.acks.push(() => {
      from.pending--;
      from.acknowledge(sequence);
    });
  }

  *take(): Generator<AcknowledgedIntake> {
    const { starts, senders, cut, acks } = this;
    [this.starts, this.senders, this.cut, this.acks] = [[], [], undefined, []];
    let first = 0;
    for (const decoded of starts.length > 0 ? this.decode(this.lines.take(), starts) : []) {
      const addresses = senders.slice(first, (first += decoded.length));
      yield { batch: this.named(decoded).fill(HOST, () => Column.of(addresses)) };
    }
    if (cut) yield { batch: cut };
    if (acks.length > 0) yield { batch: Batch.blank(0), ack: () => acks.forEach((ack) => ack()) };
  }

  /** It cannot be left to the host, since the sender's address stands in only for an event that names no host. */
  private named(batch: Batch): Batch {
    return this.mapsFields ? mapFieldNames(batch) : batch;
  }

  /** All events are decoded in one go, unless one of them turns out not to be one JSON object. */
  private decode(lines: Buffer, starts: number[]): Batch[] {
    const { decoder, keepRaw } = this;
    const all = decodeTogether(decoder, lines, starts, { keepRaw });
    if (all) return all;
    const attempt = (bytes: Buffer): DecodedBatch[] | string => {
      try {
        return decodeAll(decoder, bytes, { keepRaw });
      } catch (error) {
        if (error instanceof DecodeError) return error.message;
        throw error;
      }
    };
    // To refuse a bad event would make its sender repeat it for ever, so it is kept as text.
    const events = starts.map((start, row) => {
      const bytes = lines.subarray(start, (starts[row + 1] ?? lines.length) - 1);
      const one = attempt(bytes);
      if (typeof one !== 'string' && one.length === 1 && one[0].length === 1) return { batch: one[0] };
      const decodingError = typeof one === 'string' ? one : 'expected one record in { }';
      return { batch: Batch.from([{ logMessage: spellOutStrayBytes(bytes).toString(), decodingError }]) };
    });
    return gatherSmall(events).map(({ batch }) => batch);
  }
}
