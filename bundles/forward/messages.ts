// A message is [tag, time, record, options?], or [tag, entries, options?]. Its entries are each [time, record], and
// stand in a list, or end to end in bytes that may be packed with gzip.
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { codeOf, messageOf } from 'keelson';
import { spellOutStrayBytes } from 'keelson/codec';
import { ProtocolError } from 'keelson/net';
import { isTime } from 'keelson/time';
import { Cursor, Kind } from './msgpack.js';

/**
 * @limit Forward | A record, and a tag | {bytes} and {bytes MAX_TAG_BYTES} | The message is refused, and the connection
 *   is closed.
 */
export const MAX_RECORD_BYTES = 16 * 2 ** 20;
const MAX_TAG_BYTES = 1024;
const ACK_HEAD = Buffer.from('\x81\xa3ack', 'latin1');
const NIL = 0xc0;

export interface Message {
  tag: string;
  /** Where its events start, and how many they are. They are known to be well-formed. */
  events: Cursor;
  start: number;
  count: number;
  /** Whether the one event has no list of its own. */
  isLone: boolean;
  /** The answer that the sender waits for, if any. */
  ack: Buffer | undefined;
  /** Its entries, while they are still to be unpacked. */
  gzipped?: Buffer;
}

/** What a message can start with: a list, or the nil of a heartbeat. */
export function checkFirstByte(byte: number): void {
  if ((byte & 0xf0) === 0x90 || byte === 0xdc || byte === 0xdd || byte === NIL) return;
  throw new ProtocolError('the bytes are no Forward message in MessagePack; is it the right port, and is ssl right?');
}

/** Nothing for a heartbeat. The whole message is checked first, so that a sender who repeats a bad one adds nothing. */
export function readMessage(cursor: Cursor): Message | undefined {
  if (cursor.step() === Kind.Nil) return undefined;
  const { items } = cursor;
  if (items < 2 || cursor.step() !== Kind.Text) throw malformed('it does not start with a tag and events');
  if (cursor.at - cursor.start > MAX_TAG_BYTES) throw malformed(`its tag has more than ${MAX_TAG_BYTES} bytes`);
  const tag = textOf(cursor);
  const mode = cursor.kindAhead;
  const isLone = mode !== Kind.List && mode !== Kind.Text;
  const message: Message = { tag, events: cursor, start: cursor.at, count: 1, isLone, ack: undefined };
  let packed: Buffer | undefined;
  if (mode === Kind.Text) packed = cursor.content();
  else if (mode === Kind.List) {
    cursor.step();
    [message.start, message.count] = [cursor.at, cursor.items];
    for (let entry = 0; entry < message.count; entry++) checkEntry(cursor);
  } else if (items < 3) throw malformed('it has a time and no record');
  else checkEvent(cursor);

  const hasOptions = items > (isLone ? 3 : 2) && cursor.step() === Kind.Map;
  for (let left = hasOptions ? cursor.items : 0; left > 0; left -= 2) {
    const [name, from, value] = [cursor.content()?.toString(), cursor.at, cursor.content()];
    if (name === 'chunk' && value?.length)
      message.ack = Buffer.concat([ACK_HEAD, cursor.bytes.subarray(from, cursor.at)]);
    if (name !== 'compressed' || !value || String(value) === 'text') continue;
    if (String(value) !== 'gzip')
      throw new ProtocolError('the events are compressed, but not with gzip; set the sender to gzip');
    message.gzipped = packed;
  }
  return packed && !message.gzipped ? withEntries(message, packed) : message;
}

export async function unpacked(message: Message, maxBytes: number): Promise<Message> {
  const entries = await promisify(gunzip)(message.gzipped!, { maxOutputLength: maxBytes, chunkSize: 2 ** 17 }).catch(
    (error: unknown) => {
      throw codeOf(error) === 'ERR_BUFFER_TOO_LARGE' ? tooLarge(maxBytes) : malformed(`gzip: ${messageOf(error)}`);
    },
  );
  return withEntries(message, entries);
}

export function tooLarge(maxBytes: number): ProtocolError {
  return new ProtocolError(
    `a message has more than ${maxBytes} bytes; raise max.message, or lower the sender's chunk size`,
  );
}

/** Steps over an event's time, and returns it in microseconds, or NaN. */
export function readTime(cursor: Cursor): number {
  const kind = cursor.step();
  let micros = kind === Kind.Extension ? cursor.eventTime() : NaN;
  if (kind === Kind.Number) micros = Math.round(Number(cursor.number()) * 1e6);
  cursor.pass(cursor.items);
  return isTime(micros) ? micros : NaN;
}

function withEntries(message: Message, entries: Buffer): Message {
  const events = new Cursor(entries);
  let count = 0;
  for (; events.at < entries.length; count++) checkEntry(events);
  return { ...message, events, start: 0, count };
}

function checkEntry(cursor: Cursor): void {
  if (!cursor.canStep || cursor.step() !== Kind.List || cursor.items !== 2)
    throw malformed('an entry is not a time and a record, as those of logs are');
  checkEvent(cursor);
}

function checkEvent(cursor: Cursor): void {
  const start = cursor.at;
  if (cursor.pass(2) > 0 || cursor.at > cursor.bytes.length) throw malformed('its last entry breaks off');
  if (cursor.at - start > MAX_RECORD_BYTES) throw new ProtocolError(`a record has more than ${MAX_RECORD_BYTES} bytes`);
}

function textOf({ bytes, start, at }: Cursor): string {
  const text = bytes.toString('utf8', start, at);
  return text.includes('\ufffd') ? spellOutStrayBytes(bytes.subarray(start, at)).toString() : text;
}

function malformed(cause: string): ProtocolError {
  return new ProtocolError(`a message is malformed: ${cause}`);
}
