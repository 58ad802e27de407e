import { inflateSync } from 'node:zlib';
import { messageOf, spellOutStrayBytes } from 'keelson';
import { HeldBytes, type HoldingRoom } from './held-bytes.js';
import { COMPRESSED, DATA, JSON_DATA, LONG_HEADER, SHORT_HEADER } from './lumberjack-frames.js';
import { VERSION_1, VERSION_2, WINDOW } from './lumberjack-frames.js';

const MAX_PAIRS = 4096;
const INCOMPLETE = -1;

export interface LumberjackLimits {
  'max.frame': number;
  'max.inflated': number;
  'max.window': number;
}

export interface EventSink {
  readonly limits: LumberjackLimits;
  readonly isFull: boolean;
  /** One event as JSON. */
  add(source: Buffer, start: number, end: number): void;
  /** The sender is owed this acknowledgement once the events so far are safe. */
  owe(sequence: number): void;
}

/** The stream has no marker to find the next frame by, so this ends the connection. */
export class ProtocolError extends Error {}

/** Finds the events in one stream of Lumberjack v1 or v2, wherever its chunks were cut. */
export class LumberjackReader {
  private readonly held: HeldBytes;
  /** How long the held frame is at least. */
  private needed = 0;
  private inflated: Buffer | undefined;
  private windowSize = 0;
  /** A v2 window is announced each time and acknowledged once. A v1 window is only the most that may be in flight. */
  private isExact = false;
  private inWindow = 0;
  private sequence = 0;

  constructor(room: HoldingRoom) {
    this.held = new HeldBytes(room);
  }

  /** Pauses each time the sink is full, because a small chunk can inflate to many batches. */
  *feed(chunk: Buffer, sink: EventSink): Generator<void> {
    const { held } = this;
    const continued = held.length > 0;
    if (continued) this.hold(chunk, 0);
    if (continued && held.length < this.needed) return;
    const bytes = continued ? held.bytes : chunk;
    const end = yield* this.readFrames(bytes, sink, false);
    if (end > 0 || !continued) {
      held.clear();
      this.hold(bytes, end);
    }
    if (!this.isExact) this.endWindow(sink);
  }

  end(sink: EventSink): void {
    this.held.clear();
    this.endWindow(sink);
  }

  private hold(bytes: Buffer, start: number): void {
    if (this.held.append(bytes, start, bytes.length)) return;
    throw new ProtocolError('the unfinished frames of all senders take too much memory');
  }

  /** Returns where the first incomplete frame starts. */
  private *readFrames(bytes: Buffer, sink: EventSink, nested: boolean): Generator<void, number> {
    let at = 0;
    for (let end; at < bytes.length && (end = this.readFrame(bytes, at, sink, nested)) !== INCOMPLETE; at = end) {
      const { inflated } = this;
      this.inflated = undefined;
      if (inflated && (yield* this.readFrames(inflated, sink, true)) < inflated.length) {
        throw new ProtocolError('a compressed frame ends in the middle of an event');
      }
      if (sink.isFull) yield;
    }
    return at;
  }

  private readFrame(bytes: Buffer, start: number, sink: EventSink, nested: boolean): number {
    const version = bytes[start];
    if (version !== VERSION_2 && version !== VERSION_1) {
      throw new ProtocolError(version === 0x16 ? 'it uses TLS, and ssl is off' : 'it does not speak Lumberjack');
    }
    if (this.lacks(bytes, start, start + SHORT_HEADER, sink)) return INCOMPLETE;
    const first = bytes.readUInt32BE(start + 2);
    switch (bytes[start + 1]) {
      case JSON_DATA: {
        if (this.lacks(bytes, start, start + LONG_HEADER, sink)) return INCOMPLETE;
        const end = start + LONG_HEADER + bytes.readUInt32BE(start + SHORT_HEADER);
        if (this.lacks(bytes, start, end, sink)) return INCOMPLETE;
        sink.add(bytes, start + LONG_HEADER, end);
        this.count(first, sink);
        return end;
      }
      case DATA:
        return this.readPairs(bytes, start, sink);
      case WINDOW:
        this.beginWindow(first, version, sink);
        return start + SHORT_HEADER;
      case COMPRESSED: {
        if (nested) throw new ProtocolError('a compressed frame holds another');
        const end = start + SHORT_HEADER + first;
        if (this.lacks(bytes, start, end, sink)) return INCOMPLETE;
        this.inflated = inflate(bytes.subarray(start + SHORT_HEADER, end), sink.limits['max.inflated']);
        return end;
      }
      default:
        throw new ProtocolError(`it does not speak Lumberjack: a frame has the type ${bytes[start + 1]}`);
    }
  }

