import { hash } from 'node:crypto';
import type { Batch } from '../records/batch.js';
import { Column, type Cell } from '../records/columns/column.js';

/** Names that stand for something else in a cfg file or on the wire, so that no event can have them as its category. */
export const RESERVED_CATEGORIES: readonly string[] = ['default', 'audit', 'ping'];

/** A family of keys such as `agent.receiver.buffer.*`, by suffix: a category, `audit` or `default`. */
export type CategoryTable<Entry> = Readonly<Record<string, Entry>> | undefined;

/** All that a look-up asks of an event. */
export interface EventKind {
  /** In lower case, and `default` for every category that no table names. */
  readonly category: string;
  readonly audit: boolean;
}

/** Senders write the flag as a boolean or, from a header or a text field, as a word. */
export function isAuditFlag(cell: Cell): boolean {
  return cell === true || (typeof cell === 'string' && cell.toLowerCase() === 'true');
}

/** The entry for `audit` if the event has that flag, else for its category, else for `default`. Case is ignored. */
export function lookUp<Entry>(table: CategoryTable<Entry>, { category, audit }: EventKind): Entry | undefined {
  const entries = new Map(Object.entries(table ?? {}).map(([suffix, entry]) => [suffix.toLowerCase(), entry]));
  return (audit ? entries.get('audit') : undefined) ?? entries.get(category) ?? entries.get('default');
}

/** What is done with some kinds of event. */
export interface Way<Choice> {
  readonly choice: Choice;
  /** Which events these are, such as `category security, audit events`. */
  readonly label: string;
}

/**
 * Splits batches by what some tables say about each event. `choose` runs once for each kind of event that the tables
 * tell apart, and returns plain data. Kinds with an equal choice stay together, and so keep their order.
 */
export class CategorySplit<Choice> {
  readonly ways: readonly Way<Choice>[];
  private readonly categories: string[];
  /** For each category, the way of its plain events and then that of its audit events. */
  private readonly wayOfKind: number[];
  private readonly forks: string[];

  constructor(tables: readonly CategoryTable<unknown>[], choose: (kind: EventKind) => Choice) {
    const named = tables.flatMap((table) => Object.keys(table ?? {}).map((suffix) => suffix.toLowerCase()));
    this.categories = [...new Set(['default', ...named.filter((name) => name !== 'audit').sort()])];
    const kinds = this.categories.flatMap((category) => [false, true].map((audit) => ({ category, audit })));
    const choices = kinds.map(choose);
    const texts = choices.map((choice) => JSON.stringify([choice]));
    const distinct = [...new Set(texts)];
    this.wayOfKind = texts.map((text) => distinct.indexOf(text));
    this.ways = distinct.map((text, way) => ({
      choice: choices[texts.indexOf(text)],
      label: distinct.length === 1 ? 'all events' : this.labelOf(way),
    }));
    // Events that an edit moves to another way must not meet that way's mark, which would take them for a replay.
    const layout = hash('sha256', JSON.stringify([this.categories, this.wayOfKind]), 'base64url');
    this.forks = distinct.map((_, way) => `${way}${layout.slice(0, 6)}`);
  }

  /** Costs nothing per row when the batch has one category and one flag, and builds no string when it has a few. */
  split(batch: Batch): [Batch, Choice][] {
    const { ways, wayOfKind, forks } = this;
    if (ways.length === 1) return [[batch, ways[0].choice]];
    const categories = coded(batch, 'category', (cell) => 2 * this.codeOf(cell));
    const flags = coded(batch, 'audit', (cell) => Number(isAuditFlag(cell)));
    const possible = new Set(categories.codes.flatMap((code) => flags.codes.map((flag) => wayOfKind[code + flag])));
    if (possible.size === 1) return [...possible].map((way) => [batch.forked(forks[way]), ways[way].choice]);
    const parts = batch.partition(
      (row) => forks[wayOfKind[(categories.column.get(row) as number) + (flags.column.get(row) as number)]],
    );
    return [...parts].map(([fork, part]) => [part, ways[forks.indexOf(fork)].choice]);
  }

  private codeOf(category: Cell): number {
    return typeof category === 'string' ? Math.max(this.categories.indexOf(category.toLowerCase()), 0) : 0;
  }

  /** A category is mentioned only where it differs from the default. */
  private labelOf(way: number): string {
    const [plainDefault, auditDefault] = this.wayOfKind;
    const labels = this.categories.flatMap((category, code) => {
      const [plain, audit] = this.wayOfKind.slice(2 * code);
      const ownPlain = plain === way && (code === 0 || plain !== plainDefault);
      const ownAudit = audit === way && audit !== plain && (code === 0 || audit !== auditDefault);
      if (code === 0) return [ownPlain && 'default', ownAudit && 'audit events'];
      return [ownPlain && `category ${category}`, ownAudit && `audit events of category ${category}`];
    });
    return labels.filter(Boolean).join(', ');
  }
}

/** A field as small numbers, and which of them occur. */
function coded(batch: Batch, field: string, codeOf: (cell: Cell) => number): { column: Column; codes: number[] } {
  const codes = new Set<number>();
  const column = (batch.column(field) ?? Column.constant(batch.length, undefined)).map((cell) => {
    const code = codeOf(cell);
    codes.add(code);
    return code;
  });
  return { column, codes: [...codes] };
}
