import { spellOutStrayBytes } from 'keelson/codec';
import { HeldBytes, ProtocolError, type HoldingRoom } from 'keelson/net';
import { COMPRESSED, DATA, JSON_DATA, LONG_HEADER, SHORT_HEADER } from './frames.js';
import { VERSION_1, VERSION_2, WINDOW } from './frames.js';
import { PieceInflater, inflateWhole } from './inflate.js';
import { lastWholeCharacter } from '../utf8.js';

const MAX_PAIRS = 4096;
const LENGTH_BYTES = 4;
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
  /** What fitted of an event that is too large. The sink is full after it. */
  addCut(fields: Record<string, string>): void;
  /** The sender is owed this acknowledgement once the events so far are safe. */
  owe(sequence: number): void;
}

/** Counts the events of a window, to tell when an acknowledgement is due. */
class SenderWindow {
  /** A v2 window is announced each time and acknowledged at its end. A v1 window is only the most that may be in flight. */
  isExact = false;
  private size = 0;
  private events = 0;
  private sequence = 0;

  begin(size: number, version: number, sink: EventSink): void {
    this.end(sink);
    this.size = size;
    this.isExact = version === VERSION_2 && size > 0;
    // An empty window is a probe.
    if (size === 0 && version === VERSION_2) sink.owe(0);
  }

  count(sequence: number, sink: EventSink): void {
    this.sequence = sequence;
    if (++this.events === this.size) this.end(sink);
    else if (this.isExact && this.events % sink.limits['max.window'] === 0) sink.owe(sequence);
  }

  end(sink: EventSink): void {
    if (this.events > 0) sink.owe(this.sequence);
    this.events = 0;
    this.isExact = false;
  }
}

/**
 * Finds the events in one stream of Lumberjack v1 or v2, wherever its chunks were cut. Nothing is refused for its size,
 * since the sender would repeat it for ever.
 */
export class LumberjackReader {
  private readonly held: HeldBytes;
  /** How long the held frame is at least. */
  private needed = 0;
  /** The rest of a cut event, which is skipped: so many bytes, and then so many texts with their lengths. */
  private excess: { bytes: number; texts: number; sequence: number } | undefined;
  /** The compressed frame that is being read, if it is too large to inflate at once. */
  private inflater: PieceInflater | undefined;
  private inflated: Buffer | undefined;
  /** Reads what the compressed frames hold. The inner reader has none itself. */
  private readonly inner: LumberjackReader | undefined;
  private readonly window: SenderWindow;

  constructor(room: HoldingRoom, outerWindow?: SenderWindow) {
    this.held = new HeldBytes(room);
    this.window = outerWindow ?? new SenderWindow();
    this.inner = outerWindow ? undefined : new LumberjackReader(room, this.window);
  }

  /** Pauses each time the sink is full, because a small chunk can inflate to many batches. */
  async *feed(chunk: Buffer, sink: EventSink): AsyncGenerator<void> {
    const { held, inner } = this;
    const continued = held.length > 0;
    if (continued) this.hold(chunk, 0);
    if (continued && held.length < this.needed) return;
    const bytes = continued ? held.bytes : chunk;
    let at = 0;
    for (let end; (end = this.readFrames(bytes, at, sink)) > at || this.inflater;) {
      at = end;
      const { inflated, inflater } = this;
      if (inflated) yield* inner!.feed(inflated, sink);
      if (inflater) {
        const packed = bytes.subarray(at, at + inflater.missing);
        at += packed.length;
        for await (const piece of inflater.inflate(packed)) yield* inner!.feed(piece, sink);
        if (inflater.missing > 0) break;
      }
      [this.inflated, this.inflater] = [undefined, undefined];
      if (inner?.isMidEvent) throw new ProtocolError('a compressed frame ends in the middle of an event');
      if (sink.isFull) yield;
    }
    if (at > 0 || !continued) {
      held.clear();
      this.hold(bytes, at);
    }
    if (inner && !this.inflater && !this.window.isExact) this.window.end(sink);
  }

  end(sink: EventSink): void {
    this.held.clear();
    this.inflater?.close();
    this.inner?.end(sink);
    this.window.end(sink);
  }

  private get isMidEvent(): boolean {
    return this.held.length > 0 || this.excess !== undefined;
  }

  private hold(bytes: Buffer, start: number): void {
    if (this.held.append(bytes, start, bytes.length)) return;
    throw new ProtocolError('the unfinished frames of all senders take too much memory');
  }

  /** Reads up to an incomplete frame, a compressed one, or a full sink, and returns how far that is. */
  private readFrames(bytes: Buffer, at: number, sink: EventSink): number {
    while (at < bytes.length && !this.inflated && !this.inflater) {
      const end = this.excess ? this.skipExcess(bytes, at, sink) : this.readFrame(bytes, at, sink);
      if (end === INCOMPLETE) break;
      at = end;
      if (sink.isFull) break;
    }
    return at;
  }

