import type { WiredPath } from '../../container/definition.js';
import { isInternal } from '../../routing/route.js';
import type { RouteMap } from './route-map.js';

/** Past this depth a route that was shown already is only named, or a web of routes would unfold without end. */
const REPEAT_DEPTH = 1;

/** The way of each source's records to their end, and then the ways that no source leads to. */
export function describePaths(map: RouteMap): string[] {
  const shown = new Set<string>();

  /** A route with one way on continues the line, and one with several gets a line for each. */
  function forks(line: string, paths: readonly WiredPath[], trail: readonly string[], depth: number): string[] {
    if (paths.length === 1) return follow(line, paths[0], trail, depth);
    return [line, ...paths.flatMap((path) => follow(indentOf(depth + 1), path, trail, depth + 1))];
  }

  function follow(start: string, { note, via, to }: WiredPath, trail: readonly string[], depth: number): string[] {
    const steps = [...via.map((id) => [id]), to].filter((ids) => ids.length > 0);
    const arrows = steps.map((ids) => `-> ${ids.map((id) => map.labelOf(id)).join(' and ')}`);
    const words = [...(note ? [`[${note}]`] : []), ...arrows].join(' ');
    const line = start + (start.trim() && ' ') + words;
    const onward = [...via, ...to].filter((id) => map.pathsFrom(id).length > 0 && !trail.includes(id));
    if (onward.length === 1 && to.length === 1 && onward[0] === to[0]) return enter(line, to[0], trail, depth);
    return [line, ...onward.flatMap((id) => enter(indentOf(depth + 1) + id, id, trail, depth + 1))];
  }

  function enter(line: string, id: string, trail: readonly string[], depth: number): string[] {
    const paths = map.pathsFrom(id);
    const branches = paths.length > 1 || paths.some(({ to }) => to.length > 1);
    if (shown.has(id) && branches && depth > REPEAT_DEPTH) return [`${line}, as above`];
    shown.add(id);
    return forks(line, paths, [...trail, id], depth);
  }

  const sources = map.pathsFrom(undefined);
  const lines = [...new Set(sources.map(({ owner }) => owner))].flatMap((owner) =>
    forks(
      owner,
      sources.filter((path) => path.owner === owner),
      [],
      0,
    ),
  );
  for (const { from } of map.paths) {
    if (from !== undefined && !shown.has(from) && !isInternal(from)) lines.push(...enter(`route ${from}`, from, [], 0));
  }
  return lines;
}

function indentOf(depth: number): string {
  return '    '.repeat(depth);
}
