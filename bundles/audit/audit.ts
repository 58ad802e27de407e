import type { Context } from 'keelson';
import { ContainerKey } from './container-key.js';
import { declareGuard } from './guard.js';
import { Notary } from './notary.js';
import type { AuditService } from './service.js';

export async function startAudit(ctx: Context): Promise<void> {
  const key = await ctx.keep('key', () => ContainerKey.open(ctx.dataFolder));
  const notary = new Notary(key);

  ctx.provide('audit', {
    keyFile: () => key.keyFile(),
    actAs: (agentId) => key.actAs(agentId),
    seal: (batch, agentId, head) => notary.seal(batch, agentId, head),
    guard: (caller, id, options) => declareGuard(caller, notary, id, options),
    markersFor: (events, reason, detail) => notary.markersFor(events, reason, detail),
    headsOf: (events) => notary.headsOf(events),
    separateMarkers(batch) {
      const markers = notary.markersIn(batch);
      return {
        events: markers.size > 0 ? batch.filter((row) => !markers.has(row)) : batch,
        markers: [...markers.values()],
      };
    },
    separateSealed(batch, agentId) {
      if (!batch.column('signedLogMessage')) return { plain: batch, sealed: undefined };
      const [intact, markers] = [notary.intactSeals(batch), notary.markersIn(batch)];
      const isSealed = (row: number) => {
        const seal = intact[row];
        return seal ? seal.agentId !== agentId || seal.original.key === key.key : markers.has(row);
      };
      return { plain: batch.filter((row) => !isSealed(row)), sealed: batch.filter(isSealed) };
    },
  } satisfies AuditService);

  ctx.command({
    name: 'audit:key',
    description: "Prints this container's public key, for whoever verifies its audit events and markers.",
    run: () => key.keyFile(),
  });
}
