import type { ComponentChildren } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import type { Health, Overview, PipelineNode } from '../api.js';
import { Graph } from './graph.js';
import { Badge, Empty, Headings, Link, Notice } from './parts.js';
import { addressWith } from './place.js';
import { Tap } from './tap.js';
import { compact, duration, sentence, size, sum, whole } from './words.js';

const TREND_POINTS = 60;

export function PipelineView({ overview, query }: { overview: Overview; query: URLSearchParams }) {
  const { edges, troubles } = overview;
  const chosen = overview.nodes.find(({ id }) => id === query.get('node'));
  const linked = new Set(edges.flat());
  const isSpare = ({ id, kind, health, counts }: PipelineNode) =>
    kind === 'route' && health === 'ok' && counts?.total === 0 && !linked.has(id);
  const [nodes, spare] = [overview.nodes.filter((node) => !isSpare(node)), overview.nodes.filter(isSpare)];
  return (
    <>
      <Figures overview={overview} />
      {troubles.length > 0 && (
        <ul class="card troubles" aria-label="Problems">
          {troubles.map(({ kind, subject, reason, blocking }) => (
            <li>
              <Badge tone={blocking ? 'failed' : 'waiting'}>{kind}</Badge>
              <strong>{subject}</strong>
              <span>{reason}</span>
            </li>
          ))}
        </ul>
      )}
      <section class="card">
        {nodes.length > 0 ? (
          <Graph nodes={nodes} edges={edges} chosen={chosen?.id} />
        ) : (
          <Empty title="Nothing flows here yet">
            Copy an input from <code>etc/examples/</code> to <code>etc/</code>, or drop a route into{' '}
            <code>deploy/</code>. It appears here as soon as it runs.
          </Empty>
        )}
        {!chosen && (
          <footer class="bar faint">
            {nodes.length > 0 && <span class="hint">Choose a box to see its path and what passes it.</span>}
            {spare.length > 0 && <span>Routes that nothing sends to:</span>}
            {spare.map(({ id }) => (
              <Link class="badge" to={addressWith({ node: id })}>
                {id}
              </Link>
            ))}
          </footer>
        )}
      </section>
      {chosen && <Inspector node={chosen} key={chosen.id} />}
    </>
  );
}

function Figures({ overview }: { overview: Overview }) {
  const { nodes, deadLetters, cpuPercent, memoryBytes } = overview;
  const inputs = nodes.filter(({ kind }) => kind === 'input');
  const buffers = nodes.filter(({ kind }) => kind === 'buffer');
  const outputs = nodes.filter(({ kind }) => kind === 'output');
  const lost = sum(nodes, ({ losses }) => sum(losses, ({ count }) => count));
  const rate = sum(inputs, ({ counts }) => counts?.rate);
  // A record can wait at several boxes at once, but at only one buffer or output of each branch.
  const waiting = Math.max(
    sum(outputs, ({ backlog }) => backlog),
    sum(buffers, ({ backlog }) => backlog),
    ...nodes.map(({ backlog }) => backlog),
  );
  const oldestMs = Math.max(0, ...nodes.map((node) => (node.backlog > 0 && node.oldestMs) || 0));
  const isHeld = nodes.some(({ health, backlog }) => health !== 'ok' && backlog > 0);
  const trend = useRef<number[]>([]);
  trend.current = useMemo(() => [...trend.current, rate].slice(-TREND_POINTS), [overview]);
  return (
    <div class="figures">
      <Figure
        name="Taken in / s"
        value={compact(rate)}
        note={`${compact(sum(inputs, ({ counts }) => counts?.total))} in all`}
      >
        <Trend points={trend.current} />
      </Figure>
      {(outputs.length > 0 || lost > 0) && (
        <Figure
          name="Delivered / s"
          value={compact(sum(outputs, ({ counts }) => counts?.rate))}
          note={
            <>
              {compact(sum(outputs, ({ counts }) => counts?.total))} by outputs
              {lost > 0 && <span class="losses">, {compact(lost)} lost</span>}
            </>
          }
        />
      )}
      <Figure
        name="Waiting"
        value={compact(waiting)}
        note={oldestMs > 0 ? `the oldest for ${duration(oldestMs)}` : 'nothing waits'}
        tone={isHeld ? 'waiting' : undefined}
      />
      <Figure
        name="Dead letters"
        value={compact(deadLetters)}
        note={deadLetters > 0 ? <Link to="dead-letters">see why</Link> : 'none is kept'}
        tone={deadLetters > 0 ? 'failed' : undefined}
      />
      <Figure name="Processor" value={`${Math.round(cpuPercent)}%`} note={`${size(memoryBytes)} of memory`} />
    </div>
  );
}

