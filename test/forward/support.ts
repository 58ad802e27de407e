// A Forward sender on the MessagePack library, which shares no code with the product.
import { ExtData, decodeMultiStream, encode } from '@msgpack/msgpack';

export const pack = (...values) =>
  Buffer.concat(values.map((value) => encode(value, { useBigInt64: true, maxDepth: 500 })));

export function eventTime(seconds, nanoseconds = 0) {
  const bytes = Buffer.alloc(8);
  bytes.writeUInt32BE(nanoseconds, bytes.writeUInt32BE(seconds));
  return new ExtData(0, bytes);
}

/** What the server says, in a list that grows. */
export function answersOn(socket, onAnswer: Function = () => {}) {
  const answers = [];
  const read = async () => {
    for await (const answer of decodeMultiStream(socket)) onAnswer(answer, answers.push(answer));
  };
  read().catch(() => {});
  return answers;
}

/** Each call is one chunk, and resolves at its acknowledgement. */
export function forwardSender(socket) {
  const waiting = new Map();
  answersOn(socket, ({ ack }) => waiting.get(ack)());
  return (messages) => {
    const chunk = `chunk ${waiting.size}`;
    socket.write(pack(['test', pack(...messages.map((message) => [1, { message }])), { chunk }]));
    return new Promise((resolve) => waiting.set(chunk, resolve));
  };
}
