import { hash } from 'node:crypto';
import type { Context } from 'keelson';
import type { Admin } from 'keelson/admin';
import { VERIFY_OPTIONS } from 'keelson/audit';
import { Backoff, whenAborted } from 'keelson/tasks';
import type { AuditService } from '../audit/service.js';
import { eventCommands } from './commands.js';
import { EventsService } from './events.js';
import { KeptHeads } from './audit/kept-heads.js';
import { Persistence } from './persistence.js';
import { hasRetention, runRetention } from './retention.js';
import { declareRoutes } from './routes.js';
import type { ServerConfig } from './settings.js';
import { Store } from './store/store.js';
import { describeTarget, resolveTarget } from './store/target.js';
import { verifyStore } from './audit/verify.js';

export async function startServer(ctx: Context<ServerConfig>): Promise<void> {
  const { config, home } = ctx;
  const audit = ctx.use<AuditService>('audit');
  const target = await resolveTarget(ctx, config['event.logging.db.url'], home, config);
  // By its hash, since a key may be logged and the target holds the password.
  const store = ctx.keep(`store ${hash('sha256', JSON.stringify(target))}`, () => new Store(target));
  store.onDisplaced = () =>
    ctx.log.error(
      `${describeTarget(target)} or its log was removed or replaced. Events go to the file that is there now`,
    );
  const keeper = await KeptHeads.of(ctx, target);
  const persistence = new Persistence(ctx, store, audit, keeper);
  const admin = ctx.use<Admin>('keelson.container');
  const events = new EventsService(store, admin, ctx.send);

  declareRoutes(ctx, audit, persistence);
  ctx.provide('events', events);
  for (const command of eventCommands(events, admin)) ctx.command(command);
  ctx.command({
    name: 'audit:verify',
    description: 'Checks that no stored audit event is missing or altered.',
    options: VERIFY_OPTIONS,
    lists: true,
    async run(call) {
      await store.check(call.signal).catch((cause: unknown) => {
        throw new Error(persistence.explain(cause), { cause });
      });
      await verifyStore(target, call, { home, keyFile: audit.keyFile(), keeper });
    },
  });
  if (!store.isNewFile) ctx.source((signal) => awaitStore(ctx, store, persistence, signal));
  if (hasRetention(config)) ctx.source((signal) => runRetention(ctx, store, audit, signal));
}

/** Shows a database that is down or unfit as a problem, before any event has to wait for it. */
async function awaitStore(ctx: Context, store: Store, persistence: Persistence, signal: AbortSignal): Promise<void> {
  for (const backoff = new Backoff(); !signal.aborted; await backoff.wait(signal)) {
    try {
      await store.check(signal);
      ctx.problem(undefined);
      await Promise.race([persistence.index(), whenAborted(signal)]);
      return store.rest();
    } catch (error) {
      if (!signal.aborted) ctx.problem(persistence.explain(error));
    }
  }
}
