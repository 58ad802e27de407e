import { useEffect, useState } from 'preact/hooks';
import uPlot from 'uplot';
import type { Bars } from '../../api.js';
import { useWidth } from '../width.js';
import { compact, counted, duration, moment } from '../words.js';

const HEIGHT = 150;
const DARK = matchMedia('(prefers-color-scheme: dark)');
const [MINUTE, DAY] = [60_000, 86_400_000];

/** The part of a time that changes from one tick to the next. */
function tickText(time: number, gap: number): string {
  const text = moment(new Date(time).toISOString());
  if (gap >= DAY || time % DAY === 0) return text.slice(0, 10);
  return text.slice(11, gap >= MINUTE ? 16 : gap >= 1000 ? 19 : 23);
}

interface ChartProps {
  bars: Bars;
  total: number;
  onChoose: (since: number, until: number) => void;
}

/** Events over time. Dragging across bars, or a click on one, chooses their time. */
export function Chart({ bars, total, onChoose }: ChartProps) {
  const { start, step, counts } = bars;
  const [frame, width] = useWidth();
  const [pointed, setPointed] = useState<number>();
  useEffect(() => {
    if (width === 0) return undefined;
    const colour = (name: string) => () => getComputedStyle(frame.current!).getPropertyValue(name);
    const axis = {
      stroke: colour('--faint'),
      font: `11px ${getComputedStyle(frame.current!).fontFamily}`,
      ticks: { show: false },
    };
    const barAt = (plot: uPlot, pixel: number) =>
      Math.min(Math.max(Math.floor((plot.posToVal(pixel, 'x') - start) / step), 0), counts.length - 1);
    const choose = (first: number, last: number) => onChoose(start + first * step, start + (last + 1) * step);
    const options: uPlot.Options = {
      width,
      height: HEIGHT,
      ms: 1,
      padding: [8, 28, 0, 0],
      tzDate: (time) => uPlot.tzDate(new Date(time), 'Etc/UTC'),
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 4 } },
      scales: { x: { range: [start, start + counts.length * step] }, y: { range: [0, Math.max(...counts, 1) * 1.05] } },
      axes: [
        {
          ...axis,
          size: 26,
          space: 90,
          grid: { show: false },
          values: (_, times, _axis, _space, gap) => times.map((time) => tickText(time, gap)),
        },
        {
          ...axis,
          size: 48,
          grid: { stroke: colour('--line'), width: 1 },
          values: (_, ticks) => ticks.map((tick) => (tick % 1 ? null : compact(tick))),
        },
      ],
      series: [
        {},
        {
          fill: colour('--accent'),
          stroke: colour('--accent'),
          width: 1,
          points: { show: false },
          paths: uPlot.paths.bars!({ size: [0.84, 80] }),
        },
      ],
      hooks: {
        setCursor: [({ cursor }) => setPointed(cursor.idx ?? undefined)],
        setSelect: [(plot) => choose(barAt(plot, plot.select.left), barAt(plot, plot.select.left + plot.select.width))],
      },
    };
    // The outline keeps a single event visible beside thousands, so an empty bar is left out.
    const [times, heights] = [counts.map((_, bar) => start + (bar + 0.5) * step), counts.map((count) => count || null)];
    const plot = new uPlot(options, [times, heights], frame.current!);
    plot.over.addEventListener('click', ({ offsetX }) => choose(barAt(plot, offsetX), barAt(plot, offsetX)));
    const repaint = () => plot.redraw();
    DARK.addEventListener('change', repaint);
    return () => {
      DARK.removeEventListener('change', repaint);
      plot.destroy();
    };
  }, [bars, width]);

  return (
    <section class="card chart">
      <div class="bar">
        <strong>{counted(total, 'event')}</strong>
        <span class="faint">
          {pointed === undefined || pointed >= counts.length
            ? `${duration(step)} a bar, in UTC. Drag to narrow the time.`
            : `${counted(counts[pointed], 'event')} from ${moment(new Date(start + pointed * step).toISOString())}`}
        </span>
      </div>
      <div ref={frame} style={{ height: `${HEIGHT}px` }} />
    </section>
  );
}
