import { useState } from 'preact/hooks';
import { EXPORTED_EVENTS } from '../../api.js';
import { Notice } from '../parts.js';
import { refusalOf, request } from '../server.js';
import { sentence, whole } from '../words.js';

const FORMATS = [
  { format: 'csv', label: 'CSV', file: 'events.csv' },
  { format: 'json', label: 'JSON', file: 'events.jsonl' },
];

/** A plain link could not carry the token. */
async function download(path: string, file: string): Promise<void> {
  const href = URL.createObjectURL(await (await request(path)).blob());
  Object.assign(document.createElement('a'), { href, download: file }).click();
  URL.revokeObjectURL(href);
}

export function Export({ search, total = 0 }: { search: string; total: number | undefined }) {
  const [state, setState] = useState<{ isBusy?: boolean; fault?: string }>({});
  const [fields, setFields] = useState('');
  const save = (format: string, file: string) => {
    setState({ isBusy: true });
    download(`export?${search}&${new URLSearchParams({ format, fields })}`, file).then(
      () => setState({}),
      (error: unknown) => setState({ fault: refusalOf(error).message }),
    );
  };
  return (
    <div class="command">
      <div class="bar">
        <span class="hint">
          {state.isBusy ? 'Exporting…' : total > EXPORTED_EVENTS ? 'Save the first' : 'Save the matches, up to'}
          {!state.isBusy && ` ${whole(EXPORTED_EVENTS)}${total > EXPORTED_EVENTS ? ` of ${whole(total)}` : ''}`}
        </span>
        <input
          aria-label="Fields"
          placeholder="Fields: time,host"
          value={fields}
          onInput={({ currentTarget }) => setFields(currentTarget.value)}
        />
        {FORMATS.map(({ format, label, file }) => (
          <button disabled={state.isBusy} onClick={() => save(format, file)}>
            {label}
          </button>
        ))}
      </div>
      {state.fault && <Notice tone="failed">Nothing was saved. {sentence(state.fault)}</Notice>}
    </div>
  );
}
