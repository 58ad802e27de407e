import { z } from 'zod';
import { messageOf } from '../../common/errors.js';
import { Retry, isPassingFailure } from '../../common/passing-failure.js';
import { setting } from '../../config/settings.js';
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
  /** Its own keys. `via`, `buffer` and `buffer.max` are added. */
  schema: Schema;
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
  const added = Object.entries(outputSettings.shape).filter(([key]) => !(key in output.schema.shape));
  return {
    output,
    pid: output.pid,
    description: output.description,
    instances: output.routeId === undefined,
    formatKeys: output.formatKeys,
    endpoint: output.endpoint,
    schema: output.schema.safeExtend(Object.fromEntries(added)),
    wiring(config, name) {
      const id = output.routeId ?? name;
      const { via = [] } = config as OutputSettings;
      return { routes: [id], paths: via.length > 0 ? [{ from: id, via, to: [] }] : [] };
    },
    check: (ctx) => output.check?.(ctx as Context<OutputSettings>),
    start: (ctx) => host(output, ctx as Context<OutputSettings>),
  };
}

async function host(output: Output, ctx: Context<OutputSettings>): Promise<void> {
  const { via = [], buffer, 'buffer.max': maxBytes } = ctx.config;
  const id = output.routeId ?? ctx.name;
  const [bufferId, writeId] = [`${id}:buffer`, `${id}:write`];
  // Claimed with `none` too, so that a backlog from an earlier setting still drains.
  const queue = await ctx.queue(id, {
    mode: buffer === 'disk' ? 'disk' : 'memory',
    maxBytes,
    windowBytes: output.windowBytes,
    to: writeId,
  });
  const records = ctx.counter('output_records_total', 'Records that an output has delivered.');
  const writer = await output.open(ctx, queue);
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
    records.add(batch.length - rejected.size);
  };
  ctx.batchRoute(writeId, write, { window: writer.window });
  const take = (batch: Batch) =>
    buffer === 'none' && queue.stats().records === 0 ? ctx.send(writeId, batch) : queue.put(batch);
  ctx.batchRoute(bufferId, take, { relay: true, sendsTo: [writeId] });
  ctx.dispatch(id, (batch) => [[batch, { via, to: [bufferId] }]], { sendsTo: [...via, bufferId] });
}
