import { hostname } from 'node:os';
import { toText, type Batch } from 'keelson';
import { setAside, uuidsFor } from 'keelson/event';
import { Column, MAP_NAMES, type Cell } from 'keelson/records';
import { formatTime } from 'keelson/time';
import type { AgentConfig } from './settings.js';

/** On an audit event these are the agent's to give, so that no client can forge them. */
const CLAIMS = ['agentId', 'auditSequenceNo', 'signedLogMessage'];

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