  private readFrame(bytes: Buffer, start: number, sink: EventSink): number {
    const version = bytes[start];
    if (version !== VERSION_2 && version !== VERSION_1) {
      throw new ProtocolError(version === 0x16 ? 'it uses TLS, and ssl is off' : 'it does not speak Lumberjack');
    }
    if (this.lacks(bytes, start, start + SHORT_HEADER)) return INCOMPLETE;
    switch (bytes[start + 1]) {
      case JSON_DATA:
        return this.readJson(bytes, start, sink);
      case DATA:
        return this.readPairs(bytes, start, sink);
      case WINDOW:
        this.window.begin(bytes.readUInt32BE(start + 2), version, sink);
        return start + SHORT_HEADER;
      case COMPRESSED:
        return this.readCompressed(bytes, start, sink.limits);
      default:
        throw new ProtocolError(`it does not speak Lumberjack: a frame has the type ${bytes[start + 1]}`);
    }
  }

  private readJson(bytes: Buffer, start: number, sink: EventSink): number {
    const from = start + LONG_HEADER;
    if (this.lacks(bytes, start, from)) return INCOMPLETE;
    const sequence = bytes.readUInt32BE(start + 2);
    const statedEnd = from + bytes.readUInt32BE(start + SHORT_HEADER);
    const end = Math.min(statedEnd, from + sink.limits['max.frame']);
    if (this.lacks(bytes, start, end)) return INCOMPLETE;
    if (end < statedEnd) {
      sink.addCut({ message: textOf(bytes, from, lastWholeCharacter(bytes, from, end)) });
      this.excess = { bytes: statedEnd - end, texts: 0, sequence };
    } else {
      sink.add(bytes, from, end);
      this.window.count(sequence, sink);
    }
    return end;
  }

  private readPairs(bytes: Buffer, start: number, sink: EventSink): number {
    let end = start + LONG_HEADER;
    if (this.lacks(bytes, start, end)) return INCOMPLETE;
    const limit = end + sink.limits['max.frame'];
    const rest = {
      bytes: 0,
      texts: 2 * bytes.readUInt32BE(start + SHORT_HEADER),
      sequence: bytes.readUInt32BE(start + 2),
    };
    const spans: [from: number, to: number][] = [];
    for (; rest.texts > 0 && spans.length < 2 * MAX_PAIRS && end + LENGTH_BYTES <= limit; rest.texts--) {
      const from = end + LENGTH_BYTES;
      if (this.lacks(bytes, start, from)) return INCOMPLETE;
      const statedEnd = from + bytes.readUInt32BE(end);
      end = Math.min(statedEnd, limit);
      if (this.lacks(bytes, start, end)) return INCOMPLETE;
      rest.bytes = statedEnd - end;
      spans.push([from, end < statedEnd ? lastWholeCharacter(bytes, from, end) : end]);
    }
    const event = new Map<string, string>();
    for (let n = 1; n < spans.length; n += 2) event.set(textOf(bytes, ...spans[n - 1]), textOf(bytes, ...spans[n]));
    // What Beats call the message, their predecessors called the line.
    if (event.has('line') && !event.has('message')) event.set('message', event.get('line')!).delete('line');
    if (rest.bytes + rest.texts > 0) {
      sink.addCut(Object.fromEntries(event));
      this.excess = rest;
    } else {
      const json = Buffer.from(JSON.stringify(Object.fromEntries(event)));
      sink.add(json, 0, json.length);
      this.window.count(rest.sequence, sink);
    }
    return end;
  }

  private readCompressed(bytes: Buffer, start: number, limits: LumberjackLimits): number {
    if (!this.inner) throw new ProtocolError('a compressed frame holds another');
    const [from, length] = [start + SHORT_HEADER, bytes.readUInt32BE(start + 2)];
    if (length <= limits['max.frame']) {
      if (this.lacks(bytes, start, from + length)) return INCOMPLETE;
      this.inflated = inflateWhole(bytes.subarray(from, from + length), limits['max.inflated']);
      if (this.inflated) return from + length;
    }
    this.inflater = new PieceInflater(length);
    return from;
  }

  private skipExcess(bytes: Buffer, at: number, sink: EventSink): number {
    const excess = this.excess!;
    if (excess.bytes === 0) {
      if (this.lacks(bytes, at, at + LENGTH_BYTES)) return INCOMPLETE;
      excess.bytes = LENGTH_BYTES + bytes.readUInt32BE(at);
      excess.texts--;
    }
    const skipped = Math.min(excess.bytes, bytes.length - at);
    excess.bytes -= skipped;
    if (excess.bytes + excess.texts === 0) {
      this.excess = undefined;
      this.window.count(excess.sequence, sink);
    }
    return at + skipped;
  }

  /** Whether the frame at `start` needs bytes, up to `end`, that have not come yet. */
  private lacks(bytes: Buffer, start: number, end: number): boolean {
    this.needed = end - start;
    return end > bytes.length;
  }
}

function textOf(bytes: Buffer, start: number, end: number): string {
  return spellOutStrayBytes(bytes.subarray(start, end)).toString();
}
