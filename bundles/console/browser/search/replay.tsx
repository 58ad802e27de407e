import { useEffect, useRef, useState } from 'preact/hooks';
import type { ReplayLine, ReplayPlan } from '../../api.js';
import { Link, Notice, Pending } from '../parts.js';
import { readLines, refusalOf, useApi } from '../server.js';
import { counted, sentence, whole } from '../words.js';

interface Run extends ReplayLine {
  to: string;
  matches: number;
  end?: 'done' | 'cut short';
  fault?: string;
}

/** Sends the matches through a route again, once the user has seen how many they are. `search` is unset while it changes. */
export function Replay({ search }: { search: string | undefined }) {
  const [run, setRun] = useState<Run>();
  const running = useRef<AbortController>(undefined);
  useEffect(() => () => running.current?.abort(), []);
  const start = ({ matches, lastId }: ReplayPlan, to: string, via: string) => {
    const { signal } = (running.current = new AbortController());
    const update = (news: Partial<Run>) => setRun((before) => ({ ...before!, ...news }));
    const order = new URLSearchParams({ to, via, matches: String(matches), lastId: String(lastId) });
    setRun({ to, matches, sent: 0, failed: 0 });
    readLines<ReplayLine>(`replay?${search}&${order}`, { method: 'POST', signal }, update).then(
      () => update({ end: 'done' }),
      (error: unknown) => update({ end: 'cut short', fault: signal.aborted ? undefined : refusalOf(error).message }),
    );
  };
  return (
    <div class="command">
      {run ? (
        <Progress run={run} onStop={() => running.current!.abort()} onClose={() => setRun(undefined)} />
      ) : (
        search && <Order key={search} search={search} onConfirm={start} />
      )}
    </div>
  );
}

interface OrderProps {
  search: string;
  onConfirm: (plan: ReplayPlan, to: string, via: string) => void;
}

function Order({ search, onConfirm }: OrderProps) {
  const { data: plan, refusal } = useApi<ReplayPlan>(`replay-plan?${search}`);
  const [{ to, via }, setWay] = useState({ to: '', via: '' });
  if (!plan) return <Pending refusal={refusal}>Counting…</Pending>;
  return (
    <>
      <div class="bar">
        <select
          aria-label="Route"
          value={to}
          onChange={({ currentTarget }) => setWay({ via, to: currentTarget.value })}
        >
          <option value="">Choose a route</option>
          {plan.routes.map((id) => (
            <option>{id}</option>
          ))}
        </select>
        <input
          aria-label="Via"
          placeholder="Via: other routes"
          value={via}
          onInput={({ currentTarget }) => setWay({ to, via: currentTarget.value })}
        />
        <button class="primary" disabled={to === '' || plan.matches === 0} onClick={() => onConfirm(plan, to, via)}>
          Send {counted(plan.matches, 'event')}
        </button>
      </div>
      <span class="faint">
        The matches of all pages go there as they are stored, oldest first. This cannot be undone, and closing this
        panel stops it.
      </span>
    </>
  );
}

function Progress({ run, onStop, onClose }: { run: Run; onStop: () => void; onClose: () => void }) {
  const { to, matches, sent, failed, end, fault } = run;
  return (
    <>
      <div class="bar" role="status">
        <span class={`pulse ${end ? '' : 'live'}`} />
        <span class="hint">
          {end ? 'Sent' : 'Sending:'} {whole(sent)} of {counted(matches, 'event')} to {to}.
          {end === 'cut short' && ' It was cut short, and some more may be on their way.'}
        </span>
        <button onClick={end ? onClose : onStop}>{end ? 'Close' : 'Stop'}</button>
      </div>
      {fault && <Notice tone="failed">{sentence(fault)}</Notice>}
      {failed > 0 && (
        <Notice tone="failed">
          {counted(failed, 'record')} failed on that way meanwhile: <Link to="dead-letters">see the dead letters</Link>.
        </Notice>
      )}
    </>
  );
}
