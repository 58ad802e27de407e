import { z } from 'zod';
import { messageOf } from '../../common/errors.js';
import { Retry, isPassingFailure } from '../../common/passing-failure.js';
import { setting, withKeys } from '../../config/settings.js';
import type { ParsedCondition } from '../../event/conditions/condition.js';
import { conditionSetting } from '../../event/conditions/parser.js';
import { matchingRows } from '../../event/conditions/matching.js';
import { SHAPES, inShape, type Shape } from '../../event/shapes.js';
import { uuidsFor } from '../../event/uuids.js';
import type { Batch } from '../../records/batch.js';
import type { BatchCall, Context, QueueHandle } from '../context.js';
import type { Component, Endpoint } from '../definition.js';

const outputSettings = z.object({
  via: setting.routes().optional().describe('Routes that are applied to each record, in order, before the buffer.'),
  buffer: z
    .enum(['memory', 'disk', 'none'])
    .default('memory')
    .describe('memory goes to disk only when the output stalls; disk syncs first; none makes senders wait.'),
  'buffer.max': setting.bytes().prefault('1GB').describe('Past this, the buffer slows its senders.'),
});

/** What the host does to records before the buffer, beside `via`. */
const selectionKeys = (shape: Shape) => ({
  when: conditionSetting().optional().describe('The records that the output takes. Others are left out, and counted.'),
  shape: z
    .enum(SHAPES)
    .default(shape)
    .describe("talend leaves records as they are, flat lifts logSource and customInfo, and ecs uses Elastic's names."),
});

/** The values of the keys that every output has. */
export type OutputSettings = z.output<typeof outputSettings>;

/** What an output's `open` returns. */
export interface Writer {
  /**
   * Resolves when the records are safe with the next hop. `Retry` and connection or disk-full errors are tried again,
   * and any other throw makes dead letters. Once `ctx.signal` is aborted it must not wait for a peer: it throws `Retry`.
   */
  write(batch: Batch, call: BatchCall): void | Promise<void>;
  /** How many writes may be unresolved. They are begun in order. Default 1. */
  window?: number;
  close?(): unknown;
}

/** What `defineOutput` takes. */
export interface Output<Schema extends z.ZodObject = z.ZodObject> {
  pid: string;
  description?: string;
  /** Its own keys. `when`, `via`, `shape`, `buffer` and `buffer.max` are added. */
  schema: Schema;
  /** The default of `shape`, for a destination with a convention of its own. Otherwise it is `talend`. */
  shape?: Shape;
  /** Gives a record without an `eventUUID` one, from its origin if it has one, before the buffer and the shape. */
  needsId?: boolean;
  /** For an output that is configured by `PID.cfg` alone. Otherwise the route ID is the NAME of `PID-NAME.cfg`. */
  routeId?: string;
  formatKeys?: readonly string[];
  /** Its destination, by which its backlog follows a renamed cfg file. */
  endpoint?: Endpoint<z.output<Schema>>;
  /** How much its buffer hands over at a time: 4 MiB, unless records take long to become safe. */
  windowBytes?: number;
  /** Gets ready, without waiting for the peer: an output starts even while its destination is down. */
  open(ctx: Context<z.output<Schema> & OutputSettings>, buffer: Pick<QueueHandle, 'stats'>): Writer | Promise<Writer>;
  /** For `keelson check`, which does not open it: throws what `open` would, and touches nothing. */
  check?(ctx: Context<z.output<Schema> & OutputSettings>): unknown;
}

export interface OutputComponent extends Component {
  output: Output;
}

export function isOutput(component: Component): component is OutputComponent {
  return 'output' in component;
}

