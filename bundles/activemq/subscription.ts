import type { IMessage } from '@stomp/stompjs';
import type { Broker } from './brokers.js';
import type { Connection } from './connection.js';
import { MAX_MESSAGE_BYTES } from './frame-splitter.js';
import { fromJava } from './java-text.js';
import { Link } from './link.js';

const MAX_UNREAD_BYTES = 2 ** 20;

/** Why a message has no body here. STOMP shows a JMS map, object or stream as an empty text. */
export const BODILESS = `a JMS map, object or stream, empty, or over ${MAX_MESSAGE_BYTES} bytes`;

export interface Message {
  body: Buffer;
  ack(): void;
}

/** The messages of one queue, between the broker and whichever version is reading. */
export class Subscription {
  readonly link: Link;
  private connection: Connection | undefined;
  private messages: Message[] = [];
  private bytes = 0;
  /** How many have gone to the broker's dead-letter queue since the last `take`. */
  private returned = 0;
  private wake: (() => void) | undefined;

  constructor(
    brokers: readonly Broker[],
    private readonly queue: string,
  ) {
    this.link = new Link(brokers, (connection) => {
      // The broker sends again what the last connection left unacknowledged.
      this.take();
      this.connection = connection;
      return connection.subscribe(queue, (frame) => this.receive(connection, frame));
    });
  }

  async *arrivals(signal: AbortSignal) {
    signal.addEventListener('abort', () => this.wake?.());
    while (!signal.aborted) {
      if (this.messages.length + this.returned > 0) yield this.take();
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
  }

  close(): Promise<void> {
    return this.link.close();
  }

  private take(): { messages: Message[]; returned: number } {
    const { messages, returned } = this;
    [this.messages, this.bytes, this.returned] = [[], 0, 0];
    this.connection?.socket.setPaused(false);
    return { messages, returned };
  }

  private receive(connection: Connection, frame: IMessage): void {
    const { socket, client } = connection;
    if (!client.active) return;
    const { body } = socket;
    if (body?.length) {
      this.messages.push({ body: fromJava(body), ack: () => frame.ack() });
      if ((this.bytes += body.length) >= MAX_UNREAD_BYTES) socket.setPaused(true);
    } else if (connection.product === 'classic' && frame.headers.persistent === 'true') {
      frame.nack();
      this.returned++;
    } else {
      // Here a refusal would destroy the message, as an acknowledgement does.
      if (connection.trouble) return;
      connection.report(`messages that cannot be read (${BODILESS}) stay in ${this.queue}; take them out there`);
    }
    if (this.wake) setImmediate(this.wake);
    this.wake = undefined;
  }
}