interface FigureProps {
  name: string;
  value: string;
  note: ComponentChildren;
  tone?: Health;
  children?: ComponentChildren;
}

function Figure({ name, value, note, tone, children }: FigureProps) {
  return (
    <div class={`card figure ${tone ?? ''}`}>
      <span class="caption">{name}</span>
      <strong>{value}</strong>
      <span class="faint">{note}</span>
      {children}
    </div>
  );
}

function Trend({ points }: { points: number[] }) {
  const most = Math.max(...points, 1);
  const line = points
    .map((rate, index) => `${(100 * index) / (points.length - 1 || 1)},${29 - (27 * rate) / most}`)
    .join(' ');
  return (
    <svg class="trend" viewBox="0 0 100 30" preserveAspectRatio="none" aria-hidden="true">
      {points.length > 1 && <polygon points={`0,30 ${line} 100,30`} />}
      <polyline points={line} />
    </svg>
  );
}

function Inspector({ node }: { node: PipelineNode }) {
  const { name, kind, detail, health, state, reason, step, tap, boxes } = node;
  const { counts, losses = [], backlog, oldestMs, queues } = node;
  const facts = {
    ...(counts && {
      Rate: `${whole(counts.rate)}/s`,
      [kind === 'output' ? 'Delivered' : 'Total']: whole(counts.total),
      Dropped: whole(counts.dropped),
      Failed: whole(counts.failed),
    }),
    ...Object.fromEntries(losses.map((loss) => [`Lost: ${loss.reason}`, whole(loss.count)])),
    Backlog: whole(backlog),
    Oldest: oldestMs === undefined ? '–' : duration(oldestMs),
  };
  return (
    <section class="card inspector" aria-label={`${kind} ${name}`}>
      <header>
        <h2>{name}</h2>
        <span class="faint">{detail}</span>
        <Badge tone={health}>{state}</Badge>
        <dl class="facts">
          {Object.entries(facts).map(([label, value]) => (
            <div>
              <dt class="caption">{label}</dt>
              <dd>{value}</dd>
            </div>
          ))}
        </dl>
        {tap && kind !== 'output' && (
          <Link class="button" to={`preview?${new URLSearchParams(step ? { file: `${step}.cfg` } : { after: tap })}`}>
            {step ? 'Preview a change' : 'Preview a step'}
          </Link>
        )}
        <Link class="button" to={addressWith({ node: undefined })}>
          Close
        </Link>
      </header>
      {reason && <Notice tone={health === 'ok' ? 'waiting' : health}>{sentence(reason)}</Notice>}
      {boxes && <p class="faint">This route is on {boxes} paths. The figures and the tap are of all of them.</p>}
      {queues && <Queues queues={queues} />}
      {tap && <Tap route={tap} />}
    </section>
  );
}

function Queues({ queues }: Required<Pick<PipelineNode, 'queues'>>) {
  return (
    <table>
      <Headings names={['Queue', 'Mode', 'Records', 'Size']} />
      <tbody>
        {queues.map(({ name, mode, records, bytes, maxBytes }) => (
          <tr>
            <td>{name}</td>
            <td>{mode}</td>
            <td>{whole(records)}</td>
            <td>
              <progress value={bytes} max={maxBytes} /> {size(bytes)} of {size(maxBytes)}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
