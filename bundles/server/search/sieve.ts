import type { Sql } from '../store/database.js';
import { PARTS, probesOf, type Probe } from './text-filter.js';

const MAX_PROBES = 24;
/** A probe that has let this many blocks pass unchanged, and changed none, is of a run that is everywhere. */
const USELESS_AFTER = 32;

interface Tally {
  readonly probe: Probe;
  /** Blocks that it was asked about, that it took stripes from, and that it ruled out. */
  asked: number;
  narrowed: number;
  ended: number;
}

/** Finds the stripes that may hold one text. It learns which probes rule out the most, and asks those first. */
export class Sieve {
  private readonly tallies: Tally[];

  constructor(text: string) {
    // From the end, where a field has its value.
    const probes = probesOf(text).reverse();
    const stride = Math.ceil(probes.length / MAX_PROBES);
    this.tallies = probes
      .filter((_, index) => index % stride === 0)
      .map((probe) => ({ probe, asked: 0, narrowed: 0, ended: 0 }));
  }

  /** Takes and returns a mask of stripes for each block. Blocks with none are left out. */
  async sift({ query, dialect }: Sql, given: ReadonlyMap<number, number>): Promise<Map<number, number>> {
    const masks = new Map(given);
    const worth = ({ asked, narrowed, ended }: Tally) => (narrowed + ended + 1) / (asked + 1);
    const bytes = ['$3', '$4', '$5', '$6'].map((offset) => dialect.hexAt('bits', offset)).join();
    for (const tally of this.tallies.toSorted((a, b) => worth(b) - worth(a))) {
      if (masks.size === 0) break;
      if (tally.narrowed === 0 && tally.asked >= USELESS_AFTER) continue;
      const answers = await query<[block: number, ...hex: string[]]>(
        `SELECT value, ${bytes} FROM ${dialect.list('$1')} CROSS JOIN text_filters WHERE part = value * ${PARTS} + $2`,
        [...masks.keys()],
        ...tally.probe,
      );
      for (const [block, ...hex] of answers) {
        const before = masks.get(block)!;
        const mask = hex.reduce((left, byte) => left & Number.parseInt(byte, 16), before);
        tally.asked++;
        tally.narrowed += Number(mask !== before);
        tally.ended += Number(mask === 0);
        if (mask === 0) masks.delete(block);
        else masks.set(block, mask);
      }
    }
    return masks;
  }
}
