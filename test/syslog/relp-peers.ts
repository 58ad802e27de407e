// Both ends of RELP, written apart from the product.
import { serve } from './peers.ts';

export function relpFrame(number, command, data: string | Buffer = '') {
  const bytes = Buffer.from(data);
  return Buffer.concat([
    Buffer.from(`${number} ${command} ${bytes.length}${bytes.length ? ' ' : ''}`),
    bytes,
    Buffer.of(10),
  ]);
}

export const RELP_OPEN = relpFrame(1, 'open', 'relp_version=0\ncommands=syslog');

export function onRelpFrames(socket, onFrame) {
  let rest = Buffer.alloc(0);
  socket.on('data', (chunk) => {
    rest = Buffer.concat([rest, chunk]);
    for (let head; !socket.destroyed && (head = /^(\d+) (\w+) (\d+)[ \n]/.exec(rest.toString('latin1', 0, 60)));) {
      const [start, length] = [head[0].length, Number(head[3])];
      const end = length === 0 ? start : start + length + 1;
      if (end > rest.length) break;
      onFrame({ number: Number(head[1]), command: head[2], data: rest.toString('utf8', start, start + length) });
      rest = rest.subarray(end);
    }
  });
}

/** Opens a session. The function that it returns resolves when all its messages are answered with 200. */
export function relpSender(socket) {
  const waiting = new Map();
  let last = 1;
  onRelpFrames(socket, ({ number, data }) => data.startsWith('200') && waiting.get(number)?.());
  socket.write(RELP_OPEN);
  return (messages) => {
    socket.write(Buffer.concat(messages.map((message) => relpFrame(++last, 'syslog', message))));
    return new Promise((resolve) => waiting.set(last, resolve));
  };
}

/** `onMessage(text, answer)` decides what to answer, and when. */
export function relpServer(onMessage, options = {}) {
  return serve((socket) => {
    onRelpFrames(socket, ({ number, command, data }) => {
      const answer = (text = '200 OK') => socket.write(relpFrame(number, 'rsp', text));
      if (command === 'open') answer('200 OK\nrelp_version=0\ncommands=syslog');
      else if (command === 'close') socket.end(relpFrame(number, 'rsp'));
      else onMessage(data, answer);
    });
  }, options);
}
