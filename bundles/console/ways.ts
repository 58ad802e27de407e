// Lines between the boxes. A record's itinerary, not the route that it is at, says where it goes next. So a route has
// one box for each way on from it: with a single box, lines would lead from one input to another's destination.
import type { Edge, PipelineNode } from './api.js';

export interface Way {
  from: string;
  via: readonly string[];
  to: readonly string[];
}

interface Connections {
  ways: readonly Way[];
  /** By output: the routes and the buffer before it. */
  approaches: ReadonlyMap<string, readonly string[]>;
  /** Where a route or buffer sends by itself, whichever way a record came. */
  sends: ReadonlyMap<string, readonly string[]>;
}

export function drawWays(nodes: ReadonlyMap<string, PipelineNode>, { ways, approaches, sends }: Connections) {
  const edges = new Map<string, Edge>();
  const link = (from: string, to: string) => from !== to && edges.set(JSON.stringify([from, to]), [from, to]);
  /** For each route, its boxes by where they lead. */
  const boxes = new Map<string, Map<string, string>>();
  const starts = new Set(ways.map(({ from }) => from));

  function boxFor(id: string, next: readonly string[]): string {
    if (nodes.get(id)?.kind !== 'route' || starts.has(id)) return id;
    const own = boxes.get(id) ?? boxes.set(id, new Map()).get(id)!;
    const key = JSON.stringify(next.toSorted());
    if (!own.has(key)) own.set(key, own.size === 0 ? id : `${id}:${own.size + 1}`);
    return own.get(key)!;
  }

  /** Draws backwards from the boxes at the end, and returns those at the start. */
  function chain(via: readonly string[], ends: readonly string[]): readonly string[] {
    return via.reduceRight((next, id) => {
      const box = boxFor(id, next);
      for (const target of next) link(box, target);
      return [box];
    }, ends);
  }

  const entrances = new Map([...approaches].map(([output, via]) => [output, chain(via, [output])[0]]));
  const entranceOf = (id: string) => entrances.get(id) ?? boxFor(id, []);
  for (const { from, via, to } of ways) for (const first of chain(via, to.map(entranceOf))) link(from, first);
  const sent = [...sends].map(([id, targets]) => [id, targets.map(entranceOf)] as const);
  const boxesOf = (id: string) => [...(boxes.get(id)?.values() ?? [id])];
  for (const [id, targets] of sent) for (const box of boxesOf(id)) for (const target of targets) link(box, target);

  const drawn = [...nodes.values()].flatMap((node) =>
    boxesOf(node.id).map((id, _, all): PipelineNode => ({ ...node, id, ...(all.length > 1 && { boxes: all.length }) })),
  );
  const ids = new Set(drawn.map(({ id }) => id));
  return { nodes: drawn, edges: [...edges.values()].filter((ends) => ends.every((id) => ids.has(id))) };
}
