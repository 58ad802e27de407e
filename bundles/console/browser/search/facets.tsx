import { useEffect, useRef } from 'preact/hooks';
import type { KnownFields, TopValues } from '../../api.js';
import { Link, Pending } from '../parts.js';
import { addressWith } from '../place.js';
import { useApi } from '../server.js';
import { whole } from '../words.js';
import { allOf, equals, literal, narrowedTo } from './terms.js';

const FIRST = ['severity', 'category', 'logSource.host.name', 'logSource.app.name', 'agentId'];
/** Each event has its own value of these. */
const UNIQUE = /^(eventUUID|signedLogMessage|auditSequenceNo|(log|agent|server)Timestamp)$/;
const IS_WIDE = matchMedia('(width >= 1100px)').matches;

interface FacetsProps {
  fields: KnownFields;
  chosen: string | null;
  /** The search whose events are counted. Unset while it is not known to be sound. */
  filter: string | undefined;
}

/** The names of the fields. The chosen one shows its most frequent values. */
export function Facets({ fields, chosen, filter }: FacetsProps) {
  const others = fields.map(([name]) => name).filter((name) => !UNIQUE.test(name));
  const names = new Set([...FIRST, ...others.sort(), ...(chosen ? [chosen] : [])]);
  return (
    <details class="card facets" open={IS_WIDE || chosen !== null}>
      <summary class="caption">Top values by field</summary>
      <ul>
        {[...names].map((name) => (
          <li key={name}>
            <Link class={name === chosen ? 'chosen' : ''} to={addressWith({ top: name === chosen ? undefined : name })}>
              {name}
            </Link>
            {name === chosen && <Values name={name} filter={filter} />}
          </li>
        ))}
      </ul>
    </details>
  );
}

function Values({ name, filter }: { name: string; filter: string | undefined }) {
  const path = filter === undefined ? undefined : `top?${new URLSearchParams({ by: name })}&${filter}`;
  const { data, refusal, isLoading } = useApi<TopValues>(path);
  const list = useRef<HTMLOListElement>(null);
  useEffect(() => list.current?.scrollIntoView({ block: 'nearest' }), [data === undefined]);
  if (!data) return <Pending refusal={refusal}>Counting…</Pending>;
  return (
    <ol ref={list} aria-label={`Top values of ${name}`} aria-busy={isLoading}>
      {data.sampled && (
        <li class="faint">It has too many values, so only the newest {whole(data.sampled)} are counted.</li>
      )}
      {data.rows.map(({ items, count, isSearchable }) => {
        const text = items.length > 0 ? items.map((item) => item || '""').join(', ') : '(none)';
        const term = allOf(...items.map((item) => equals(name, item))) || `not ${literal(name)} = *`;
        return (
          <li>
            {isSearchable ? (
              <Link to={narrowedTo(term)} title={text}>
                {text}
              </Link>
            ) : (
              <span title={text}>{text}</span>
            )}
            <span>{whole(count)}</span>
            {isSearchable && (
              <Link to={narrowedTo(`not (${term})`)} title={`Leave out ${text}`}>
                not
              </Link>
            )}
            <i style={{ width: `${(100 * count) / data.rows[0].count}%` }} />
          </li>
        );
      })}
    </ol>
  );
}
