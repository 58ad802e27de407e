import type { Batch } from '../batch.js';
import type { ByteWriter } from '../byte-writer.js';
import { CellStyle } from './cell-style.js';
import { MAP_NAMES, type Level } from '../field.js';
import { RowTemplate } from './row-template.js';
import { toJson } from '../value.js';

/** A cell as a whole JSON value. */
export const JSON_STYLE = new CellStyle({
  render: toJson,
  quote: '"',
  specialBelow: 0x20,
  special: '"\\',
  escape: (character) => JSON.stringify(character).slice(1, -1),
});

const MEMBERS_STYLE = new CellStyle({ render: (fields) => toJson(fields).slice(1, -1) });

/** Adds the fields of one level to a template, each as a JSON member with a comma after it. */
export function addJsonMembers(template: RowTemplate, batch: Batch, level: Level): RowTemplate {
  for (const [name, column] of batch.columns(level)) {
    template.cell(column, JSON_STYLE, { before: `${JSON.stringify(name)}:`, after: ',' });
  }
  return template.cell(batch.overflow(level), MEMBERS_STYLE, { after: ',' });
}

/** Writes each row as a JSON object, followed by `terminator`. */
export function writeJsonRows(batch: Batch, out: ByteWriter, terminator = '\n', rowEnds?: Uint32Array): void {
  addJsonObject(new RowTemplate(batch.length), batch).text(terminator).write(out, rowEnds);
}

/** Adds the whole record to a template, as a JSON object. */
export function addJsonObject(template: RowTemplate, batch: Batch): RowTemplate {
  addJsonMembers(template.text('{'), batch, 'top');
  for (const name of MAP_NAMES) {
    if (batch.levels[name].isEmpty) continue;
    addJsonMembers(template.text(`"${name}":{`), batch, name)
      .retract(',')
      .text('},');
    const alwaysFilled = [...batch.columns(name).values()].some((column) => column.countPresent() === batch.length);
    if (!alwaysFilled) template.retract(`"${name}":{},`);
  }
  return template.retract(',').text('}');
}
