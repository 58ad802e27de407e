// Pieces that several views use. Text from outside is only ever a child node, never markup or an address.
import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Health, RecordDetail } from '../api.js';
import { addressWith, go } from './place.js';
import type { Refusal } from './server.js';
import { sentence } from './words.js';

interface Parent {
  children?: ComponentChildren;
}

const SEVERITY_TONES: Record<string, Health | undefined> = { FATAL: 'failed', ERROR: 'failed', WARN: 'waiting' };

export function Link({ to, children, ...rest }: Parent & { to: string; class?: string; title?: string }) {
  const follow = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    go(to);
  };
  return (
    <a href={to} onClick={follow} {...rest}>
      {children}
    </a>
  );
}

export function Badge({ tone, children }: Parent & { tone?: Health }) {
  return <span class={`badge ${tone ?? ''}`}>{children}</span>;
}

export function Severity({ name }: { name: string }) {
  return name ? (
    <Badge tone={Object.hasOwn(SEVERITY_TONES, name) ? SEVERITY_TONES[name] : undefined}>{name}</Badge>
  ) : null;
}

export function Empty({ title, children }: Parent & { title: string }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Notice({ tone, children }: Parent & { tone: Health }) {
  return (
    <p class={`notice ${tone}`} role={tone === 'ok' ? 'status' : 'alert'}>
      {children}
    </p>
  );
}

/** In place of what has not arrived. */
export function Pending({ refusal, children = 'Loading…' }: Parent & { refusal?: Refusal }) {
  if (!refusal) return <p class="loading">{children}</p>;
  if (refusal.status !== 501) return <Notice tone="failed">{sentence(refusal.message)}</Notice>;
  return (
    <section class="card">
      <Empty title="No event store runs here">
        Events are searched and verified where they are stored. Open the console of your server, or create{' '}
        <code>etc/org.talend.eventlogging.server.cfg</code> to store them here. If that file exists,{' '}
        <Link to="bundles?name=server">see why the server does not run</Link>.
      </Empty>
    </section>
  );
}

export function Headings({ names }: { names: string[] }) {
  return (
    <thead>
      <tr>
        {names.map((name) => (
          <th>{name}</th>
        ))}
      </tr>
    </thead>
  );
}

interface PagerProps {
  /** Where each page after the first began, which is the way back. */
  pages: string[];
  next: string | number | undefined;
  back: string;
  onward: string;
}

export function Pager({ pages, next, back, onward }: PagerProps) {
  if (pages.length === 0 && next === undefined) return null;
  return (
    <footer class="bar">
      <span class="faint">Page {pages.length + 1}</span>
      {pages.length > 0 && (
        <Link class="button" to={addressWith({ page: pages.slice(0, -1) })}>
          {back}
        </Link>
      )}
      {next !== undefined && (
        <Link class="button" to={addressWith({ page: [...pages, String(next)] })}>
          {onward}
        </Link>
      )}
    </footer>
  );
}

export function Drawer({ title, closeTo, children }: Parent & { title: string; closeTo: string }) {
  useEffect(() => {
    const close = ({ key }: KeyboardEvent) => key === 'Escape' && go(closeTo);
    addEventListener('keydown', close);
    return () => removeEventListener('keydown', close);
  }, [closeTo]);
  return (
    <aside class="drawer" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <Link class="button" to={closeTo}>
          Close
        </Link>
      </header>
      {children}
    </aside>
  );
}

/** Every field of a record. `filterFor` gives the address of a search for one of its values. */
export function Fields({ record, filterFor }: { record: RecordDetail; filterFor?: (pair: string) => string }) {
  const [isJson, setJson] = useState(false);
  return (
    <div class="record">
      {isJson ? (
        <pre>{record.json}</pre>
      ) : (
        <dl class="fields">
          {record.fields.map(([name, value]) => (
            <div>
              <dt>{name}</dt>
              <dd>{value}</dd>
              {filterFor && value.length <= 200 && !name.includes('=') && (
                <Link to={filterFor(`${name}=${value}`)} title={`Only events with this ${name}`}>
                  filter
                </Link>
              )}
            </div>
          ))}
        </dl>
      )}
      {record.json === undefined ? (
        <p class="faint">This record is large, and is cut here. The shell shows it whole.</p>
      ) : (
        <button onClick={() => setJson(!isJson)}>{isJson ? 'Show fields' : 'Show JSON'}</button>
      )}
    </div>
  );
}
