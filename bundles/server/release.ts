import { MessageChannel } from 'node:worker_threads';

const { port1: nowhere } = new MessageChannel();
nowhere.close();

/**
 * Frees bytes now, and leaves them empty. They must be the only view of their buffer. A thread that makes little other
 * garbage would otherwise let some 60 MB of them pile up before it collects.
 */
export function release(bytes: Uint8Array): void {
  nowhere.postMessage(undefined, [bytes.buffer as ArrayBuffer]);
}
