// Ties the names in externals to what they mean, and refuses layouts that cannot be read.
import type { Expression, External, ExternalField, Scope } from './model.js';
import { faultAt } from './tokens.js';

/** @limit Formats | An Ultra record | {count MAX_FIELDS} fields, nested {count} deep | The Ultra file is refused. */
const MAX_NESTING = 32;
/** Counted with the fields of nested records, each time that one is used. */
const MAX_FIELDS = 10_000;
const LF = 0x0a;

export function linkExternals(externals: ReadonlyMap<string, External>): void {
  for (const external of externals.values()) {
    for (const field of external.allFields) {
      if (field.kind !== 'record') continue;
      field.record = externals.get(field.typeName.text);
      if (!field.record) throw faultAt(field.typeName, `${field.typeName.text} is neither a type nor an external`);
    }
    linkExpressions(external);
    checkSizes(external);
    deriveLengths(external);
    external.isLine = isLine(external);
  }
  for (const external of externals.values()) countFields([external]);
}

function linkExpressions(external: External): void {
  const byName = new Map<string, ExternalField>();
  for (const field of external.allFields) {
    if (byName.has(field.name.text)) throw faultAt(field.name, `${field.name.text} is defined twice`);
    byName.set(field.name.text, field);
  }
  const link = (expression: Expression | undefined, before: number) => {
    for (const reference of expression?.references ?? []) {
      const { name } = reference;
      const field = byName.get(name.text);
      if (!field) throw faultAt(name, `${external.name.text} has no field ${name.text}`);
      if (field.index >= before) throw faultAt(name, `${name.text} is needed here before it has been read`);
      reference.field = field;
    }
  };
  for (const expression of [external.identifiedBy, external.dynamicSize]) link(expression, external.fields.length);
  for (const field of external.allFields) {
    for (const expression of [field.dynamicSize, field.presentIf, field.elementCount]) link(expression, field.index);
    link(field.encodeValue, Infinity);
  }
}

function checkSizes({ allFields, fields, set, name }: External): void {
  if (allFields.length === 0) throw faultAt(name, `${name.text} has no fields`);
  for (const field of allFields) {
    const isSized = field.staticSize !== undefined || field.dynamicSize || field.terminator !== undefined;
    const takesRest = field === fields.at(-1) && !set;
    if (!isSized && !takesRest && field.kind !== 'record') {
      throw faultAt(field.name, `${field.name.text} needs static_size, dynamic_size or terminated_by`);
    }
    if (field.kind === 'float' && field.staticSize !== 4 && field.staticSize !== 8) {
      throw faultAt(field.name, `${field.name.text} must have 4 or 8 bytes`);
    }
  }
}

/** A field that is nothing but the length of something is worked out when writing, unless it has an `encode_value`. */
function deriveLengths(external: External): void {
  const derive = (expression: Expression | undefined, evaluate: (scope: Scope) => number) => {
    if (expression?.isPlainField) expression.references[0].field.encodeValue ??= { evaluate, references: [] };
  };
  derive(external.dynamicSize, (scope) => scope.udrSize);
  for (const field of external.fields) {
    if (!field.isList || field.kind === 'record') derive(field.dynamicSize, (scope) => scope.sizeOf(field));
    derive(field.elementCount, (scope) => scope.countOf(field));
  }
}

function isLine({ fields, set, staticSize, dynamicSize, terminator }: External): boolean {
  const isPlainText = (field: ExternalField) => field.kind === 'text' && !field.dynamicSize;
  if (set || staticSize !== undefined || dynamicSize || !fields.every(isPlainText)) return false;
  const endsLine = fields.filter((field) => field.terminator === LF);
  if (terminator !== undefined) return terminator === LF;
  return (
    endsLine.length === 1 &&
    endsLine[0] === fields.at(-1) &&
    !endsLine[0].isList &&
    endsLine[0].staticSize === undefined
  );
}

function countFields(path: External[]): number {
  let count = 0;
  for (const { record, name } of path.at(-1)!.allFields) {
    if (record && path.includes(record)) throw faultAt(name, `${record.name.text} contains itself`);
    if (record && path.length >= MAX_NESTING) throw faultAt(name, `records nest deeper than ${MAX_NESTING} levels`);
    count += 1 + (record ? countFields([...path, record]) : 0);
    if (count > MAX_FIELDS) throw faultAt(name, `the record has more than ${MAX_FIELDS} fields`);
  }
  return count;
}
