import { isUtf8 } from 'node:buffer';
import { BatchBuilder, type Batch } from 'keelson';
import { spellOutStrayBytes } from 'keelson/codec';
import { SEVERITY_BY_LEVEL, moveField } from 'keelson/event';
import { Column, MAX_COLUMNS, type Cell, type Field, type SpanCells } from 'keelson/records';
import { isTime } from 'keelson/time';
import type { Entries, FieldName } from './export-format.js';

const APP: Field = ['logSource', 'app.name'];
const PLACES = new Map<string, Field>([
  ['MESSAGE', 'logMessage'],
  ['_HOSTNAME', ['logSource', 'host.name']],
  ['SYSLOG_IDENTIFIER', APP],
  ['_PID', ['logSource', 'process.id']],
  ['_SYSTEMD_UNIT', ['logSource', 'systemd.unit']],
]);
const info = (name: string): Field => ['customInfo', name];
const MAX_FACILITY = 23;

/** One field of some entries. */
interface Target {
  field: Field;
  /** Left out once the batch has too many columns. */
  cells: SpanCells | undefined;
  /** The last row that had it, where its first value lies there, and all its values if it has more. */
  row: number;
  first: number;
  repeats: string[] | undefined;
}

/** The events, and the cursor of each. */
export function eventsOf(entries: Entries): { batch: Batch; cursors: string[] } {
  const fields = fieldsOf(entries);
  const cursors = (fields.column(info('__CURSOR'))?.cells() ?? []) as string[];
  if (cursors.length < fields.length || cursors.some((cursor) => typeof cursor !== 'string'))
    throw new Error('an entry has no cursor');
  let batch = fields.with('logTimestamp', timesOf(fields));
  // These say where an entry lies in its file, and are not the sender's.
  for (const name of fields.columns('customInfo').keys())
    if (name.startsWith('__')) batch = batch.with(info(name), undefined);
  batch = moveField(batch, info('PRIORITY'), info('syslog.severity'), numbersUpTo(SEVERITY_BY_LEVEL.length - 1));
  batch = moveField(batch, info('SYSLOG_FACILITY'), info('syslog.facility'), numbersUpTo(MAX_FACILITY));
  const levels = batch.column(info('syslog.severity'));
  const severities = levels?.map((level) => (typeof level === 'number' ? SEVERITY_BY_LEVEL[level] : undefined));
  return { batch: batch.with('severity', severities).fill(APP, batch.column(info('_COMM'))), cursors };
}

function fieldsOf({ bytes, names, valueEnds, entryEnds, cut }: Entries): Batch {
  const builder = new BatchBuilder(bytes, entryEnds.length);
  const targets = new Map<string, Target>();
  const isAllText = isUtf8(bytes);
  const startOf = (field: number) => (field === 0 ? 0 : valueEnds[field - 1] + 1);
  const bytesOf = (field: number) => bytes.subarray(startOf(field), valueEnds[field]);
  const textOf = (field: number) => spellOutStrayBytes(bytesOf(field)).toString();
  const targetOf = ({ text }: FieldName): Target => {
    const field = PLACES.get(text) ?? info(text);
    const cells = PLACES.has(text) || targets.size < MAX_COLUMNS ? builder.spans(field) : undefined;
    targets.set(text, { field, cells, row: -1, first: 0, repeats: undefined });
    return targets.get(text)!;
  };
  for (let row = 0, field = 0, nextCut = 0; row < entryEnds.length; row++) {
    for (; field < entryEnds[row]; field++) {
      const target = targets.get(names[field].text) ?? targetOf(names[field]);
      const isText = isAllText || isUtf8(bytesOf(field));
      if (target.row === row) {
        (target.repeats ??= [textOf(target.first)]).push(textOf(field));
        builder.set(row, target.field, target.repeats);
      } else {
        target.row = row;
        target.first = field;
        target.repeats = undefined;
        if (isText && target.cells) target.cells.set(row, startOf(field), valueEnds[field]);
        else builder.set(row, target.field, textOf(field));
      }
      if (nextCut < cut.length && cut[nextCut] === field) {
        nextCut++;
        builder.set(row, 'decodingError', `${names[field].text} was cut at max.field`);
      } else if (!isText) builder.set(row, 'decodingError', `${names[field].text} is not valid utf-8`);
    }
  }
  return builder.build(entryEnds.length);
}

/** When the entry was sent, or else when the journal got it. */
function timesOf(batch: Batch): Column {
  const [sent, received] = ['_SOURCE_REALTIME_TIMESTAMP', '__REALTIME_TIMESTAMP'].map((name) =>
    batch.column(info(name)),
  );
  const micros = new Float64Array(batch.length);
  for (let row = 0; row < micros.length; row++) {
    const own = Number(sent?.get(row) || NaN);
    const time = isTime(own) ? own : Number(received?.get(row));
    micros[row] = isTime(time) ? time : NaN;
  }
  return Column.times(micros);
}

function numbersUpTo(most: number): (texts: Column) => Column {
  const numbers = new Map<Cell, number>(Array.from({ length: most + 1 }, (_, number) => [String(number), number]));
  return (texts) => texts.map((text) => numbers.get(text));
}
