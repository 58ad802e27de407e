import { useState } from 'preact/hooks';
import type { AgentTrail, AuditFinding, Health, Verification } from '../api.js';
import { Badge, Empty, Link, Notice, Pending } from './parts.js';
import { useApi } from './server.js';
import { counted, duration, moment, sentence, whole } from './words.js';

const SHOWN_RANGES = 20;

export function AuditView() {
  const [round, setRound] = useState(0);
  const { data, refusal, isLoading } = useApi<Verification>(round > 0 ? 'audit?again' : 'audit', { round });
  if (!data) return <Pending refusal={refusal}>Verifying every seal…</Pending>;
  const { agents, fault, time, tookMs } = data;
  const proved = agents.reduce((sum, { events }) => sum + events, 0);
  return (
    <>
      <div class="bar">
        <h1>Audit trail</h1>
        <span class="faint">
          Verified at {moment(time).slice(0, 19)} UTC, in {duration(tookMs)}
        </span>
        <button disabled={isLoading} onClick={() => setRound(round + 1)}>
          {isLoading ? 'Verifying…' : 'Verify again'}
        </button>
      </div>
      {fault && <Notice tone="failed">{sentence(fault)}</Notice>}
      {!fault && proved > 0 && <Notice tone="ok">The audit trail is intact: {counted(proved, 'event')}</Notice>}
      {!fault && proved === 0 && (
        <section class="card">
          <Empty title="No sealed events are stored">
            An agent numbers and seals each event whose <code>audit</code> flag is set. With <code>audit = true</code>{' '}
            in an input's file, that is all of its events.
          </Empty>
        </section>
      )}
      {agents.map((agent) => (
        <Agent agent={agent} />
      ))}
    </>
  );
}

function Agent({ agent }: { agent: AgentTrail }) {
  const { agentId, ok, events, chains, markers, gaps, altered, warnings } = agent;
  const findings: [Health, string, AuditFinding, string][] = [
    ...gaps.map((gap): (typeof findings)[0] => ['failed', 'missing', gap, 'no event or marker accounts for this']),
    ...altered.map((finding): (typeof findings)[0] => ['failed', 'altered', finding, finding.cause]),
    ...markers.map((marker): (typeof findings)[0] => [
      'waiting',
      marker.reason,
      marker,
      `left out under a signed marker${marker.detail && `: ${marker.detail}`}`,
    ]),
  ];
  return (
    <section class="card agent" aria-label={`agent ${agentId}`}>
      <header>
        <h2>{agentId || 'Without an agent'}</h2>
        {(!ok || events > 0) && <Badge tone={ok ? 'ok' : 'failed'}>{ok ? 'Intact' : 'Not intact'}</Badge>}
        <span class="faint">{counted(events, 'event')} proved</span>
        <Link class="button" to={`events?${new URLSearchParams({ audit: '1', field: `agentId=${agentId}` })}`}>
          Show its events
        </Link>
      </header>
      {chains.map(({ chain, first, last }) => {
        const share = (count: number) => `${(100 * count) / (last - first + 1)}%`;
        // Numbers start again in each chain, so with several there is no telling here where a finding lies.
        const marks =
          chains.length > 1
            ? []
            : findings.flatMap(([tone, , { numbers }]) => numbers.slice(0, 200).map((range) => ({ tone, range })));
        return (
          <div class="range" title={`chain ${chain}`}>
            <span>{whole(first)}</span>
            <div>
              {marks.map(({ tone, range: [from, to] }) => (
                <i class={tone} style={{ left: share(from - first), width: share(to - from + 1) }} />
              ))}
            </div>
            <span>{whole(last)}</span>
          </div>
        );
      })}
      <ul class="troubles">
        {findings.map(([tone, word, finding, cause]) => (
          <li>
            <Badge tone={tone}>{word}</Badge>
            <strong>{numbersOf(finding)}</strong>
            <span>{cause}</span>
          </li>
        ))}
        {warnings.map((warning) => (
          <li>
            <Badge tone="waiting">warning</Badge>
            <span>{warning}</span>
          </li>
        ))}
      </ul>
    </section>
  );
}

function numbersOf({ numbers, count }: AuditFinding): string {
  if (numbers.length === 0) return `${whole(count)} without a number`;
  const ranges = numbers.slice(0, SHOWN_RANGES).map(([from, to]) => (from === to ? from : `${from}–${to}`));
  return `No. ${ranges.join(', ')}${numbers.length > SHOWN_RANGES ? ` and more, ${whole(count)} in all` : ''}`;
}
