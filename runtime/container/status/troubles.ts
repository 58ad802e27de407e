import type { Container } from '../container.js';
import { routeNote, routeRows } from './route-rows.js';

/** Something that an operator should look at. */
export interface Trouble {
  kind: 'container' | 'bundle' | 'component' | 'route' | 'queue';
  /** The name of the bundle or queue, the component's label, or the route ID. */
  subject: string;
  reason: string;
  /** Something that is configured does not run, or senders have to wait. Otherwise a buffer or an old version copes. */
  blocking: boolean;
}

/** Everything that is wrong now, with what blocks first. */
export function troublesOf(container: Container): Trouble[] {
  const troubles: Trouble[] = [];
  const note = (kind: Trouble['kind'], subject: string, reason: string | false | undefined, blocking: boolean) => {
    if (reason) troubles.push({ kind, subject, reason: container.kernel.logBook.mask(reason), blocking });
  };
  note('container', 'keelson', container.state !== 'running' && `it is ${container.state}`, true);

  for (const { name, location, state, diagnostics, components } of container.bundles()) {
    const own = diagnostics.filter((line) => line.startsWith(`${location}: `));
    const isOfComponent = (line: string) =>
      components.some(({ startFailure }) => startFailure && line.endsWith(startFailure));
    for (const line of own) note('bundle', name, !isOfComponent(line) && line, state !== 'Active');
    for (const { label, state: componentState, startFailure, problem } of components) {
      const [kind, subject] =
        label === `bundle ${name}` ? (['bundle', name] as const) : (['component', label] as const);
      const runs = componentState === 'Active';
      note(kind, subject, startFailure && (runs ? `its change was refused: ${startFailure}` : startFailure), !runs);
      note(kind, subject, problem, false);
    }
  }
  for (const route of routeRows(container, false)) {
    const isTold = troubles.some(({ reason }) => reason === route.problem);
    if (route.state === 'Stopped')
      note('route', route.id, ['stopped', routeNote(route)].filter(Boolean).join('; '), true);
    else if (route.state === 'Stalled') note('route', route.id, routeNote(route), true);
    else if (route.state === 'Retrying') note('route', route.id, !isTold && routeNote(route), false);
    else if (route.state === 'Missing')
      note('route', route.id, route.namedBy.length + route.waiting > 0 && routeNote(route), true);
  }
  for (const [name, reason] of container.kernel.queues.stranded()) note('queue', name, reason, false);
  for (const { name, problem } of container.kernel.queues.list()) {
    note('queue', name, problem, !problem?.startsWith('delivery failed'));
  }
  return troubles.sort((a, b) => Number(b.blocking) - Number(a.blocking));
}
