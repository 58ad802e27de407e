import { extend, united, without, type Range } from './ranges.js';
import { NO_ROOT, type Seal } from './seal.js';

/** The last event of a chain that an auditor has seen. Its root stands for all that came before. */
export interface Head {
  agentId: string;
  chain: string;
  number: number;
  root: string;
}

/** Consecutive events, each of which links to the one before. */
interface Run {
  first: number;
  last: number;
  link: string;
  root: string;
}

/** What a store holds of one chain. Events may come in any order, and memory grows only with the disorder. */
export class Chain {
  /** Events whose seal names this chain, and that do not match it. */
  readonly altered: Range[] = [];
  /** What markers account for. */
  readonly marked: Range[] = [];
  /** The highest number that a signature says was given out. */
  promised = 0;
  private readonly runs: Run[] = [];
  /** By their last root. */
  private readonly openRuns = new Map<string, Run>();
  private rootsAtSavedHead: string[] = [];

  constructor(
    readonly agentId: string,
    readonly id: string,
    readonly savedHead: Head | undefined,
  ) {}

  /** Takes an event that is proved. */
  add({ number, link, groupEnd, original: { root } }: Seal): void {
    if (number === this.savedHead?.number) this.rootsAtSavedHead.push(root);
    this.promised = Math.max(this.promised, groupEnd);
    let run = this.openRuns.get(link);
    if (run?.last === number - 1) {
      run.last = number;
      if (run.root === root) return;
      this.openRuns.delete(link);
      run.root = root;
    } else {
      this.runs.push((run = { first: number, last: number, link, root }));
    }
    this.openRuns.set(root, run);
  }

  addAltered(number: number): void {
    extend(this.altered, number);
  }

  get stored(): Range[] {
    return united([...this.runs.map(({ first, last }): Range => [first, last]), ...this.altered]);
  }

  /** The highest number that must be accounted for. */
  get last(): number {
    const accounted = united([...this.stored, ...this.marked]);
    return Math.max(accounted.at(-1)?.[1] ?? 0, this.savedHead?.number ?? 0);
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

  /** Whether another event stands where the saved head did. */
  get isRewritten(): boolean {
    return this.rootsAtSavedHead.length > 0 && !this.rootsAtSavedHead.includes(this.savedHead!.root);
  }

  /** The head to save. One that is missing or contradicted stays, so that the next run finds the same. */
  get head(): Head | undefined {
    const { savedHead, agentId, id } = this;
    const disputed =
      savedHead && this.gaps.some(([first, last]) => first <= savedHead.number && savedHead.number <= last);
    if (disputed || this.isRewritten) return savedHead;
    const newest = this.runs.reduce<Run | undefined>(
      (best, run) => (best && best.last >= run.last ? best : run),
      undefined,
    );
    if (!newest || newest.last <= (savedHead?.number ?? 0)) return savedHead;
    return { agentId, chain: id, number: newest.last, root: newest.root };
  }
}
