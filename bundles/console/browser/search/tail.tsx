import { useState } from 'preact/hooks';
import { TAILED_EVENTS, type RecordSummary, type TailPiece } from '../../api.js';
import { Empty, Link, Pending } from '../parts.js';
import { useStream } from '../server.js';
import { counted } from '../words.js';
import { EventTable } from './rows.js';
import { filterIn, searchWith } from './terms.js';

/** The matches as they are stored. It holds still while one of them is open. */
export function Tail({ query }: { query: URLSearchParams }) {
  const [{ events, arrived }, setSeen] = useState({ events: [] as RecordSummary[], arrived: 0 });
  const [isPaused, setPaused] = useState(false);
  const isWanted = !isPaused && !query.has('event');
  // The first piece of each connection is the newest of what is stored.
  const { refusal, isLive } = useStream<TailPiece>(`tail?${filterIn(query)}`, isWanted, (piece, index) =>
    setSeen((seen) => ({
      events: [...piece.events, ...(index > 0 ? seen.events : [])].slice(0, TAILED_EVENTS),
      arrived: index > 0 ? seen.arrived + piece.events.length + piece.skipped : 0,
    })),
  );
  return (
    <section class="card" aria-label="Live tail">
      <div class="bar">
        <span class={`pulse ${isLive ? 'live' : ''}`} />
        <span class="faint">
          {isLive ? 'Live' : 'Held'}: {counted(arrived, 'new event')}
          {arrived > TAILED_EVENTS && `, of which the last ${TAILED_EVENTS} are shown`}
        </span>
        <button onClick={() => setPaused(!isPaused)}>{isPaused ? 'Resume' : 'Pause'}</button>
        <Link class="button" to={searchWith({ live: undefined })}>
          End the tail
        </Link>
      </div>
      {refusal && <Pending refusal={refusal} />}
      {events.length > 0 ? (
        <EventTable events={events} query={query} />
      ) : (
        !refusal && <Empty title="Waiting for events">Each match appears here as soon as it is stored.</Empty>
      )}
    </section>
  );
}
