import { Client, type IFrame } from '@stomp/stompjs';
import { Deferred, Retry, settlesWithin } from 'keelson';
import type { Broker } from './brokers.js';
import { StompSocket } from './stomp-socket.js';

const CONNECT_TIMEOUT_MS = 10_000;
const DISCONNECT_TIMEOUT_MS = 1000;
const SHOWN_CHARACTERS = 300;
const FRAME_END = Buffer.of(0);
const ESCAPES: Record<string, string> = { '\\': '\\\\', ':': '\\c', '\r': '\\r', '\n': '\\n' };

/** One STOMP session. Whatever goes wrong ends it, and fails all that it still waits for with `Retry`. */
export class Connection {
  readonly client: Client;
  readonly socket: StompSocket;
  /** Rejects if the broker does not let us in. */
  readonly opened: Promise<void>;
  /** Resolves with the reason. */
  readonly ended: Promise<Retry>;
  private readonly awaited = new Map<string, Deferred>();
  private receipts = 0;
  private end: Retry | undefined;

  constructor(broker: Broker) {
    const socket = (this.socket = new StompSocket(broker));
    const ended = new Deferred<Retry>();
    const timer = setTimeout(() => socket.fail('it does not answer'), CONNECT_TIMEOUT_MS);
    const { username: login, password: passcode, host } = broker;
    this.ended = ended.promise;
    this.opened = this.expect('connected').finally(() => clearTimeout(timer));
    this.client = new Client({
      webSocketFactory: () => socket,
      connectHeaders: { host, ...(login && { login, passcode }) },
      reconnectDelay: 0,
      heartbeatOutgoing: 30_000,
      heartbeatIncoming: 10_000,
      heartbeatToleranceMultiplier: 3,
      onConnect: () => this.arrived('connected'),
      onUnhandledReceipt: ({ headers }) => this.arrived(headers['receipt-id']),
      onStompError: (frame) => socket.fail(`it refused: ${reasonIn(frame, socket.body)}`),
      onHeartbeatLost: () => socket.fail('it has gone silent'),
      onWebSocketClose: () => {
        this.end = new Retry(`ActiveMQ at ${socket.url}: ${socket.fault ?? 'the connection was closed'}`);
        for (const { reject } of this.awaited.values()) reject(this.end);
        ended.resolve(this.end);
      },
    });
    this.client.activate();
  }

  get isOpen(): boolean {
    return this.end === undefined;
  }

  /** Resolves when the broker has confirmed the frame that `send` writes with this `receipt` header. */
  confirmed(send: (receipt: string) => void): Promise<void> {
    if (this.end) return Promise.reject(this.end);
    const receipt = String(++this.receipts);
    send(receipt);
    return this.expect(receipt);
  }

  /**
   * Sends JSON that is in parts. Without a length the broker makes a text message, as Java consumers expect, and
   * stompjs would take only a string for that.
   */
  publish(destination: string, transaction: string, body: readonly Buffer[]): void {
    const escaped = destination.replace(/[\\:\r\n]/g, (character) => ESCAPES[character]);
    this.socket.send(
      `SEND\ndestination:${escaped}\ntransaction:${transaction}\npersistent:true\ncontent-type:application/json\n\n`,
    );
    for (const part of [...body, FRAME_END]) this.socket.send(part);
  }

  /** stompjs cannot ask for the receipt of a commit, and only that says that the messages are on disk. */
  commit(transaction: string): Promise<void> {
    return this.confirmed((receipt) =>
      this.socket.send(`COMMIT\ntransaction:${transaction}\nreceipt:${receipt}\n\n\0`),
    );
  }

  /** Says goodbye, so that the last acknowledgements count, but does not wait long for the answer. */
  async close(): Promise<void> {
    this.socket.setPaused(false);
    await settlesWithin(this.client.deactivate(), DISCONNECT_TIMEOUT_MS);
    this.socket.close();
  }

  private expect(receipt: string): Promise<void> {
    const answer = new Deferred();
    this.awaited.set(receipt, answer);
    return answer.promise;
  }

  private arrived(receipt: string): void {
    // What follows an error confirms nothing: the broker may have committed the rest of a transaction without it.
    if (this.socket.fault !== undefined) return;
    this.awaited.get(receipt)?.resolve();
    this.awaited.delete(receipt);
  }
}

/** The body of an error is a Java stack trace. */
function reasonIn({ headers }: IFrame, body: Buffer | undefined): string {
  return (headers.message || String(body ?? '')).split('\n')[0].slice(0, SHOWN_CHARACTERS);
}
