import { hash } from 'node:crypto';
import { messageOf } from '../common/errors.js';
import { all } from '../common/promises.js';
import type { Batch } from '../records/batch.js';
import { detoured, numberedOrigin } from '../records/origin.js';
import { remainderOf } from './corrections.js';
import { DEAD_LETTERS, UNDECODABLE, partsOf, type DeadLetterNote, type DeadLetters } from './dead-letters.js';
import { inParts } from './hop.js';
import { isAtVia, type Choice, type Itinerary, type Position } from './itinerary.js';
import type { Plan } from './route.js';
import type { Router } from './router.js';

export type LetterChoice = (id: number, note: DeadLetterNote, batch: Batch, row: number) => boolean;

export interface ReplayOptions {
  /** Aborting takes back the letters that still wait. */
  signal?: AbortSignal;
  /** Routes that the letters pass first. */
  via?: readonly string[];
}

interface Resumption {
  batch: Batch;
  itinerary: Itinerary;
  choice: Choice | undefined;
}

const WINDOW_BYTES = 4 * 2 ** 20;

/** Lets dead letters go on from where they failed. One that fails again becomes a new dead letter. */
export class Replayer {
  private readonly replaying = new Set<number>();

  constructor(
    private readonly router: Router,
    private readonly deadLetters: DeadLetters,
  ) {}

  /** Resolves with how many went on. */
  replay(chosen: LetterChoice, options: ReplayOptions = {}): Promise<number> {
    // In a full store, a record that fails again would wait for its own removal.
    const restoreLimit = this.deadLetters.store.liftLimit();
    return this.replayChosen(chosen, options).finally(restoreLimit);
  }

  private async replayChosen(chosen: LetterChoice, options: ReplayOptions): Promise<number> {
    const { store, log } = this.deadLetters;
    const { signal } = options;
    let replayed = 0;
    let window: Promise<void>[] = [];
    let windowBytes = 0;
    for await (const { ids: allIds, batch, note } of store.entries()) {
      const rows = [...allIds.keys()].filter(
        (row) => !this.replaying.has(allIds[row]) && chosen(allIds[row], note, batch, row),
      );
      if (signal?.aborted) break;
      if (rows.length === 0) continue;
      const ids = rows.map((row) => allIds[row]);
      for (const id of ids) this.replaying.add(id);
      const removed = store.removeAfter(this.send(withDetour(batch.select(rows), ids, note), note, options), ids).then(
        () => void (replayed += ids.length),
        (error: unknown) => {
          if (!signal?.aborted) log.error(`a dead letter stays: ${messageOf(error)}`);
        },
      );
      window.push(removed.finally(() => ids.forEach((id) => this.replaying.delete(id))));
      if ((windowBytes += batch.byteSize) < WINDOW_BYTES) continue;
      await Promise.all(window);
      [window, windowBytes] = [[], 0];
    }
    await Promise.all(window);
    return replayed;
  }

  private send(letters: Batch, note: DeadLetterNote, { signal, via: first = [] }: ReplayOptions): Promise<void> {
    if (note.route === UNDECODABLE.route) return this.deadLetters.addAll(letters, new Error(note.reason), UNDECODABLE);
    const parts = resumptionsOf(letters, note, note.choice && this.router.corrections.planOf(note.choice));
    const sending = inParts({ sender: 'dlq:replay', recall: signal }, parts.length);
    return all(
      parts.map(({ batch, itinerary: { via, to }, choice }) =>
        this.router.send(batch, { via: [...first.filter((id) => !via.includes(id)), ...via], to }, sending, choice),
      ),
    );
  }
}

/** The same choice of letters takes the same detour, so a replay that a crash cut short can be repeated. */
function withDetour(letters: Batch, ids: readonly number[], { time, reason }: DeadLetterNote): Batch {
  const name = hash('sha256', `${time} ${reason} ${ids.join()}`).slice(0, 32);
  // Version 0.1.0 stored dead letters without an origin.
  return letters.withOrigin(detoured(letters.origin ?? numberedOrigin(DEAD_LETTERS, name, 0, ids.length), name));
}

/** Letters also pass the `via` routes that their dispatcher's `plan` has gained since they failed. */
function resumptionsOf(batch: Batch, position: Position, plan: Plan | undefined): Resumption[] {
  const { route, ahead, choice } = position;
  const asBefore = isAtVia(position) ? { via: [route, ...ahead.via], to: ahead.to } : { via: [], to: [route] };
  const parts = plan ? partsOf(plan, batch) : [];
  if (!choice || parts.length === 0) return [{ batch, itinerary: asBefore, choice }];
  const known = new Set([...choice.itinerary.via, ...(choice.known ?? [])]);
  return parts.map(([part, today]) => {
    const added = today.via.filter((id) => !known.has(id));
    if (added.length === 0) return { batch: part, itinerary: asBefore, choice };
    const via = isAtVia(position) ? remainderOf(today, choice.itinerary, position)!.via : added;
    const followed = { dispatcher: choice.dispatcher, itinerary: { via: today.via, to: choice.itinerary.to } };
    return { batch: part, itinerary: { via, to: asBefore.to }, choice: followed };
  });
}
