// Events as chosen fields, and as text.
import { Batch, ByteWriter, toJson, toText, type Format, type Value, type ValueMap } from 'keelson';
import { TIME_FIELDS, fieldPath, valuesAt } from 'keelson/event';
import { getKey, setKey } from 'keelson/records';

export const CSV_FIELDS = 'time severity category host app logMessage customInfo correlationId eventUUID'.split(' ');

export function timeOf(event: ValueMap): Value | undefined {
  return TIME_FIELDS.map((name) => event[name]).find(Boolean);
}

export function selected(events: readonly ValueMap[], names: readonly string[]): ValueMap[] {
  const rows = events.map((): ValueMap => ({}));
  for (const name of names) {
    const values = name === 'time' ? events.map(timeOf) : valuesAt(events, fieldPath(name));
    rows.forEach((row, index) => setKey(row, name, values[index] ?? null));
  }
  return rows;
}

export function jsonLines(events: readonly ValueMap[]): string {
  return events.map((event) => `${toJson(event)}\n`).join('');
}

/** Its first text begins with the header. */
export async function csvWriter(csv: Format | undefined, names: readonly string[]) {
  if (!csv?.encoder) throw new Error('CSV cannot be written while no bundle provides the service format.csv');
  // The columns go by their places, since a batch would take a name such as customInfo for its own map.
  const places = names.map((_, place) => `c${place}`);
  const encoder = await csv.encoder(csv.schema!.parse({ 'csv.columns': places, 'csv.header': false }), {
    terminator: '\n',
    file: true,
  });
  const cellOf = (value: Value = null) => (value === null || typeof value === 'number' ? value : toText(value));
  const header: Value[][] = [[...names]];
  return (rows: readonly ValueMap[]): string => {
    const lines = [...header.splice(0), ...rows.map((row) => names.map((name) => cellOf(getKey(row, name))))];
    const out = new ByteWriter();
    encoder.encode(
      Batch.from(lines.map((cells) => Object.fromEntries(cells.map((cell, at) => [places[at], cell])))),
      out,
    );
    return out.take().toString();
  };
}
