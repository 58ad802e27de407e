import { hostname } from 'node:os';
import { ByteWriter, RowTemplate, type Batch, type Encoder } from 'keelson';
import { Column } from 'keelson/records';
import type { TimeZone } from 'keelson/time';
import { APP, HOST, PROCESS } from '../fields.js';
import { VERBATIM, eventTimes, messageTexts, priorities, textStyle, wordStyle } from './header-encoding.js';
import { MONTHS } from '../parse/timestamps.js';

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
      new RowTemplate(batch.length)
        .cell(priorities(batch), VERBATIM, { before: '<', after: '>' })
        .cell(stamps(batch, zone), VERBATIM, { after: ' ' })
        // A host cannot be left out, or a receiver would take the next word for it. A tag can.
        .cell(batch.column(HOST), HOST_STYLE, { absent: ownName })
        .text(' ')
        .cell(batch.column(APP), TAG_STYLE, { absent: '-' })
        .cell(batch.column(PROCESS), TAG_STYLE, { before: '[', after: ']' })
        .retract('[-]')
        .text(':')
        .retract(' -:')
        .text(' ')
        .cell(messageTexts(batch), text)
        .text(terminator)
        .write(out, rowEnds);
    },
  };
}

/** Rows of the same second share their text. */
function stamps(batch: Batch, zone: TimeZone): Column {
  const times = eventTimes(batch, Date.now() * 1000);
  const offsets = new Int32Array(2 * batch.length);
  for (let row = 0, last = NaN; row < times.length; row++) {
    const second = Math.floor(times.time(row) / 1e6);
    if (second !== last) scratch.text(stamp(new Date(zone.toLocal((last = second)) * 1000)));
    offsets[2 * row] = scratch.position - STAMP_BYTES;
    offsets[2 * row + 1] = scratch.position;
  }
  return Column.spans(scratch.take(), offsets);
}

function stamp(local: Date): string {
  return `${MONTHS[local.getUTCMonth()]} ${String(local.getUTCDate()).padStart(2)} ${local.toISOString().slice(-13, -5)}`;
}
