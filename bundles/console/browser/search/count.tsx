import { useState } from 'preact/hooks';
import type { CountTable } from '../../api.js';
import { Headings, Pending } from '../parts.js';
import { useApi } from '../server.js';
import { whole } from '../words.js';

/** The matches by several fields and by time, as `event:count` gives them. `search` is unset while it changes. */
export function Count({ search }: { search: string | undefined }) {
  const [grouping, setGrouping] = useState<string>();
  const { data, refusal, isLoading } = useApi<CountTable>(search && grouping && `count?${search}&${grouping}`);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const given = [...new FormData(event.currentTarget as HTMLFormElement)] as [string, string][];
    setGrouping(String(new URLSearchParams(given)));
  };
  return (
    <div class="command">
      <form class="bar" onSubmit={submit}>
        <input name="by" aria-label="By" placeholder="By: host,severity" autocapitalize="off" />
        <input name="every" aria-label="Every" placeholder="Every: 5m" />
        <input name="top" aria-label="Top" placeholder="Top: 10" inputMode="numeric" />
        <button class="primary">Count the matches</button>
      </form>
      {grouping && (!data || isLoading) && <Pending refusal={isLoading ? undefined : refusal}>Counting…</Pending>}
      {data && !isLoading && (
        <div class="counts" tabIndex={0}>
          {data.total > data.rows.length && (
            <p class="faint">
              These are the first {whole(data.rows.length)} of {whole(data.total)} rows.
            </p>
          )}
          <table>
            <Headings names={[...data.columns, 'count']} />
            <tbody>
              {data.rows.map(({ cells, count }) => (
                <tr>
                  {cells.map((cell) => (
                    <td>{cell}</td>
                  ))}
                  <td>{whole(count)}</td>
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </div>
  );
}
