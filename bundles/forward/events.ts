import type { Batch, Decoder, InputSettings } from 'keelson';
import { decodeEach } from 'keelson/codec';
import { mapFieldNames, moveField } from 'keelson/event';
import { Column, type Cell } from 'keelson/records';
import { JsonLines } from './json-lines.js';
import { readTime, type Message } from './messages.js';
import { Kind, type Cursor } from './msgpack.js';

const FULL_BYTES = 512 * 1024;
const FULL_COUNT = 8192;

/** Where the events of all senders meet, and become batches. */
export class Events {
  private readonly lines = new JsonLines();
  private readonly scratch = new JsonLines();
  /** For each event. Few have a fault or metadata. */
  private starts: number[] = [];
  private times: number[] = [];
  private tags: Cell[] = [];
  private senders: Cell[] = [];
  private readonly faults = new Map<number, string>();
  private readonly metadata = new Map<number, string>();
  private metadataBytes = 0;

  constructor(
    private readonly decoder: Decoder,
    private readonly settings: InputSettings,
  ) {}

  get isFull(): boolean {
    return this.lines.out.position + this.metadataBytes >= FULL_BYTES || this.starts.length >= FULL_COUNT;
  }

  /** Adds the event at the message's cursor. */
  add({ events: cursor, tag, isLone }: Message, sender: string): void {
    const row = this.starts.length;
    if (!isLone) cursor.step();
    this.times.push(cursor.kindAhead === Kind.List ? this.readHeader(cursor, row) : readTime(cursor));
    this.starts.push(this.lines.out.position);
    this.tags.push(tag);
    this.senders.push(sender);
    const fault = this.lines.add(cursor);
    if (fault !== undefined) this.faults.set(row, fault);
  }

  take(): Batch[] {
    const { starts, times, tags, senders, faults, metadata, settings } = this;
    [this.starts, this.times, this.tags, this.senders, this.metadataBytes] = [[], [], [], [], 0];
    let end = 0;
    const decoded = decodeEach(this.decoder, this.lines.out.take(), starts, { keepRaw: settings['keep.raw'] });
    const batches = decoded.map((records) => {
      const start = end;
      end += records.length;
      const sparse = (cells: Map<number, string>) =>
        cells.size === 0
          ? undefined
          : Column.of(Array.from({ length: end - start }, (_, row) => cells.get(start + row)));
      const batch = records
        .fill('logTimestamp', Column.times(new Float64Array(times.slice(start, end))))
        .fill(['logSource', 'fluent.tag'], Column.of(tags.slice(start, end)))
        .fill(['customInfo', 'fluent.metadata'], sparse(metadata))
        .fill('decodingError', sparse(faults));
      // It cannot be left to the host, since the sender's address stands in only for an event that names no host.
      const named = settings['map.fields'] ? moveField(mapFieldNames(batch), 'log', 'logMessage') : batch;
      return named.fill(['logSource', 'host.name'], () => Column.of(senders.slice(start, end)));
    });
    faults.clear();
    metadata.clear();
    return batches;
  }

  /** Fluent Bit writes [time, metadata] in the place of the time. */
  private readHeader(cursor: Cursor, row: number): number {
    const start = cursor.at;
    cursor.step();
    if (cursor.items !== 2) return ((cursor.at = start), readTime(cursor));
    const time = readTime(cursor);
    this.scratch.out.clear();
    this.scratch.add(cursor);
    const { bytes, position } = this.scratch.out;
    if (position > '{}\n'.length) {
      this.metadata.set(row, bytes.toString('utf8', 0, position - 1));
      this.metadataBytes += position;
    }
    return time;
  }
}
