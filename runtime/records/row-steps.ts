// The loop that writes the rows of a `RowTemplate`.
import { ByteWriter, SLACK, viewOf } from './byte-writer.js';
import { CellStyle } from './cell-style.js';

/** What follows the fixed text of a step. The first three depend on whether the row has a span. */
export enum Kind {
  /** A span that is known to need no escaping. */
  Plain,
  Scanned,
  /** Nothing: the text closes a span. */
  AfterSpan,
  Dictionary,
  Text,
  Time,
  Number,
  /** Nothing: the text closes a time or a number. */
  AfterNumber,
  Value,
  Retract,
}

const NO_OFFSETS = new Int32Array(0);
const NO_CODES = new Uint8Array(0);
const NO_NUMBERS = new Float64Array(0);
const NO_BYTES = viewOf(NO_CODES);
const NO_STYLE = new CellStyle({ render: String });

/** Fixed text and then a cell. One class serves every kind, so that the loop sees a single shape. */
export class Step {
  /** By code for a dictionary. Otherwise what leads the cell, and what stands for an absent one. */
  texts: string[] = [];
  /** The whole step for one row, for a cell that cannot be copied. */
  render: (row: number) => string = String;
  style = NO_STYLE;
  source = NO_BYTES;
  /** A view's `byteLength` is a call. */
  sourceLength = 0;
  offsets: Int32Array = NO_OFFSETS;
  codes: Uint8Array = NO_CODES;
  numbers: Float64Array = NO_NUMBERS;
  /** Where `texts` lie in `fixedTexts`. */
  places = NO_OFFSETS;
  lead = 0;
  absent = 0;

  constructor(readonly kind: Kind) {}
}

/** The fixed texts of the template that is being written, each as its length and then its zero-padded bytes. */
const fixedTexts = new ByteWriter();

export function writeRows(steps: readonly Step[], length: number, out: ByteWriter, rowEnds?: Uint32Array): void {
  fixedTexts.clear();
  for (const step of steps) placeTexts(step);
  writeEachRow(steps, length, fixedTexts.view, out, rowEnds);
}

function placeTexts(step: Step): void {
  if (step.kind === Kind.Dictionary) {
    step.places = new Int32Array(step.texts.length);
    step.texts.forEach((text, code) => (step.places[code] = place(text)));
  } else {
    step.lead = place(step.kind === Kind.Retract ? '' : (step.texts[0] ?? ''));
    step.absent = place(step.texts[1] ?? '');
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

function writeEachRow(steps: readonly Step[], length: number, fixed: DataView, out: ByteWriter, ends?: Uint32Array) {
  for (let row = 0; row < length; row++) {
    writeRow(steps, row, fixed, out);
    if (ends) ends[row] = out.position;
  }
}

/**
 * Every encoder spends most of its time here. The position stays in a variable, and bytes are copied sixteen at a time,
 * also past their end, into the writer's slack. UTF-8 never makes a NaN, the one double whose bits may change.
 */
function writeRow(steps: readonly Step[], row: number, fixed: DataView, out: ByteWriter): void {
  const rowStart = out.position | 0;
  let to = rowStart;
  for (let index = 0; index < steps.length; index++) {
    const step = steps[index];
    const { kind } = step;
    let text = step.lead;
    let start = -1;
    let end = -1;
    if (kind <= Kind.AfterSpan) {
      start = step.offsets[2 * row];
      end = step.offsets[2 * row + 1];
      if (start < 0) text = step.absent;
    } else if (kind === Kind.Dictionary) text = step.places[step.codes[row]];
    else if (kind >= Kind.Time && kind <= Kind.AfterNumber && Number.isNaN(step.numbers[row])) text = step.absent;

    const stepStart = to;
    const textEnd = (to + fixed.getInt32(text, true)) | 0;
    const stepEnd = (textEnd + end - start) | 0;
    if (stepEnd > out.limit) out.reserveAt(to, stepEnd - to);
    const { view } = out;
    for (let from = (text + 4) | 0; to < textEnd; to = (to + 16) | 0, from = (from + 16) | 0) {
      view.setFloat64(to, fixed.getFloat64(from, true), true);
      view.setFloat64((to + 8) | 0, fixed.getFloat64((from + 8) | 0, true), true);
    }
    to = textEnd;

    if (kind <= Kind.Scanned) {
      if (start < 0) continue;
      const { source, style } = step;
      const shift = (to - start) | 0;
      const fits = style.admits(source, start, end);
      let at = start;
      if (fits && end + SLACK <= step.sourceLength) {
        if (kind === Kind.Scanned) at = style.copyOrdinary(source, view, shift, at, end);
        else {
          for (; at < end; at = (at + 16) | 0) {
            view.setFloat64((at + shift) | 0, source.getFloat64(at, true), true);
            view.setFloat64((at + shift + 8) | 0, source.getFloat64((at + 8) | 0, true), true);
          }
        }
      }
      to = stepEnd;
      if (fits && at >= end) continue;
      out.position = at + shift;
      finishSpan(out, step, row, stepStart, fits, at);
    } else if (kind >= Kind.Time && kind !== Kind.AfterNumber) {
      out.position = to;
      if (kind === Kind.Time) {
        if (text === step.lead) out.time(step.numbers[row]);
      } else finishOther(out, step, row, stepStart, rowStart);
    } else continue;
    to = out.position | 0;
  }
  out.position = to;
}

/** The rest of a span that holds a special character, or lies at the very end of its bytes. */
function finishSpan(out: ByteWriter, step: Step, row: number, stepStart: number, fits: boolean, at: number): void {
  if (fits && step.style.copyEscaping(out, step.source, step.sourceLength, at, step.offsets[2 * row + 1])) return;
  out.position = stepStart;
  out.text(step.render(row));
}

function finishOther(out: ByteWriter, step: Step, row: number, stepStart: number, rowStart: number): void {
  if (step.kind === Kind.Retract) return retract(out, step.texts[0], rowStart);
  if (step.kind === Kind.Number) {
    const value = step.numbers[row];
    if (Number.isNaN(value)) return;
    if (Number.isFinite(value)) return out.decimal(value);
  }
  out.position = stepStart;
  out.text(step.render(row));
}

function retract(out: ByteWriter, text: string, rowStart: number): void {
  const start = out.position - text.length;
  if (start < rowStart) return;
  for (let i = text.length - 1; i >= 0; i--) if (out.bytes[start + i] !== text.charCodeAt(i)) return;
  out.position = start;
}
