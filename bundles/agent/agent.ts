import { hostname } from 'node:os';
import { toText, type Batch, type Context, type Itinerary } from 'keelson';
import { CategorySplit, setAside, shapeEvents, uuidsFor } from 'keelson/event';
import { Column, MAP_NAMES, type Cell } from 'keelson/records';
import { formatTime } from 'keelson/time';
import type { AuditService } from '../audit/service.js';
import { BUFFER, BUFFER_SEALED, declareBuffers } from './buffers.js';
import { RECEIVER, choicesOf, type AgentConfig } from './settings.js';

const DEFAULT_CATEGORY = 'system';
/** On an audit event these are the agent's to give, so that no client can forge them. */
const CLAIMS = ['agentId', 'auditSequenceNo', 'signedLogMessage'];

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

/** Fills what is empty. All but the UUID is a constant column, so the cost is per batch. */
export function enrichment(config: AgentConfig): (events: Batch) => Batch {
  const agentId = config.agentid;
  const host = hostname();
  const added = MAP_NAMES.flatMap((map) =>
    Object.entries(config[`event.add.${map}.*`]).map(([name, value]) => [[map, name], value] as const),
  );
  const removed = MAP_NAMES.flatMap((map) =>
    Object.keys(config[`event.remove.${map}.*`]).map((name) => [map, name] as const),
  );

  return (events) => {
    let batch = withoutClaims(events);
    for (const [field, value] of added) batch = batch.with(field, value);
    batch = batch
      .fill('eventUUID', () => uuidsFor(events))
      .fill('agentId', agentId)
      .fill('agentTimestamp', formatTime(Date.now() * 1000))
      .fill(['logSource', 'host.name'], host)
      .fill(['logSource', 'process.id'], String(process.pid))
      .fill('audit', false);
    batch = mapped(batch, 'correlationId', config['event.correlationid.map.attribute']);
    batch = mapped(batch, 'subject', config['event.subject.map.attribute']);
    for (const field of removed) batch = batch.with(field, undefined);
    return batch;
  };
}

function mapped(batch: Batch, field: string, attribute: string): Batch {
  const column = batch.column(['customInfo', attribute]);
  return column ? batch.fill(field, () => (column.type === undefined ? column.map(asText) : column)) : batch;
}

function asText(cell: Cell): Cell {
  return cell === undefined || cell === null ? undefined : toText(cell);
}

function withoutClaims(events: Batch): Batch {
  const flags = events.column('audit');
  let batch = events;
  for (const name of CLAIMS) {
    const column = events.column(name);
    if (!flags || !column || !flags.cells().includes(true)) continue;
    const ofRows = (audit: boolean) =>
      Column.of(column.cells().map((cell, row) => ((flags.get(row) === true) === audit ? cell : undefined)));
    batch = setAside(batch.with(name, ofRows(false)), name, ofRows(true));
  }
  return batch;
}
