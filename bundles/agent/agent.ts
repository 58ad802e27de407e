import type { Batch, Context, Itinerary } from 'keelson';
import { CategorySplit, shapeEvents } from 'keelson/event';
import type { AuditService } from '../audit/service.js';
import { BUFFER, BUFFER_SEALED, declareBuffers } from './buffers.js';
import { enrichment } from './enrichment.js';
import { RECEIVER, choicesOf } from './paths.js';
import type { AgentConfig } from './settings.js';

const DEFAULT_CATEGORY = 'system';

const RESHAPE = 'agent:reshape';
const ENRICH = 'agent:enrich';
const RECEIVE_SEALED = 'agent:relay';
const PROCESS = 'agent:process';
const SEND = 'agent:send';

/** receiver routes → enrichment → buffer → processing routes → destinations */
export async function startAgent(ctx: Context<AgentConfig>): Promise<void> {
  const audit = ctx.use<AuditService>('audit');
  const { receiving, processing, destination } = choicesOf(ctx.config);
  const receivers = new CategorySplit([receiving.table], receiving.of);
  const destinations = new CategorySplit([destination.table], destination.of);
  const routesOf = (split: CategorySplit<string[]>) => split.ways.flatMap(({ choice }) => choice);

  function* receive(records: Batch): Iterable<[Batch, Itinerary]> {
    const { plain, sealed } = audit.separateSealed(shapeEvents(records, DEFAULT_CATEGORY), ctx.config.agentid);
    for (const [events, routes] of receivers.split(plain)) {
      if (routes.length === 0) yield [events, { via: [ENRICH], to: [BUFFER] }];
      else yield [events, { via: [...routes, RESHAPE, ENRICH], to: [BUFFER] }];
    }
    if (sealed) yield [sealed.forked('sealed'), { via: [], to: [RECEIVE_SEALED] }];
  }

  ctx.dispatch(RECEIVER, receive, { sendsTo: [...routesOf(receivers), RESHAPE, ENRICH, BUFFER, RECEIVE_SEALED] });
  ctx.batchRoute(RESHAPE, (batch) => shapeEvents(batch, DEFAULT_CATEGORY));
  ctx.batchRoute(ENRICH, enrichment(ctx.config));
  audit.guard(ctx, RECEIVE_SEALED, { routes: receiving.table, to: BUFFER_SEALED });
  await declareBuffers(ctx, audit, PROCESS);
  audit.guard(ctx, PROCESS, { routes: processing.table, to: SEND });
  ctx.dispatch(SEND, (batch) => destinations.split(batch).map(([events, to]) => [events, { via: [], to }]), {
    sendsTo: routesOf(destinations),
  });
  await audit.actAs(ctx.config.agentid);
}
