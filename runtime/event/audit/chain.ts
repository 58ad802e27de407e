import { united, without, type Range } from './ranges.js';
import { NO_ROOT, type Seal } from './seal.js';

/** The last event of a chain that an auditor has seen. Its root stands for all that came before. */
export interface Head {
  agentId: string;
  chain: string;
  number: number;
  root: string;
  /** That sealed it. A file of heads leaves it out. */
  key?: string;
}

/** Consecutive events, each of which links to the one before. */
interface Run {
  first: number;
  last: number;
  link: string;
  root: string;
  key: string;
}

/** What a store holds of one chain. Events may come in any order, and memory grows only with the disorder. */
export class Chain {
  /** Events whose seal names this chain, and that do not match it. */
  readonly altered: Range[] = [];
  /** What markers account for. */
  readonly marked: Range[] = [];
  /** An auditor's and the server's own. They are added before any event. */
  readonly savedHeads: Head[] = [];
  /** The highest number that a signature says was given out. */
  promised = 0;
  private readonly runs: Run[] = [];
  /** By their last root. */
  private readonly openRuns = new Map<string, Run>();
  /** The roots of the events that have the number of a saved head. */
  private readonly rootsAt = new Map<number, string[]>();

  constructor(
    readonly agentId: string,
    readonly id: string,
  ) {}

  /** Takes an event that is proved. */
  add({ number, link, groupEnd, original: { root, key } }: Seal): void {
    if (this.savedHeads.some((head) => head.number === number))
      this.rootsAt.set(number, [...(this.rootsAt.get(number) ?? []), root]);
    this.promised = Math.max(this.promised, groupEnd);
    let run = this.openRuns.get(link);
    if (run?.last === number - 1) {
      run.last = number;
      if (run.root === root) return;
      this.openRuns.delete(link);
      run.root = root;
      run.key = key;
    } else {
      this.runs.push((run = { first: number, last: number, link, root, key }));
    }
    this.openRuns.set(root, run);
  }

  get stored(): Range[] {
    return united([...this.runs.map(({ first, last }): Range => [first, last]), ...this.altered]);
  }

  /** The highest number that must be accounted for. */
  get last(): number {
    const accounted = united([...this.stored, ...this.marked]);
    return Math.max(accounted.at(-1)?.[1] ?? 0, ...this.savedHeads.map(({ number }) => number));
  }

  get gaps(): Range[] {
    return this.last === 0 ? [] : without([[1, this.last]], united([...this.stored, ...this.marked]));
  }

  /** Numbers that two proved events have. */
  get repeats(): Range[] {
    const repeats: Range[] = [];
    let reach = 0;
    for (const { first, last } of this.runs.toSorted((a, b) => a.first - b.first)) {
      if (first <= reach) repeats.push([first, Math.min(last, reach)]);
      reach = Math.max(reach, last);
    }
    return united(repeats);
  }

  /** Events that were sealed after another event than the one that is stored before them. */
  get brokenLinks(): Range[] {
    const ends = new Set([`0 ${NO_ROOT}`, ...this.runs.map(({ last, root }) => `${last} ${root}`)]);
    const endNumbers = new Set(this.runs.map(({ last }) => last));
    const broken = this.runs.filter(
      ({ first, link }) => endNumbers.has(first - 1) && !ends.has(`${first - 1} ${link}`),
    );
    // Where a chain has forked, the two branches do not fit each other.
    const forked = this.repeats.map(([first, last]): Range => [first, last + 1]);
    return without(united(broken.map(({ first }): Range => [first, first])), united(forked));
  }

  /** The saved heads in whose place another event stands. */
  get rewrittenHeads(): Head[] {
    return this.savedHeads.filter(({ number, root }) => this.rootsAt.get(number)?.includes(root) === false);
  }

  /** The last event that is stored and proved. */
  get provedHead(): Head | undefined {
    const newest = this.runs.reduce<Run | undefined>(
      (best, run) => (best && best.last >= run.last ? best : run),
      undefined,
    );
    return newest && { agentId: this.agentId, chain: this.id, number: newest.last, root: newest.root, key: newest.key };
  }

  /** The head to save. One that is missing or contradicted stays, so that the next run finds the same. */
  get head(): Head | undefined {
    const { savedHeads, provedHead, gaps, rewrittenHeads } = this;
    const isMissing = ({ number }: Head) => gaps.some(([first, last]) => first <= number && number <= last);
    const disputed = savedHeads.find((head) => isMissing(head) || rewrittenHeads.includes(head));
    return disputed ?? savedHeads.concat(provedHead ?? []).sort((a, b) => b.number - a.number)[0];
  }
}
