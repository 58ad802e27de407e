// The loop that writes the rows of a `RowTemplate`.
import { ByteWriter, copyWords, viewOf } from './byte-writer.js';
import { CellStyle } from './cell-style.js';

/** What follows the fixed text of a step. The loop relies on this order. */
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

/** Every encoder spends most of its time here, so the position stays in a variable, and the usual cases call nothing. */
function writeRow(steps: readonly Step[], row: number, fixed: DataView, out: ByteWriter): void {
  const rowStart = out.position | 0;
  let to = rowStart;
  for (let index = 0; index < steps.length; index++) {
    const step = steps[index];
    const { kind, source, style } = step;
    let text = step.lead;
    let start = -1;
    let end = -1;
    let fits = false;
    if (kind <= Kind.Scanned) {
      start = step.offsets[row << 1];
      end = step.offsets[(row << 1) | 1];
      if (start < 0) text = step.absent;
      else fits = end <= step.lastSafeEnd && style.admits(source, start, end);
    } else if (kind === Kind.Dictionary) text = step.places[step.codes[row]];
    else if (kind === Kind.AfterSpan) text = step.offsets[row << 1] < 0 ? step.absent : text;
    else if (kind >= Kind.Time && kind <= Kind.AfterNumber && Number.isNaN(step.numbers[row])) text = step.absent;

    const stepStart = to;
    const textLength = fixed.getInt32(text, true);
    const textEnd = (to + textLength) | 0;
    to = (textEnd + end - start) | 0;
    if (to > out.limit) out.reserveAt(stepStart, to - stepStart);
    const { view } = out;
    copyWords(fixed, (text + 4) | 0, view, stepStart, textEnd);

    if (kind === Kind.Plain && fits) copyWords(source, start, view, textEnd, to);
    else if (kind <= Kind.Scanned && start >= 0) {
      const at = fits ? style.copyOrdinary(source, view, (textEnd - start) | 0, start, end) : start;
      if (!fits || at < end) to = finishSpan(out, step, row, stepStart, textEnd + at - start, at);
    } else if (kind >= Kind.Time && kind !== Kind.AfterNumber && text === step.lead) {
      out.position = to;
      if (kind === Kind.Time) out.time(step.numbers[row]);
      else finishOther(out, step, row, stepStart, rowStart);
      to = out.position | 0;
    }
  }
  out.position = to;
}

/** The rest of a span that holds a special character, or lies at the very end of its bytes. Returns its end. */
function finishSpan(out: ByteWriter, step: Step, row: number, stepStart: number, to: number, at: number): number {
  const { style, source, offsets } = step;
  const end = offsets[2 * row + 1];
  out.position = to;
  if (!style.admits(source, offsets[2 * row], end) || !style.copyEscaping(out, source, step.lastSafeEnd, at, end)) {
    out.position = stepStart;
    out.text(step.render(row));
  }
  return out.position | 0;
}

function finishOther(out: ByteWriter, step: Step, row: number, stepStart: number, rowStart: number): void {
  if (step.kind === Kind.Retract) return retract(out, step.texts[0], rowStart);
  if (step.kind === Kind.Number && Number.isFinite(step.numbers[row])) return out.decimal(step.numbers[row]);
  out.position = stepStart;
  out.text(step.render(row));
}

function retract(out: ByteWriter, text: string, rowStart: number): void {
  const start = out.position - text.length;
  if (start < rowStart) return;
  for (let i = text.length - 1; i >= 0; i--) if (out.bytes[start + i] !== text.charCodeAt(i)) return;
  out.position = start;
}
