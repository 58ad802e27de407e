import { useState } from 'preact/hooks';
import type { RecordDetail, TapSample } from '../api.js';
import { Fields, Message, Notice, Severity } from './parts.js';
import { useStream } from './server.js';
import { moment, sentence, whole } from './words.js';

const KEPT_RECORDS = 50;

/** The newest samples of a route. It holds still while one of them is open. */
export function Tap({ route }: { route: string }) {
  const [{ records, shown, skipped }, setSeen] = useState({ records: [] as RecordDetail[], shown: 0, skipped: 0 });
  const [isPaused, setPaused] = useState(false);
  const [opened, setOpened] = useState<RecordDetail>();
  const isWanted = !isPaused && !opened;
  const { refusal, isLive } = useStream<TapSample>(`tap?${new URLSearchParams({ route })}`, isWanted, (sample) =>
    setSeen((seen) => ({
      records: [...sample.records.toReversed(), ...seen.records].slice(0, KEPT_RECORDS),
      shown: seen.shown + sample.records.length,
      skipped: seen.skipped + sample.skipped,
    })),
  );

  const toggle = () => {
    setPaused(isWanted);
    setOpened(undefined);
  };
  return (
    <div class="tap">
      <div class="bar">
        <span class={`pulse ${isLive ? 'live' : ''}`} />
        <span class="faint">
          {records.length > 0
            ? `Tap: ${whole(shown)} sampled, ${whole(skipped)} passed unseen`
            : 'Tap: waiting for records'}
        </span>
        <button onClick={toggle}>{isWanted ? 'Pause' : 'Resume'}</button>
      </div>
      {refusal && <Notice tone="failed">{sentence(refusal.message)}</Notice>}
      <ol>
        {records.map((record, index) => (
          <li key={shown - index}>
            <button class="line" onClick={() => setOpened(record === opened ? undefined : record)}>
              <time>{moment(record.time).replace(/^\S+ /, '')}</time>
              <span>
                <Severity name={record.severity} />
              </span>
              <span class="faint">{[record.host, record.app].filter(Boolean).join(' ')}</span>
              <span class="message">
                <Message {...record} />
              </span>
            </button>
            {record === opened && <Fields record={record} />}
          </li>
        ))}
      </ol>
    </div>
  );
}