/** An output only connects and writes. Its route ID, buffer, retries and counting happen here. */
export function defineOutput<Schema extends z.ZodObject>(definition: Output<Schema>): OutputComponent {
  const output = definition as Output;
  return {
    output,
    pid: output.pid,
    description: output.description,
    instances: output.routeId === undefined,
    formatKeys: output.formatKeys,
    endpoint: output.endpoint,
    schema: withKeys(output.schema, { ...selectionKeys(output.shape ?? 'talend'), ...outputSettings.shape }),
    wiring(config, name) {
      const id = output.routeId ?? name;
      const { via = [] } = config as OutputSettings;
      const { when } = selectionOf(output, config);
      const path = { from: id, via, to: [], ...(when && { note: `when ${when.source}` }) };
      return { routes: [id], paths: via.length > 0 || when ? [path] : [] };
    },
    check: (ctx) => output.check?.(ctx as Context<OutputSettings>),
    start: (ctx) => host(output, ctx as Context<OutputSettings>),
  };
}

/** An output's own key of the same name means something else. */
function selectionOf({ schema }: Output, config: Record<string, unknown>): { when?: ParsedCondition; shape: Shape } {
  return {
    when: 'when' in schema.shape ? undefined : (config.when as ParsedCondition | undefined),
    shape: 'shape' in schema.shape ? 'talend' : (config.shape as Shape),
  };
}

async function host(output: Output, ctx: Context<OutputSettings>): Promise<void> {
  const { via = [], buffer, 'buffer.max': maxBytes } = ctx.config;
  const id = output.routeId ?? ctx.name;
  const { when, shape } = selectionOf(output, ctx.config);
  const [whenId, bufferId, writeId] = [`${id}:when`, `${id}:buffer`, `${id}:write`];
  // Claimed with `none` too, so that a backlog from an earlier setting still drains.
  const queue = await ctx.queue(id, {
    mode: buffer === 'disk' ? 'disk' : 'memory',
    maxBytes,
    windowBytes: output.windowBytes,
    to: writeId,
  });
  const delivered = deliveryCounter(ctx);
  const writer = await output.open({ ...ctx, dropped: delivered.dropped }, queue);
  ctx.onStop(() => writer.close?.());

  const write = async (batch: Batch, call: BatchCall) => {
    const rejected = new Set<number>();
    const reject: BatchCall['reject'] = (row, error) => {
      rejected.add(row);
      call.reject(row, error);
    };
    try {
      await writer.write(batch, { reject });
    } catch (error) {
      throw isPassingFailure(error) && !(error instanceof Retry)
        ? new Retry(messageOf(error), { cause: error })
        : error;
    }
    delivered.add(batch.length - rejected.size);
  };
  ctx.batchRoute(writeId, write, { window: writer.window });
  const take = (batch: Batch) =>
    buffer === 'none' && queue.stats().records === 0 ? ctx.send(writeId, batch) : queue.put(batch);
  const identified = (batch: Batch) => (output.needsId ? batch.fill('eventUUID', () => uuidsFor(batch)) : batch);
  ctx.batchRoute(bufferId, (batch) => take(inShape(identified(batch), shape)), { relay: true, sendsTo: [writeId] });
  // It is there without `when` too, for the batches that were parked at it.
  ctx.batchRoute(whenId, (batch, call) => (when ? selected(batch, when, call, ctx) : batch));
  const itinerary = { via: when ? [whenId, ...via] : via, to: [bufferId] };
  ctx.dispatch(id, (batch) => [[batch, itinerary]], { sendsTo: [...itinerary.via, bufferId] });
}

/** A write also resolves for records that the output has dropped, so those are taken off what is counted next. */
function deliveryCounter(ctx: Context): Pick<Context, 'dropped'> & { add(written: number): void } {
  const records = ctx.counter('output_records_total', 'Records that an output has delivered.');
  const owed = ctx.keep('undelivered records', () => ({ count: 0 }));
  return {
    dropped(reason, count) {
      owed.count += count;
      ctx.dropped(reason, count);
    },
    add(written) {
      const undelivered = Math.min(owed.count, written);
      owed.count -= undelivered;
      records.add(written - undelivered);
    },
  };
}

function selected(batch: Batch, when: ParsedCondition, call: BatchCall, ctx: Context): Batch {
  let rejected = 0;
  const reject: BatchCall['reject'] = (row, error) => {
    rejected++;
    call.reject(row, error);
  };
  const rows = matchingRows(when, batch, { reject });
  ctx.dropped('when', batch.length - rows.length - rejected);
  return rows.length === batch.length ? batch : batch.select(rows);
}
