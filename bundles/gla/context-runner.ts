import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { bytesIn, openFollower, settlesWithin, type Batch, type Context } from 'keelson';
import { AdapterThread } from './adapter-thread.js';
import type { AdapterContext } from './adapter.js';
import type { Classes } from './classes.js';
import type { Producer } from './hand-over.js';
import type { ConnectorSettings } from './index.js';
import { openOutputters } from './outputters.js';
import { sense } from './sensor.js';

/** After a stretch of this size there is probably another, and its read is given this long. */
const BACKLOG_BYTES = 64 * 1024;
const READ_AHEAD_MS = 10;

export type ConnectorContext = Context<ConnectorSettings>;

export interface Handed {
  batch: Batch;
  /** Moves the checkpoint past the batch. */
  ack(this: void): void;
}

/** Runs one context of an adapter: from its files through its thread to its outputters, of which the queue is one. */
export async function runnerOf(
  ctx: ConnectorContext,
  context: AdapterContext,
  classes: Classes,
): Promise<Producer<Handed>> {
  const feedsQueue = context.outputters.some(({ kind }) => kind === 'connector');
  // The connector's own checkpoints do not depend on an ID that an edit may change.
  const name = feedsQueue ? 'files' : `files-${createHash('sha256').update(context.id).digest('hex').slice(0, 16)}`;
  const follower = await ctx.keep(name, () => openFollower(join(ctx.dataFolder, `${name}.json`)));
  const received = bytesIn(ctx);
  const flaggedRecords = ctx.counter('gla_flagged_records_total', 'Records that an adapter could not read.');

  return async (put, signal) => {
    const outputters = await openOutputters(context.outputters, ctx.dataFolder);
    const thread = threadFor(ctx, context, classes);
    const stretches = sense(context, follower, {
      idleMs: ctx.config['multiline.timeout'],
      waits: ctx.config.mode === 'send',
      host: ctx,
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
        if (reading.entries.length > 0) for (const write of outputters) await write(reading);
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
        if (feedsQueue) await put({ batch: reading.entries, ack });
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
}

export function threadFor({ id, config }: ConnectorContext, context: AdapterContext, classes: Classes): AdapterThread {
  return new AdapterThread({ context, classes, source: id, keepRaw: config['keep.raw'] });
}

/** Keeps a rejection from counting as unhandled before its turn. */
function awaitedLater<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(() => {});
  return promise;
}
