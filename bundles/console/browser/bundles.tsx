import type { ComponentChild } from 'preact';
import type { BundleList, Health } from '../api.js';
import { Badge, Headings, Link, Notice, Pending } from './parts.js';
import { addressWith } from './place.js';
import { useApi } from './server.js';

type Bundle = BundleList['bundles'][number];
type Config = BundleList['configs'][number];

const TONES: Record<string, Health | undefined> = {
  Active: 'ok',
  Starting: 'waiting',
  Waiting: 'waiting',
  Failure: 'failed',
};
/** No bundle can have a blank in its name. */
const UNREAD = 'unread files';

function State({ state, diagnostics = [] }: { state: string; diagnostics?: string[] }) {
  return <Badge tone={state === 'Active' && diagnostics.length > 0 ? 'waiting' : TONES[state]}>{state}</Badge>;
}

export function BundlesView({ query }: { query: URLSearchParams }) {
  const { data, refusal } = useApi<BundleList>('bundles', { everyMs: 2000 });
  if (!data) return <Pending refusal={refusal} />;
  const { bundles, configs } = data;
  const troubled = bundles.find(({ diagnostics }) => diagnostics.length > 0);
  const name = query.get('name') ?? troubled?.name ?? configs.find(({ bundle }) => bundle)?.bundle;
  const chosen = bundles.find((bundle) => bundle.name === name);
  const entry = (label: string, badge: ComponentChild) => (
    <Link to={addressWith({ name: label })} class={label === name ? 'chosen' : ''}>
      <span>{label}</span>
      {badge}
    </Link>
  );
  return (
    <div class="split">
      <nav class="card" aria-label="Bundles">
        {bundles.map((bundle) => entry(bundle.name, <State {...bundle} />))}
        {configs.some(({ bundle }) => !bundle) && entry(UNREAD, <Badge tone="waiting">Unused</Badge>)}
      </nav>
      <div>
        {chosen && <About bundle={chosen} />}
        {name === UNREAD && <Notice tone="waiting">No running bundle reads these files. Check their names.</Notice>}
        {configs
          .filter(({ bundle = UNREAD }) => bundle === name)
          .map((config) => (
            <Settings key={config.id} config={config} />
          ))}
      </div>
    </div>
  );
}

function About({ bundle }: { bundle: Bundle }) {
  const { id, name, version, location, description, diagnostics, components } = bundle;
  return (
    <section class="card">
      <header>
        <h2>{name}</h2>
        <State {...bundle} />
        <span class="faint">
          ID {id} · {version} · {location}
        </span>
      </header>
      {description && <p>{description}</p>}
      {diagnostics.map((line) => (
        <Notice tone={bundle.state === 'Failure' ? 'failed' : 'waiting'}>{line}</Notice>
      ))}
      {components
        .flatMap(({ warnings }) => warnings)
        .map((line) => (
          <Notice tone="waiting">{line}</Notice>
        ))}
      {components.length === 0 && diagnostics.length === 0 && (
        <p class="faint">Nothing of it runs, since it has no cfg file.</p>
      )}
      {components.length > 0 && (
        <table>
          <Headings names={['Component', 'State', 'Routes', 'Services']} />
          <tbody>
            {components.map(({ label, state, routes, provides }) => (
              <tr>
                <td>{label}</td>
                <td>
                  <State state={state} />
                </td>
                <td>{routes.filter((route) => !route.includes(':')).join(', ')}</td>
                <td>{provides.join(', ')}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </section>
  );
}

function Settings({ config: { id, startFailure, entries } }: { config: Config }) {
  return (
    <section class="card">
      <header>
        <h2 class="message">etc/{id}.cfg</h2>
        {startFailure && <Badge tone="failed">Not in effect</Badge>}
      </header>
      {entries.length === 0 && <p class="faint">{startFailure ?? 'It sets nothing, so the defaults apply.'}</p>}
      <dl class="fields settings">
        {entries.map(({ key, value }) => (
          <div>
            <dt>{key}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}
