// A `RowTemplate` is a list of steps. This is what a step holds, and how any of them is written.
import { ByteWriter, copyWords, viewOf } from '../byte-writer.js';
import { CellStyle } from './cell-style.js';

/** What follows the fixed text of a step. */
export enum Kind {
  /** A span that is known to need no escaping. */
  Plain,
  Scanned,
  Dictionary,
  Time,
  Number,
  Value,
  /** Nothing. */
  Text,
  /** Nothing: the text closes a span. */
  AfterSpan,
  /** Nothing: the text closes a time or a number. */
  AfterNumber,
  Retract,
}

const NO_OFFSETS = new Int32Array(0);
const NO_CODES = new Uint8Array(0);
const NO_NUMBERS = new Float64Array(0);
const NO_BYTES = viewOf(NO_CODES);
const NO_STYLE = new CellStyle({ render: String });

/** Fixed text and then a cell. One class serves every kind, so that loops see a single shape. */
export class Step {
  /** By code for a dictionary. Otherwise what leads the cell, and what stands for an absent one. */
  texts: string[] = [];
  /** The whole step for one row, for a cell that cannot be copied. */
  render: (row: number) => string = String;
  style = NO_STYLE;
  source = NO_BYTES;
  /** A copy of whole words that ends here stays inside the source. */
  lastSafeEnd = 0;
  offsets: Int32Array = NO_OFFSETS;
  codes: Uint8Array = NO_CODES;
  numbers: Float64Array = NO_NUMBERS;
  /** Where `texts` lie in `fixedTexts`. */
  places = NO_OFFSETS;
  lead = 0;
  absent = 0;

  constructor(readonly kind: Kind) {}

  /** V8 puts a function that is assigned to a property among old objects, where it pins its batch until a full GC. */
  renderWith(render: Step['render']): void {
    this.render = render;
  }
}

/** The fixed texts of the template that is being written, each as its length and then its zero-padded bytes. */
export const fixedTexts = new ByteWriter();

export function placeTexts(steps: readonly Step[]): void {
  fixedTexts.clear();
  for (const step of steps) {
    if (step.kind === Kind.Dictionary) {
      step.places = new Int32Array(step.texts.length);
      step.texts.forEach((text, code) => (step.places[code] = place(text)));
    } else {
      step.lead = place(step.texts[0] ?? '');
      step.absent = place(step.texts[1] ?? '');
    }
  }
}

function place(text: string): number {
  const start = fixedTexts.position;
  fixedTexts.uint32(0);
  fixedTexts.text(text);
  fixedTexts.view.setInt32(start, fixedTexts.position - start - 4, true);
  fixedTexts.float64(0);
  fixedTexts.float64(0);
  return start;
}

// The functions below take the position to write at and return the next one, which keeps it in a register.

export function writeRow(steps: readonly Step[], row: number, out: ByteWriter, rowStart: number): number {
  let at = rowStart | 0;
  for (let index = 0; index < steps.length; index++) at = writeStep(steps[index], row, out, at, rowStart) | 0;
  return at;
}

export function writeStep(step: Step, row: number, out: ByteWriter, at: number, rowStart: number): number {
  switch (step.kind) {
    case Kind.Plain:
    case Kind.Scanned:
      return writeSpan(step, row, out, at);
    case Kind.Dictionary:
      return writeFixed(step.places[step.codes[row]], out, at, 0);
    case Kind.Time:
    case Kind.Number:
      return writeNumber(step, row, out, at);
    case Kind.Value:
      return writeRendered(step, row, out, at);
    case Kind.Text:
      return writeFixed(step.lead, out, at, 0);
    case Kind.AfterSpan:
      return step.offsets[row << 1] < 0 ? at : writeFixed(step.lead, out, at, 0);
    case Kind.AfterNumber:
      return Number.isNaN(step.numbers[row]) ? at : writeFixed(step.lead, out, at, 0);
    case Kind.Retract:
      return retract(step.texts[0], out, at, rowStart);
  }
}

/** Also makes room for the `cellBytes` that follow. */
function writeFixed(text: number, out: ByteWriter, at: number, cellBytes: number): number {
  const fixed = fixedTexts.view;
  const end = (at + fixed.getInt32(text, true)) | 0;
  if (((end + cellBytes) | 0) > out.limit) out.reserveAt(at, end + cellBytes - at);
  copyWords(fixed, (text + 4) | 0, out.view, at, end);
  return end;
}

function writeSpan(step: Step, row: number, out: ByteWriter, at: number): number {
  const { offsets, source, style } = step;
  const start = offsets[row << 1];
  const end = offsets[(row << 1) | 1];
  if (start < 0) return writeFixed(step.absent, out, at, 0);
  if (!style.admits(source, start, end)) return writeRendered(step, row, out, at);
  const shift = (writeFixed(step.lead, out, at, (end - start) | 0) - start) | 0;
  const copied = end > step.lastSafeEnd ? start : style.copyOrdinary(source, out.view, shift, start, end);
  return copied < end ? finishSpan(step, row, out, at, copied, shift) : (end + shift) | 0;
}

/** The rest of a span that holds a special character, or lies at the very end of its bytes. */
export function finishSpan(step: Step, row: number, out: ByteWriter, at: number, from: number, shift: number): number {
  out.position = from + shift;
  const isDone = step.style.copyEscaping(out, step.source, step.lastSafeEnd, from, step.offsets[2 * row + 1]);
  return isDone ? out.position : writeRendered(step, row, out, at);
}

function writeNumber(step: Step, row: number, out: ByteWriter, at: number): number {
  const number = step.numbers[row];
  if (Number.isNaN(number)) return writeFixed(step.absent, out, at, 0);
  if (!Number.isFinite(number)) return writeRendered(step, row, out, at);
  out.position = writeFixed(step.lead, out, at, 0);
  if (step.kind === Kind.Time) out.time(number);
  else out.decimal(number);
  return out.position;
}

function writeRendered(step: Step, row: number, out: ByteWriter, at: number): number {
  out.position = at;
  out.text(step.render(row));
  return out.position;
}

function retract(text: string, out: ByteWriter, at: number, rowStart: number): number {
  const start = at - text.length;
  if (start < rowStart) return at;
  for (let i = text.length - 1; i >= 0; i--) if (out.bytes[start + i] !== text.charCodeAt(i)) return at;
  return start;
}
