import { RowTemplate, type Encoder } from 'keelson';
import { APP, HOST, MESSAGE_ID, PROCESS } from '../fields.js';
import { VERBATIM, eventTimes, messageTexts, priorities, textStyle, wordStyle } from './header-encoding.js';
import { StructuredDataWriter } from './structured-data-writer.js';

const WORDS = [
  [HOST, wordStyle(255)],
  [APP, wordStyle(48)],
  [PROCESS, wordStyle(128)],
  [MESSAGE_ID, wordStyle(32)],
] as const;

/** `otherId` names the element for the keys of `customInfo` that are not of the form `id.name`. */
export function rfc5424Encoder(otherId: string, terminator: string): Encoder {
  const structuredData = new StructuredDataWriter(otherId, terminator !== '');
  const text = textStyle(terminator);
  return {
    encode(batch, out, rowEnds) {
      const template = new RowTemplate(batch.length)
        .cell(priorities(batch), VERBATIM, { before: '<', after: '>1 ' })
        .cell(eventTimes(batch, NaN), VERBATIM, { absent: '-' });
      for (const [field, style] of WORDS) template.text(' ').cell(batch.column(field), style, { absent: '-' });
      structuredData.add(template.text(' '), batch);
      template.text(' ').cell(messageTexts(batch), text).text(terminator).write(out, rowEnds);
    },
  };
}
