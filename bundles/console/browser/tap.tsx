import { useEffect, useState } from 'preact/hooks';
import type { RecordDetail, TapSample } from '../api.js';
import { Fields, Notice, Severity } from './parts.js';
import { refusalOf, request, useVisibility } from './server.js';
import { moment, sentence, whole } from './words.js';

const KEPT_RECORDS = 50;
const RECONNECT_MS = 1000;

async function follow(route: string, signal: AbortSignal, onSample: (sample: TapSample) => void): Promise<void> {
  const { body } = await request(`tap?${new URLSearchParams({ route })}`, { signal });
  const reader = body!.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop()!;
    for (const line of lines) onSample(JSON.parse(line) as TapSample);
  }
}

/** The newest samples of a route. It holds still while one of them is open. */
export function Tap({ route }: { route: string }) {
  const [{ records, shown, skipped }, setSeen] = useState({ records: [] as RecordDetail[], shown: 0, skipped: 0 });
  const [isPaused, setPaused] = useState(false);
  const [opened, setOpened] = useState<RecordDetail>();
  const [fault, setFault] = useState<string>();
  const [attempt, setAttempt] = useState(0);
  const isLive = useVisibility() && !isPaused && !opened;

  useEffect(() => {
    if (!isLive) return undefined;
    const leaving = new AbortController();
    const add = (sample: TapSample) => {
      setFault(undefined);
      setSeen((seen) => ({
        records: [...sample.records.toReversed(), ...seen.records].slice(0, KEPT_RECORDS),
        shown: seen.shown + sample.records.length,
        skipped: seen.skipped + sample.skipped,
      }));
    };
    void follow(route, leaving.signal, add)
      .catch((error: unknown) => leaving.signal.aborted || setFault(refusalOf(error).message))
      .then(() => setTimeout(() => leaving.signal.aborted || setAttempt(attempt + 1), RECONNECT_MS));
    return () => leaving.abort();
  }, [route, isLive, attempt]);

  const toggle = () => {
    setPaused(isLive);
    setOpened(undefined);
  };
  return (
    <div class="tap">
      <div class="bar">
        <span class={`pulse ${isLive && !fault ? 'live' : ''}`} />
        <span class="faint">
          {records.length > 0
            ? `Tap: ${whole(shown)} sampled, ${whole(skipped)} passed unseen`
            : 'Tap: waiting for records'}
        </span>
        <button onClick={toggle}>{isLive ? 'Pause' : 'Resume'}</button>
      </div>
      {fault && <Notice tone="failed">{sentence(fault)}</Notice>}
      <ol>
        {records.map((record, index) => (
          <li key={shown - index}>
            <button class="line" onClick={() => setOpened(record === opened ? undefined : record)}>
              <time>{moment(record.time).replace(/^\S+ /, '')}</time>
              <span>
                <Severity name={record.severity} />
              </span>
              <span class="faint">{[record.host, record.app].filter(Boolean).join(' ')}</span>
              <span class="message">{record.message}</span>
            </button>
            {record === opened && <Fields record={record} />}
          </li>
        ))}
      </ol>
    </div>
  );
}
