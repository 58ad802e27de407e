import { createSocket, type Socket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { messageOf, type ByteWriter } from 'keelson';
import type { Transport, TransportOwner } from './transport.js';

/** @limit Syslog | A record that is sent over UDP | {bytes} | It becomes a dead letter. */
export const MAX_DATAGRAM_BYTES = 65_507;

/** One record in each datagram. The socket is connected, so a closed port shows as an error on a later send. */
export class UdpTransport implements Transport {
  private socket: Socket | undefined;
  private closed = false;

  constructor(private readonly owner: TransportOwner) {
    this.connect().catch(this.fail);
  }

  send(out: ByteWriter, ends: Uint32Array): void {
    const { plainBytes, wireBytes } = this.owner.target.counters;
    const bytes = out.take();
    plainBytes.add(bytes.length);
    wireBytes.add(bytes.length);
    for (let row = 0, start = 0; row < ends.length; start = ends[row++]) {
      this.socket?.send(bytes, start, ends[row] - start, this.onSent);
    }
  }

  close(): Promise<boolean> {
    this.destroy();
    return Promise.resolve(true);
  }

  destroy(): void {
    this.closed = true;
    this.socket?.close();
    this.socket = undefined;
  }

  private async connect(): Promise<void> {
    const { host, port } = this.owner.target;
    const { address, family } = await lookup(host);
    if (this.closed) return;
    this.socket = createSocket(family === 6 ? 'udp6' : 'udp4').on('error', this.fail);
    this.socket.once('connect', () => this.owner.onConnected()).connect(port, address);
  }

  private readonly onSent = (error: Error | null): void => {
    if (error) this.fail(error);
    else if (!this.closed) this.owner.onConfirmed(1);
  };

  private readonly fail = (error: unknown): void => {
    if (this.closed) return;
    this.destroy();
    this.owner.onClosed(messageOf(error));
  };
}
