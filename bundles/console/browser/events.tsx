import { useState } from 'preact/hooks';
import type { Bars, EventList, RecordDetail, RecordSummary } from '../api.js';
import { Chart } from './chart.js';
import { Badge, Drawer, Empty, Fields, Headings, Link, Pager, Pending, Severity } from './parts.js';
import { addressWith, go } from './place.js';
import { SearchForm, filtersWith, searchWith } from './search-form.js';
import { useApi } from './server.js';
import { moment } from './words.js';

const SEARCH_PARAMETERS = ['text', 'where', 'field', 'audit', 'since', 'until'];

export function EventsView({ query }: { query: URLSearchParams }) {
  const [round, setRound] = useState(0);
  const search = new URLSearchParams([...query].filter(([name]) => SEARCH_PARAMETERS.includes(name))).toString();
  const pages = query.getAll('page');
  const list = useApi<EventList>(`events?${search}&${new URLSearchParams({ cursor: pages.at(-1) ?? '' })}`, { round });
  const { data: bars } = useApi<Bars>(`histogram?${search}`, { round });
  const opened = query.get('event');
  if (list.refusal?.status === 501) return <Pending refusal={list.refusal} />;

  const narrow = (since: number, until: number) =>
    go(searchWith({ since: new Date(since).toISOString(), until: new Date(until).toISOString() }));
  return (
    <>
      <SearchForm key={search} query={query} onRepeat={() => setRound(round + 1)} />
      {bars?.counts.some(Boolean) && <Chart bars={bars} onChoose={narrow} />}
      {list.data ? (
        <section class="card" aria-busy={list.isLoading}>
          {list.data.events.length > 0 ? (
            <Table events={list.data.events} opened={opened} />
          ) : (
            <NoEvents isAll={!search} />
          )}
          <Pager pages={pages} next={list.isLoading ? undefined : list.data.next} back="Newer" onward="Older" />
        </section>
      ) : (
        <Pending refusal={list.refusal}>Searching…</Pending>
      )}
      {opened && <OneEvent key={opened} id={opened} query={query} />}
    </>
  );
}

function NoEvents({ isAll }: { isAll: boolean }) {
  return isAll ? (
    <Empty title="No events are stored yet">
      Send one from the shell with <code>route:send eventloggingagent hello</code>, and search again.
    </Empty>
  ) : (
    <Empty title="No event matches">
      Widen the time, remove a filter, or <Link to="events">start again</Link>.
    </Empty>
  );
}

function Table({ events, opened }: { events: RecordSummary[]; opened: string | null }) {
  return (
    <table class="lines events">
      <Headings names={['Time (UTC)', 'Severity', 'Category', 'Host', 'App', 'Message']} />
      <tbody>
        {events.map(({ id, time, severity, category, audit, host, app, message }) => (
          <tr key={id} class={id === opened ? 'chosen' : ''} onClick={() => go(addressWith({ event: id }))}>
            <td class="time">
              <Link to={addressWith({ event: id })}>{moment(time)}</Link>
            </td>
            <td>
              <Severity name={severity} />
            </td>
            <td>
              {category} {audit && <Badge tone="ok">audit</Badge>}
            </td>
            <td>{host}</td>
            <td>{app}</td>
            <td class="message">{message}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function OneEvent({ id, query }: { id: string; query: URLSearchParams }) {
  const { data, refusal } = useApi<RecordDetail>(`event?${new URLSearchParams({ id })}`);
  const filterFor = (pair: string) => searchWith({ field: filtersWith(query, pair) });
  return (
    <Drawer title="Event" closeTo={addressWith({ event: undefined })}>
      {data ? <Fields record={data} filterFor={filterFor} /> : <Pending refusal={refusal} />}
    </Drawer>
  );
}
