// The loop that writes the rows of a `RowTemplate`.
import { ByteWriter, viewOf } from './byte-writer.js';
import type { CellStyle } from './cell-style.js';

export type Kind = 'text' | 'span' | 'dictionary' | 'number' | 'time' | 'value' | 'retract';

const NO_OFFSETS = new Int32Array(0);
const NO_CODES = new Uint8Array(0);
const NO_NUMBERS = new Float64Array(0);
const NO_BYTES = viewOf(NO_CODES);
const NO_TEXT = -1;

/** Fixed text and then a cell. One class serves every kind, so that the loop sees a single shape. */
export class Step {
  /** By code for a dictionary. Otherwise what leads the cell, what stands for an absent one, and what trails it. */
  texts: string[] = [];
  /** The whole step for one row, for a cell that cannot be copied. */
  render: (row: number) => string = String;
  style: CellStyle | undefined = undefined;
  source = NO_BYTES;
  /** A view's `byteLength` is a call. */
  sourceLength = 0;
  offsets: Int32Array = NO_OFFSETS;
  codes: Uint8Array = NO_CODES;
  numbers: Float64Array = NO_NUMBERS;
  /** Where `texts` lie in `fixedTexts`. */
  places = NO_OFFSETS;
  lead = NO_TEXT;
  absent = NO_TEXT;
  trail = NO_TEXT;

  constructor(readonly kind: Kind) {}
}

/** The fixed texts of the template that is being written, each as its length and then its zero-padded bytes. */
const fixedTexts = new ByteWriter();

export function writeRows(steps: readonly Step[], length: number, out: ByteWriter, rowEnds?: Uint32Array): void {
  fixedTexts.clear();
  for (const step of steps) {
    if (step.kind === 'dictionary') {
      step.places = new Int32Array(step.texts.length);
      step.texts.forEach((text, code) => (step.places[code] = place(text)));
    } else [step.lead = NO_TEXT, step.absent = NO_TEXT, step.trail = NO_TEXT] = step.texts.map(place);
  }
  for (let row = 0; row < length; row++) {
    writeRow(steps, row, fixedTexts.view, out);
    if (rowEnds) rowEnds[row] = out.position;
  }
}

function writeRow(steps: readonly Step[], row: number, fixed: DataView, out: ByteWriter): void {
  const rowStart = out.position;
  for (let index = 0; index < steps.length; index++) {
    const step = steps[index];
    const { kind } = step;
    if (kind === 'span') {
      const start = step.offsets[2 * row];
      const stepStart = out.position;
      putText(out, fixed, start < 0 ? step.absent : step.lead);
      if (start < 0) continue;
      if (!step.style!.copy(out, step.source, step.sourceLength, start, step.offsets[2 * row + 1])) {
        out.position = stepStart;
        out.text(step.render(row));
      } else if (step.trail !== NO_TEXT) putText(out, fixed, step.trail);
    } else if (kind === 'dictionary') putText(out, fixed, step.places[step.codes[row]]);
    else if (kind === 'text') putText(out, fixed, step.lead);
    else if (kind === 'time' || kind === 'number') putNumber(out, fixed, step, row);
    else if (kind === 'value') out.text(step.render(row));
    else retract(out, step.texts[0], rowStart);
  }
}

function place(text: string): number {
  const start = fixedTexts.position;
  fixedTexts.uint32(0);
  fixedTexts.text(text);
  fixedTexts.view.setInt32(start, fixedTexts.position - start - 4, true);
  fixedTexts.float64(0);
  return start;
}

function putText(out: ByteWriter, fixed: DataView, at: number): void {
  const end = (out.position + fixed.getInt32(at, true)) | 0;
  if (end > out.limit) out.reserve(end - out.position);
  const { view } = out;
  // The padding and the writer's slack allow a whole last word.
  for (let to = out.position, from = (at + 4) | 0; to < end; to = (to + 8) | 0, from = (from + 8) | 0) {
    view.setFloat64(to, fixed.getFloat64(from, true), true);
  }
  out.position = end;
}

function putNumber(out: ByteWriter, fixed: DataView, step: Step, row: number): void {
  const value = step.numbers[row];
  if (Number.isNaN(value)) return putText(out, fixed, step.absent);
  if (!Number.isFinite(value)) return out.text(step.render(row));
  putText(out, fixed, step.lead);
  if (step.kind === 'time') out.time(value);
  else out.decimal(value);
  if (step.trail !== NO_TEXT) putText(out, fixed, step.trail);
}

function retract(out: ByteWriter, text: string, rowStart: number): void {
  const start = out.position - text.length;
  if (start < rowStart) return;
  for (let i = text.length - 1; i >= 0; i--) if (out.bytes[start + i] !== text.charCodeAt(i)) return;
  out.position = start;
}
