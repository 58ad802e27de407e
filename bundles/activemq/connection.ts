import { Client, type IFrame } from '@stomp/stompjs';
import { Retry } from 'keelson';
import { Deferred, settlesWithin } from 'keelson/tasks';
import type { Broker } from './link.js';
import { StompSocket, headerIn, type Frame } from './stomp-socket.js';

const CONNECT_TIMEOUT_MS = 10_000;
const DISCONNECT_TIMEOUT_MS = 1000;
/**
 * A broker that is full does not say so. It only stops confirming.
 * @limit ActiveMQ | A broker that confirms nothing, as a full one does | {time} | `bundle:diag` says so.
 */
const STALL_MS = 5000;
const STALLED = `it has confirmed nothing for ${STALL_MS / 1000} s; its store or the queue's memory may be full`;
const SHOWN_CHARACTERS = 300;
const FRAME_END = Buffer.of(0);
const ESCAPES: Record<string, string> = { '\\': '\\\\', ':': '\\c', '\r': '\\r', '\n': '\\n' };
/**
 * @limit ActiveMQ | Messages that a server holds unacknowledged | {count 2000}, or {bytes 4 * 2 ** 20} from Artemis |
 *   The rest stays for other servers.
 */
const CLASSIC_SUBSCRIPTION = { 'activemq.prefetchSize': '2000' };
const ARTEMIS_SUBSCRIPTION = { 'consumer-window-size': String(4 * 2 ** 20), 'subscription-type': 'ANYCAST' };

/** One STOMP session. Whatever goes wrong ends it, and fails all that it still waits for with `Retry`. */
export class Connection {
  readonly client: Client;
  readonly socket: StompSocket;
  /** Rejects if the broker does not let us in. */
  readonly opened: Promise<void>;
  /** Resolves with the reason. */
  readonly ended: Promise<Retry>;
  /** Known once it is open. */
  product: 'classic' | 'artemis' | 'other' = 'other';
  /** What is wrong although the connection is open. */
  trouble: string | undefined;
  private stall: NodeJS.Timeout | undefined;
  private readonly awaited = new Map<string, Deferred>();
  private receipts = 0;
  private end: Retry | undefined;

  constructor(
    broker: Broker,
    private readonly onTrouble: () => void,
  ) {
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
      /**
       * @limit ActiveMQ | A broker's silence | {time heartbeatIncoming * heartbeatToleranceMultiplier} | It counts as
       *   lost.
       */
      heartbeatIncoming: 10_000,
      heartbeatToleranceMultiplier: 3,
      onConnect: ({ headers: { server = '' } }) => {
        this.product = /artemis/i.test(server) ? 'artemis' : server.startsWith('ActiveMQ/') ? 'classic' : 'other';
        this.arrived('connected');
      },
      onUnhandledReceipt: ({ headers }) => this.arrived(headers['receipt-id']),
      onStompError: (frame) => socket.fail(`it refused: ${reasonIn(frame, socket.body)}`),
      onHeartbeatLost: () => socket.fail('it has gone silent'),
      onWebSocketClose: () => {
        this.end = new Retry(`ActiveMQ at ${socket.url}: ${socket.fault ?? 'the connection was closed'}`);
        clearTimeout(this.stall);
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
    if (this.awaited.size === 0) this.watchForStall();
    return this.expect(receipt);
  }

  report(trouble: string | undefined): void {
    this.trouble = trouble && `ActiveMQ at ${this.socket.url}: ${trouble}`;
    this.onTrouble();
  }

  /** Resolves when the broker has confirmed it. Each message must then be acknowledged by itself. */
  subscribe(queue: string, receive: (frame: Frame) => void): Promise<void> {
    const own: Record<string, string> = this.product === 'artemis' ? ARTEMIS_SUBSCRIPTION : CLASSIC_SUBSCRIPTION;
    this.socket.onDelivery = receive;
    return this.confirmed((receipt) =>
      this.client.subscribe(this.destinationOf(queue), () => {}, { receipt, ack: 'client-individual', ...own }),
    );
  }

  /** Acknowledges a message, or refuses it. */
  answer(command: 'ACK' | 'NACK', message: Frame): void {
    const names =
      this.client.connectedVersion === '1.2'
        ? `id:${headerIn(message, 'ack')}`
        : `message-id:${headerIn(message, 'message-id')}\nsubscription:${headerIn(message, 'subscription')}`;
    this.socket.send(`${command}\n${names}\n\n\0`, 'latin1');
  }

  /**
   * Sends JSON that is in parts. Without a length the broker makes a text message, as Java consumers expect, and
   * stompjs would take only a string for that.
   */
  publish(queue: string, transaction: string, body: readonly Buffer[]): void {
    const escaped = this.destinationOf(queue).replace(/[\\:\r\n]/g, (character) => ESCAPES[character]);
    // Artemis would otherwise make a topic, which drops what nobody is listening for.
    const kind = this.product === 'artemis' ? 'destination-type:ANYCAST\n' : '';
    this.socket.send(
      `SEND\ndestination:${escaped}\n${kind}transaction:${transaction}\npersistent:true\ncontent-type:application/json\n\n`,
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

  /** Artemis would take the prefix for a part of the name, and JMS clients would not find the queue. */
  private destinationOf(queue: string): string {
    return this.product === 'artemis' || queue.startsWith('/queue/') ? queue : `/queue/${queue}`;
  }

  private watchForStall(): void {
    this.stall ??= setTimeout(() => this.awaited.size > 0 && this.report(STALLED), STALL_MS).unref();
    this.stall.refresh();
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
    this.watchForStall();
    if (this.trouble?.endsWith(STALLED)) this.report(undefined);
  }
}

/** The body of an error is a Java stack trace. */
function reasonIn({ headers }: IFrame, body: Buffer | undefined): string {
  return (headers.message || String(body ?? '')).split('\n')[0].slice(0, SHOWN_CHARACTERS);
}
