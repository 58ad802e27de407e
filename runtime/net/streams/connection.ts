import type { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { constants, createInflate, type Inflate } from 'node:zlib';
import type { Inbox } from '../../container/host/listening.js';
import { ByteWriter } from '../../records/byte-writer.js';
import { readDirectly } from './direct-reads.js';

/** What an arrival costs in memory besides its bytes. */
export const ARRIVAL_OVERHEAD = 256;
const KEEP_ALIVE_MS = 60_000;
/** Large enough for zlib's thread to work on the next chunk while this one is decoded. */
const INFLATE_OPTIONS = { chunkSize: 2 ** 19, writableHighWaterMark: 2 ** 18, finishFlush: constants.Z_SYNC_FLUSH };
const FAREWELL_MS = 2000;
/** A sender that leaves this much of its answers unread is not read either. */
const MAX_UNREAD_BYTES = 256 * 1024;

/** Bytes that break a protocol's rules. A stream has no marker to find the next frame by, so this ends its connection. */
export class ProtocolError extends Error {}

/** What one read brought. */
export interface StreamArrival<Session> {
  from: Connection<Session>;
  /** Left out when the stream has ended. */
  bytes?: Buffer;
}

/** How the bytes of a connection are to be read. When an edit changes any of this, senders are asked to connect again. */
export interface StreamProtocol {
  name: string;
  /** Senders may wait for answers, so a socket stays open until the input calls `dismiss`. */
  acknowledged: boolean;
  /** The whole connection is one zlib stream. */
  compressed?: boolean;
  /** A `fingerprint` of what senders have to know. */
  credentials?: string;
}

/** It is fixed when the connection is accepted. */
export interface StreamKind extends StreamProtocol {
  secure: boolean;
}

export interface ConnectionHost<Session> {
  readonly inbox: Inbox<StreamArrival<Session>>;
  onBytes(count: number): void;
  /** A connection has paused for a full inbox. */
  onHeldUp(): void;
  /** Its stream has ended and its socket is closed. */
  onGone(connection: Connection<Session>): void;
  warn(message: string): void;
}

/** `::ffff:192.0.2.1` is how a socket on `::` names an IPv4 sender. */
export function plainAddress(address = '-'): string {
  return address.startsWith('::ffff:') && address.includes('.') ? address.slice(7) : address;
}

/** One accepted connection. It outlives reloads, and so does the unfinished message in its session. */
export class Connection<Session> {
  readonly socket: Socket;
  readonly sender: string;
  /** What the input keeps for this connection. */
  readonly session: Partial<Session> = {};
  /** Arrivals that are not decoded yet, and acknowledgements that are not due yet. */
  pending = 0;
  /** The stream stopped before the sender had ended it, and more may have been on its way. */
  broken = false;
  /** It broke the rules of its protocol, so the rest of its bytes mean nothing. */
  refused = false;
  ended = false;
  /** Whether its sender repeats what got no answer. Where each sender chooses that, the input sets it once it knows. */
  repeats: boolean | undefined;
  /** It tells the version of some protocols before anything is decoded. */
  firstByte: number | undefined;
  private readonly inflate: Inflate | undefined;
  private readonly stream: Readable;

  constructor(
    accepted: Socket,
    readonly kind: StreamKind,
    private readonly host: ConnectionHost<Session>,
  ) {
    this.repeats = kind.acknowledged;
    this.sender = plainAddress(accepted.remoteAddress);
    const receive = (bytes: Buffer) => this.receive(bytes);
    const socket = (this.socket = kind.secure ? accepted.on('data', receive) : readDirectly(accepted, receive));
    socket.setKeepAlive(true, KEEP_ALIVE_MS).on('error', () => this.salvage());
    this.inflate = kind.compressed ? this.inflated() : undefined;
    this.stream = this.inflate ?? socket;
    socket.once('close', () => this.ended && host.onGone(this));
    this.stream.once('end', () => this.end()).once('close', () => this.end());
  }

  /** Whether bytes that have been read are still being inflated. */
  get isBusy(): boolean {
    return !this.ended && this.inflate !== undefined && this.inflate.writableLength > 0;
  }

  readonly resume = (): void => void this.stream.resume();

  reply(bytes: Buffer): void {
    if (this.socket.writable) this.socket.write(bytes);
  }

  /** Ends the stream of a sender that broke the rules, and tells the operator why. */
  refuse(reason: string): void {
    this.host.warn(`closed the connection from ${this.sender}: ${reason}`);
    this.refused = true;
    this.end();
  }

  /** Asks the sender to connect again, and reads on for a moment. */
  dismiss(): void {
    this.socket.end();
    setTimeout(() => this.hangUp(), FAREWELL_MS).unref();
  }

  /** Takes no more bytes. The socket stays if the sender is still owed its acknowledgements. */
  end(): void {
    if (this.ended) return;
    this.ended = true;
    this.pending++;
    this.host.inbox.push({ from: this }, ARRIVAL_OVERHEAD);
    if (this.socket.destroyed) this.host.onGone(this);
    else if (!this.kind.acknowledged) this.hangUp();
  }

  /**
   * A sender that never reads, as rsyslog, cannot see an orderly end behind TLS's own unread records, and would write
   * its next message into the void. After a reset that write fails, so it sends the message again.
   */
  private hangUp(): void {
    const { socket, kind } = this;
    const tcp = (socket as { _parent?: Socket })._parent;
    if (kind.secure && !socket.destroyed && !socket.readableEnded) tcp?.resetAndDestroy();
    socket.destroy();
  }

  /** A reset must not take along what a paused socket had already read. */
  private salvage(): void {
    this.broken = true;
    const rest = this.socket.removeAllListeners('data').read() as Buffer | null;
    if (rest) this.receive(rest);
  }

  private receive(bytes: Buffer): void {
    if (!this.inflate) this.take(bytes);
    else if (!this.inflate.write(bytes, () => ByteWriter.giveBack(bytes))) this.socket.pause();
  }

  private take(bytes: Buffer): void {
    if (this.ended) return;
    this.firstByte ??= bytes[0];
    this.pending++;
    const { host } = this;
    const hasRoom = host.inbox.push({ from: this, bytes }, bytes.length + ARRIVAL_OVERHEAD);
    host.onBytes(bytes.length);
    if (this.socket.writableLength > MAX_UNREAD_BYTES) {
      this.stream.pause();
      this.socket.once('drain', this.resume);
      return;
    }
    if (hasRoom) return;
    host.onHeldUp();
    this.stream.pause();
    host.inbox.onRoom(this.resume);
  }

  /** It inflates no faster than it is read, so a small stream cannot fill the memory. */
  private inflated(): Inflate {
    const inflate = createInflate(INFLATE_OPTIONS);
    inflate.on('error', (error) => {
      this.host.warn(`closed the connection from ${this.sender}: it is no zlib stream (${error.message})`);
      this.broken = true;
    });
    inflate.on('data', (bytes: Buffer) => this.take(bytes)).on('drain', () => this.socket.resume());
    this.socket.once('end', () => inflate.end()).once('close', () => inflate.end());
    return inflate;
  }
}
