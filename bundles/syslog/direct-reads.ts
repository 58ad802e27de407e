import { Socket, type SocketConstructorOpts } from 'node:net';
import { ByteWriter } from 'keelson';

const LARGEST_READ = 512 * 1024;
const SMALLEST_READ = 16 * 1024;
/** Each socket may make one more read after its input is full, so they share about this much among them. */
const SHARED_BYTES = 8 * 2 ** 20;

/** All sockets read into this, one after the other. */
const landing = Buffer.allocUnsafeSlow(LARGEST_READ);
const copies = new ByteWriter();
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
  let room = landing;
  const buffer = () => {
    const size = Math.min(Math.max(Math.floor(SHARED_BYTES / sockets), SMALLEST_READ), LARGEST_READ);
    return size === room.length ? room : (room = landing.subarray(0, size));
  };
  const callback = (length: number) => {
    onBytes(copyOf(landing.subarray(0, length)));
    return true;
  };
  const socket = new Socket({ handle, allowHalfOpen, onread: { buffer, callback } } as SocketConstructorOpts);
  return socket.once('close', () => sockets--).resume();
}

function copyOf(bytes: Buffer): Buffer {
  if (bytes.length < LARGEST_READ / 2) return Buffer.from(bytes);
  copies.append(bytes);
  return copies.lend();
}
