// The graph as an operator thinks of it: inputs, named routes, buffers and outputs, without the steps inside components.
import { isInternal } from 'keelson/admin';
import type { WiredPath } from 'keelson';
import type { Admin, QueueStatus, Rates, RouteStatus, WiredComponent } from 'keelson/admin';
import type { Edge, PipelineNode } from './api.js';
import { bufferNode, routeNode } from './nodes.js';

export function pipelineOf(container: Admin, rates: Rates): { nodes: PipelineNode[]; edges: Edge[] } {
  const graph = new Graph(container, rates);
  for (const component of container.components()) graph.addComponent(component);
  return graph.finish();
}

class Graph {
  private readonly nodes = new Map<string, PipelineNode>();
  private readonly edges = new Map<string, Edge>();
  /** Every route, also the internal ones. */
  private readonly steps: ReadonlyMap<string, RouteStatus>;
  private readonly routes: ReadonlyMap<string, RouteStatus>;
  private readonly queues: QueueStatus[];
  /** Where records that are sent to an output arrive. */
  private readonly entrances = new Map<string, string>();
  /** What stands right before each output. */
  private readonly lastBefore = new Map<string, string | undefined>();
  /** The routes whose way onwards a component has described. */
  private readonly wired = new Set<string>();

  constructor(
    container: Admin,
    private readonly rates: Rates,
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
    const { role, status, wiring, name, pid } = component;
    const { routes = [], paths = [] } = wiring;
    const own = role === 'input' ? [`input:${status.id}`] : routes;
    const queues = this.queues.filter(({ owner }) => owner === status.label);
    if (role !== 'other') {
      const [id] = own;
      const route = role === 'input' ? this.steps.get(id) : this.routes.get(id);
      const counted = route && routeNode(route, this.rates, this.steps.get(`${id}:write`));
      const blank = { id, health: 'ok', state: status.state, backlog: 0 } as const;
      const short = pid.replace('org.talend.eventlogging.', '');
      this.nodes.set(id, { ...(counted ?? blank), kind: role, name: name === pid ? short : name, detail: short });
    }
    if (status.state !== 'Active') {
      const health = status.state === 'Failure' ? 'failed' : 'waiting';
      for (const id of own)
        Object.assign(this.nodes.get(id) ?? {}, { health, state: status.state, reason: status.startFailure });
    }
    const showsBuffer = queues.length > 0 && (component.config?.buffer !== 'none' || queues[0].records > 0);
    const buffer = showsBuffer
      ? this.addBuffer(status.label, role === 'output' ? name : status.label, queues)
      : undefined;
    if (role === 'output' && buffer) {
      // What the output is at work on is still in its buffer.
      Object.assign(this.nodes.get(own[0])!, { backlog: 0, oldestMs: undefined });
    }
    if (role === 'output') this.addOutput([...(paths.at(0)?.via ?? []), ...(buffer ? [buffer] : []), own[0]]);
    else for (const path of paths) this.addPath(path.from ?? own[0], path, buffer, queues);
  }

  finish(): { nodes: PipelineNode[]; edges: Edge[] } {
    // Of a bundle's own routes and queues, only what they send to is known.
    for (const owner of new Set(this.queues.map((queue) => queue.owner ?? queue.name))) {
      if (this.nodes.has(`buffer:${owner}`)) continue;
      const queues = this.queues.filter((queue) => (queue.owner ?? queue.name) === owner);
      if (queues.every(({ to, records }) => to?.endsWith(':write') && records === 0)) continue;
      const buffer = this.addBuffer(owner, owner, queues);
      const next = this.reachedFrom(queues.flatMap(({ to }) => to ?? []));
      for (const id of next) this.link(buffer, id);
      for (const route of this.routes.values())
        if (route.owner === owner && !next.has(route.id)) this.link(route.id, buffer);
    }
    for (const { id, sendsTo } of this.routes.values()) {
      if (!this.wired.has(id)) for (const next of this.reachedFrom(sendsTo)) this.link(id, next);
    }
    const edges = [...this.edges.values()]
      .map(([from, to]): Edge => [from, this.lastBefore.get(to) === from ? to : (this.entrances.get(to) ?? to)])
      .filter((ends) => ends.every((id) => this.nodes.has(id)));
    return { nodes: [...this.nodes.values()], edges };
  }

  /** What is sent to an output passes its `via` routes and its buffer first. */
  private addOutput(chain: readonly string[]): void {
    const id = chain.at(-1)!;
    chain.slice(1).forEach((next, index) => this.link(chain[index], next));
    this.entrances.set(id, chain[0]);
    this.lastBefore.set(id, chain.at(-2));
    this.wired.add(id);
  }

  private addBuffer(owner: string, detail: string, queues: readonly QueueStatus[]): string {
    const id = `buffer:${owner}`;
    this.nodes.set(id, bufferNode(id, detail.replace('org.talend.eventlogging.', ''), queues));
    return id;
  }

  /** A component's buffer stands before the first route that its queues feed. */
  private addPath(from: string, { via, to }: WiredPath, buffer: string | undefined, queues: QueueStatus[]): void {
    const fed = this.reachedFrom(queues.flatMap((queue) => queue.to ?? []));
    const firstFed = via.findIndex((id) => fed.has(id));
    const chain = [from, ...(buffer ? via.toSpliced(firstFed < 0 ? via.length : firstFed, 0, buffer) : via)];
    chain.slice(1).forEach((id, index) => this.link(chain[index], id));
    for (const id of to) this.link(chain.at(-1)!, id);
    this.wired.add(from);
  }

  /** The named routes among these, and those behind the internal ones. */
  private reachedFrom(ids: readonly string[]): Set<string> {
    const seen = new Set(ids);
    for (const id of seen) if (isInternal(id)) for (const next of this.steps.get(id)?.sendsTo ?? []) seen.add(next);
    return new Set([...seen].filter((id) => !isInternal(id)));
  }

  private link(from: string, to: string): void {
    if (from !== to) this.edges.set(JSON.stringify([from, to]), [from, to]);
  }
}
