/** The first and the last of some consecutive numbers. */
export type Range = [first: number, last: number];

/** Adds a number to a list, in little room if numbers mostly come in order. */
export function extend(ranges: Range[], number: number): void {
  const latest = ranges.at(-1);
  if (latest?.[1] === number - 1) latest[1] = number;
  else ranges.push([number, number]);
}

/** The same numbers in ascending ranges that do not touch. */
export function united(ranges: readonly Readonly<Range>[]): Range[] {
  const result: Range[] = [];
  for (const [first, last] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const latest = result.at(-1);
    if (latest && first <= latest[1] + 1) latest[1] = Math.max(latest[1], last);
    else result.push([first, last]);
  }
  return result;
}

/** The numbers of `ranges` that are not in `taken`. Both are united. */
export function without(ranges: readonly Range[], taken: readonly Range[]): Range[] {
  const result: Range[] = [];
  let next = 0;
  for (const [first, last] of ranges) {
    let from = first;
    while (next < taken.length && taken[next][1] < from) next++;
    for (let at = next; at < taken.length && taken[at][0] <= last; at++) {
      if (taken[at][0] > from) result.push([from, taken[at][0] - 1]);
      from = taken[at][1] + 1;
    }
    if (from <= last) result.push([from, last]);
  }
  return result;
}

export function countOf(ranges: readonly Range[]): number {
  return ranges.reduce((count, [first, last]) => count + last - first + 1, 0);
}

const SPELLED = 20;

/** Such as `3, 7-9`. A long list is cut short. */
export function spell(ranges: readonly Range[]): string {
  const shown = ranges.slice(0, SPELLED).map(([first, last]) => (first === last ? first : `${first}-${last}`));
  return shown.join(', ') + (ranges.length > SPELLED ? ` and ${countOf(ranges.slice(SPELLED))} more` : '');
}
