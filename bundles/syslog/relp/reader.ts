import type { ByteWriter } from 'keelson';
import { ProtocolError, type HoldingRoom } from 'keelson/net';
import type { MessageSink } from '../input/framer.js';
import { FrameSplitter, OFFERS, frameOf, type FrameSink } from './frames.js';

const TAKEN = Buffer.from(' rsp 6 200 OK\n');

/** The receiving side of one RELP session. */
export class RelpReader implements FrameSink {
  isClosed = false;
  private isOpen = false;
  private readonly frames: FrameSplitter;
  /** Of the version that reads, during `feed`. */
  private messages: MessageSink | undefined;
  private answers: ByteWriter | undefined;

  /** `greet` sends the one answer that waits for no record. */
  constructor(
    private readonly sender: string,
    room: HoldingRoom,
    private readonly greet: (answer: Buffer) => void,
  ) {
    this.frames = new FrameSplitter(room);
  }

  get holdBytes(): number {
    return this.messages!.holdBytes;
  }

  /** Writes to `answers` what the sender is owed once the messages are safe. */
  feed(bytes: Buffer, messages: MessageSink, answers: ByteWriter): void {
    [this.messages, this.answers] = [messages, answers];
    this.frames.feed(bytes, this);
  }

  end(): void {
    this.frames.clear();
  }

  onFrame(number: number, command: string, source: Buffer, start: number, end: number, cut: boolean): void {
    const answers = this.answers!;
    if (this.isClosed) return;
    if (command === 'syslog' && this.isOpen) {
      this.messages!.add(source, start, end, this.sender, cut);
      answers.decimal(number);
      answers.append(TAKEN);
    } else if (command === 'open' && !this.isOpen) {
      this.isOpen = true;
      this.greet(frameOf(number, 'rsp', `200 OK\n${OFFERS}`));
    } else if (!this.isOpen) {
      throw new ProtocolError(`a RELP session starts with the command open, not ${command}`);
    } else {
      this.isClosed = command === 'close';
      answers.append(frameOf(number, 'rsp', this.isClosed ? '' : `500 the command ${command} is not supported`));
    }
  }
}
