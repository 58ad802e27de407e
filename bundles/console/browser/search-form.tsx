import { useState } from 'preact/hooks';
import { Link } from './parts.js';
import { addressWith, go } from './place.js';

const SEVERITIES = ['FATAL', 'ERROR', 'WARN', 'INFO', 'DEBUG'];
const SUGGESTIONS = {
  times: ['15m', '1h', '24h', '7d', '30d'],
  fields: ['category=', 'agentId=', 'logSource.host.name=', 'logSource.app.name=', 'correlationId=', 'customInfo.'],
};

/** The address of a changed search, from its first page. */
export function searchWith(changes: Parameters<typeof addressWith>[0]): string {
  return addressWith({ ...changes, page: undefined, event: undefined });
}

const nameOf = (pair: string) => pair.split('=')[0];

/** Each of these takes the place of an earlier filter on its field. */
export function filtersWith(query: URLSearchParams, ...pairs: string[]): string[] {
  return [...new Map([...query.getAll('field'), ...pairs].map((pair) => [nameOf(pair), pair])).values()];
}

/** A link may also give one phrase as `text`, as the REST search takes it. */
function conditionIn(query: URLSearchParams): string {
  const [text, where] = [query.get('text'), query.get('where')];
  return text ? `"${text.replace(/["\\]/g, '\\$&')}"${where ? ` (${where})` : ''}` : (where ?? '');
}

export function SearchForm({ query, onRepeat }: { query: URLSearchParams; onRepeat: () => void }) {
  const filters = query.getAll('field');
  const severity = filters.find((pair) => nameOf(pair) === 'severity')?.slice('severity='.length) ?? '';
  const [draft, setDraft] = useState({
    where: conditionIn(query),
    since: query.get('since') ?? '',
    until: query.get('until') ?? '',
    filter: '',
    severity,
    audit: query.has('audit') ? '1' : '',
  });
  const search = ({ filter, severity: chosen, ...rest } = draft) => {
    const added = [`severity=${chosen}`, filter.trim()].filter(Boolean);
    const field = filtersWith(query, ...added).filter((pair) => pair !== 'severity=');
    const address = searchWith({ ...rest, text: undefined, field });
    if (address === location.pathname + location.search) onRepeat();
    else go(address);
  };
  const bound = (name: keyof typeof draft, label: string) => ({
    'aria-label': label,
    value: draft[name],
    onInput: ({ currentTarget }: { currentTarget: HTMLInputElement }) =>
      setDraft({ ...draft, [name]: currentTarget.value }),
  });
  const submit = (event: Event) => {
    event.preventDefault();
    search();
  };
  return (
    <form class="search" role="search" onSubmit={submit}>
      <input class="text" placeholder='Words, "a phrase" or status >= 500' {...bound('where', 'Text')} />
      <input placeholder="field=value" list="fields" {...bound('filter', 'Filter')} />
      <select
        aria-label="Severity"
        value={draft.severity}
        onChange={({ currentTarget }) => search({ ...draft, severity: currentTarget.value })}
      >
        <option value="">Any severity</option>
        {[...new Set([...SEVERITIES, severity])].filter(Boolean).map((name) => (
          <option>{name}</option>
        ))}
      </select>
      <input placeholder="Since: 1h or a date" list="times" {...bound('since', 'Since')} />
      <input placeholder="Until: now" list="times" {...bound('until', 'Until')} />
      <label>
        <input
          type="checkbox"
          checked={draft.audit !== ''}
          onChange={() => search({ ...draft, audit: draft.audit ? '' : '1' })}
        />
        Audit only
      </label>
      <button class="primary">Search</button>
      {Object.entries(SUGGESTIONS).map(([id, values]) => (
        <datalist id={id}>
          {values.map((value) => (
            <option value={value} />
          ))}
        </datalist>
      ))}
      {filters.length > 0 && (
        <div class="chips">
          {filters.map((pair) => (
            <Link
              class="badge ok"
              title="Remove this filter"
              to={searchWith({ field: filters.filter((other) => other !== pair) })}
            >
              {pair} ×
            </Link>
          ))}
        </div>
      )}
    </form>
  );
}
