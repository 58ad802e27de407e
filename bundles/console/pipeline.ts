// The graph as an operator thinks of it: inputs, named routes, buffers and outputs, without the steps inside components.
import { isInternal } from 'keelson/admin';
import type { Admin, QueueStatus, Rates, RouteStatus, WiredComponent } from 'keelson/admin';
import type { Edge, PipelineNode } from './api.js';
import { bufferNode, routeNode, shortName, withReading } from './nodes.js';
import { routeIdOf, type Reading } from './readings.js';
import { drawWays, type Way } from './ways.js';

export function pipelineOf(
  container: Admin,
  rates: Rates,
  readings: ReadonlyMap<string, Reading>,
): { nodes: PipelineNode[]; edges: Edge[] } {
  const graph = new Graph(container, rates, readings);
  for (const component of container.components()) graph.addComponent(component);
  return graph.finish();
}

class Graph {
  private readonly nodes = new Map<string, PipelineNode>();
  private readonly ways: Way[] = [];
  /** Every route, also the internal ones. */
  private readonly steps: ReadonlyMap<string, RouteStatus>;
  private readonly routes: ReadonlyMap<string, RouteStatus>;
  /** Those that no component has claimed so far. */
  private queues: QueueStatus[];
  /** For each output, what a record passes between being sent there and being written. */
  private readonly approaches = new Map<string, string[]>();

  constructor(
    container: Admin,
    private readonly rates: Rates,
    private readonly readings: ReadonlyMap<string, Reading>,
  ) {
    const byId = (routes: RouteStatus[]) => new Map(routes.map((route) => [route.id, route]));
    this.steps = byId(container.routes(true));
    this.routes = byId(container.routes().filter(({ id }) => !isInternal(id)));
    this.queues = container
      .queues()
      .map((queue) => ({ ...queue, problem: queue.problem && container.mask(queue.problem) }));
    for (const route of this.routes.values()) this.nodes.set(route.id, routeNode(route, rates));
  }

  addComponent(component: WiredComponent): void {
    const { role, status, wiring, name, config } = component;
    const { routes = [], paths = [] } = wiring;
    const id = routeIdOf(component);
    if (id !== undefined) this.addEnd(id, component);
    if (component.pid.startsWith('route.')) Object.assign(this.nodes.get(name) ?? {}, { step: status.config });
    if (status.state !== 'Active') {
      const health = status.state === 'Failure' ? 'failed' : 'waiting';
      for (const own of id === undefined ? routes : [id])
        Object.assign(this.nodes.get(own) ?? {}, { health, state: status.state, reason: status.startFailure });
    }

    // The queue of an output that does not run has no owner.
    const queues = this.queues.filter((queue) => (queue.owner ? queue.owner === status.label : queue.name === id));
    const showsBuffer = queues.length > 0 && (config?.buffer !== 'none' || queues[0].records > 0);
    const buffers = showsBuffer ? [this.addBuffer(status.label, role === 'output' ? name : status.label, queues)] : [];
    if (role === 'output') return this.addApproach(id!, paths[0]?.via ?? [], buffers[0]);

    // A component's buffer stands before the first route that its queues feed.
    const fed = this.reachedFrom(queues.flatMap((queue) => queue.to ?? []));
    for (const { from = id ?? routes[0], via, to } of paths) {
      const firstFed = via.findIndex((route) => fed.has(route));
      this.ways.push({ from, via: via.toSpliced(firstFed < 0 ? via.length : firstFed, 0, ...buffers), to });
    }
  }

  finish(): { nodes: PipelineNode[]; edges: Edge[] } {
    const described = new Set([...this.ways.map(({ from }) => from), ...this.approaches.keys()]);
    const sends = new Map<string, string[]>();
    for (const { id, sendsTo } of this.routes.values())
      if (!described.has(id)) sends.set(id, [...this.reachedFrom(sendsTo)]);
    // Of a bundle's own routes and queues, only what they send to is known.
    for (const owner of new Set(this.queues.map((queue) => queue.owner ?? queue.name))) {
      const queues = this.queues.filter((queue) => (queue.owner ?? queue.name) === owner);
      if (queues.every(({ to, records }) => to?.endsWith(':write') && records === 0)) continue;
      const buffer = this.addBuffer(owner, owner, queues);
      const next = this.reachedFrom(queues.flatMap(({ to }) => to ?? []));
      sends.set(buffer, [...next]);
      for (const { id, owner: routeOwner } of this.routes.values())
        if (routeOwner === owner && !next.has(id)) sends.set(id, [...(sends.get(id) ?? []), buffer]);
    }
    return drawWays(this.nodes, { ways: this.ways, approaches: this.approaches, sends });
  }

  private addEnd(id: string, { role, status, name, pid }: WiredComponent): void {
    const route = role === 'input' ? this.steps.get(id) : this.routes.get(id);
    const blank = { id, health: 'ok', state: status.state, backlog: 0 } as const;
    const node: PipelineNode = {
      ...(route ? routeNode(route, this.rates, this.steps.get(`${id}:write`)) : blank),
      kind: role === 'input' ? 'input' : 'output',
      name: shortName(name),
      detail: shortName(pid),
    };
    const reading = this.readings.get(id);
    this.nodes.set(id, reading ? withReading(node, reading, this.rates.of(id)) : node);
  }

  /** An output's backlog is all that it has yet to deliver, so it includes its buffer's. */
  private addApproach(id: string, via: readonly string[], buffer: string | undefined): void {
    this.approaches.set(id, buffer ? [...via, buffer] : [...via]);
    const [output, held] = [this.nodes.get(id)!, buffer && this.nodes.get(buffer)];
    if (!held) return;
    const { waiting = 0, inflight = 0 } = this.steps.get(`${id}:buffer`) ?? {};
    output.backlog = Math.max(held.backlog, inflight) + waiting + (this.steps.get(id)?.waiting ?? 0);
    output.oldestMs = held.oldestMs ?? output.oldestMs;
  }

  private addBuffer(owner: string, detail: string, queues: readonly QueueStatus[]): string {
    const id = `buffer:${owner}`;
    this.nodes.set(id, bufferNode(id, shortName(detail), queues));
    this.queues = this.queues.filter((queue) => !queues.includes(queue));
    return id;
  }

  /** The named routes among these, and those behind the internal ones. */
  private reachedFrom(ids: readonly string[]): Set<string> {
    const seen = new Set(ids);
    for (const id of seen) if (isInternal(id)) for (const next of this.steps.get(id)?.sendsTo ?? []) seen.add(next);
    return new Set([...seen].filter((id) => !isInternal(id)));
  }
}
