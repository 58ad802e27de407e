import { useEffect, useRef, useState } from 'preact/hooks';
import { PREVIEWED_STEPS, type BundleList, type Health, type Overview, type PreviewLine } from '../api.js';
import { Badge, Fields, Message, Notice } from './parts.js';
import { readLines, refusalOf, useApi } from './server.js';
import { counted, sentence } from './words.js';

const VERDICTS: Record<PreviewLine['verdict'], { words: string; tone?: Health }> = {
  changed: { words: 'changed', tone: 'ok' },
  dropped: { words: 'dropped', tone: 'waiting' },
  kept: { words: 'newly kept', tone: 'ok' },
  failed: { words: 'failed', tone: 'failed' },
  same: { words: 'as they are now' },
};

const cfgTextOf = ({ entries }: BundleList['configs'][number]) =>
  entries.map(({ key, value }) => `${key} = ${value.replaceAll('\\', '\\\\').replaceAll('\n', '\\n')}\n`).join('');

/** What a step that is not saved yet would do to the next records. */
export function PreviewView({ overview, query }: { overview: Overview; query: URLSearchParams }) {
  const configs = useApi<BundleList>('bundles').data?.configs ?? [];
  const [file, setFile] = useState(query.get('file') ?? 'route.filter-new.cfg');
  const [after, setAfter] = useState(query.get('after') ?? '');
  const [where, setWhere] = useState('');
  const [typed, setTyped] = useState<string>();
  const saved = configs.find(({ id }) => `${id}.cfg` === file);
  const text = typed ?? (saved ? cfgTextOf(saved) : '');
  const sources = new Set(overview.nodes.flatMap(({ kind, tap }) => (kind !== 'output' && tap) || []));

  const [run, setRun] = useState<{ lines: PreviewLine[]; isOver?: boolean; fault?: string }>();
  const running = useRef<AbortController>(undefined);
  useEffect(() => () => running.current?.abort(), []);
  const isRunning = run !== undefined && !run.isOver;
  const submit = (event: Event) => {
    event.preventDefault();
    if (isRunning) return running.current!.abort();
    const { signal } = (running.current = new AbortController());
    const lines: PreviewLine[] = [];
    setRun({ lines });
    const add = (line: PreviewLine) => {
      lines.push(line);
      setRun({ lines });
    };
    readLines(
      `preview?${new URLSearchParams({ file, after, where })}`,
      { method: 'POST', body: text, signal },
      add,
    ).then(
      () => setRun({ lines, isOver: true }),
      (error: unknown) => setRun({ lines, isOver: true, fault: signal.aborted ? undefined : refusalOf(error).message }),
    );
  };
  return (
    <>
      <div class="bar">
        <h1>Preview</h1>
        <span class="faint">
          What a step would do to the next 100 records. Nothing is saved, and nothing takes effect.
        </span>
      </div>
      <form class="card preview" onSubmit={submit}>
        <div class="bar">
          <label>
            <span class="caption">File in etc/</span>
            <input list="steps" value={file} onInput={({ currentTarget }) => setFile(currentTarget.value.trim())} />
          </label>
          <label>
            <span class="caption">Records</span>
            <select value={after} onChange={({ currentTarget }) => setAfter(currentTarget.value)}>
              <option value="">Those that reach this step now</option>
              {[...sources].map((id) => (
                <option value={id}>From {id}</option>
              ))}
            </select>
          </label>
          <label>
            <span class="caption">Only where</span>
            <input
              placeholder="host = web1"
              value={where}
              onInput={({ currentTarget }) => setWhere(currentTarget.value)}
            />
          </label>
        </div>
        <datalist id="steps">
          {overview.nodes.map(({ step }) => step && <option value={`${step}.cfg`} />)}
          {PREVIEWED_STEPS.map((kind) => (
            <option value={`route.${kind}-new.cfg`} />
          ))}
        </datalist>
        <textarea
          aria-label="Settings"
          rows={6}
          spellcheck={false}
          placeholder="drop = severity < warn"
          value={text}
          onInput={({ currentTarget }) => setTyped(currentTarget.value)}
        />
        <div class="bar">
          <button class="primary">{isRunning ? 'Stop' : 'Run the preview'}</button>
        </div>
      </form>
      {run?.fault && <Notice tone="failed">{sentence(run.fault)}</Notice>}
      {run && (!run.fault || run.lines.length > 0) && <Results lines={run.lines} isRunning={isRunning} />}
    </>
  );
}

function Results({ lines, isRunning }: { lines: PreviewLine[]; isRunning: boolean }) {
  const tally = Object.entries(VERDICTS).flatMap(([name, { words }]) => {
    const count = lines.filter(({ verdict }) => verdict === name).length;
    return count > 0 ? `${count} ${words}` : [];
  });
  const nothing = isRunning ? 'Waiting for records, for up to a minute' : 'No record came';
  return (
    <section class="card">
      <div class="bar" role="status">
        <span class={`pulse ${isRunning ? 'live' : ''}`} />
        <strong>{lines.length > 0 ? `${counted(lines.length, 'record')}: ${tally.join(', ')}` : nothing}</strong>
        {lines.at(-1)?.verdict === 'failed' && <span class="faint">A preview ends at the first failure.</span>}
      </div>
      <ol class="verdicts">{lines.map((line) => line.verdict !== 'same' && <Verdict {...line} />)}</ol>
    </section>
  );
}

function Verdict({ verdict, reason, record, changes }: PreviewLine) {
  const { words, tone } = VERDICTS[verdict];
  return (
    <li>
      <details>
        <summary class="message">
          <Badge tone={tone}>{words}</Badge> <Message {...record} />
        </summary>
        <Fields record={record} />
      </details>
      {reason && <p class="losses">{reason}</p>}
      {changes.map(({ place, before = 'nothing', after = 'nothing' }) => (
        <p class="message">
          <span class="faint">{place}:</span> <del>{before}</del> → <ins>{after}</ins>
        </p>
      ))}
    </li>
  );
}
