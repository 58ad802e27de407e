import { hostname } from 'node:os';
import { ByteWriter, Column, RowTemplate, type Batch, type Encoder, type Field, type TimeZone } from 'keelson';
import { APP, HOST, PROCESS } from './fields.js';
import { VERBATIM, eventTimes, messageTexts, priorities, textStyle, wordStyle } from './header-encoding.js';
import { MONTHS } from './timestamps.js';

const HOST_STYLE = wordStyle(255);
const TAG_STYLE = wordStyle(128, ':[]');
const STAMP_BYTES = 15;
const scratch = new ByteWriter();

/** `<PRI>Mmm dd hh:mm:ss host app[pid]: text`, in the local time of `zone`. */
export function rfc3164Encoder(zone: TimeZone, terminator: string): Encoder {
  const text = textStyle(terminator);
  const ownName = hostname();
  return {
    encode(batch, out, rowEnds) {
      // The format has no way to leave a part out but to omit it, and a receiver would take the next word for the host.
      const apps = present(batch, APP);
      const tagged = apps && Uint8Array.from({ length: batch.length }, (_, row) => Number(apps.has(row)));
      new RowTemplate(batch.length)
        .cell(priorities(batch), VERBATIM)
        .cell(stamps(batch, zone), VERBATIM, { after: ' ' })
        .cell(batch.column(HOST), HOST_STYLE, { after: ' ', absent: `${ownName} ` })
        .cell(apps, TAG_STYLE)
        .cell(apps && present(batch, PROCESS, apps), TAG_STYLE, { before: '[', after: ']' })
        .cell(tagged && Column.dictionary(['', ': '], tagged), VERBATIM)
        .cell(messageTexts(batch), text)
        .text(terminator)
        .write(out, rowEnds);
    },
  };
}

/** A field without the cells that stand for nothing, and without those of rows that `owner` lacks. */
function present(batch: Batch, field: Field, owner?: Column): Column | undefined {
  const column = batch.column(field);
  if (!column) return undefined;
  const rows: number[] = [];
  for (let row = 0; row < batch.length; row++) {
    if (column.isEmpty(row) || owner?.has(row) === false || column.get(row) === '-') rows.push(row);
  }
  return rows.length === 0 ? column : column.patch({ rows, cells: rows.map(() => undefined) });
}

/** Rows of the same second share their text. */
function stamps(batch: Batch, zone: TimeZone): Column {
  const micros = eventTimes(batch, Date.now() * 1000);
  const offsets = new Int32Array(2 * batch.length);
  for (let row = 0, last = NaN; row < micros.length; row++) {
    const second = Math.floor(micros[row] / 1e6);
    if (second !== last) scratch.text(stamp(new Date(zone.toLocal((last = second)) * 1000)));
    offsets[2 * row] = scratch.position - STAMP_BYTES;
    offsets[2 * row + 1] = scratch.position;
  }
  return Column.spans(scratch.take(), offsets);
}

function stamp(local: Date): string {
  return `${MONTHS[local.getUTCMonth()]} ${String(local.getUTCDate()).padStart(2)} ${local.toISOString().slice(-13, -5)}`;
}
