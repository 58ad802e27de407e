// Pieces that several views use. Text from outside is only ever a child node, never markup or an address.
import type { ComponentChildren } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Health, RecordDetail, RecordSummary } from '../api.js';
import { addressWith, go } from './place.js';
import type { Refusal } from './server.js';
import { sentence } from './words.js';

interface Parent {
  children?: ComponentChildren;
}

const SEVERITY_TONES: Record<string, Health | undefined> = { FATAL: 'failed', ERROR: 'failed', WARN: 'waiting' };

export function Link({ to, children, ...rest }: Parent & { to: string; class?: string; title?: string }) {
  const follow = (event: MouseEvent) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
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

/** The first line of a record's message. */
export function Message({ message, lines }: RecordSummary) {
  return (
    <>
      {lines > 1 && <Badge>{lines} lines</Badge>} {message}
    </>
  );
}

/** Opens a row as its link would, wherever in it the click was, unless that was to select text. */
export function followRow({ currentTarget }: { currentTarget: HTMLElement }): void {
  if (getSelection()?.type === 'Range') return;
  const link = currentTarget.querySelector('a')!;
  link.focus({ preventScroll: true });
  link.click();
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
  /** What else the addresses of the pages hold. */
  keeping?: Record<string, string>;
  back: string;
  onward: string;
}

export function Pager({ pages, next, keeping, back, onward }: PagerProps) {
  if (pages.length === 0 && next === undefined) return null;
  return (
    <footer class="bar">
      <span class="faint">Page {pages.length + 1}</span>
      {pages.length > 0 && (
        <Link class="button" to={addressWith({ ...keeping, page: pages.slice(0, -1) })}>
          {back}
        </Link>
      )}
      {next !== undefined && (
        <Link class="button" to={addressWith({ ...keeping, page: [...pages, String(next)] })}>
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
  // It takes the focus, and gives it back to what opened it.
  const drawer = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    drawer.current!.focus({ preventScroll: true });
    return () => opener?.focus({ preventScroll: true });
  }, []);
  return (
    <aside class="drawer" aria-label={title} tabIndex={-1} ref={drawer}>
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

interface FieldsProps {
  record: RecordDetail;
  /** The links beside a field that a search can find. */
  linksFor?: (name: string, value: string) => ComponentChildren;
}

/** Every field of a record. A text of several lines, such as a stack trace, gets the whole width and keeps its lines. */
export function Fields({ record, linksFor }: FieldsProps) {
  const [isJson, setJson] = useState(false);
  return (
    <div class="record">
      {isJson ? (
        <pre>{record.json}</pre>
      ) : (
        <dl class="fields">
          {record.fields.map(([name, value, isWhole]) => (
            <div class={value.includes('\n') ? 'block' : ''}>
              <dt>{name}</dt>
              <dd>{value.includes('\n') ? <pre tabIndex={0}>{value}</pre> : value}</dd>
              {linksFor && !isWhole && <span class="links">{linksFor(name, value)}</span>}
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
