import type { CollectedFile, Context } from 'keelson';
import { TimeZone } from 'keelson/time';
import type { DraftFacts } from './draft.js';
import type { ForwardingSettings } from './settings.js';
import { agentsOf } from '../running.js';

/** Under `close.on = source`, how long a file stays open whose records have no collected file to wait for. */
const SOURCELESS_SECONDS = 10;
const PERIOD_SECONDS = { hour: 3600, day: 86_400 };

/** The file closing criteria. */
export class Closing {
  readonly maxBytes: number;
  readonly maxRecords: number;
  readonly maxOpen: number;
  private readonly bySource: boolean;
  private readonly period: number | undefined;
  private readonly zone: TimeZone;
  private readonly startedAt = Date.now();
  /** For a file whose source has ended: the count of `written` at which the buffer holds nothing more of it. */
  private readonly drainedAt = new WeakMap<DraftFacts, number>();
  /** Records that have left the buffer. */
  written = 0;

  constructor(
    private readonly ctx: Context<ForwardingSettings>,
    private readonly format: string,
    private readonly byOutline: boolean,
    readonly buffered: () => number,
  ) {
    const { 'close.bytes': bytes, 'close.udrs': records, 'close.seconds': seconds, 'close.on': on = [] } = ctx.config;
    this.maxBytes = bytes ?? Infinity;
    this.maxRecords = records ?? Infinity;
    this.maxOpen = ctx.config['open.max'];
    this.bySource = on.includes('source') || (on.length === 0 && (bytes ?? records ?? seconds) === undefined);
    this.period = (['hour', 'day'] as const).filter((unit) => on.includes(unit)).map((unit) => PERIOD_SECONDS[unit])[0];
    this.zone = TimeZone.named(ctx.config['time.zone']);
  }

  /** Each workflow has a file of its own, since the records of several arrive mixed. */
  keyOf({ source, outline }: Pick<DraftFacts, 'source' | 'outline'>): string {
    const workflow = this.bySource && source ? source.workflow : '';
    return this.byOutline ? `${workflow}/${outline}` : workflow;
  }

  /** Whether records from that source, which has the file's key, belong in the next file. */
  isBefore({ source }: DraftFacts, next: CollectedFile | undefined): boolean {
    return this.bySource && (source?.batchCount !== next?.batchCount || source?.fileName !== next?.fileName);
  }

  /** By its size, its age, or a change of settings. */
  isFull(file: DraftFacts): boolean {
    const { opened } = file;
    const now = Date.now();
    return (
      file.length >= this.maxBytes ||
      file.records >= this.maxRecords ||
      file.format !== this.format ||
      file.key !== this.keyOf(file) ||
      now - opened >= 1000 * this.secondsFor(file) ||
      this.periodOf(now) !== this.periodOf(opened)
    );
  }

  /** Once a collector has finished a file, its records are written or in our buffer, unless a route dropped them. */
  hasSourceEnded(file: DraftFacts): boolean {
    if (!this.bySource || !file.source) return false;
    const { source } = file;
    const collectors = agentsOf(this.ctx.home, 'collection');
    // A file keeps the name that its workflow had when it was begun.
    const collector = collectors.get(source.workflow) ?? [...collectors.values()].find((one) => one.isReading(source));
    // Without its collector, which may just be starting, no end will be announced.
    const isOver = collector
      ? !collector.isReading(file.source)
      : Date.now() - this.startedAt > 1000 * SOURCELESS_SECONDS;
    if (!isOver) return false;
    const buffered = this.buffered();
    if (!this.drainedAt.has(file)) this.drainedAt.set(file, this.written + buffered);
    return buffered === 0 || this.written >= this.drainedAt.get(file)!;
  }

  private secondsFor({ source }: DraftFacts): number {
    const isEndless = this.bySource && !source && this.period === undefined;
    return this.ctx.config['close.seconds'] ?? (isEndless ? SOURCELESS_SECONDS : Infinity);
  }

  private periodOf(milliseconds: number): number {
    return this.period ? Math.floor(this.zone.toLocal(Math.floor(milliseconds / 1000)) / this.period) : 0;
  }
}
