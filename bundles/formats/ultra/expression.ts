import type { Expression, FieldReference, Operand, Scope } from './model.js';
import { faultAt, notImplemented, type Token, type Tokens } from './tokens.js';

type Evaluate = ((scope: Scope) => Operand) & { character?: string };
type Combine = (left: Evaluate, right: Evaluate) => Evaluate;

/** Expressions are evaluated by recursion. */
const MAX_TERMS = 500;

const arithmetic =
  (compute: (left: number, right: number) => number): Combine =>
  (left, right) =>
  (scope) =>
    compute(Number(left(scope)), Number(right(scope)));

/** Texts compare as texts, and anything else as numbers. Beside a number, `'A'` is 65. */
const comparison =
  (holds: (left: Operand, right: Operand) => boolean): Combine =>
  (left, right) =>
  (scope) => {
    const a = left(scope);
    const b = right(scope);
    if (typeof a === typeof b) return Number(holds(a, b));
    return Number(holds(left.character?.charCodeAt(0) ?? Number(a), right.character?.charCodeAt(0) ?? Number(b)));
  };

/** From the loosest binding to the tightest, as in C. */
const OPERATORS: Readonly<Record<string, Combine>>[] = [
  { '||': (left, right) => (scope) => left(scope) || right(scope) },
  { '&&': (left, right) => (scope) => left(scope) && right(scope) },
  { '|': arithmetic((a, b) => (a | b) >>> 0) },
  { '&': arithmetic((a, b) => (a & b) >>> 0) },
  { '==': comparison((a, b) => a === b), '!=': comparison((a, b) => a !== b) },
  {
    '<': comparison((a, b) => a < b),
    '<=': comparison((a, b) => a <= b),
    '>': comparison((a, b) => a > b),
    '>=': comparison((a, b) => a >= b),
  },
  { '+': arithmetic((a, b) => a + b), '-': arithmetic((a, b) => a - b) },
  { '*': arithmetic((a, b) => a * b), '/': arithmetic((a, b) => Math.trunc(a / b)), '%': arithmetic((a, b) => a % b) },
];

const WORDS = new Map<string, Evaluate>([
  ['true', () => 1],
  ['false', () => 0],
  ['udr_size', (scope) => scope.udrSize],
  ['remaining_size', (scope) => scope.remainingSize],
  ['case_size', (scope) => scope.caseSize],
]);

export function parseExpression(tokens: Tokens): Expression {
  const references: FieldReference[] = [];
  let terms = 0;

  function refer(name: Token): FieldReference {
    references.push({ name } as FieldReference);
    return references.at(-1)!;
  }

  function binary(level = 0): Evaluate {
    if (level === OPERATORS.length) return term();
    let left = binary(level + 1);
    while (tokens.current.kind === 'mark' && Object.hasOwn(OPERATORS[level], tokens.current.text)) {
      left = OPERATORS[level][tokens.next().text](left, binary(level + 1));
    }
    return left;
  }

  function term(): Evaluate {
    if (++terms > MAX_TERMS) throw faultAt(tokens.current, `the expression has more than ${MAX_TERMS} terms`);
    if (tokens.sees('(')) return tokens.inParentheses(binary);
    if (tokens.accept('-')) return arithmetic((a, b) => a - b)(() => 0, term());
    if (tokens.accept('!')) {
      const operand = term();
      return (scope) => Number(!operand(scope));
    }
    const { kind, text } = tokens.current;
    if (kind === 'mark' || kind === 'end') throw tokens.unexpected('a number, a text or a field');
    const token = tokens.next();
    const constant = kind === 'number' ? Number(text) : text;
    if (kind !== 'name') return Object.assign(() => constant, { character: kind === 'character' ? text : undefined });
    if (tokens.sees('(')) return tokens.inParentheses(() => call(token));
    const word = WORDS.get(text);
    if (word) return word;
    const reference = refer(token);
    return (scope) => scope.valueOf(reference.field);
  }

  function call(name: Token): Evaluate {
    if (name.text === 'field_size' || name.text === 'field_present') {
      const reference = refer(tokens.take('name', 'a field'));
      if (name.text === 'field_size') return (scope) => scope.sizeOf(reference.field);
      return (scope) => Number(scope.has(reference.field));
    }
    if (!['strLength', 'strStartsWith', 'strEndsWith'].includes(name.text))
      throw notImplemented(name, `the function ${name.text}`);
    const text = binary();
    if (name.text === 'strLength') return (scope) => String(text(scope)).length;
    tokens.expect(',');
    const part = binary();
    const test = name.text === 'strStartsWith' ? 'startsWith' : 'endsWith';
    return (scope) => Number(String(text(scope))[test](String(part(scope))));
  }

  const first = tokens.current;
  const evaluate = binary();
  return { evaluate, references, isPlainField: terms === 1 && references[0]?.name === first };
}
