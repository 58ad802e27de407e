import { counted } from '../../common/words.js';
import type { RouteStatus } from '../../routing/route-status.js';
import { isInternal } from '../../routing/route.js';
import type { Kernel } from '../kernel.js';

/** The routes as operators know them. A step such as `out:write` counts towards `out`, and an input towards its file. */
export function routeRows({ kernel }: { kernel: Kernel }, withInternal: boolean): RouteStatus[] {
  const all = kernel.router.routes
    .list()
    .map((route) => ({ ...route, problem: route.problem && kernel.logBook.mask(route.problem) }))
    .sort((a, b) => a.id.localeCompare(b.id));
  if (withInternal) return all;
  const rows = new Map(all.filter(({ id }) => !isInternal(id)).map((route) => [route.id, route]));
  const owners = new Map(all.map(({ id, owner }) => [id, owner]));
  for (const step of all.filter(({ id }) => isInternal(id))) {
    const row =
      rows.get(step.id.slice(0, step.id.indexOf(':'))) ??
      [...rows.values()].find(({ id, owner }) => !isInternal(id) && owner !== undefined && owner === step.owner);
    if (row && step.state !== 'Stopped') absorb(row, step);
    // With no row to show it on, trouble gets its own.
    else if (step.problem !== undefined || step.failed > 0 || step.state !== 'Started') rows.set(step.id, step);
  }
  const asOwners = (ids: string[]) => [...new Set(ids.map((id) => (isInternal(id) && owners.get(id)) || id))];
  return [...rows.values()].map((row) => ({
    ...row,
    namedBy: asOwners(row.namedBy),
    waitingSenders: asOwners(row.waitingSenders),
  }));
}

function absorb(row: RouteStatus, step: RouteStatus): void {
  row.failed += step.failed;
  if (step.id === `${row.id}:when`)
    [row.dropped, row.passed] = [row.dropped + step.dropped, Math.max(row.passed - step.dropped, 0)];
  row.problem ??= step.problem;
  // An output that reconnects by itself never asks for a retry: it only has a problem, and holds records.
  const isHeldUp = step.state === 'Retrying' || (step.problem !== undefined && step.inflight > 0);
  if (row.state === 'Started' && isHeldUp) row.state = 'Retrying';
}

/** Who waits at a route, and why. */
export function routeNote({ state, problem, waiting, waitingSenders, namedBy }: RouteStatus): string {
  const held = waiting > 0 && (state !== 'Started' || problem !== undefined);
  return [
    state === 'Missing' && `not deployed${namedBy.length > 0 ? `, named by ${namedBy.join(', ')}` : ''}`,
    problem,
    held && `${counted(waiting, 'record')} waiting from ${waitingSenders.join(', ')}`,
  ]
    .filter(Boolean)
    .join('; ');
}
