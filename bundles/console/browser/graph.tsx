import dagre from '@dagrejs/dagre';
import { useMemo } from 'preact/hooks';
import type { Edge, PipelineNode } from '../api.js';
import { Link } from './parts.js';
import { addressWith } from './place.js';
import { useWidth } from './width.js';
import { compact, duration } from './words.js';

interface Point {
  x: number;
  y: number;
}

const [WIDTH, HEIGHT, REASON_HEIGHT] = [164, 76, 38];
/** Below this the text is hard to read, and the graph scrolls instead. */
const SMALLEST_SCALE = 0.72;

const heightOf = ({ reason }: PipelineNode) => HEIGHT + (reason ? REASON_HEIGHT : 0);

function layOut(nodes: PipelineNode[], edges: Edge[]) {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: 'LR', ranksep: 48, nodesep: 18, edgesep: 12, marginx: 20, marginy: 24 });
  // By number, since the library keeps names in plain objects, and a route can have any name.
  const numbers = new Map(nodes.map(({ id }, index) => [id, `n${index}`]));
  for (const node of nodes) graph.setNode(numbers.get(node.id)!, { width: WIDTH, height: heightOf(node) });
  const ends = edges.map(([from, to]) => [numbers.get(from)!, numbers.get(to)!] as const);
  for (const [from, to] of ends) graph.setEdge(from, to, {});
  dagre.layout(graph);
  const centreOf = (name: string) => graph.node(name) as Point;
  const paths = ends.map(([from, to]) => {
    const [start, end] = [centreOf(from), centreOf(to)];
    const { points } = graph.edge(from, to) as { points: Point[] };
    // A line between neighbours needs no waypoint, and one that passes other boxes keeps to those beside them.
    const between = points.slice(2, -2).filter((_, index) => index % 2 === 0);
    const beside = between.flatMap(({ x, y }) =>
      [-1, 1].map((side) => ({ x: x + (side * Math.sign(end.x - start.x) * WIDTH) / 2, y })),
    );
    return curveThrough([{ x: start.x + WIDTH / 2, y: start.y }, ...beside, { x: end.x - WIDTH / 2 - 5, y: end.y }]);
  });
  const { width, height } = graph.graph() as { width: number; height: number };
  return { width, height, paths, centres: [...numbers.values()].map(centreOf) };
}

function curveThrough([first, ...rest]: Point[]): string {
  const curves = rest.map(({ x, y }, index) => {
    const before = rest[index - 1] ?? first;
    const middle = (before.x + x) / 2;
    return `C${middle},${before.y} ${middle},${y} ${x},${y}`;
  });
  return `M${first.x},${first.y} ${curves.join(' ')}`;
}

export function Graph({ nodes, edges, chosen }: { nodes: PipelineNode[]; edges: Edge[]; chosen?: string }) {
  const shape = JSON.stringify([nodes.map((node) => [node.id, heightOf(node)]), edges]);
  const { width, height, paths, centres } = useMemo(() => layOut(nodes, edges), [shape]);
  const [frame, room] = useWidth();
  const byId = new Map(nodes.map((node) => [node.id, node]));
  // A buffer has no rate of its own, and flows if something that it feeds does.
  const flows = (id: string, depth = 0): boolean => {
    const { counts } = byId.get(id)!;
    return counts ? counts.rate > 0 : depth < 2 && edges.some(([from, to]) => from === id && flows(to, depth + 1));
  };
  const toneOf = ([from, to]: Edge) => {
    const { health } = byId.get(to)!;
    return health !== 'ok' ? health : flows(from) && flows(to) ? 'flowing' : '';
  };
  return (
    <div class="graph" ref={frame}>
      <div
        style={{
          width: `${width}px`,
          height: `${height}px`,
          zoom: Math.min(Math.max(room / width, SMALLEST_SCALE), 1),
        }}
      >
        <svg width={width} height={height} aria-hidden="true">
          <marker
            id="arrow"
            viewBox="0 0 8 8"
            refX="3"
            refY="4"
            markerWidth="8"
            markerHeight="8"
            markerUnits="userSpaceOnUse"
          >
            <polygon points="0,0 8,4 0,8" />
          </marker>
          {edges.map((ends, index) => (
            <path d={paths[index]} class={toneOf(ends)} marker-end="url(#arrow)" />
          ))}
        </svg>
        {nodes.map((node, index) => (
          <Box key={node.id} node={node} centre={centres[index]} isChosen={node.id === chosen} />
        ))}
      </div>
    </div>
  );
}

function Box({ node, centre, isChosen }: { node: PipelineNode; centre: Point; isChosen: boolean }) {
  const { id, kind, name, detail, health, state, reason, counts, backlog, oldestMs = 0 } = node;
  const height = heightOf(node);
  const place = { left: centre.x - WIDTH / 2, top: centre.y - height / 2, width: WIDTH, height };
  const style = Object.fromEntries(Object.entries(place).map(([property, pixels]) => [property, `${pixels}px`]));
  const isBuffer = kind === 'buffer';
  const age = backlog > 0 ? duration(oldestMs) : '';
  return (
    <div class="place" style={style}>
      <Link
        class={`node ${kind} ${health} ${isChosen ? 'chosen' : ''}`}
        to={addressWith({ node: isChosen ? undefined : id })}
        title={[`${name} (${detail})`, reason].filter(Boolean).join('\n')}
      >
        <span class="row caption">
          <span>{kind === 'input' || kind === 'output' ? detail.replace('.', ' ') : kind}</span>
          {health !== 'ok' && <b>{state}</b>}
        </span>
        <strong>{isBuffer ? detail : name}</strong>
        <span class="row">
          <b>{isBuffer ? `${compact(backlog)} held` : counts ? `${compact(counts.rate)}/s` : '–'}</b>
          {isBuffer || backlog > 0 ? (
            <span class="faint">{isBuffer ? age : `${compact(backlog)} · ${age}`}</span>
          ) : (
            counts && counts.failed > 0 && <span class="losses">{compact(counts.failed)} failed</span>
          )}
        </span>
        {reason && <span class="reason">{reason}</span>}
      </Link>
    </div>
  );
}
