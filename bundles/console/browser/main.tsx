import { render } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Overview } from '../api.js';
import { AuditView } from './audit.js';
import { BundlesView } from './bundles.js';
import { DeadLettersView } from './dead-letters.js';
import { EventsView } from './search/view.js';
import { Badge, Link, Notice, Pending } from './parts.js';
import { PipelineView } from './pipeline.js';
import { usePlace } from './place.js';
import { PreviewView } from './preview.js';
import { Contact, refusalOf, signIn, signOut, useApi } from './server.js';
import { compact, counted, duration, sentence } from './words.js';

const VIEWS = {
  '': 'Pipeline',
  events: 'Events',
  preview: 'Preview',
  audit: 'Audit',
  'dead-letters': 'Dead letters',
  bundles: 'Bundles',
};

/** The overview is the heartbeat of every view: a container that takes longer than this for it counts as away. */
const HEARTBEAT = { everyMs: 1000, timeoutMs: 4000 };

/** Counts the times that the container was seen anew: after an absence, or with another time of its start. */
function useContact(startedAt: number | undefined): number {
  const { current: seen } = useRef({ startedAt, times: 0 });
  if (startedAt !== undefined && startedAt !== seen.startedAt) seen.times++;
  seen.startedAt = startedAt;
  return seen.times;
}

function Console({ linkFault }: { linkFault?: string }) {
  const { view, query } = usePlace();
  const { data: overview, refusal } = useApi<Overview>('overview', HEARTBEAT);
  const contact = useContact(refusal ? undefined : overview?.startedAt);
  const title = VIEWS[view as keyof typeof VIEWS];
  useEffect(() => void (document.title = `${title} · Keelson`), [title]);
  if (refusal?.status === 401) return <SignIn linkFault={linkFault} />;
  if (!overview) return <Pending refusal={refusal} />;

  return (
    <Contact value={contact}>
      <header class="top">
        <Brand />
        <nav>
          {Object.entries(VIEWS).map(([path, name]) => (
            <Link to={`./${path}`} class={path === view ? 'current' : ''}>
              {name}
              {path === 'dead-letters' && overview.deadLetters > 0 && (
                <Badge tone="failed">{compact(overview.deadLetters)}</Badge>
              )}
            </Link>
          ))}
        </nav>
        <span class="faint about">
          {overview.host} · {overview.version} · up {duration(overview.uptimeMs)}
        </span>
        <Link to="./">{refusal ? <Badge tone="failed">Offline</Badge> : <Standing {...overview} />}</Link>
        <button class="quiet" onClick={signOut}>
          Sign out
        </button>
      </header>
      <main class={refusal ? 'stale' : ''}>
        {refusal && <Notice tone="failed">{sentence(refusal.message)}. This is what it showed last.</Notice>}
        {view === '' && <PipelineView overview={overview} query={query} />}
        {view === 'events' && <EventsView query={query} />}
        {view === 'preview' && <PreviewView overview={overview} query={query} />}
        {view === 'audit' && <AuditView />}
        {view === 'dead-letters' && <DeadLettersView query={query} />}
        {view === 'bundles' && <BundlesView query={query} />}
      </main>
    </Contact>
  );
}

function Brand() {
  return (
    <span class="brand">
      <img src="icon.svg" alt="" width="24" height="24" /> Keelson
    </span>
  );
}

function Standing({ troubles, deadLetters }: Overview) {
  if (troubles.length === 0 && deadLetters > 0) return <Badge tone="waiting">Has dead letters</Badge>;
  if (troubles.length === 0) return <Badge tone="ok">Healthy</Badge>;
  return <Badge tone={troubles[0].blocking ? 'failed' : 'waiting'}>{counted(troubles.length, 'problem')}</Badge>;
}

function SignIn({ linkFault }: { linkFault?: string }) {
  const [fault, setFault] = useState(linkFault);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    signIn(new FormData(event.currentTarget as HTMLFormElement).get('token') as string).then(
      () => location.reload(),
      (error: unknown) => setFault(refusalOf(error).message),
    );
  };
  return (
    <form class="card sign-in" onSubmit={submit}>
      <Brand />
      <p>The console needs its token. In the container's home, this prints an address that has it:</p>
      <pre>keelson client console:url</pre>
      {fault && <Notice tone="failed">{sentence(fault)}</Notice>}
      <input
        name="token"
        type="password"
        autocomplete="current-password"
        placeholder="That address, or the token"
        aria-label="Token"
        required
      />
      <button class="primary">Open the console</button>
    </form>
  );
}

/** The secret leaves the address bar before anything else happens. */
async function followLink(): Promise<string | undefined> {
  const { hash, pathname, search } = location;
  if (!/^#(token|ticket)=/.test(hash)) return undefined;
  history.replaceState(null, '', pathname + search);
  return signIn(hash).then(
    () => undefined,
    (error: unknown) => refusalOf(error).message,
  );
}

// Pasting a link into a tab that is at the same address loads nothing.
addEventListener('hashchange', () => location.reload());
render(<Console linkFault={await followLink()} />, document.body);
