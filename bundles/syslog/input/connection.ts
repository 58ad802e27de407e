import type { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { constants, createInflate, type Inflate } from 'node:zlib';
import type { Inbox } from 'keelson';
import { readDirectly } from './direct-reads.js';
import type { Framer } from './framer.js';
import { ACK, VERSION_2, shortFrame } from '../lumberjack/frames.js';
import type { LumberjackReader } from '../lumberjack/reader.js';

/** What an arrival costs in memory besides its bytes. */
export const ARRIVAL_OVERHEAD = 256;
const KEEP_ALIVE_MS = 60_000;
/** Large enough for zlib's thread to work on the next chunk while this one is decoded. */
const INFLATE_OPTIONS = { chunkSize: 2 ** 19, writableHighWaterMark: 2 ** 18, finishFlush: constants.Z_SYNC_FLUSH };
const FAREWELL_MS = 2000;
/** Some senders never read their acknowledgements, which must not pile up. */
const MAX_UNREAD_ACK_BYTES = 64 * 1024;

export interface StreamArrival {
  from: Connection;
  /** Left out when the stream has ended. */
  bytes?: Buffer;
}

/** How the bytes of a connection are to be read. It is fixed when the connection is accepted. */
export interface StreamKind {
  lumberjack: boolean;
  compressed: boolean;
  secure: boolean;
}

export interface ConnectionHost {
  readonly inbox: Inbox<StreamArrival>;
  onBytes(count: number): void;
  /** A connection has paused for a full inbox. */
  onHeldUp(): void;
  /** Its stream has ended and its socket is closed. */
  onGone(connection: Connection): void;
  warn(message: string): void;
}

/** `::ffff:192.0.2.1` is how a socket on `::` names an IPv4 sender. */
export function plainAddress(address = '-'): string {
  return address.startsWith('::ffff:') && address.includes('.') ? address.slice(7) : address;
}

/** One accepted connection. It outlives reloads, and so does the unfinished message in its framer. */
export class Connection {
  readonly socket: Socket;
  readonly sender: string;
  framer: Framer | undefined;
  lumberjack: LumberjackReader | undefined;
  /** Arrivals that are not decoded yet, and acknowledgements that are not due yet. */
  pending = 0;
  /** The stream stopped before the sender had ended it, and more may have been on its way. */
  broken = false;
  /** It broke the rules of Lumberjack, so the rest of its bytes mean nothing. */
  refused = false;
  ended = false;
  private readonly inflate: Inflate | undefined;
  private readonly stream: Readable;
  /** The first byte, which in Lumberjack is the version. */
  private version: number | undefined;

  constructor(
    accepted: Socket,
    readonly kind: StreamKind,
    private readonly host: ConnectionHost,
  ) {
    this.sender = plainAddress(accepted.remoteAddress);
    const isPlain = !kind.secure && !kind.compressed;
    const socket = (this.socket = isPlain ? readDirectly(accepted, (bytes) => this.take(bytes)) : accepted);
    socket.setKeepAlive(true, KEEP_ALIVE_MS).on('error', () => this.salvage());
    this.inflate = kind.compressed ? this.inflated() : undefined;
    this.stream = this.inflate ?? socket;
    socket.once('close', () => this.ended && host.onGone(this));
    this.stream.on('data', (bytes: Buffer) => this.take(bytes));
    this.stream.once('end', () => this.end()).once('close', () => this.end());
  }

  /** Whether bytes that have been read are still being inflated. */
  get isBusy(): boolean {
    return !this.ended && this.inflate !== undefined && this.inflate.writableLength > 0;
  }

  readonly resume = (): void => void this.stream.resume();

  acknowledge(sequence: number): void {
    const { socket, version = VERSION_2 } = this;
    if (socket.writable && socket.writableLength < MAX_UNREAD_ACK_BYTES)
      socket.write(shortFrame(version, ACK, sequence));
  }

  /** Keeps a waiting v2 sender from timing out. A v1 sender would take it for the acknowledgement. */
  reassure(): void {
    if (this.kind.lumberjack && this.version === VERSION_2 && this.pending > 0) this.acknowledge(0);
  }

  /** Asks the sender to connect again, and reads on for a moment. */
  dismiss(): void {
    this.socket.end();
    setTimeout(() => this.socket.destroy(), FAREWELL_MS).unref();
  }

  /** Takes no more bytes. A Lumberjack sender is still owed its acknowledgements, so its socket stays. */
  end(): void {
    if (this.ended) return;
    this.ended = true;
    this.pending++;
    this.host.inbox.push({ from: this }, ARRIVAL_OVERHEAD);
    if (this.socket.destroyed) this.host.onGone(this);
    else if (!this.kind.lumberjack) this.socket.destroy();
  }

  /** A reset must not take along what a paused socket had already read. */
  private salvage(): void {
    this.broken = true;
    const rest = this.socket.removeAllListeners('data').read() as Buffer | null;
    if (rest && this.inflate) this.inflate.write(rest);
    else if (rest) this.take(rest);
  }

  private take(bytes: Buffer): void {
    if (this.ended) return;
    this.version ??= bytes[0];
    this.pending++;
    const { host } = this;
    const hasRoom = host.inbox.push({ from: this, bytes }, bytes.length + ARRIVAL_OVERHEAD);
    host.onBytes(bytes.length);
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
    this.socket.once('close', () => inflate.end()).pipe(inflate);
    return inflate;
  }
}
