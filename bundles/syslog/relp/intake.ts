import { Batch, ByteWriter, type AcknowledgedIntake } from 'keelson';
import { ProtocolError, type HoldingRoom } from 'keelson/net';
import type { MessageSink } from '../input/framer.js';
import type { SyslogConnection } from '../input/session.js';
import { frameOf } from './frames.js';
import { RelpReader } from './reader.js';

const FAREWELL = frameOf(0, 'serverclose');

/** Adds the messages of RELP senders to those of the input, and answers them when they are safe. */
export class RelpIntake {
  private readonly answers = new ByteWriter();
  private owed: (() => void)[] = [];

  constructor(private readonly messages: MessageSink) {}

  feed(from: SyslogConnection, bytes: Buffer, room: HoldingRoom): void {
    if (from.refused) return;
    const reader = (from.session.relp ??= new RelpReader(from.sender, room, from.reply.bind(from)));
    try {
      reader.feed(bytes, this.messages, this.answers);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      from.refuse(error.message);
    }
    if (this.answers.position > 0) this.owed.push(from.reply.bind(from, this.answers.take()));
    if (reader.isClosed) from.end();
  }

  end(from: SyslogConnection): void {
    const { relp } = from.session;
    relp?.end();
    if (relp && !from.refused) this.owed.push(from.reply.bind(from, FAREWELL));
    this.owed.push(from.dismiss.bind(from));
  }

  /** To follow the batch that has the last of the messages. */
  *takeAnswers(): Generator<AcknowledgedIntake> {
    const owed = this.owed.splice(0);
    if (owed.length > 0) yield { batch: Batch.blank(0), ack: () => owed.forEach((answer) => answer()) };
  }
}
