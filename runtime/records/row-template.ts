import { ByteWriter, viewOf } from './byte-writer.js';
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
} from './column.js';

/** What stands around a cell, and in place of all three where the row has none. */
export interface CellFrame {
  before?: string;
  after?: string;
  absent?: string;
}

enum Kind {
  Text,
  Span,
  Dictionary,
  Number,
  Time,
  Value,
  Retract,
}

const NO_OFFSETS = new Int32Array(0);
const NO_CODES = new Uint8Array(0);
const NO_NUMBERS = new Float64Array(0);
const NO_BYTES = viewOf(NO_CODES);

/** The fixed texts of the template that is being written, each as its length and then its zero-padded bytes. */
const texts = new ByteWriter();

/** One class for every kind of step, so that the row loop sees a single shape. */
class Step {
  column: Column | undefined = undefined;
  render: (cell: Cell) => string = String;
  style: CellStyle | undefined = undefined;
  source = NO_BYTES;
  offsets: Int32Array = NO_OFFSETS;
  codes: Uint8Array = NO_CODES;
  numbers: Float64Array = NO_NUMBERS;
  /** The fixed texts of this step, and where `write` has put them. */
  texts: string[] = [];
  places: number[] = [];

  constructor(readonly kind: Kind) {}
}

/** The places in `Step.texts` of a span, number or time. */
const LEAD = 0;
const ABSENT = 1;
const TRAIL = 2;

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
    if (!column || column instanceof ConstantColumn || column.length === 1) return this.text(framed(column?.get(0)));
    const lead = this.pending;
    if (column instanceof ValueColumn) column = column.asSpans() ?? column;
    if (column instanceof DictionaryColumn) return this.dictionary(column, (cell) => lead + framed(cell));
    const step = this.addStep(kindOf(column, style));
    step.column = column;
    step.style = style;
    step.render = (cell) => lead + framed(cell);
    if (column instanceof SpanColumn) [step.source, step.offsets] = [viewOf(column.bytes), column.offsets];
    if (column instanceof NumberColumn) step.numbers = column.numbers;
    const quote = step.kind === Kind.Number ? '' : style.quote;
    step.texts = [lead + before + quote, lead + absent, quote + after];
    // What follows a cell that is always there joins the next step's lead, which saves a copy.
    if (step.kind !== Kind.Value && column.countPresent() === column.length) {
      this.pending = quote + after;
      step.texts.length = TRAIL;
      step.render = (cell) => lead + before + style.render(cell ?? null).slice(0, -quote.length || undefined);
    }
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
  write(out: ByteWriter, rowEnds?: Uint32Array): void {
    this.flush();
    const { steps } = this;
    texts.clear();
    for (const step of steps) step.texts.forEach((text, index) => (step.places[index] = place(text)));
    const fixed = texts.view;
    for (let row = 0; row < this.length; row++) {
      const rowStart = out.position;
      for (let index = 0; index < steps.length; index++) {
        const step = steps[index];
        switch (step.kind) {
          case Kind.Text:
            putText(out, fixed, step.places[LEAD]);
            break;
          case Kind.Dictionary:
            putText(out, fixed, step.places[step.codes[row]]);
            break;
          case Kind.Span:
            putSpan(out, fixed, step, row);
            break;
          case Kind.Number:
          case Kind.Time:
            putNumber(out, fixed, step, row);
            break;
          case Kind.Value:
            out.text(step.render(step.column!.get(row)));
            break;
          case Kind.Retract:
            retract(out, step.texts[0], rowStart);
        }
      }
      if (rowEnds) rowEnds[row] = out.position;
    }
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

function kindOf(column: Column, style: CellStyle): Kind {
  if (column instanceof SpanColumn) return Kind.Span;
  if (!(column instanceof NumberColumn) || !style.passesDigits) return Kind.Value;
  return column instanceof TimeColumn ? Kind.Time : Kind.Number;
}

function place(text: string): number {
  const start = texts.position;
  texts.uint32(0);
  texts.text(text);
  texts.view.setInt32(start, texts.position - start - 4, true);
  texts.float64(0);
  return start;
}

function putText(out: ByteWriter, fixed: DataView, at: number): void {
  const length = fixed.getInt32(at, true);
  out.reserve(length);
  const { view, position } = out;
  // The padding and the writer's slack allow a whole last word.
  for (let i = 0; i < length; i = (i + 8) | 0) {
    view.setFloat64((position + i) | 0, fixed.getFloat64((at + 4 + i) | 0, true), true);
  }
  out.position = position + length;
}

function putSpan(out: ByteWriter, fixed: DataView, step: Step, row: number): void {
  const { places, offsets } = step;
  const start = offsets[2 * row];
  const cellStart = out.position;
  putText(out, fixed, places[start < 0 ? ABSENT : LEAD]);
  if (start < 0) return;
  if (!step.style!.copy(out, step.source, start, offsets[2 * row + 1])) {
    out.position = cellStart;
    out.text(step.render(step.column!.get(row)));
  } else if (places.length > TRAIL) putText(out, fixed, places[TRAIL]);
}

function putNumber(out: ByteWriter, fixed: DataView, step: Step, row: number): void {
  const { places } = step;
  const value = step.numbers[row];
  if (!Number.isFinite(value))
    return Number.isNaN(value) ? putText(out, fixed, places[ABSENT]) : out.text(step.render(value));
  putText(out, fixed, places[LEAD]);
  if (step.kind === Kind.Time) out.time(value);
  else out.decimal(value);
  if (places.length > TRAIL) putText(out, fixed, places[TRAIL]);
}

function retract(out: ByteWriter, text: string, rowStart: number): void {
  const start = out.position - text.length;
  if (start < rowStart) return;
  for (let i = text.length - 1; i >= 0; i--) if (out.bytes[start + i] !== text.charCodeAt(i)) return;
  out.position = start;
}
