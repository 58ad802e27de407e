// Going through a list of steps costs as much as the copying that they do. So for large batches the list is unrolled
// into a function, which does the usual case of each step in place and leaves all else to row-step.ts.
//
// The source is made from a `Shape`, which holds only numbers and switches: no text of a record or a setting is in it.
import type { ByteWriter } from '../byte-writer.js';
import { TIME_BYTES, putTime } from '../time-text.js';
import { Kind, finishSpan, fixedTexts, placeTexts, writeRow, writeStep, type Step } from './row-step.js';

/** For fewer rows, finding the function costs more than it saves. */
const MIN_UNROLLED_ROWS = 256;
/** V8 does not optimise a function that is much larger. */
const MAX_UNROLLED_STEPS = 64;
/** V8 optimises a function soonest, and need not do it again, if it has seen it return a few times. */
const STRIP_ROWS = 64;
const MAX_FUNCTIONS = 64;
/** A new function is slow until V8 has optimised it. So that ever-changing shapes cost little, rows must earn it. */
const ROWS_PER_FUNCTION = 1_000_000;
const MAX_CREDIT = 8 * ROWS_PER_FUNCTION;

// Writes the rows of a template, through an unrolled function where that pays.

const functions = new Map<string, { shapes: Shape[]; write: Unrolled }>();
let credit = MAX_CREDIT;

export function writeRows(steps: readonly Step[], length: number, out: ByteWriter, ends: Uint32Array): void {
  placeTexts(steps);
  const pays = length >= MIN_UNROLLED_ROWS && steps.length <= MAX_UNROLLED_STEPS;
  writeStrips(steps, length, out, ends, pays ? unrolledFor(steps, length) : undefined);
}

export function writeStrips(
  steps: readonly Step[],
  length: number,
  out: ByteWriter,
  ends: Uint32Array,
  unrolled?: Unrolled,
) {
  for (let row = 0; row < length;) {
    const stripEnd = Math.min(row + STRIP_ROWS, length);
    if (unrolled) row = unrolled(steps, row, stripEnd, out, ends);
    if (row === stripEnd) continue;
    ends[row] = out.position = writeRow(steps, row, out, out.position);
    row++;
  }
}

function unrolledFor(steps: readonly Step[], rows: number): Unrolled | undefined {
  credit = Math.min(credit + rows, MAX_CREDIT);
  const needed = steps.map(shapeOf);
  // Whether a column needs a scan may change with every batch, so what has been scanned once stays scanned.
  const key = needed.map(([kind, ...rest]) => [kind === Kind.Plain ? Kind.Scanned : kind, rest]).join();
  const known = functions.get(key);
  const shapes = needed.map((shape, n) => (known && shape[0] !== Kind.Scanned ? known.shapes[n] : shape));
  if (known?.shapes.every(([kind], n) => kind === shapes[n][0])) return known.write;
  if (credit < ROWS_PER_FUNCTION) return undefined;
  credit -= ROWS_PER_FUNCTION;
  if (!known && functions.size === MAX_FUNCTIONS) functions.delete(functions.keys().next().value!);
  const write = unroll(shapes);
  functions.set(key, { shapes, write });
  return write;
}

/** Writes rows from `row` on, and returns the first that it could not write, or `length`. */
export type Unrolled = (
  steps: readonly Step[],
  row: number,
  length: number,
  out: ByteWriter,
  ends: Uint32Array,
) => number;

export type Shape = [kind: Kind, leadWords: number, minBytes: number, maxBytes: number, checksFirst: boolean];

const MAX_LEAD_WORDS = 24;
const STEP_FIELDS: (keyof Step)[] = ['source', 'offsets', 'lastSafeEnd', 'style', 'numbers', 'codes', 'places'];

/** The step's texts must have been placed. */
export function shapeOf({ kind, lead, style }: Step): Shape {
  const leadWords = kind === Kind.Dictionary ? 0 : Math.ceil(fixedTexts.view.getInt32(lead, true) / 8);
  // A step with so long a lead goes the way of a value, which is not unrolled.
  if (leadWords > MAX_LEAD_WORDS) return [Kind.Value, 0, 0, 0, false];
  return [kind, leadWords, style.minBytes, style.maxBytes, style.checksFirst];
}

