// Loki's push API, in JSON. A row is the labels of its stream, a line break, and its entry.
import { ByteWriter, RowTemplate, toText, type Batch, type Connector, type Rows, type Verdicts } from 'keelson';
import { idsOf, timesOf, type Shape } from 'keelson/event';
import type { HttpReply } from 'keelson/net';
import { CellStyle, Column, JSON_STYLE, writeJsonRows } from 'keelson/records';
import type { Settings } from './index.js';

const LINE_BREAK = 0x0a;
const BLOCKED = 260;
const DIGITS = new CellStyle({ render: toText });

const ADVICE: Readonly<Record<number, string>> = {
  [BLOCKED]: 'Loki blocks the logs of this tenant for now, and has stored none of them',
  401: 'check tenant, username and password',
  429: 'the tenant is past its rate or its number of streams; raise the limits of Loki, or use labels with fewer values',
};

export function pushConnector({ 'label.*': labels, line, tenant, shape }: Settings & { shape: Shape }): Connector {
  for (const name of Object.keys(labels)) {
    if (!/^(?!__)[a-z_]\w*$/i.test(name)) throw new Error(`label.${name}: a label is named with letters, digits and _`);
  }
  const headers = { ...(tenant && { 'x-scope-orgid': tenant }) };
  const scratch = new ByteWriter();

  function linesOf(batch: Batch): Column {
    const ends = new Uint32Array(batch.length);
    if (line) line.write(batch, scratch, ends);
    else writeJsonRows(batch, scratch, '', ends);
    const offsets = new Int32Array(2 * batch.length);
    for (let row = 0; row < batch.length; row++) {
      offsets[2 * row] = row > 0 ? ends[row - 1] : 0;
      offsets[2 * row + 1] = ends[row];
    }
    return Column.spans(scratch.take(), offsets);
  }

  return {
    encode(batch, out, rowEnds) {
      const row = new RowTemplate(batch.length).text(Object.keys(labels).length > 0 ? '{' : '{"job":"keelson"');
      for (const [name, value] of Object.entries(labels))
        row.cell(value.column(batch), JSON_STYLE, { before: `"${name}":`, after: ',' });
      row.retract(',').text('}\n');
      row
        .cell(Column.numbers(timesOf(batch)), DIGITS, { before: '["', after: '000",' })
        .cell(linesOf(batch), JSON_STYLE);
      // A line of JSON has the ID within it.
      if (line) row.cell(idsOf(batch, shape), JSON_STYLE, { before: ',{"event_id":', after: '}' });
      row.text('],').write(out, rowEnds);
    },
    request: (rows) => ({ path: '/loki/api/v1/push', headers, type: 'application/json', body: streamsOf(rows) }),
    verdict(reply, rows) {
      const { status, saying } = reply;
      if (status in ADVICE) return { retry: saying(ADVICE[status]) };
      if (reply.isWebPage && status < 500)
        return { retry: saying('that is a web page; url must name Loki, not Grafana') };
      return status === 400 ? refusalsIn(reply, rows) : undefined;
    },
  };
}

function streamsOf(rows: Rows): Buffer {
  const streams = new Map<string, Buffer[]>();
  for (const row of rows.list()) {
    const cut = row.indexOf(LINE_BREAK);
    const labels = row.toString(undefined, 0, cut);
    if (!streams.has(labels)) streams.set(labels, []);
    streams.get(labels)!.push(row.subarray(cut + 1));
  }
  const parts = [...streams].flatMap(([labels, entries], index) => {
    entries.push(entries.pop()!.subarray(0, -1));
    return [Buffer.from(`${index > 0 ? ']},' : '{"streams":['}{"stream":${labels},"values":[`), ...entries];
  });
  return Buffer.concat([...parts, Buffer.from(']}]}')]);
}

/**
 * Loki has stored the valid entries, so nothing goes again. It lists each entry that is too old, too new or too long.
 * Of any other fault it may report only a part, and then no record of the request is known to be stored.
 */
function refusalsIn({ body, saying }: HttpReply, rows: Rows): Verdicts {
  const text = body.toString().trim();
  const unknown = { refused: saying(`some entries of this request were refused, and the others stored: ${text}`) };
  const faults = new Map<string, { refused: string }>();
  for (const error of text.split('; ')) {
    const time = /has timestamp too (?:old|new): ([^\s,]+)(?:, oldest acceptable timestamp is: \S+)?$/.exec(error)?.[1];
    const length = /while adding an entry with length '(\d+)' bytes$/.exec(error)?.[1];
    faults.set(time ? `at ${Date.parse(time) / 1000}` : `of ${length}`, { refused: saying(error) });
  }
  const unexplained = new Set(faults.values());
  const verdicts = rows.list().map((row) => {
    const [nanos, line] = JSON.parse(row.toString(undefined, row.indexOf(LINE_BREAK), row.length - 1)) as string[];
    const found = [`at ${nanos.slice(0, -9) || 0}`, `of ${Buffer.byteLength(line)}`].flatMap(
      (key) => faults.get(key) ?? [],
    );
    for (const fault of found) unexplained.delete(fault);
    return found.at(0) ?? 'delivered';
  });
  return unexplained.size > 0 ? unknown : verdicts;
}
