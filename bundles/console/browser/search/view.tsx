import { useState } from 'preact/hooks';
import type { Bars, EventList, KnownFields } from '../../api.js';
import { Empty, Link, Pager, Pending } from '../parts.js';
import { addressWith, go } from '../place.js';
import { useApi, type Loaded } from '../server.js';
import { sum } from '../words.js';
import { Chart } from './chart.js';
import { Count } from './count.js';
import { Export } from './export.js';
import { Facets } from './facets.js';
import { SearchForm } from './form.js';
import { Replay } from './replay.js';
import { EventTable, OneEvent } from './rows.js';
import { Tail } from './tail.js';
import { filterIn, searchWith } from './terms.js';

const picked = (query: URLSearchParams, ...names: string[]) => [...query].filter(([name]) => names.includes(name));

export function EventsView({ query }: { query: URLSearchParams }) {
  const [round, setRound] = useState(0);
  const [isLive, isAround, opened] = [query.has('live'), query.has('around'), query.get('event')];
  const filter = filterIn(query);
  const page = [...picked(query, 'order', 'around', 'at', 'last'), ['cursor', query.getAll('page').at(-1) ?? '']];
  const list = useApi<EventList>(isLive ? undefined : `events?${new URLSearchParams([...filter, ...page])}`, { round });
  const fields = useApi<KnownFields>('fields', { round });
  // Every page, count, export and replay of a search is about the events that its first page was chosen from.
  const firstPin = Object.entries((!list.isLoading && list.data?.pin) || {});
  const pin = query.has('at') ? picked(query, 'at', 'last') : firstPin;
  const pinned = pin.length === 0 ? undefined : String(new URLSearchParams([...filter, ...pin]));
  const histogram = useApi<Bars>(pinned && !isAround ? `histogram?${pinned}` : undefined);
  if (fields.refusal?.status === 501) return <Pending refusal={fields.refusal} />;

  const bars = isLive || isAround || list.refusal ? undefined : histogram.data;
  const total = bars && sum(bars.counts, (count) => count);
  const narrow = (since: number, until: number) =>
    go(searchWith({ since: new Date(since).toISOString(), until: new Date(until).toISOString() }));
  return (
    <>
      <SearchForm query={query} fields={fields.data ?? []} onRepeat={() => setRound(round + 1)} />
      {!isLive && !isAround && !list.refusal && (
        <div class="histogram" aria-busy={histogram.isLoading}>
          {bars ? (
            <Chart bars={bars} total={total!} onChoose={narrow} />
          ) : (
            <Pending refusal={histogram.refusal}>Counting…</Pending>
          )}
        </div>
      )}
      <div class="results">
        <Facets fields={fields.data ?? []} chosen={query.get('top')} filter={isLive ? String(filter) : pinned} />
        {isLive ? <Tail query={query} /> : <Matches list={list} query={query} pinned={pinned} total={total} />}
      </div>
      {opened && <OneEvent key={opened} id={opened} />}
    </>
  );
}

interface MatchesProps {
  list: Loaded<EventList>;
  query: URLSearchParams;
  pinned: string | undefined;
  total: number | undefined;
}

function Matches({ list: { data, refusal, isLoading }, query, pinned, total }: MatchesProps) {
  const [action, setAction] = useState<'Count' | 'Export' | 'Replay'>();
  if (!data) return <Pending refusal={refusal}>Searching…</Pending>;
  const [isOldestFirst, isAround] = [query.get('order') === 'oldest', query.has('around')];
  const [back, onward] = isOldestFirst ? ['Older', 'Newer'] : ['Newer', 'Older'];
  const actionButton = (name: NonNullable<typeof action>) => (
    <button aria-expanded={action === name} onClick={() => setAction(action === name ? undefined : name)}>
      {name}
    </button>
  );
  return (
    <section class="card" aria-busy={isLoading}>
      <div class="bar">
        <Link
          to={addressWith({ order: isOldestFirst ? undefined : 'oldest', page: undefined })}
          title="Reverse the order"
        >
          {isOldestFirst ? 'Oldest first' : 'Newest first'} ⇅
        </Link>
        {isAround && <span class="faint">The marked event, and its neighbours from the same source</span>}
        <Link class="button" to={searchWith({ live: '1', until: undefined })}>
          Live tail
        </Link>
        {!isAround && actionButton('Count')}
        {actionButton('Export')}
        {!isAround && actionButton('Replay')}
      </div>
      {action === 'Export' && pinned && (
        <Export search={`${pinned}&${new URLSearchParams(picked(query, 'order', 'around'))}`} total={total} />
      )}
      {action === 'Count' && !isAround && <Count search={pinned} />}
      {action === 'Replay' && !isAround && <Replay search={pinned} />}
      {refusal && <Pending refusal={refusal} />}
      {data.events.length > 0 ? <EventTable events={data.events} query={query} /> : <NoEvents query={query} />}
      <Pager pages={query.getAll('page')} next={data.next} keeping={data.pin} back={back} onward={onward} />
    </section>
  );
}

function NoEvents({ query }: { query: URLSearchParams }) {
  if (filterIn(query).size === 0) {
    return (
      <Empty title="No events are stored yet">
        Send one from the shell with <code>route:send eventloggingagent hello</code>, and search again.
      </Empty>
    );
  }
  return (
    <Empty title="No event matches">
      Widen the time, change the condition, or <Link to="events">start again</Link>.
    </Empty>
  );
}