export function unroll(shapes: readonly Shape[]): Unrolled {
  const source = `return function writeUnrolled(steps, row, length, out, ends) {
    const fixed = fixedTexts.view;
    ${shapes.map(variables).join('\n')}
    let { view, limit } = out, at = out.position | 0, rowStart = at, start = 0, end = 0, to = 0, next = 0;
    for (row |= 0; row < length; row++) {
      ${shapes.map(usualCase).join('\n')}
      ends[row] = rowStart = at;
    }
    out.position = rowStart;
    return row;
  }`;
  const helpers = { fixedTexts, finishSpan, putTime, writeStep };
  // oxlint-disable-next-line no-implied-eval
  const create = new Function(...Object.keys(helpers), source) as (...helpers: unknown[]) => Unrolled;
  return create(...Object.values(helpers));
}

/** What step `n` needs in every row, fetched once. V8 drops what is not used. */
function variables([, leadWords]: Shape, n: number): string {
  const renamed = STEP_FIELDS.map((name) => `${name}: ${name}${n}`).join();
  return `const step${n} = steps[${n}], lead${n} = fixed.getInt32(step${n}.lead, true);
    const { ${renamed} } = step${n};
    ${repeat(leadWords, (word) => `const word${n}_${word} = fixed.getFloat64(step${n}.lead + ${4 + 8 * word}, true);`)}`;
}

/** Writes step `n` at `at` and moves that on. A `break` gives the row up, which is for what happens once in a batch. */
function usualCase([kind, leadWords, minBytes, maxBytes, checksFirst]: Shape, n: number): string {
  const elsewhere = (call: string) => `{ at = ${call} | 0; view = out.view; limit = out.limit; }`;
  const anyCase = elsewhere(`writeStep(step${n}, row, out, at, rowStart)`);
  /** Writes the lead. The cell is to go from `to` until `next`. */
  const lead = (cellBytes: string | number, needs = 'true') => `to = at + lead${n} | 0; next = to + ${cellBytes} | 0;
    if (next > limit || !(${needs})) break;
    ${repeat(leadWords, (word) => `view.setFloat64(at + ${8 * word} | 0, word${n}_${word}, true);`)}`;
  const span = (copy: string) => `start = offsets${n}[row << 1]; end = offsets${n}[row << 1 | 1];
    if (start < 0 || (end - start | 0) < ${minBytes} || (end - start | 0) > ${maxBytes}
      ${checksFirst ? `|| !style${n}.admits(source${n}, start, end)` : ''}) ${anyCase}
    else { ${lead('end - start', `end <= lastSafeEnd${n}`)} ${copy} }`;

  switch (kind) {
    case Kind.Plain:
      return span(copyWords(`source${n}`));
    case Kind.Scanned:
      return span(`to = to - start | 0; start = style${n}.copyOrdinary(source${n}, view, to, start, end);
        if (start < end) ${elsewhere(`finishSpan(step${n}, row, out, at, start, to)`)} else at = next;`);
    case Kind.Dictionary:
      return `start = places${n}[codes${n}[row]]; to = at; next = at + fixed.getInt32(start, true) | 0;
        if (next > limit) break;
        start = start + 4 | 0; ${copyWords('fixed')}`;
    case Kind.Time:
      return `if (Number.isNaN(numbers${n}[row])) ${anyCase}
        else { ${lead(TIME_BYTES)} at = putTime(view, to, numbers${n}[row]) | 0; }`;
    case Kind.Text:
      return `${lead(0)} at = next;`;
    case Kind.AfterSpan:
      return `if (offsets${n}[row << 1] >= 0) { ${lead(0)} at = next; }`;
    default:
      return anyCase;
  }
}

/** As the function of that name, from `start` to `to`. V8 would inline only the first few calls. */
function copyWords(source: string): string {
  return `do {
      const first = ${source}.getFloat64(start, true), second = ${source}.getFloat64(start + 8 | 0, true);
      view.setFloat64(to, first, true); view.setFloat64(to + 8 | 0, second, true);
      start = start + 16 | 0; to = to + 16 | 0;
    } while (to < next);
    at = next;`;
}

function repeat(count: number, line: (index: number) => string): string {
  return Array.from({ length: count }, (_, index) => line(index)).join('\n');
}
