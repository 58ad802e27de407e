import type { Batch } from 'keelson';
import type { Cell } from 'keelson/records';

/** Sealed events that are on their way through users' routes. */
class Watch {
  readonly events: Batch;
  /** The rows that have not come out yet, by their seal. */
  private readonly rowsBySeal = new Map<string, number>();
  private sealsByUuid: Map<Cell, string> | undefined;

  constructor(
    batch: Batch,
    readonly routes: string,
  ) {
    const texts = batch.column('signedLogMessage')!;
    // An event that was sent twice goes in once, or the second would be taken for something that a route made.
    this.events = batch.filter((row) => {
      const text = texts.get(row) as string;
      return !this.rowsBySeal.has(text) && Boolean(this.rowsBySeal.set(text, this.rowsBySeal.size));
    });
  }

  claimSeal(text: string): boolean {
    return this.rowsBySeal.delete(text);
  }

  /** The seal of an event that came out without it. */
  claimUuid(uuid: Cell): string | undefined {
    const uuids = this.events.column('eventUUID');
    this.sealsByUuid ??= new Map([...this.rowsBySeal].map(([text, row]) => [uuids?.get(row), text]));
    const text = this.sealsByUuid.get(uuid);
    return text !== undefined && this.claimSeal(text) ? text : undefined;
  }

  missing(): Batch {
    return this.events.select([...this.rowsBySeal.values()]);
  }
}

export class Watches {
  private readonly open = new Set<Watch>();

  begin(events: Batch, routes: string): Watch {
    const watch = new Watch(events, routes);
    this.open.add(watch);
    return watch;
  }

  end(watch: Watch): void {
    this.open.delete(watch);
  }

  /** Notes that these rows came out. Gives each one's seal, or nothing for a row that a route added. */
  claim(batch: Batch): { texts: (string | undefined)[]; routes: string | undefined } {
    const [carried, uuids] = [batch.column('signedLogMessage'), batch.column('eventUUID')];
    const open = [...this.open];
    const claimed = new Set<string>();
    const texts = Array.from<string | undefined>({ length: batch.length });
    const unwatched: [row: number, text: string | undefined][] = [];
    let routes: string | undefined;
    const give = (row: number, text: string | undefined) => {
      if (text === undefined || claimed.has(text)) return;
      claimed.add(text);
      texts[row] = text;
    };
    for (let row = 0; row < batch.length; row++) {
      const cell = carried?.get(row);
      const text = typeof cell === 'string' ? cell : undefined;
      if (text !== undefined && claimed.has(text)) continue;
      const watch = text === undefined ? undefined : open.find((candidate) => candidate.claimSeal(text));
      if (watch) give(row, text);
      else unwatched.push([row, text]);
      routes ??= watch?.routes;
    }
    for (const [row, text] of unwatched) {
      let restored: string | undefined;
      const watch = open.find((candidate) => (restored = candidate.claimUuid(uuids?.get(row))));
      routes ??= watch?.routes;
      // A replayed dead letter has no watch.
      give(row, restored ?? text);
    }
    return { texts, routes };
  }
}
