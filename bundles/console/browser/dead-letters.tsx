import type { DeadLetter, DeadLetterList } from '../api.js';
import { Drawer, Empty, Fields, Headings, Link, Notice, Pager, Pending, followRow } from './parts.js';
import { addressWith } from './place.js';
import { useApi } from './server.js';
import { counted, moment } from './words.js';

export function DeadLettersView({ query }: { query: URLSearchParams }) {
  const pages = query.getAll('page');
  const path = `dead-letters?${new URLSearchParams({ from: pages.at(-1) ?? '1' })}`;
  const { data, refusal } = useApi<DeadLetterList>(path, { everyMs: 2000 });
  if (!data) return <Pending refusal={refusal} />;
  if (data.total === 0) {
    return (
      <section class="card">
        <Empty title="No dead letters">
          A record that a route throws on, or that a destination refuses, is kept here with the reason.
        </Empty>
      </section>
    );
  }
  const opened = data.letters.find(({ id }) => String(id) === query.get('letter'));
  return (
    <>
      <div class="bar">
        <h1>{counted(data.total, 'dead letter')}</h1>
        <span class="faint">
          Oldest first. Once the cause is mended, <code>dlq:replay --all</code> in the shell sends them on.
        </span>
      </div>
      {refusal && <Pending refusal={refusal} />}
      <section class="card">
        <table class="lines letters">
          <Headings names={['ID', 'Time (UTC)', 'Route', 'Reason', 'Record']} />
          <tbody>
            {data.letters.map(({ id, time, route, reason, record }) => (
              <tr key={id} class={id === opened?.id ? 'chosen' : ''} onClick={followRow}>
                <td class="time">
                  <Link to={addressWith({ letter: String(id) })}>{id}</Link>
                </td>
                <td class="time">{moment(time)}</td>
                <td>{route}</td>
                <td class="losses">{reason}</td>
                <td class="message">{record.message}</td>
              </tr>
            ))}
          </tbody>
        </table>
        <Pager pages={pages} next={data.next} back="Older" onward="Newer" />
      </section>
      {opened && <Letter letter={opened} />}
    </>
  );
}

function Letter({ letter: { id, route, reason, frames, ahead, record } }: { letter: DeadLetter }) {
  return (
    <Drawer title={`Dead letter ${id}`} closeTo={addressWith({ letter: undefined })}>
      <Notice tone="failed">{reason}</Notice>
      {frames.length > 0 && <pre class="unwrapped">{frames.join('\n')}</pre>}
      <p>
        It failed at <strong>{route}</strong>
        {ahead.length > 0 && `, on its way to ${ahead.join(', ')}`}. <code>dlq:replay {id}</code> tries it again.
      </p>
      <Fields record={record} />
    </Drawer>
  );
}
