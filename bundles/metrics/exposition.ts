// Prometheus' text format. A client library would bring a second set of counters, to be copied into at each scrape.
import { messageOf } from 'keelson';
import { Counter, Gauge, Histogram, type Labels, type Meter } from 'keelson/admin';

export const EXPOSITION_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

/** These name parts of the container. Any other label may hold a setting, such as an address that came from a file. */
const OWN_LABELS = new Set(['bundle', 'component', 'route', 'queue', 'le', 'version', 'node']);

type Kind = 'counter' | 'gauge' | 'histogram';
type Series = Pick<Meter, 'name' | 'help' | 'labels'>;

interface Family {
  kind: Kind;
  help: string;
  /** By name and labels, as they are written. */
  values: Map<string, number>;
}

/** One scrape. A fault in one metric, which may be a user's, costs only that metric. */
export class Exposition {
  private readonly families = new Map<string, Family>();

  constructor(
    private readonly onFault: (name: string, fault: string) => void,
    private readonly mask: (text: string) => string,
  ) {}

  addMeter(meter: Meter): void {
    try {
      if (meter instanceof Counter) this.add(meter, 'counter', meter.value);
      else if (meter instanceof Gauge) this.add(meter, 'gauge', meter.read());
      else if (meter instanceof Histogram) this.addHistogram(meter);
    } catch (error) {
      this.onFault(meter.name, messageOf(error));
    }
  }

  add({ name, help, labels }: Series, kind: Kind, value: number, suffix = ''): void {
    const family = this.families.get(name) ?? { kind, help, values: new Map<string, number>() };
    if (family.kind !== kind) throw new Error(`it is a ${kind} here, and a ${family.kind} elsewhere`);
    const series = name + suffix + labelText(labels, this.mask);
    // Prometheus refuses a series that comes twice.
    family.values.set(series, (family.values.get(series) ?? 0) + Number(value));
    this.families.set(name, family);
  }

  text(): string {
    const lines: string[] = [];
    for (const [name, { kind, help, values }] of [...this.families].sort(([a], [b]) => (a < b ? -1 : 1))) {
      lines.push(`# HELP ${name} ${escaped(help || name, /[\\\n]/g)}`, `# TYPE ${name} ${kind}`);
      for (const [series, value] of values) lines.push(`${series} ${numberText(value)}`);
    }
    return `${lines.join('\n')}\n`;
  }

  private addHistogram(histogram: Histogram): void {
    const { name, help, labels, counts, sum } = histogram;
    let count = 0;
    Histogram.BOUNDS.forEach((bound, index) => {
      count += counts[index];
      this.add({ name, help, labels: { ...labels, le: numberText(bound) } }, 'histogram', count, '_bucket');
    });
    this.add(histogram, 'histogram', sum, '_sum');
    this.add(histogram, 'histogram', count, '_count');
  }
}

function labelText(labels: Labels, mask: (text: string) => string): string {
  // Bundles are not type-checked, so a label may well be a number.
  const shown = (name: string, value: unknown) => (OWN_LABELS.has(name) ? String(value) : mask(String(value)));
  const pairs = Object.keys(labels)
    .sort()
    .map((name) => `${name}="${escaped(shown(name, labels[name]), /[\\\n"]/g)}"`);
  return pairs.length > 0 ? `{${pairs.join(',')}}` : '';
}

function escaped(text: unknown, special: RegExp): string {
  return String(text).replace(special, (character) => (character === '\n' ? '\\n' : `\\${character}`));
}

function numberText(value: number): string {
  return value === Infinity ? '+Inf' : value === -Infinity ? '-Inf' : String(value);
}
