// Inserts over the HTTP interface. Its statuses say little, so an answer is judged by the error code in its body.
import type { Connector, Peer, Rows, Verdicts } from 'keelson';
import type { HttpReply, HttpRequest } from 'keelson/net';
import type { Settings } from './index.js';

const UNKNOWN_SETTING = 115;
const INCORRECT_DATA = 117;

/** The codes with which ClickHouse objects to a value: one that it cannot parse or convert, or a violated constraint. */
const BAD_VALUE = new Set([
  6, 25, 26, 27, 38, 41, 53, 69, 70, 72, 117, 128, 130, 131, 321, 349, 376, 441, 467, 469, 675, 676, 691,
]);

const ADVICE: readonly [codes: number[], advice: string][] = [
  [[60], 'the table does not exist; create it, or correct table'],
  [[81], 'the database does not exist; create it, or correct table'],
  [[192, 193, 194, 516], 'check username and password'],
  [[164, 497], 'the login may not insert into the table, or change the settings of a query'],
  [[UNKNOWN_SETTING], 'the query of url has a setting that the server does not know'],
  [[201, 202, 241], 'the server is out of memory, or past a quota or its limit of queries'],
  [[242], 'the table is read-only, as when its replica has lost Keeper'],
  [[243], "the server's disk is full"],
  [[252], 'the table has too many parts, and must merge them first'],
];

/** Whether a row has a field for any column. One that has none would be stored as an empty row. */
type RowTest = (row: Buffer) => boolean;

export function insertConnector({ table, url }: Settings): Connector {
  const isStrict = url.some((address) => address.includes('input_format_skip_unknown_fields'));
  const name = table.replace(/[^.]+/g, '`$&`');
  /** Servers before 22.2 take no token. */
  let takesTokens = true;
  /** At first a field without a column is an error, which is how a table with the wrong names is noticed. */
  let fillsColumn: RowTest | undefined;

  const request = (rows: Rows): HttpRequest => ({
    type: 'application/x-ndjson',
    body: rows.joined(),
    query: {
      query: `INSERT INTO ${name} FORMAT JSONEachRow`,
      date_time_input_format: 'best_effort',
      input_format_skip_unknown_fields: fillsColumn && rows.list().every(fillsColumn) ? '1' : '0',
      // A distributed table would otherwise answer before its shards have the rows.
      insert_distributed_sync: '1',
      // Without a token, the server would take two requests that are alike for one and its retry.
      ...(takesTokens ? { insert_deduplication_token: rows.token, async_insert: '0' } : { insert_deduplicate: '0' }),
    },
  });

  /** `tried` names what was changed for this request already, so that no answer can keep it going round. */
  async function verdict(reply: HttpReply, rows: Rows, peer: Peer, tried = ''): Promise<Verdicts> {
    const text = reply.body.toString().trim();
    // An error that comes after the headers have left has the status 200.
    if (reply.status === 200 && text === '') return 'delivered';
    if (reply.status === 413) return { split: reply.summary };
    const code = Number(/\bCode: (\d+)/.exec(text)?.[1]);
    const again = async (change: string) => verdict(await peer.post(request(rows)), rows, peer, tried + change);

    if (code === UNKNOWN_SETTING && /insert_deduplication_token|async_insert/.test(text) && !tried.includes('token')) {
      takesTokens = false;
      return again('token');
    }
    if (code === INCORRECT_DATA && text.includes('Unknown field found') && !tried.includes('fields') && !isStrict) {
      const fills = (fillsColumn = await learnColumns(name, rows, peer));
      const at = rows.list().flatMap((row, index) => (fills(row) ? [] : index));
      if (at.length === 0) return again('fields');
      return { split: `the table ${name} has no column for any field of the record; name its columns after them`, at };
    }
    // Old servers have no code of its own for a value that is not in an enum.
    if (BAD_VALUE.has(code) || (code === 49 && text.includes('Unknown element'))) return { split: reply.saying(text) };
    if (Number.isNaN(code))
      return {
        retry: reply.status < 500 ? reply.saying("check that url names ClickHouse's HTTP port") : reply.outline,
      };
    const advice = ADVICE.find(([codes]) => codes.includes(code))?.[1];
    return { retry: reply.saying(advice ? `${advice} (code ${code})` : `the insert failed with code ${code}`) };
  }

  return { request, verdict };
}

/** Logs which fields are left out. */
async function learnColumns(table: string, rows: Rows, { post, warn }: Peer): Promise<RowTest> {
  const reply = await post({ type: 'text/plain', body: `DESCRIBE TABLE ${table} FORMAT JSON` });
  const news = `the table ${table} has no column for some fields, which are left out`;
  // A login may be allowed to insert and nothing else.
  if (reply.status !== 200) {
    warn(news, '');
    return () => true;
  }
  const { data } = JSON.parse(reply.body.toString()) as { data: { name: string }[] };
  const fields = new Set(rows.list().flatMap((row) => Object.keys(JSON.parse(row.toString()) as object)));
  const filled = data.filter(({ name }) => fields.delete(name));
  if (filled.length > 0) warn(news, [...fields].join('\n'));
  // The likeliest come first. A key of a nested map passes too, which spares parsing each row.
  const keys = [...new Set([...filled, ...data])].map(({ name }) => Buffer.from(`${JSON.stringify(name)}:`));
  return (row) => keys.some((key) => row.includes(key));
}
