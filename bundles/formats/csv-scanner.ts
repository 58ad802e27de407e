import { Batch, type Scan, type Scanner, type Value } from 'keelson';
import { readLayout, type CsvRules, type Layout } from './csv-layout.js';
import { OpeningError } from './csv-opening.js';
import { Table } from './csv-table.js';
import type { DeclaredType } from './declared-type.js';

/** Learns a file's layout from its opening, and leaves the rows to a `Table`. */
export class CsvScanner implements Scanner {
  private table: Table | undefined;
  private hasMissedHeader = false;

  constructor(
    private readonly rules: CsvRules,
    private readonly type: DeclaredType,
  ) {}

  get state(): Value | undefined {
    return this.table?.layout;
  }

  begin(state: Value | undefined, isAtStart: boolean): void {
    this.hasMissedHeader = !state && !isAtStart && this.rules.settings['csv.header'] !== false;
    if (state !== this.table?.layout)
      this.table = state ? new Table(state as Layout, this.rules, this.type) : undefined;
  }

  scan(scan: Scan): Batch {
    const isFirst = !this.table;
    try {
      if (this.hasMissedHeader && scan.bytes.length > 0)
        throw new OpeningError('the header of this file could not be read', 0);
      const opening = this.table ? undefined : readLayout(scan, this.rules);
      if (opening) [this.table, scan.position] = [new Table(opening[0], this.rules, this.type), opening[1]];
    } catch (error) {
      if (!(error instanceof OpeningError)) throw error;
      scan.fail(error.message, 0, error.at);
    }
    return this.table?.read(scan, isFirst) ?? Batch.blank(scan.rows);
  }
}
