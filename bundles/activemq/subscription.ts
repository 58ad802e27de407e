import type { IMessage } from '@stomp/stompjs';
import type { Broker } from './brokers.js';
import type { Connection } from './connection.js';
import { Link } from './link.js';

/** How many messages the broker sends ahead of our acknowledgements. The rest stay free for other servers. */
const PREFETCH = 2000;
const MAX_UNREAD_BYTES = 2 ** 20;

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
  private oversized = 0;
  private wake: (() => void) | undefined;

  constructor(brokers: readonly Broker[], destination: string) {
    this.link = new Link(brokers, (connection) => {
      // The broker sends again what the last connection left unacknowledged.
      this.take();
      this.connection = connection;
      return connection.confirmed((receipt) => {
        const headers = { receipt, ack: 'client-individual', 'activemq.prefetchSize': String(PREFETCH) };
        connection.client.subscribe(destination, (frame) => this.receive(connection, frame), headers);
      });
    });
  }

  async *arrivals(signal: AbortSignal) {
    signal.addEventListener('abort', () => this.wake?.());
    while (!signal.aborted) {
      if (this.messages.length + this.oversized > 0) yield this.take();
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
  }

  close(): Promise<void> {
    return this.link.close();
  }

  private take(): { messages: Message[]; oversized: number } {
    const { messages, oversized } = this;
    [this.messages, this.bytes, this.oversized] = [[], 0, 0];
    this.connection?.socket.setPaused(false);
    return { messages, oversized };
  }

  private receive({ socket, client }: Connection, frame: IMessage): void {
    if (!client.active) return;
    const { body } = socket;
    if (!body) {
      frame.nack();
      this.oversized++;
    } else {
      this.messages.push({ body, ack: () => frame.ack() });
      if ((this.bytes += body.length) >= MAX_UNREAD_BYTES) socket.setPaused(true);
    }
    if (this.wake) setImmediate(this.wake);
    this.wake = undefined;
  }
}
