// The suite's own bundle. It is deployed beside the subject, and takes its orders over the process's IPC channel.
import { defineBundle, toJson, type Context } from 'keelson';
import type { Admin } from 'keelson/admin';
import { messagesOf, numbersIn, type Run } from './messages.js';

export type Orders = ReturnType<typeof ordersFor>;

export interface Order {
  id: number;
  name: keyof Orders;
  args: unknown[];
}

export type Report = { id: number; result: unknown } | { arrived: number[] } | { fault: string } | { ready: true };

/** The route that an input under test sends to. */
export type Sink = 'conformance';
const SINK: Sink = 'conformance';

const report = (news: Report) => new Promise<void>((resolve) => process.send!(news, () => resolve()));

export default defineBundle({
  name: 'conformance-probe',
  start(ctx) {
    const container = ctx.use<Admin>('keelson.container');
    const orders = ordersFor(ctx, container);
    const obey = async ({ id, name, args }: Order) => {
      const result: unknown = await Reflect.apply(orders[name], undefined, args);
      await report({ id, result });
    };
    process.on('message', (order: Order) => void obey(order));
    process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
    container.lifecycle.follow(({ topic, action, message }) => {
      if (action === 'failed' || action === 'refused') void report({ fault: message });
      else if (topic === 'container' && action === 'started') void report({ ready: true });
    });
    ctx.batchRoute(SINK, (batch) =>
      // An input may put its text in several fields of a record.
      report({ arrived: batch.records().flatMap((record) => [...new Set(numbersIn(toJson(record)))]) }),
    );
  },
});

function ordersFor(ctx: Context, container: Admin) {
  const componentOf = (cfg: string) =>
    container
      .bundles()
      .flatMap(({ components }) => components)
      .find(({ config }) => config === cfg);
  return {
    catchUp() {},
    refresh: () => container.refresh(),
    diagnostics: () => container.bundles().flatMap(({ diagnostics }) => diagnostics),
    component: componentOf,
    reload: (cfg: string) => container.reload(container.configs().find(({ id }) => id === cfg)!.bundle!),

    holdSink: (held: boolean) => container.setStopped(SINK, held),
    waitingAtSink: () => container.routes().find(({ id }) => id === SINK)!.waiting,
    send(route: string, run: Run) {
      const records = messagesOf(run).map((logMessage) => ({ logMessage }));
      return ctx.send(route, records);
    },

    deadLetters: () => container.deadLetters.records,
    dropped: () =>
      container
        .meters()
        .filter(({ name }) => name === 'keelson_dropped_records_total')
        .reduce((sum, meter) => sum + ('value' in meter ? Number(meter.value) : 0), 0),
    retainedBytes() {
      // The buffers that one collection finds are freed in the background, and for certain by the next.
      for (let round = 0; round < 2; round++) globalThis.gc!();
      const { heapUsed, external } = process.memoryUsage();
      return heapUsed + external;
    },
    handles: () => process.getActiveResourcesInfo(),
  };
}
