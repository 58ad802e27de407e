import { ByteWriter } from 'keelson';
import { HoldingRoom, ProtocolError } from 'keelson/net';
import { settlesWithin } from 'keelson/tasks';
import { LF, SPACE, ZERO } from '../ascii.js';
import { PEER_CLOSED, SocketTransport } from '../output/socket-transport.js';
import { addPrefixes } from '../output/transport.js';
import { FrameSplitter, MAX_NUMBER, OFFERS, frameOf, numberAfter, type FrameSink } from './frames.js';

const FAREWELL_MS = 250;
const OPENING = 1;
const COMMAND = Buffer.from(' syslog ');

/** The sending side of one RELP session. Any number of frames may be unanswered. */
export class RelpTransport extends SocketTransport implements FrameSink {
  readonly holdBytes = 1024;
  private readonly frames = new FrameSplitter(new HoldingRoom());
  private isOpen = false;
  /** The numbers of the next frame, and of the oldest that is unanswered. */
  private next = numberAfter(OPENING);
  private oldest = this.next;
  /** A server may answer in any order, but records are confirmed in theirs. */
  private readonly answeredEarly = new Set<number>();
  private confirmed = 0;

  send(out: ByteWriter, ends: Uint32Array): void {
    const first = this.next;
    const numberOf = (row: number) => (first + row > MAX_NUMBER ? first + row - MAX_NUMBER : first + row);
    // Each prefix but the first starts with the line feed that ends the frame before it.
    addPrefixes(
      out,
      ends,
      (length, row) => Math.min(row, 1) + digitsOf(numberOf(row)) + COMMAND.length + digitsOf(length) + 1,
      (start, length, row) => {
        const { bytes } = out;
        if (row > 0) bytes[start] = LF;
        let at = putNumber(bytes, start + Math.min(row, 1), numberOf(row));
        for (let index = 0; index < COMMAND.length; index++) bytes[at++] = COMMAND[index];
        bytes[putNumber(bytes, at, length)] = SPACE;
      },
    );
    out.byte(LF);
    this.next = numberOf(ends.length);
    this.owner.target.counters.plainBytes.add(out.position);
    const frames = out.lend();
    this.write(frames, () => ByteWriter.giveBack(frames));
  }

  async close(): Promise<boolean> {
    this.closed = true;
    if (this.oldest === this.next) {
      const gone = new Promise((resolve) => this.socket.once('end', resolve));
      this.socket.write(frameOf(this.next, 'close'));
      await settlesWithin(gone, FAREWELL_MS);
    }
    this.destroy();
    return true;
  }

  onFrame(number: number, command: string, source: Buffer, start: number, end: number): void {
    if (command === 'serverclose') throw new ProtocolError(PEER_CLOSED);
    if (command !== 'rsp') return;
    const isOk = end - start >= 3 && source[start] === ZERO + 2 && source[start + 1] === ZERO;
    // The rest of a refusal may quote the record.
    if (!isOk) throw new ProtocolError(`the peer answered ${statusIn(source.subarray(start, end))}`);
    if (!this.isOpen) return this.onOpened(source.toString('latin1', start, end));
    if (number !== this.oldest || this.oldest === this.next) return this.onEarlyAnswer(number);
    do {
      this.confirmed++;
      this.oldest = numberAfter(this.oldest);
    } while (this.answeredEarly.size > 0 && this.answeredEarly.delete(this.oldest));
  }

  protected onConnect(): void {
    this.write(frameOf(OPENING, 'open', OFFERS));
  }

  protected onEnd(): void {
    this.fail(this.isOpen ? PEER_CLOSED : `${PEER_CLOSED} at once; is this a RELP port, and is ssl right?`);
  }

  protected onData(bytes: Buffer): void {
    let fault: string | undefined;
    try {
      this.frames.feed(bytes, this);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      fault = error.message;
    }
    const { confirmed } = this;
    this.confirmed = 0;
    if (confirmed > 0) this.owner.onConfirmed(confirmed);
    if (fault !== undefined) this.fail(fault);
  }

  private onOpened(offers: string): void {
    if (!/^commands=(.*,)?syslog(,|$)/m.test(offers)) throw new ProtocolError('the peer takes no syslog over RELP');
    this.isOpen = true;
    this.owner.onConnected();
  }

  private onEarlyAnswer(number: number): void {
    const distance = (to: number) => (to - this.oldest + MAX_NUMBER) % MAX_NUMBER;
    if (distance(number) >= distance(this.next))
      throw new ProtocolError(`the peer answered frame ${number}, which awaits no answer`);
    this.answeredEarly.add(number);
  }
}

function statusIn(answer: Buffer): string {
  const [status] = /^\d{3}/.exec(answer.toString('latin1')) ?? [];
  return status ? `with the RELP status ${status}` : 'without a RELP status';
}

function digitsOf(number: number): number {
  let digits = 1;
  for (let limit = 10; number >= limit; limit *= 10) digits++;
  return digits;
}

/** Returns where it ends. */
function putNumber(bytes: Buffer, start: number, number: number): number {
  const end = start + digitsOf(number);
  for (let at = end - 1, rest = number; at >= start; at--, rest = (rest / 10) | 0) bytes[at] = ZERO + (rest % 10);
  return end;
}
