// Reads the maps that one member holds in many records as columns, which spares building an object for each.
import { MAX_COLUMNS, isRare, mapsOf, type Column } from 'keelson/records';
import type { Key } from './keys.js';
import type { MemberList, Source } from './members.js';
import { CLOSE_MAP, COMMA, OPEN_MAP } from './syntax.js';

/** JavaScript lists such keys first, which columns would not. */
const INDEX = /^\d+$/;

/**
 * `starts` has the start of each row's value, which has been checked, or -1. Gives nothing unless all are maps
 * with entries, and have few keys between them, in one order. `members` is an empty list.
 */
export function mapsAt(source: Source, outer: Key, starts: Int32Array, members: MemberList): Column | undefined {
  const { syntax } = source;
  const table = outer.table.within(outer);
  const rows = starts.length;
  const order: Key[] = [];
  for (let row = 0; row < rows; row++) {
    let at = starts[row];
    if (at < 0) continue;
    if (syntax.peek(at) !== OPEN_MAP || syntax.peek(syntax.space(at + 1)) === CLOSE_MAP) return undefined;
    syntax.nestedValues = 0;
    let [key, place] = [table.start, 0];
    do {
      key = table.read(syntax, syntax.space(at + 1), key);
      place = order[place] === key ? place + 1 : placeAfter(order, key, place);
      if (place < 0) return undefined;
      const start = syntax.colon(table.end);
      const end = key.readValue(syntax, start, 0);
      members.add(row, key, syntax.kind, start, end);
      at = syntax.space(end);
    } while (syntax.peek(at) === COMMA);
  }
  if (isRare(members.length, rows * order.length)) return undefined;
  const columns = members.toColumns(source, rows).columns();
  return mapsOf(rows, new Map(order.map(({ name }) => [name, columns.get(name)!])));
}

/** Finds a key from `from` on, or puts a new one there, and gives the place after it. -1 if it does not fit the order. */
function placeAfter(order: Key[], key: Key, from: number): number {
  const place = order.indexOf(key);
  if (place >= 0) return place < from ? -1 : place + 1;
  if (order.length === MAX_COLUMNS || INDEX.test(key.name)) return -1;
  order.splice(from, 0, key);
  return from + 1;
}
