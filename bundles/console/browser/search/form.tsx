import { useLayoutEffect, useState } from 'preact/hooks';
import type { KnownFields } from '../../api.js';
import { go } from '../place.js';
import { ConditionBox } from './completion.js';
import { conditionIn, searchWith } from './terms.js';

const LEVELS = ['fatal', 'error', 'warn', 'info'];
const TIMES = ['15m', '1h', '24h', '7d', '30d'];

function draftOf(query: URLSearchParams) {
  const [since, until, level, audit] = ['since', 'until', 'level', 'audit'].map((name) => query.get(name) ?? '');
  return { where: conditionIn(query), since, until, level, audit };
}

interface SearchFormProps {
  query: URLSearchParams;
  fields: KnownFields;
  onRepeat: () => void;
}

export function SearchForm({ query, fields, onRepeat }: SearchFormProps) {
  const asked = draftOf(query);
  const [draft, setDraft] = useState(asked);
  // The form follows the address without being made anew, which would lose the focus.
  useLayoutEffect(() => setDraft(asked), [JSON.stringify(asked)]);
  const search = (changes: Partial<typeof draft> = {}) => {
    const { where, since, until, ...rest } = { ...draft, ...changes };
    const address = searchWith({ where: where.trim(), since: since.trim(), until: until.trim(), ...rest });
    if (address === location.pathname + location.search) onRepeat();
    else go(address);
  };
  const time = (name: 'since' | 'until', label: string, hint: string) => (
    <input
      aria-label={label}
      placeholder={`${label}: ${hint}`}
      list="times"
      value={draft[name]}
      onInput={({ currentTarget }) => setDraft({ ...draft, [name]: currentTarget.value })}
    />
  );
  const submit = (event: Event) => {
    event.preventDefault();
    search();
  };
  return (
    <form class="search" role="search" onSubmit={submit}>
      <ConditionBox value={draft.where} fields={fields} onChange={(where) => setDraft({ ...draft, where })} />
      {time('since', 'Since', '1h or a date')}
      {time('until', 'Until', 'now')}
      <select
        aria-label="Severity"
        value={draft.level}
        onChange={({ currentTarget }) => search({ level: currentTarget.value })}
      >
        <option value="">Any severity</option>
        {[...new Set([...LEVELS, draft.level])].filter(Boolean).map((level) => (
          <option value={level}>{level.toUpperCase()} and up</option>
        ))}
      </select>
      <label>
        <input
          type="checkbox"
          checked={draft.audit !== ''}
          onChange={() => search({ audit: draft.audit ? '' : '1' })}
        />
        Audit only
      </label>
      <button class="primary">Search</button>
      <datalist id="times">
        {TIMES.map((value) => (
          <option value={value} />
        ))}
      </datalist>
    </form>
  );
}
