import { Batch, ByteWriter } from 'keelson';
import { decodeEach } from 'keelson/codec';
import { mapFieldNames } from 'keelson/event';
import { Column } from 'keelson/records';
import type { AcknowledgedIntake, Decoder } from 'keelson';
import type { Counter } from 'keelson/admin';
import { ProtocolError, type HoldingRoom } from 'keelson/net';
import { LF } from '../ascii.js';
import type { SyslogConnection } from '../input/session.js';
import { HOST, TRUNCATED } from '../fields.js';
import { ACK, VERSION_2, shortFrame } from './frames.js';
import { LumberjackReader, type EventSink, type LumberjackLimits } from './reader.js';

const FULL_BYTES = 256 * 1024;
const FULL_COUNT = 8192;
/** Some senders never read their acknowledgements, which must not pile up. */
const MAX_UNREAD_ACK_BYTES = 64 * 1024;

/** Keeps a waiting v2 sender from timing out. A v1 sender would take it for the acknowledgement. */
export function reassure(to: SyslogConnection): void {
  if (to.kind.name === 'lumberjack' && to.firstByte === VERSION_2 && to.pending > 0) acknowledge(to, 0);
}

function acknowledge(to: SyslogConnection, sequence: number): void {
  if (to.socket.writableLength < MAX_UNREAD_ACK_BYTES) to.reply(shortFrame(to.firstByte ?? VERSION_2, ACK, sequence));
}

/** Where the events of all Lumberjack senders meet, and become batches with their acknowledgements. */
export class LumberjackIntake implements EventSink {
  /** The events as JSON lines, where each starts, and who sent it. */
  private readonly lines = new ByteWriter();
  private starts: number[] = [];
  private senders: string[] = [];
  private acks: (() => void)[] = [];
  /** A cut event, which follows the lines. */
  private cut: Batch | undefined;
  private from!: SyslogConnection;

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
  async *feed(
    from: SyslogConnection,
    bytes: Buffer | undefined,
    room: HoldingRoom,
  ): AsyncGenerator<AcknowledgedIntake> {
    if (from.refused) return;
    const reader = (from.session.lumberjack ??= new LumberjackReader(room));
    this.from = from;
    try {
      if (bytes) for await (const _ of reader.feed(bytes, this)) yield* this.take();
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      from.refuse(error.message);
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
      acknowledge(from, sequence);
    });
  }

  *take(): Generator<AcknowledgedIntake> {
    const { starts, senders, cut, acks } = this;
    [this.starts, this.senders, this.cut, this.acks] = [[], [], undefined, []];
    const { decoder, keepRaw } = this;
    let first = 0;
    for (const decoded of decodeEach(decoder, this.lines.take(), starts, { keepRaw })) {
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
}
