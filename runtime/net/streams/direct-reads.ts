import { Socket, type SocketConstructorOpts } from 'node:net';
import { ByteWriter } from '../../records/byte-writer.js';

const LARGEST_READ = 1536 * 1024;
const LARGEST_SHARED_READ = 256 * 1024;
const SMALLEST_READ = 16 * 1024;
/** Each socket may make one more read after its input is full, so they share about this much among them. */
const SHARED_BYTES = 8 * 2 ** 20;

/** Sockets read into this, one after the other, and what they read is copied out. */
const landing = Buffer.allocUnsafeSlow(LARGEST_SHARED_READ);
let sockets = 0;

/**
 * Replaces a socket that has just been accepted with one that calls `onBytes` and emits no 'data'. That spares Node a
 * new buffer for each read, and a turn through the stream. Pass the bytes to `ByteWriter.giveBack` after use.
 *
 * Node offers `onread` only to sockets that the caller makes, so the connection moves to one, as it does in Node's TLS.
 */
export function readDirectly(accepted: Socket, onBytes: (bytes: Buffer) => void): Socket {
  const owner = accepted as Socket & { _handle: unknown };
  const { _handle: handle, allowHalfOpen } = owner;
  owner._handle = null;
  accepted.destroy();
  sockets++;
  /** While its reads would fill the landing, it has larger buffers of its own, which are handed on without a copy. */
  let own: ByteWriter | undefined;
  let isBusy = false;
  let room: Buffer = landing;
  const buffer = () => {
    const share = Math.min(Math.max(Math.floor(SHARED_BYTES / sockets), SMALLEST_READ), LARGEST_READ);
    own = isBusy && share > landing.length ? (own ?? new ByteWriter(share)) : undefined;
    if (own) return own.bytes;
    return room.length === Math.min(share, landing.length) ? room : (room = landing.subarray(0, share));
  };
  const callback = (length: number) => {
    isBusy = length >= landing.length;
    if (own) own.position = length;
    onBytes(own ? own.lend() : Buffer.from(landing.subarray(0, length)));
    return true;
  };
  const socket = new Socket({ handle, allowHalfOpen, onread: { buffer, callback } } as SocketConstructorOpts);
  return socket.once('close', () => sockets--).resume();
}
