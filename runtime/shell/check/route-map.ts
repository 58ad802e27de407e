import { messageOf } from '../../common/errors.js';
import type { Container } from '../../container/container.js';
import type { WiredPath } from '../../container/definition.js';
import { isOutput } from '../../container/host/output.js';
import { type Wired } from '../../container/status/wirings.js';
import { refuseCycle } from '../../routing/route-table.js';
import { isInternal } from '../../routing/route.js';
import { didYouMean } from '../lookup.js';

/** Past this depth a route that was shown already is only named, or a web of routes would unfold without end. */
const REPEAT_DEPTH = 1;

export interface OwnedPath extends WiredPath {
  owner: string;
}

/** The routes of a home and the ways between them: those that run in a trial, and those that components declare. */
export class RouteMap {
  readonly owners = new Map<string, string[]>();
  readonly paths: OwnedPath[] = [];
  readonly outputs = new Set<string>();

  constructor(container: Container, wired: readonly Wired[]) {
    const own = (id: string, owner: string) => this.owners.set(id, [...(this.owners.get(id) ?? []), owner]);
    for (const { id, owner, sendsTo } of container.kernel.router.routes.list()) {
      if (owner === undefined) continue;
      own(id, owner);
      if (sendsTo.length > 0) this.paths.push({ owner, from: id, via: [], to: sendsTo });
    }
    for (const { name, to, owner } of container.kernel.queues.list()) {
      if (owner && to) this.paths.push({ owner, note: `queue ${name}`, via: [], to: [to] });
    }
    for (const { slot, wiring } of wired) {
      const owner = `etc/${slot.wanted.entry?.id}.cfg`;
      for (const id of wiring.routes ?? []) own(id, owner);
      for (const path of wiring.paths ?? []) this.paths.push({ ...path, owner });
    }
    // An output's route is known even when its file has an error.
    for (const { wanted, name, binding } of container.deployer.bundles.slots()) {
      if (!isOutput(wanted.component)) continue;
      const id = wanted.component.output.routeId ?? name;
      this.outputs.add(id);
      if (!binding) own(id, `etc/${wanted.entry?.id}.cfg`);
    }
  }

  pathsFrom(id: string | undefined): OwnedPath[] {
    return this.paths.filter(({ from }) => from === id);
  }

  duplicates(): string[] {
    return [...this.owners]
      .filter(([, owners]) => owners.length > 1)
      .map(([id, [first, ...others]]) => `${others.join(', ')}: route ID ${id} already belongs to ${first}`);
  }

  missing(): string[] {
    const findings = this.paths.flatMap(({ owner, via, to }) =>
      [...via, ...to]
        .filter((id) => !this.owners.has(id))
        .map((id) => `${owner}: route ${id} is not deployed${didYouMean(id, this.owners.keys())}`),
    );
    return [...new Set(findings)];
  }

  cycles(): string[] {
    const byMembers = new Map<string, string>();
    for (const id of this.owners.keys()) {
      try {
        refuseCycle(id, (from) => this.pathsFrom(from).flatMap(({ via, to }) => [...via, ...to]));
      } catch (error) {
        const message = messageOf(error);
        byMembers.set([...new Set(message.split(' '))].sort().join(), message);
      }
    }
    return [...byMembers.values()];
  }

  unfedOutputs(): string[] {
    const named = new Set(this.paths.flatMap(({ via, to }) => [...via, ...to]));
    return [...this.outputs]
      .filter((id) => !named.has(id))
      .map((id) => `${this.owners.get(id)?.at(-1)}: nothing is configured to send to the output ${id}`);
  }

  labelOf(id: string): string {
    if (!this.owners.has(id)) return `${id} (not deployed)`;
    return this.outputs.has(id) ? `${id} (${this.owners.get(id)!.at(-1)})` : id;
  }
}

/** The way of each source's records to their end, and then the ways that no source leads to. */
export function describePaths(map: RouteMap): string[] {
  const shown = new Set<string>();

  /** A route with one way on continues the line, and one with several gets a line for each. */
  function forks(line: string, paths: readonly WiredPath[], trail: readonly string[], depth: number): string[] {
    if (paths.length === 1) return follow(line, paths[0], trail, depth);
    return [line, ...paths.flatMap((path) => follow(indentOf(depth + 1), path, trail, depth + 1))];
  }

  function follow(start: string, { note, via, to }: WiredPath, trail: readonly string[], depth: number): string[] {
    const steps = [...via.map((id) => [id]), to].filter((ids) => ids.length > 0);
    const arrows = steps.map((ids) => `-> ${ids.map((id) => map.labelOf(id)).join(' and ')}`);
    const words = [...(note ? [`[${note}]`] : []), ...arrows].join(' ');
    const line = start + (start.trim() && ' ') + words;
    const onward = [...via, ...to].filter((id) => map.pathsFrom(id).length > 0 && !trail.includes(id));
    if (onward.length === 1 && to.length === 1 && onward[0] === to[0]) return enter(line, to[0], trail, depth);
    return [line, ...onward.flatMap((id) => enter(indentOf(depth + 1) + id, id, trail, depth + 1))];
  }

  function enter(line: string, id: string, trail: readonly string[], depth: number): string[] {
    const paths = map.pathsFrom(id);
    const branches = paths.length > 1 || paths.some(({ to }) => to.length > 1);
    if (shown.has(id) && branches && depth > REPEAT_DEPTH) return [`${line}, as above`];
    shown.add(id);
    return forks(line, paths, [...trail, id], depth);
  }

  const sources = map.pathsFrom(undefined);
  const lines = [...new Set(sources.map(({ owner }) => owner))].flatMap((owner) =>
    forks(
      owner,
      sources.filter((path) => path.owner === owner),
      [],
      0,
    ),
  );
  for (const { from } of map.paths) {
    if (from !== undefined && !shown.has(from) && !isInternal(from)) lines.push(...enter(`route ${from}`, from, [], 0));
  }
  return lines;
}

function indentOf(depth: number): string {
  return '    '.repeat(depth);
}
