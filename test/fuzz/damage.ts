// Damages good samples, and watches what a parser makes of them.
import { Script, createContext } from 'node:vm';
import fc from 'fast-check';

export interface Parser {
  samples: (string | Buffer)[];
  /** May refuse its input with a plain `Error`, or one of its own classes. */
  parse(bytes: Buffer): unknown;
  /** The kinds of error that the language throws and that count as a refusal here. */
  refusals?: ErrorConstructor[];
  /** The most that it is ever given, if that is little. */
  maxBytes?: number;
}

const MARKS = [
  ...Array.from('"\'\\{}[]()<>,;:=|#$%&*+-./?@^~ \t\r\n\0é😀\ufeff'),
  ...'0 9 -1 1e999 2147483648 9007199254740993 __proto__ constructor ${ \\u a'.split(' '),
].map((text) => Buffer.from(text));
const NUMBERS = ['00', '7f', '80', 'ff', 'ffff', 'ffffff7f', '7fffffff', 'ffffffff', '000000000000f07f'].map((hex) =>
  Buffer.from(hex, 'hex'),
);
const CRASHES = [TypeError, RangeError, ReferenceError, SyntaxError, URIError];

/** No parser that works in linear time comes near this, however busy the machine. */
const HANG_MS = 30_000;

const place = fc.noBias(fc.nat());
const piece = fc.oneof(
  fc.constantFrom(...MARKS),
  fc.constantFrom(...NUMBERS),
  fc.uint8Array({ maxLength: 2 }),
  fc.record({ from: place, length: fc.integer({ min: 1, max: 60 }) }),
);
const edit = fc.record({ at: place, removed: fc.constantFrom(0, 0, 1, 1, 2, 4, 20, 'as many', 'the rest'), piece });

function edited(bytes: Buffer, { at, removed, piece }, size = 0) {
  const start = at % (bytes.length + 1);
  const from = piece.from % (bytes.length + 1);
  const unit = piece instanceof Uint8Array ? piece : bytes.subarray(from, from + piece.length);
  const inserted = size > 0 && unit.length > 0 ? Buffer.alloc(size - (size % unit.length), unit) : unit;
  const end = removed === 'the rest' ? bytes.length : start + (removed === 'as many' ? unit.length : removed);
  return Buffer.concat([bytes.subarray(0, start), inserted, bytes.subarray(end)]);
}

/** A sample with a few small edits. */
export function damaged({ samples }: Parser) {
  return fc
    .tuple(fc.constantFrom(...samples), fc.array(edit, { minLength: 1, maxLength: 4 }))
    .map(([sample, edits]) => edits.reduce((bytes, each) => edited(bytes, each), Buffer.from(sample)));
}

/** A sample in which something is repeated up to `size`. That finds deep recursion, and time that grows too fast. */
export function swollen({ samples, maxBytes = Infinity }: Parser, size: number) {
  const doubled = fc
    .record({
      at: place,
      length: fc.constantFrom(1, 1, 2, 3, 5, 9, 20, 45),
      removed: fc.constantFrom(0, 0, 'the rest'),
    })
    .map(({ at, length, removed }) => ({ at, removed, piece: { from: at, length } }));
  return fc
    .tuple(fc.constantFrom(...samples), fc.oneof(edit, doubled))
    .map(([sample, each]) => edited(Buffer.from(sample), each, Math.min(size, maxBytes)));
}

const [script, context] = [new Script('run()'), createContext()];

/** Throws if the parser crashes or hangs. */
export async function survives(parser: Parser, bytes: Buffer, milliseconds = HANG_MS) {
  context.run = () => parser.parse(bytes);
  try {
    await script.runInContext(context, { timeout: milliseconds });
  } catch (error) {
    const isCrash = CRASHES.some((kind) => error instanceof kind && !parser.refusals?.includes(kind));
    const isWrappedCrash =
      /Cannot read prop|is not a function|is not iterable|call stack|Invalid (array|string) length/;
    if (!(error instanceof Error) || isCrash || isWrappedCrash.test(error.message)) throw error;
  }
}
