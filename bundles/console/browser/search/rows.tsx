import type { RecordDetail, RecordSummary } from '../../api.js';
import { Badge, Drawer, Fields, Headings, Link, Message, Pending, Severity, followRow } from '../parts.js';
import { addressWith } from '../place.js';
import { useApi } from '../server.js';
import { moment } from '../words.js';
import { equals, narrowedTo } from './terms.js';

/** A longer value makes no useful filter, and the search box cannot hold a line break. */
const FILTERED = /^[^\r\n]{0,200}$/;

export function EventTable({ events, query }: { events: RecordSummary[]; query: URLSearchParams }) {
  const classOf = (id: string) =>
    `${id === query.get('event') ? 'chosen' : ''} ${id === query.get('around') ? 'anchor' : ''}`;
  return (
    <table class="lines events">
      <Headings names={['Time (UTC)', 'Severity', 'Category', 'Host', 'App', 'Message']} />
      <tbody>
        {events.map((event) => (
          <tr key={event.id} class={classOf(event.id)} onClick={followRow}>
            <td class="time">
              <Link to={addressWith({ event: event.id })}>{moment(event.time)}</Link>
            </td>
            <td>
              <Severity name={event.severity} />
            </td>
            <td>
              {event.category} {event.audit && <Badge tone="ok">audit</Badge>}
            </td>
            <td title={event.host}>{event.host}</td>
            <td title={event.app}>{event.app}</td>
            <td class="message">
              <Message {...event} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function OneEvent({ id }: { id: string }) {
  const { data, refusal } = useApi<RecordDetail>(`event?${new URLSearchParams({ id })}`);
  const linksFor = (name: string, value: string) =>
    FILTERED.test(value) && (
      <>
        <Link to={narrowedTo(equals(name, value))} title={`Only events with this ${name}`}>
          filter
        </Link>
        <Link to={addressWith({ top: name, event: undefined, around: undefined })} title={`Top values of ${name}`}>
          top
        </Link>
      </>
    );
  return (
    <Drawer title="Event" closeTo={addressWith({ event: undefined })}>
      <p>
        <Link to={`events?${new URLSearchParams({ around: id, order: 'oldest' })}`}>
          Show its neighbours from the same source
        </Link>
      </p>
      {data ? <Fields record={data} linksFor={linksFor} /> : <Pending refusal={refusal} />}
    </Drawer>
  );
}
