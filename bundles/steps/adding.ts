// Where the fields that a step adds go. A name that is written to means just what it says, and has no short form.
import { Batch, isValueMap, setting, type Value, type ValueMap } from 'keelson';
import { addAside, fold, setAside } from 'keelson/event';
import { Column, MAP_NAMES, editRecords, onlyIn, parseField, withFieldsOf } from 'keelson/records';

export const intoKey = setting
  .field()
  .optional()
  .describe('The field under which the new fields go, such as geo or customInfo. Default: the top level.');

/** What says who sent a record and whether it is genuine, in all spellings that the agent or a condition would take. */
const PROTECTED =
  /^(eventuuid|agentid|category|audit|auditsequenceno|signedlogmessage|agent_?timestamp|servertimestamp|raw|decodingerror|logsource(\..*)?)$/s;

const isProtected = (name: string) => PROTECTED.test(fold(name));

/** Fields that come from a text or a table, as `withFieldsOf` is to add them. */
export function placed(found: Batch, into: string | undefined): Batch {
  if (into === undefined) return withoutProtected(found);
  const map = MAP_NAMES.find((name) => name === into);
  if (map && !found.overflow() && MAP_NAMES.every((name) => found.levels[name].isEmpty))
    return [...found.columns()].reduce(
      (all, [name, column]) => all.with([map, name], column),
      Batch.blank(found.length),
    );
  return fieldOf(
    into,
    Column.of(found.records().map((fields) => (Object.keys(fields).length > 0 ? fields : undefined))),
  );
}

/** Sets a field in the rows that have a value. A dotted name goes into the map that it starts with, if there is one. */
export function withField(records: Batch, name: string, values: Column): Batch {
  let [batch, left] = [records, values];
  for (let dot = name.indexOf('.'); dot >= 0; dot = name.indexOf('.', dot + 1)) {
    const [outer, keys] = [name.slice(0, dot), name.slice(dot + 1).split('.')];
    const holders = batch.column(parseField(outer));
    if (!holders || holders.type) continue;
    const others: number[] = [];
    const maps = left.cells().map((value, row) => {
      if (value !== undefined && isValueMap(holders.get(row)))
        return keys.reduceRight<Value>((inner, key) => ({ [key]: inner }), value);
      others.push(row);
      return undefined;
    });
    [batch, left] = [withFieldsOf(batch, fieldOf(outer, Column.of(maps))), onlyIn(others, left)];
  }
  return withFieldsOf(batch, fieldOf(name, left));
}

function fieldOf(name: string, values: Column): Batch {
  if (MAP_NAMES.some((map) => map === name))
    return Batch.from(values.cells().map((value) => ({ [name]: value }))).withOpenMaps();
  return Batch.blank(values.length).with(parseField(name), values);
}

/** Such a field moves to `customInfo`, so nothing is lost. */
function withoutProtected(found: Batch): Batch {
  let batch = found.withOpenMaps();
  for (const [name, column] of batch.columns())
    if (isProtected(name)) batch = setAside(batch.with(name, undefined), name, column);
  const overflow = batch.overflow();
  const namesAt = (row: number) => Object.keys(overflow?.get(row) ?? {}).filter(isProtected);
  if (!overflow?.cells().some((_, row) => namesAt(row).length > 0)) return batch;
  return editRecords(batch, (record, row) => {
    for (const name of namesAt(row)) {
      addAside(record.customInfo as ValueMap, name, record[name]);
      delete record[name];
    }
  });
}
