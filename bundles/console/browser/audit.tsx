import { useState } from 'preact/hooks';
import type { AgentTrail, AuditFinding, Health, Verification } from '../api.js';
import { Badge, Empty, Link, Notice, Pending } from './parts.js';
import { literal } from './search/terms.js';
import { useApi } from './server.js';
import { counted, duration, moment, sentence, sum, whole } from './words.js';

const SHOWN_RANGES = 20;

export function AuditView() {
  const [round, setRound] = useState(0);
  const { data, refusal, isLoading } = useApi<Verification>(round > 0 ? 'audit?again' : 'audit', { round });
  if (!data) return <Pending refusal={refusal}>Verifying every seal…</Pending>;
  const { agents, fault, time, tookMs } = data;
  const proved = sum(agents, ({ events }) => events);
  const marked = sum(agents, ({ markers }) => sum(markers, ({ count }) => count));
  const isWarned = agents.some(({ warnings }) => warnings.length > 0);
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
      {!fault && proved > 0 && (
        <Notice tone={isWarned ? 'waiting' : 'ok'}>
          The seals of {counted(proved, 'event')} hold, and no number in the ranges below is unaccounted for.
          {marked > 0 && ` Signed markers account for ${counted(marked, 'event')}, left out or changed.`}
          {isWarned && ' Read the warnings.'}
        </Notice>
      )}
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
      <p class="faint">
        Not checked: events without the audit flag, those stored since that time, and those that never reached an agent.
        The ends of the ranges are checked against this server's own record of them. To rule out someone who can write
        its <code>data/</code>, run <code>keelson verify --heads FILE</code> with a file of your own.
      </p>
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
      `${marker.reason === 'changed' ? 'changed' : 'left out'} under a signed marker${marker.detail && `: ${marker.detail}`}`,
    ]),
  ];
  return (
    <section class="card agent" aria-label={`agent ${agentId}`}>
      <header>
        <h2>{agentId || 'Without an agent'}</h2>
        {(!ok || events > 0) && <Badge tone={ok ? 'ok' : 'failed'}>{ok ? 'Verified' : 'Not intact'}</Badge>}
        <span class="faint">
          {counted(events, 'event')} proved
          {chains.length > 0 &&
            `; checked ${chains.map(({ first, last }) => `from No. ${whole(first)} up to No. ${whole(last)}`).join(', and in another chain ')}`}
        </span>
        <Link class="button" to={searchFor(agentId)}>
          Show its events
        </Link>
      </header>
      {chains.map(({ chain, first, last }) => {
        const share = (count: number) => `${(100 * count) / (last - first + 1)}%`;
        const marks = findings
          .filter(([, , finding]) => finding.chain === chain)
          .flatMap(([tone, , { numbers }]) => numbers.slice(0, 200).map((range) => ({ tone, range })));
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
            <Numbers agentId={agentId} finding={finding} isStored={word === 'altered' || word === 'changed'} />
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

function searchFor(agentId: string, numbers = ''): string {
  const where = `${agentId ? `agent = ${literal(agentId)}` : 'not agent = *'} ${numbers}`.trim();
  return `events?${new URLSearchParams({ where, audit: '1', ...(numbers && { order: 'oldest' }) })}`;
}

/** Each range leads to its events. Where those are gone, it leads to the one before and the one after. */
function Numbers({ agentId, finding, isStored }: { agentId: string; finding: AuditFinding; isStored: boolean }) {
  const { numbers, count } = finding;
  const margin = isStored ? 0 : 1;
  const within = (from: number, to: number) => `auditSequenceNo >= ${from - margin} auditSequenceNo <= ${to + margin}`;
  return (
    <strong>
      {numbers.length === 0 ? (
        <Link to={searchFor(agentId, 'not auditSequenceNo >= 1')}>{whole(count)} without a number</Link>
      ) : (
        'No. '
      )}
      {numbers.slice(0, SHOWN_RANGES).map(([from, to], index) => (
        <>
          {index > 0 && ', '}
          <Link to={searchFor(agentId, within(from, to))} title={isStored ? 'Show these' : 'Show their neighbours'}>
            {from === to ? from : `${from}–${to}`}
          </Link>
        </>
      ))}
      {numbers.length > SHOWN_RANGES && ` and more, ${whole(count)} in all`}
    </strong>
  );
}
