import { Chain, type Head } from './chain.js';
import { countOf, extend, spell, united, without, type Range } from './ranges.js';

export interface Finding {
  /** Left out for events whose seal names no chain. */
  chain?: string;
  numbers: Range[];
  count: number;
}

export interface MarkerFinding extends Finding {
  reason: string;
  detail: string;
  key: string;
}

/** What the verifier says about one agent. */
export interface AgentReport {
  agentId: string;
  ok: boolean;
  /** How many stored events are proved. */
  events: number;
  first: number | undefined;
  last: number | undefined;
  chains: { chain: string; first: number; last: number }[];
  markers: MarkerFinding[];
  gaps: Finding[];
  altered: (Finding & { cause: string })[];
  warnings: string[];
}

type Note = Omit<MarkerFinding, 'count' | 'numbers'>;

/** Gathers what is found about one agent, and sums it up. */
export class AgentLedger {
  proved = 0;
  /** Events with the flag and neither a seal nor a number: they passed no agent. */
  unsealed = 0;
  /** Also those under a key that is not trusted. */
  readonly chainsSeen = new Set<string>();
  private readonly chains = new Map<string, Chain>();
  private readonly markers = new Map<string, Note & { numbers: Range[] }>();
  private readonly altered = new Map<string, { chain?: string; cause: string; numbers: Range[]; count: number }>();

  constructor(
    readonly agentId: string,
    savedHeads: readonly Head[],
  ) {
    for (const head of savedHeads) this.chain(head.chain).savedHeads.push(head);
  }

  get heads(): Head[] {
    return [...this.chains.values()].flatMap((chain) => chain.head ?? []);
  }

  get provedHeads(): Head[] {
    return [...this.chains.values()].flatMap((chain) => chain.provedHead ?? []);
  }

  chain(id: string): Chain {
    return entryOf(this.chains, id, () => new Chain(this.agentId, id));
  }

  /** The numbers that markers of this kind name. */
  markedBy(note: Note): Range[] {
    const id = JSON.stringify([note.chain, note.reason, note.detail, note.key]);
    return entryOf(this.markers, id, () => ({ ...note, numbers: [] })).numbers;
  }

  addAltered(chain: string | undefined, number: unknown, cause: string): void {
    const finding = entryOf(this.altered, `${chain} ${cause}`, () => ({ chain, cause, numbers: [], count: 0 }));
    finding.count++;
    if (typeof number === 'number') extend(finding.numbers, number);
  }

  report(): AgentReport {
    const chains = [...this.chains.values()];
    const altered = [...this.altered.values()].map((finding) => ({ ...finding, numbers: united(finding.numbers) }));
    const gaps: Finding[] = [];
    for (const chain of chains) {
      gaps.push(...finding(chain, chain.gaps, {}));
      const cause = 'the event stored before it is not the one that it was sealed after';
      altered.push(...finding(chain, chain.brokenLinks, { cause }));
      const rewritten = united(chain.rewrittenHeads.map(({ number }): Range => [number, number]));
      altered.push(...finding(chain, rewritten, { cause: 'the chain up to here differs from the saved head' }));
    }
    const ranges = chains.map(({ id, last }) => ({ chain: id, first: 1, last }));
    return {
      agentId: this.agentId,
      ok: gaps.length + altered.length === 0,
      events: this.proved,
      first: ranges.length > 0 ? 1 : undefined,
      last: ranges.length > 0 ? ranges.reduce((highest, { last }) => Math.max(highest, last), 0) : undefined,
      chains: ranges,
      markers: this.markerFindings(),
      gaps,
      altered,
      warnings: this.warnings(),
    };
  }

  /** A marker for an event that is stored after all, such as a replayed dead letter, explains nothing. */
  private markerFindings(): MarkerFinding[] {
    const stored = new Map([...this.chains].map(([id, chain]) => [id, chain.stored]));
    return [...this.markers.values()].flatMap((marker) => {
      const numbers = without(united(marker.numbers), marker.reason === 'changed' ? [] : stored.get(marker.chain!)!);
      return numbers.length > 0 ? [{ ...marker, numbers, count: countOf(numbers) }] : [];
    });
  }

  private warnings(): string[] {
    const warnings: string[] = [];
    const chainCount = new Set([...this.chainsSeen, ...this.chains.keys()]).size;
    if (chainCount > 1) {
      warnings.push(`${chainCount} chains start at 1: several agents share this agentid, or one lost its state`);
    }
    for (const { id, repeats, promised, last } of this.chains.values()) {
      if (repeats.length > 0) {
        warnings.push(
          `chain ${id} gave out ${spell(repeats)} twice: the agent's state was copied, or put back from a backup`,
        );
      }
      if (promised > last) {
        warnings.push(`chain ${id} sealed ${spell([[last + 1, promised]])} too: still on the way, or cut off`);
      }
    }
    if (this.unsealed > 0) warnings.push(`${this.unsealed} with the audit flag passed no agent, and cannot be proved`);
    else if (chainCount + this.altered.size === 0) warnings.push('it has a key, and no audit event');
    return warnings;
  }
}

function finding<More>(chain: Chain, numbers: Range[], more: More): (Required<Finding> & More)[] {
  return numbers.length > 0 ? [{ chain: chain.id, numbers, count: countOf(numbers), ...more }] : [];
}

export function entryOf<Entry>(map: Map<string, Entry>, key: string, make: () => Entry): Entry {
  let entry = map.get(key);
  if (entry === undefined) map.set(key, (entry = make()));
  return entry;
}
