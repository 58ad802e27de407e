import { AsyncResource } from 'node:async_hooks';
import { createSocket, type Socket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { ByteWriter, type Inbox, type Listener } from 'keelson';
import { ARRIVAL_OVERHEAD, bindError, plainAddress, untilQuiet } from 'keelson/net';

/**
 * @limit Syslog | Datagrams that wait for slow routes | {bytes} | Further ones are dropped, and counted as `overflow`.
 */
const BACKLOG_BYTES = 32 * 2 ** 20;

const READS_PER_TURN = 32;
const GATHER_BYTES = 512 * 1024;

/** Datagrams in one buffer, each with a spare byte after it, so that they join a batch in one copy. */
export interface Datagrams {
  bytes: Buffer;
  /** Where each one ends. */
  ends: number[];
  senders: string[];
}

/** A UDP port. */
export class DatagramListener implements Listener {
  /** That of the live version. */
  warn: ((message: string) => void) | undefined;
  socket: Socket | undefined;
  host: string | undefined;
  /** Where the live version wants the port, which a discarded one must put back. */
  liveHost: string | undefined;
  /** Datagrams that found no room, and that no version has counted yet. */
  dropped = 0;
  private readonly gathered = new ByteWriter();
  private ends: number[] = [];
  private senders: string[] = [];
  private backlog = 0;
  private received = 0;
  private closed = false;
  /** The socket belongs to whoever keeps the listener, not to the version that happened to bind it. */
  private readonly keeperScope = new AsyncResource('DatagramListener');

  constructor(
    public port: number,
    private readonly inbox: Inbox<Datagrams>,
  ) {}

  /** Binds, or moves to another host. After a failure the port is where it was. */
  async moveTo(host: string): Promise<void> {
    const { socket: previous, host: previousHost } = this;
    if (host === previousHost || this.closed) return;
    const bufferBytes = previous?.getRecvBufferSize();
    if (previous) {
      // A wildcard address overlaps all others, so the old socket has to go first.
      await untilQuiet(() => this.received);
      previous.close();
      this.socket = this.host = undefined;
    }
    try {
      await this.bind(host, bufferBytes);
    } catch (error) {
      if (previousHost !== undefined) await this.bind(previousHost, bufferBytes);
      throw error;
    }
  }

  /** Returns what the system granted. */
  askForBuffer(bytes: number): number {
    // Linux grants what it can, and other systems refuse a size that is too large.
    for (let size = bytes; size >= 1024; size = Math.floor(size / 2)) {
      try {
        this.socket?.setRecvBufferSize(size);
        break;
      } catch {
        continue;
      }
    }
    return this.socket?.getRecvBufferSize() ?? 0;
  }

  async finish(cut: AbortSignal): Promise<void> {
    await untilQuiet(() => this.received, { cut });
    this.close();
    this.handOver();
  }

  close(): void {
    this.closed = true;
    this.socket?.close();
    this.socket = undefined;
  }

  private async bind(host: string, bufferBytes: number | undefined): Promise<void> {
    let socket: Socket | undefined;
    try {
      const { address, family } = await lookup(host);
      socket = this.keeperScope.runInAsyncScope(() => createSocket(family === 6 ? 'udp6' : 'udp4'));
      socket.on('message', (bytes, from) => this.take(bytes, from.address));
      await once(socket.bind(this.port, address), 'listening');
    } catch (error) {
      socket?.close();
      throw bindError(error, host, this.port);
    }
    socket.on('error', (error) => this.warn?.(`cannot receive: ${error.message}`));
    [this.socket, this.host, this.port] = [socket, host, socket.address().port];
    if (bufferBytes !== undefined) this.askForBuffer(bufferBytes);
    if (this.closed) this.close();
  }

  private take(bytes: Buffer, address: string): void {
    this.gathered.append(bytes);
    this.ends.push(this.gathered.position);
    this.gathered.byte(0);
    if (this.senders.push(plainAddress(address)) === 1) setImmediate(this.onTurn, 0);
    this.received++;
  }

  private get gatheredBytes(): number {
    return this.gathered.position + this.ends.length * ARRIVAL_OVERHEAD;
  }

  /** Node reads only so many datagrams in a turn of its event loop. A full turn means that the kernel has more. */
  private readonly onTurn = (before: number): void => {
    const { length } = this.ends;
    if (length - before >= READS_PER_TURN && this.gatheredBytes < GATHER_BYTES) setImmediate(this.onTurn, length);
    else this.handOver();
  };

  private handOver(): void {
    const { ends, senders, gatheredBytes } = this;
    const bytes = this.gathered.take();
    [this.ends, this.senders] = [[], []];
    this.backlog = this.inbox.isFull ? this.backlog + gatheredBytes : 0;
    if (this.backlog > BACKLOG_BYTES) this.dropped += ends.length;
    else if (ends.length > 0) this.inbox.push({ bytes, ends, senders }, gatheredBytes);
  }
}