  private readPairs(bytes: Buffer, start: number, sink: EventSink): number {
    let end = start + LONG_HEADER;
    if (this.lacks(bytes, start, end, sink)) return INCOMPLETE;
    const pairs = bytes.readUInt32BE(start + SHORT_HEADER);
    if (pairs > MAX_PAIRS) throw new ProtocolError(`an event has ${pairs} fields, and the limit is ${MAX_PAIRS}`);
    const parts: Buffer[] = [];
    while (parts.length < 2 * pairs) {
      if (this.lacks(bytes, start, end + 4, sink)) return INCOMPLETE;
      const from = end + 4;
      end = from + bytes.readUInt32BE(end);
      if (this.lacks(bytes, start, end, sink)) return INCOMPLETE;
      parts.push(bytes.subarray(from, end));
    }
    const texts = parts.map((part) => spellOutStrayBytes(part).toString());
    const event = new Map(Array.from({ length: pairs }, (_, pair) => [texts[2 * pair], texts[2 * pair + 1]]));
    // What Beats call the message, their predecessors called the line.
    if (event.has('line') && !event.has('message')) event.set('message', event.get('line')!).delete('line');
    const json = Buffer.from(JSON.stringify(Object.fromEntries(event)));
    sink.add(json, 0, json.length);
    this.count(bytes.readUInt32BE(start + 2), sink);
    return end;
  }

  /** Whether the frame at `start` needs bytes, up to `end`, that have not come yet. */
  private lacks(bytes: Buffer, start: number, end: number, { limits }: EventSink): boolean {
    if (end - start > limits['max.frame'] + LONG_HEADER) {
      throw new ProtocolError(`a frame is larger than max.frame (${limits['max.frame']} bytes)`);
    }
    this.needed = end - start;
    return end > bytes.length;
  }

  private beginWindow(size: number, version: number, sink: EventSink): void {
    const most = sink.limits['max.window'];
    if (size > most && version === VERSION_2)
      throw new ProtocolError(`a window of ${size} exceeds max.window (${most})`);
    this.endWindow(sink);
    this.windowSize = size;
    this.isExact = version === VERSION_2 && size > 0;
    // An empty window is a probe.
    if (size === 0 && version === VERSION_2) sink.owe(0);
  }

  private count(sequence: number, sink: EventSink): void {
    this.sequence = sequence;
    if (++this.inWindow === this.windowSize) this.endWindow(sink);
  }

  private endWindow(sink: EventSink): void {
    if (this.inWindow > 0) sink.owe(this.sequence);
    this.inWindow = 0;
    this.isExact = false;
  }
}

function inflate(packed: Buffer, maxOutputLength: number): Buffer {
  try {
    return inflateSync(packed, { maxOutputLength, chunkSize: Math.min(8 * packed.length + 1024, 2 ** 20) });
  } catch (error) {
    const tooLarge = (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE';
    const fault = tooLarge
      ? `holds more than max.inflated (${maxOutputLength} bytes)`
      : `is damaged: ${messageOf(error)}`;
    throw new ProtocolError(`a compressed frame ${fault}`, { cause: error });
  }
}
