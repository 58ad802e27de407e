import { resolve } from 'node:path';
import type { FormatService } from '../../codec/format.js';
import type { Counter, Labels } from '../../routing/meters.js';
import { scopes } from '../../routing/scope.js';
import type { Activation } from '../lifecycle/activation.js';
import type { CommandCall } from '../command.js';
import type { LogBook } from '../log-book.js';
import type { Context, State, StateOptions } from '../context.js';
import { dataFolderOf } from '../home.js';
import { openTable } from './lookup-table.js';
import { batchRoute, dispatcher, recordRoute } from './route-kinds.js';
import { Sender } from './sender.js';
import { StateHandle } from './state.js';

/** Marks kept meters, whose labels name the component. */
export const METER_KEY = 'meter ';

const activations = new WeakMap<object, Activation>();

/** For the hosts of inputs and outputs, which need a little more than a bundle gets. */
export function activationOf(ctx: Context): Activation {
  return activations.get(ctx)!;
}

export function keptKey(activation: Activation, key: string): string {
  return `${activation.instance.label}: ${key}`;
}

export function createContext<Config>(activation: Activation, config: Config): Context<Config> {
  const { kernel, instance, log } = activation;
  const sender = new Sender(kernel.router, instance.label);
  const owned = <Item>(name: string, item: Item) => ({ name, owner: activation, item });
  /** The list to add a declaration to, as long as that is still possible. */
  const declaring = <List>(what: string, list: List): List => {
    if (activation.phase !== 'starting') throw new Error(`ctx.${what} can only be called during start`);
    return list;
  };
  const states = new Map<string, unknown>();
  const meterKey = (name: string, labels: Labels) => `${METER_KEY}${name} ${JSON.stringify(labels)}`;

  const ctx: Context<Config> = {
    name: instance.name,
    id: instance.id,
    storageId: instance.storageId,
    config,
    home: kernel.home.root,
    dataFolder: dataFolderOf(kernel.home, instance.storageId),
    module: activation.code.module,
    log,
    signal: activation.signal,

    route: (id, handler, options = {}) =>
      void declaring('route', activation.routes).push(recordRoute(activation, id, handler, config, options)),
    batchRoute: (id, handler, options = {}) =>
      void declaring('batchRoute', activation.routes).push(batchRoute(activation, id, handler, options)),
    dispatch: (id, plan, { sendsTo }) =>
      void declaring('dispatch', activation.routes).push(dispatcher(activation, id, plan, sendsTo)),
    send: (destination, records) => sender.send(destination, records),
    async queue(name, options) {
      const stored = name === instance.name ? instance.storageName : name;
      const queue = await kernel.queues.open(stored);
      declaring('queue', activation.queues).push(owned(stored, { queue, options, shownAs: name }));
      return queue;
    },
    source: (produce) => void declaring('source', activation.sources).push(produce),

    provide(name, service) {
      const scope = activation.provisions[0]?.item ?? kernel.scope.createChildContainer();
      scope.register(name, { useFactory: () => service });
      declaring('provide', activation.provisions).push(owned(name, scope));
    },
    use: <Service>(name: string) => activation.use(name) as Service,
    format: (name) => ctx.use<FormatService>(`format.${name.toLowerCase()}`),
    command(command) {
      if (!/^[\w-]+:[\w-]+$/.test(command.name))
        throw new Error(`the command ${command.name} needs a name like scope:verb`);
      const run: typeof command.run = (call) =>
        activation.run(() => command.run(command.showsSettings ? withMaskedRows(call, kernel.logBook) : call));
      declaring('command', activation.commands).push(owned(command.name, { ...command, run }));
    },

    file: (path, options = {}) => openTable(ctx, path, options),
    dependsOn: (path) => instance.dependOn(resolve(kernel.home.root, path)),

    keep(key, create) {
      if (activation.phase === 'retired') throw new Error('ctx.keep was called by a version that has stopped');
      // What is kept belongs to the instance, so that its errors reach whichever version is running by then.
      return kernel.keeper.hold(keptKey(activation, key), activation, () => scopes.run({ owner: instance }, create));
    },
    state<Item>(name: string, options: StateOptions<Item> = {}) {
      if (activation.phase === 'retired') throw new Error('ctx.state was called by a version that has stopped');
      if (!states.has(name)) states.set(name, new StateHandle(activation, ctx, name, options));
      return states.get(name) as State<Item>;
    },
    onStop(undo) {
      if (activation.phase === 'retired') undo();
      else activation.undos.push(undo);
    },

    counter(name, help, labels = {}): Counter {
      const create = () => kernel.meters.counter(name, help, { component: instance.id, ...labels });
      const key = meterKey(name, labels);
      const counter = ctx.keep(key, create);
      // The next version may ask for it long after this one has gone, so it lasts as long as the component does.
      if (activation.phase !== 'starting') kernel.keeper.hold(keptKey(activation, key), instance.lasting, create);
      return counter;
    },
    gauge(name, help, read, labels = {}) {
      const gauge = ctx.keep(meterKey(name, labels), () =>
        kernel.meters.gauge(name, help, { component: instance.id, ...labels }),
      );
      if (activation.phase === 'starting') activation.onLive.push(() => (gauge.read = read));
      else gauge.read = read;
    },
    dropped(reason, count) {
      if (count === 0 || activation.phase === 'retired') return;
      ctx.counter('dropped_records_total', 'Records that were discarded, by reason.', { reason }).add(count);
    },
    warn: (message) => activation.warnings.add(message, log),
    problem(reason) {
      const problem = reason && kernel.logBook.mask(reason);
      if (problem === activation.problem) return;
      activation.problem = problem;
      if (problem === undefined) log.info('works again');
      else log.warn(problem);
    },
  };
  activations.set(ctx, activation);
  return ctx;
}

function withMaskedRows(call: CommandCall, logBook: LogBook): CommandCall {
  const masked = <Row extends object>(row: Row) =>
    Object.fromEntries(
      Object.entries(row).map(([name, value]) => [name, typeof value === 'string' ? logBook.mask(value) : value]),
    ) as Row;
  return { ...call, table: (rows, ...layout) => call.table(Array.from(rows, masked), ...layout) };
}
