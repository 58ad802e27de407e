import { messageOf } from '../../common/errors.js';
import type { Container } from '../../container/container.js';
import type { WiredPath } from '../../container/definition.js';
import { isOutput } from '../../container/host/output.js';
import { type Wired } from '../../container/status/wirings.js';
import { refuseCycle } from '../../routing/route-table.js';
import { didYouMean } from '../../shell/suggest.js';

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
