import { SLACK, viewOf, type ByteWriter } from '../byte-writer.js';
import type { CellStyle } from './cell-style.js';
import {
  ConstantColumn,
  DictionaryColumn,
  NumberColumn,
  SpanColumn,
  TimeColumn,
  ValueColumn,
  type Cell,
  type Column,
} from '../columns/column.js';
import { writeRows } from './row-unroller.js';
import { Kind, Step } from './row-step.js';

/** What stands around a cell, and in place of all three where the row has none. */
export interface CellFrame {
  before?: string;
  after?: string;
  absent?: string;
}

/**
 * How an encoder writes a batch: it describes one row as fixed text and cells, and the template repeats that for every
 * row. Neighbouring text and constant columns are merged beforehand, and spans are copied without becoming strings.
 */
export class RowTemplate {
  private readonly steps: Step[] = [];
  /** Fixed text that no step has taken yet. */
  private pending = '';

  constructor(private readonly length: number) {}

  text(text: string): this {
    this.pending += text;
    return this;
  }

  cell(column: Column | undefined, style: CellStyle, { before = '', after = '', absent = '' }: CellFrame = {}): this {
    const framed = (cell: Cell) => (cell === undefined ? absent : before + style.render(cell) + after);
    if (!column || column instanceof ConstantColumn || isOneSmallCell(column)) return this.text(framed(column?.get(0)));
    const lead = this.pending;
    if (column instanceof ValueColumn) column = column.asSpans() ?? column;
    if (column instanceof DictionaryColumn) return this.dictionary(column, (cell) => lead + framed(cell));
    const step = this.addStep(kindOf(column, style));
    const cells = column;
    if (step.kind === Kind.Value) {
      step.renderWith((row) => lead + framed(cells.get(row)));
      return this;
    }
    const quote = step.kind === Kind.Number ? '' : style.quote;
    step.style = style;
    step.texts = [lead + before + quote, lead + absent];
    step.renderWith((row) => lead + before + style.render(cells.get(row) ?? null).slice(0, -quote.length || undefined));
    if (column instanceof SpanColumn) {
      step.source = viewOf(column.bytes);
      step.lastSafeEnd = column.bytes.length - SLACK;
      step.offsets = column.offsets;
    }
    if (column instanceof NumberColumn) step.numbers = column.numbers;
    // What follows a cell that is always there joins the next step's lead, which saves a copy.
    if (quote + after === '' || column.countPresent() === column.length) return this.text(quote + after);
    const closing = this.addStep(column instanceof SpanColumn ? Kind.AfterSpan : Kind.AfterNumber);
    [closing.texts, closing.offsets, closing.numbers] = [[quote + after], step.offsets, step.numbers];
    return this;
  }

  /** Takes back `text` if the row so far ends with it, such as the comma after the last member. ASCII only. */
  retract(text: string): this {
    if (this.pending.length >= text.length) {
      if (this.pending.endsWith(text)) this.pending = this.pending.slice(0, -text.length);
      return this;
    }
    this.flush();
    this.addStep(Kind.Retract).texts = [text];
    return this;
  }

  /** Appends every row to `out`. `rowEnds` receives the position in `out` at which each row ends. */
  write(out: ByteWriter, rowEnds: Uint32Array = new Uint32Array(this.length)): void {
    this.flush();
    writeRows(this.steps, this.length, out, rowEnds);
  }

  /** Neighbours that share their codes, such as syslog's facility and severity, make one step. */
  private dictionary(column: DictionaryColumn, render: (cell: Cell) => string): this {
    const last = this.steps.at(-1);
    const step = last?.codes === column.codes ? last : this.addStep(Kind.Dictionary);
    step.codes = column.codes;
    for (const code of column.usedCodes()) step.texts[code] = (step.texts[code] ?? '') + render(column.entries[code]);
    this.pending = '';
    return this;
  }

  private flush(): void {
    const text = this.pending;
    if (text !== '') this.addStep(Kind.Text).texts = [text];
  }

  private addStep(kind: Kind): Step {
    const step = new Step(kind);
    this.steps.push(step);
    this.pending = '';
    return step;
  }
}

/** Such a cell is quicker to render than to plan for. A large one as a string would take several times its size. */
function isOneSmallCell(column: Column): boolean {
  return column.length === 1 && !(column instanceof SpanColumn && column.offsets[1] - column.offsets[0] > 4096);
}

function kindOf(column: Column, style: CellStyle): Kind {
  if (column instanceof SpanColumn) {
    if (!style.admitsAll(viewOf(column.bytes), column.offsets)) return Kind.Value;
    return style.passesTextWithout(column.lacking) ? Kind.Plain : Kind.Scanned;
  }
  if (!(column instanceof NumberColumn) || !style.passesDigits) return Kind.Value;
  return column instanceof TimeColumn ? Kind.Time : Kind.Number;
}
