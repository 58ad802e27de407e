import { HttpError } from 'keelson';
import type { Admin } from 'keelson/admin';
import type { BundleList, DeadLetter, DeadLetterList } from './api.js';
import { listedDetailOf } from './records.js';

const PAGE_LETTERS = 50;

export function bundleList(container: Admin): BundleList {
  const configs = container
    .configs()
    .map(({ id, bundle, startFailure, entries }) => ({ id, bundle, startFailure, entries }));
  return { bundles: container.bundles(), configs };
}

/** Oldest first, from the ID `from` on. */
export async function deadLetterList(
  container: Admin,
  query: URLSearchParams,
  signal: AbortSignal,
): Promise<DeadLetterList> {
  const { deadLetters } = container;
  const from = Number(query.get('from') ?? 1);
  if (!Number.isSafeInteger(from) || from < 1) throw new HttpError(400, 'from must be the ID of a dead letter');
  const letters: DeadLetter[] = [];
  for await (const { ids, batch, note } of deadLetters.entries(from)) {
    signal.throwIfAborted();
    const { time, route, frames } = note;
    const [reason, ahead] = [container.mask(note.reason), [...note.ahead.via, ...note.ahead.to]];
    for (const [row, id] of ids.entries()) {
      if (letters.length === PAGE_LETTERS) return { total: deadLetters.records, letters, next: id };
      letters.push({ id, time, route, reason, frames, ahead, record: listedDetailOf(batch.record(row)) });
    }
  }
  return { total: deadLetters.records, letters };
}
