import { join } from 'node:path';
import { Checkpoint } from './checkpoint.js';
import type { Place } from './journal-format.js';
import { type Span, START } from './journal.js';
import type { StorageLog } from './storage-log.js';

const VERSION = 1;

interface Saved {
  readonly place: Place;
  readonly delivered: Span[];
}

/** How far a queue's journal has been delivered: all before one place, and the frames past it that finished early. */
export class Cursor {
  readonly #file: Checkpoint<Saved>;
  /** By the position at which they start. */
  readonly #delivered: Map<number, Span>;
  #place: Place;
  #isSaved = true;

  private constructor(file: Checkpoint<Saved>) {
    this.#file = file;
    this.#place = file.value?.place ?? START;
    this.#delivered = new Map(file.value?.delivered.map((span) => [span.start.position, span]));
  }

  static async open(folder: string, log: StorageLog): Promise<Cursor> {
    const path = join(folder, 'cursor.json');
    const report = () => log.error(`${path} is damaged. All that is still on disk is delivered, some perhaps again`);
    return new Cursor(await Checkpoint.openOrDiscard(path, VERSION, report));
  }

  get place(): Place {
    return this.#place;
  }

  /** The frames past `place` that need no delivery. */
  get delivered(): Span[] {
    for (const position of this.#delivered.keys())
      if (position < this.#place.position) this.#delivered.delete(position);
    return [...this.#delivered.values()];
  }

  isDelivered({ start }: Span): boolean {
    return this.#delivered.has(start.position);
  }

  noteDelivered(span: Span): void {
    this.#delivered.set(span.start.position, span);
    this.#isSaved = false;
  }

  /** Whether it moved. It never goes back. */
  moveTo(place: Place): boolean {
    if (place.position <= this.#place.position) return false;
    this.#place = place;
    this.#isSaved = false;
    return true;
  }

  async save(): Promise<void> {
    if (this.#isSaved) return;
    this.#isSaved = true;
    try {
      await this.#file.save({ place: this.#place, delivered: this.delivered });
    } catch (error) {
      this.#isSaved = false;
      throw error;
    }
  }
}
