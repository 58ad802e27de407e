import { hash } from 'node:crypto';
import { join } from 'node:path';
import { bytesIn, type Batch, type Context } from 'keelson';
import { openFollower, type Stretch } from 'keelson/files';
import { decodeBatch, asBuffer } from 'keelson/records';
import { WorkerPool, settlesWithin } from 'keelson/tasks';
import type { AdapterContext } from '../adapter/adapter.js';
import type { Classes } from '../adapter/classes.js';
import { withCbeObjects } from '../cbe/object.js';
import { XmlOutputters } from '../cbe/outputters.js';
import { itineraryOf } from '../cbe/to-event.js';
import type { Producer } from '../hand-over.js';
import type { ConnectorSettings } from '../index.js';
import type { EngineInput, EngineOptions, Reading } from './engine.js';
import { sense } from './sensor.js';

/** After a stretch of this size there is probably another, and its read is given this long. */
const BACKLOG_BYTES = 64 * 1024;
const READ_AHEAD_MS = 10;

export type ConnectorContext = Context<ConnectorSettings>;

export interface Handed {
  batch: Batch;
  /** The name of the context that read it. */
  from: string;
  /** Moves the checkpoint past the batch. */
  ack(this: void): void;
}

export interface Runner {
  /** The connector's own context is `files`, so that its checkpoints do not depend on an ID that an edit may change. */
  name: string;
  produce: Producer<Handed>;
  /** Where its entries go, if not just as the cfg file says. */
  entry: string | undefined;
}

/**
 * Runs one context of an adapter: from its files through its thread to the queue. Its XML outputters are one more
 * destination, so they get only what has passed the connector's `via` routes.
 */
export async function runnerOf(ctx: ConnectorContext, context: AdapterContext, classes: Classes): Promise<Runner> {
  const feedsQueue = context.outputters.some(({ kind }) => kind === 'connector');
  const hasXml = context.outputters.some(({ kind }) => kind !== 'connector');
  const sends = ctx.config.mode === 'send';
  const name = feedsQueue ? 'files' : `files-${hash('sha256', context.id, 'hex').slice(0, 16)}`;
  const follower = await ctx.keep(name, () => openFollower(join(ctx.dataFolder, `${name}.json`)));
  const received = bytesIn(ctx);
  const gaps = ctx.counter('file_gaps_total', 'Files that went away before they were read to their end.');
  const flaggedRecords = ctx.counter('gla_flagged_records_total', 'Records that an adapter could not read.');

  const outputters = ctx.keep('outputters', () => new XmlOutputters(ctx.dataFolder));
  const [xmlRoute, entryRoute] = [`${ctx.id}:${name}:xml`, `${ctx.id}:${name}`];
  const { via, to } = itineraryOf(ctx.config);
  const way = { via, to: [...(feedsQueue ? to : []), xmlRoute] };
  // It stays when an edit removes the outputters, for the batches that are on their way.
  ctx.batchRoute(xmlRoute, (batch) => outputters.write(context.outputters, batch));
  if (hasXml && sends) ctx.dispatch(entryRoute, (batch) => [[batch, way]], { sendsTo: [...way.via, ...way.to] });

  const produce: Producer<Handed> = async (put, signal) => {
    const thread = new AdapterThread(ctx, context, classes);
    const stretches = sense(context, follower, {
      idleMs: ctx.config['multiline.timeout'],
      waits: sends,
      host: { log: ctx.log, problem: ctx.problem, gaps },
      signal,
    });
    const beginNext = async () => {
      const next = await stretches.next();
      return next.done ? undefined : { stretch: next.value, work: awaitedLater(thread.read(next.value, signal)) };
    };
    try {
      for (let begun = await beginNext(); begun;) {
        const { stretch, work } = begun;
        const reading = await work;
        if (hasXml) outputters.learn(reading.shapes);
        if (hasXml && !sends) await outputters.write(context.outputters, reading.entries);
        // What is taken is not offered again, so nothing that can fail may come between this and the queue.
        const { ofSequel } = reading;
        const acks = [stretch.take(reading.bytesRead, reading.state)];
        if (ofSequel) acks.push(stretch.sequel!.take(ofSequel.bytesRead, ofSequel.state));
        const ack = () => acks.forEach((each) => each());
        received.add(reading.bytesRead);
        flaggedRecords.add(reading.flagged);
        ctx.dropped('skipped by the adapter', reading.skipped);
        const next = awaitedLater(beginNext());
        // The thread gets its next stretch first, or it would be idle while this one works on the batch.
        if (stretch.bytes.length >= BACKLOG_BYTES) await settlesWithin(next, READ_AHEAD_MS);
        if (feedsQueue || sends) await put({ batch: reading.entries, from: name, ack });
        else ack();
        begun = await next;
      }
      if (!signal.aborted) ctx.log.info(`end of data in ${join(context.sensor.directory, context.sensor.fileName)}`);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      await stretches.return(undefined);
      await thread.close();
    }
  };
  return { name, produce, entry: hasXml ? entryRoute : undefined };
}

/** Keeps a rejection from counting as unhandled before its turn. */
function awaitedLater<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(() => {});
  return promise;
}

export interface ThreadSetup extends EngineOptions {
  context: AdapterContext;
  classes: Classes;
}

export type ThreadResult = Omit<Reading, 'entries'> & { entries: Uint8Array[] };

/** A connector whose log is quiet gives its thread's memory back. */
const IDLE_MS = 60_000;

/** Runs one context's engine in a thread of its own. */
export class AdapterThread {
  private readonly pool: WorkerPool<EngineInput, ThreadResult>;

  constructor({ storageId, config }: ConnectorContext, context: AdapterContext, classes: Classes) {
    const setup: ThreadSetup = { context, classes, source: storageId, keepRaw: config['keep.raw'] };
    const module = new URL('adapter-worker.js', import.meta.url);
    this.pool = new WorkerPool(module, { setup, idleMs: IDLE_MS, youngHeapMb: 12 });
  }

  async read(stretch: Stretch, signal?: AbortSignal): Promise<Reading> {
    const task = { ...stretch, take: undefined, sequel: stretch.sequel?.bytes };
    const { entries: parts, ...reading } = await this.pool.run(task, signal);
    const entries = decodeBatch(parts.length === 1 ? asBuffer(parts[0]) : Buffer.concat(parts));
    return { ...reading, entries: withCbeObjects(entries, reading.shapes) };
  }

  close(): Promise<void> {
    return this.pool.close();
  }
}
