// Rows are found as heads, and their events are fetched afterwards, so that no answer holds more than a few megabytes.
import type { Sql } from './database.js';

export const HEAD = 'time, id, octet_length(event)';
export type Head = [time: number, id: number, bytes: number];

/** Where a row stands among the results. Events of one time are in the order in which they were stored. */
export type Position = readonly [time: number, id: number, ...unknown[]];

export function newestFirst(a: Position, b: Position): number {
  return b[0] - a[0] || b[1] - a[1];
}

export function oldestFirst(a: Position, b: Position): number {
  return newestFirst(b, a);
}

export function isBefore(a: Position, b: Position): boolean {
  return newestFirst(a, b) > 0;
}

const FETCH_BYTES = 2 ** 20;

/** The heads with their events, in the same order. One that was deleted meanwhile is left out. */
export async function* withEvents(
  { query, dialect }: Sql,
  heads: readonly Head[],
  firstRows = heads.length,
): AsyncGenerator<[Head, string][]> {
  for (let start = 0, rows = firstRows; start < heads.length; rows *= 4) {
    const chunk = leading(heads.slice(start, start + rows), FETCH_BYTES);
    start += chunk.length;
    const events = new Map(
      await query<[number, string]>(
        `SELECT id, event FROM events WHERE id IN (SELECT value FROM ${dialect.list('$1')})`,
        chunk.map((head) => head[1]),
      ),
    );
    yield chunk.filter((head) => events.has(head[1])).map((head) => [head, events.get(head[1])!]);
  }
}

export async function eventsOf(sql: Sql, heads: readonly Head[]): Promise<string[]> {
  const events: string[] = [];
  for await (const chunk of withEvents(sql, heads)) for (const [, json] of chunk) events.push(json);
  return events;
}

/** The first heads, until their events reach that size. */
export function leading<Row extends [...Head, ...unknown[]]>(heads: readonly Row[], maxBytes: number): Row[] {
  let count = 0;
  for (let bytes = 0; count < heads.length && bytes < maxBytes; count++) bytes += heads[count][2];
  return heads.slice(0, count);
}
