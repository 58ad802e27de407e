// Writes the rows of a template, through an unrolled function where that pays.
import type { ByteWriter } from '../byte-writer.js';
import { Kind, placeTexts, writeRow, type Step } from './row-step.js';
import { shapeOf, unroll, type Shape, type Unrolled } from './row-unroller.js';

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
