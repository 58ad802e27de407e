// A condition as plain data, so that it can go to another thread. docs/conditions.md says what each term means.
import type { FieldPath } from '../field-path.js';

/** A parsed condition. It is plain data, so it can go to another thread. */
export type Condition =
  | { kind: 'and' | 'or'; parts: readonly Condition[] }
  | { kind: 'not'; part: Condition }
  /** With `inLabels` it is also looked for in the severity, category and agent. */
  | { kind: 'text'; text: string; inLabels?: boolean }
  | FieldTerm;

export type FieldTerm = { field: FieldPath } & (
  | { kind: 'present' }
  | { kind: 'equals'; values: readonly Glob[] }
  | { kind: 'compare'; operator: Operator; bound: Bound }
  | { kind: 'pattern'; pattern: RegExp }
  | { kind: 'within'; networks: readonly Network[] }
);

/** What `parseCondition` gives: a condition that knows how it was written. */
export type ParsedCondition = Condition & { source: string };

/** The texts between the wildcards: `web*` is `['web', '']`, and a whole value is one text. */
export type Glob = readonly string[];

export type Operator = '<' | '<=' | '>' | '>=';

export type Bound =
  /** As it was written, since it may have more digits than a double. */
  { scale: 'number'; digits: string } | { scale: 'severity'; level: number } | ({ scale: 'time' } & Moment);

/** A date, or a time that far before the present. */
export interface Moment {
  micros: number;
  isAgo: boolean;
}

export interface Network {
  address: string;
  prefix: number;
  family: 'ipv4' | 'ipv6';
}

/** Whether any of its terms is of that kind. */
export function hasTerm(condition: Condition, kind: Condition['kind']): boolean {
  if ('parts' in condition) return condition.parts.some((part) => hasTerm(part, kind));
  return condition.kind === 'not' ? hasTerm(condition.part, kind) : condition.kind === kind;
}
