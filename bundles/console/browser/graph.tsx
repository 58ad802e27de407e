import dagre from '@dagrejs/dagre';
import { useMemo } from 'preact/hooks';
import type { Edge, PipelineNode } from '../api.js';
import { Link } from './parts.js';
import { addressWith } from './place.js';
import { useWidth } from './width.js';
import { compact, duration, sum } from './words.js';

interface Point {
  x: number;
  y: number;
}

const [HEIGHT, LINE_HEIGHT, REASON_HEIGHT] = [76, 18, 38];
/** Names are in a fixed-width font. All boxes are as wide as the longest needs, and past the most they wrap. */
const NAME = { least: 19, most: 30, characterWidth: 7.6, padding: 26 };
/** Below this the text is hard to read, and the graph scrolls instead. */
const SMALLEST_SCALE = 0.72;

const titleOf = ({ kind, name, detail }: PipelineNode) => (kind === 'buffer' ? detail : name);

function sizesOf(nodes: PipelineNode[]) {
  const longest = Math.max(NAME.least, ...nodes.map((node) => titleOf(node).length));
  const characters = Math.min(longest, NAME.most);
  const heights = nodes.map((node) => {
    const moreLines = Math.ceil(titleOf(node).length / characters) - 1;
    return HEIGHT + moreLines * LINE_HEIGHT + (node.reason ? REASON_HEIGHT : 0);
  });
  return { boxWidth: Math.ceil(characters * NAME.characterWidth) + NAME.padding, heights };
}

/** The lines on which records come to a box, and on which they go on from it. */
function pathThrough(id: string, edges: Edge[]): Set<Edge> {
  const walk = (near: 0 | 1) => {
    const reached = new Set([id]);
    for (const box of reached) for (const edge of edges) if (edge[near] === box) reached.add(edge[1 - near]);
    return edges.filter((edge) => reached.has(edge[near]));
  };
  return new Set([...walk(0), ...walk(1)]);
}

function layOut(nodes: PipelineNode[], edges: Edge[], { boxWidth, heights }: ReturnType<typeof sizesOf>) {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: 'LR', ranksep: 48, nodesep: 18, edgesep: 12, marginx: 20, marginy: 24 });
  // By number, since the library keeps names in plain objects, and a route can have any name.
  const numbers = new Map(nodes.map(({ id }, index) => [id, `n${index}`]));
  nodes.forEach(({ id }, index) => graph.setNode(numbers.get(id)!, { width: boxWidth, height: heights[index] }));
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
      [-1, 1].map((side) => ({ x: x + (side * Math.sign(end.x - start.x) * boxWidth) / 2, y })),
    );
    return curveThrough([
      { x: start.x + boxWidth / 2, y: start.y },
      ...beside,
      { x: end.x - boxWidth / 2 - 5, y: end.y },
    ]);
  });
  const { width, height } = graph.graph() as { width: number; height: number };
  const places = [...numbers.values()].map(centreOf).map(({ x, y }, index) => ({
    left: `${x - boxWidth / 2}px`,
    top: `${y - heights[index] / 2}px`,
    width: `${boxWidth}px`,
    height: `${heights[index]}px`,
  }));
  return { width, height, paths, places };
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
  const sizes = sizesOf(nodes);
  const shape = JSON.stringify([nodes.map(({ id }) => id), sizes, edges]);
  const { width, height, paths, places } = useMemo(() => layOut(nodes, edges, sizes), [shape]);
  const path = chosen === undefined ? undefined : pathThrough(chosen, edges);
  const onPath = path && new Set([chosen, ...[...path].flat()]);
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
            <path
              d={paths[index]}
              class={`${toneOf(ends)} ${path ? (path.has(ends) ? 'lit' : 'dimmed') : ''}`}
              marker-end="url(#arrow)"
            />
          ))}
        </svg>
        {nodes.map((node, index) => (
          <div key={node.id} class={`place ${onPath && !onPath.has(node.id) ? 'dimmed' : ''}`} style={places[index]}>
            <Box node={node} isChosen={node.id === chosen} />
          </div>
        ))}
      </div>
    </div>
  );
}

function Box({ node, isChosen }: { node: PipelineNode; isChosen: boolean }) {
  const { id, kind, name, detail, health, state, reason, counts, boxes, backlog } = node;
  const caption = kind === 'input' || kind === 'output' ? detail.replace('.', ' ') : boxes ? 'shared route' : kind;
  return (
    <Link
      class={`node ${kind} ${health} ${isChosen ? 'chosen' : ''}`}
      to={addressWith({ node: isChosen ? undefined : id })}
      title={[`${name} (${detail})`, reason].filter(Boolean).join('\n')}
    >
      <span class="row caption">
        <span>{caption}</span>
        {health !== 'ok' && <b>{state}</b>}
      </span>
      <strong>{titleOf(node)}</strong>
      <span class="row">
        <b>{kind === 'buffer' ? `${compact(backlog)} held` : counts ? `${compact(counts.rate)}/s` : '–'}</b>
        <Remark node={node} />
      </span>
      {reason && <span class="reason">{reason}</span>}
    </Link>
  );
}

/** There is room for one, so it is the worst. */
function Remark({ node: { kind, counts, losses, backlog, oldestMs = 0 } }: { node: PipelineNode }) {
  const [lost, age] = [sum(losses, ({ count }) => count), duration(oldestMs)];
  const waiting = <span class="faint">{kind === 'buffer' ? age : `${compact(backlog)} · ${age}`}</span>;
  if (lost > 0) return <span class="losses">{compact(lost)} lost</span>;
  if (backlog > 0 && oldestMs >= 1000) return waiting;
  if (counts?.failed) return <span class="losses">{compact(counts.failed)} failed</span>;
  return backlog > 0 ? waiting : null;
}
