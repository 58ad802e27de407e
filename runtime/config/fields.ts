// Flattens a schema into the keys that a file may hold.
import type { z } from 'zod';
import { unwrap, valueTypeOf, type ValueType } from './value-type.js';

/** In a field's path, the place of the name that the operator chooses. */
const MEMBER = Symbol('member of a family');

export interface Field {
  /** As documented, with `*` for the part that the operator chooses: `destination.*.host`. */
  key: string;
  /** The key and its aliases. */
  spellings: string[];
  path: (string | typeof MEMBER)[];
  type: ValueType;
  /** Whether the file may leave it out. */
  optional: boolean;
  defaultValue: unknown;
  description: string | undefined;
}

export interface FieldMatch {
  field: Field;
  /** Where the value goes in the schema's input. */
  path: string[];
}

export class Fields {
  readonly all: Field[];
  private readonly plain = new Map<string, Field>();
  private readonly families: { field: Field; pattern: RegExp; weight: number }[] = [];

  constructor(schema: z.core.$ZodType | undefined) {
    this.all = schema ? [...flatten(schema, [''], [], false)] : [];
    for (const field of this.all) {
      for (const spelling of field.spellings) {
        if (!field.path.includes(MEMBER)) this.plain.set(spelling.toLowerCase(), field);
        else this.families.push({ field, pattern: familyPattern(spelling), weight: spelling.length });
      }
    }
    this.families.sort((a, b) => b.weight - a.weight);
  }

  /** A plain key wins over a family, and a longer family over a shorter one. */
  match(key: string): FieldMatch | undefined {
    const plain = this.plain.get(key.toLowerCase());
    if (plain) return { field: plain, path: plain.path as string[] };
    for (const { field, pattern } of this.families) {
      const members = pattern.exec(key)?.slice(1);
      if (members) return { field, path: field.path.map((step) => (step === MEMBER ? members.shift()! : step)) };
    }
    return undefined;
  }

  /** The same for all ways to write one key: in any letter case, or by an alias. */
  identify(key: string): string {
    const match = this.match(key);
    return (match ? keyAt(match.path) : key).toLowerCase();
  }
}

/** The key that stands for a path in the schema's input. */
export function keyAt(path: readonly PropertyKey[]): string {
  return path
    .filter((step) => typeof step === 'string')
    .map(withoutStar)
    .join('.');
}

function withoutStar(name: string): string {
  return name.replace(/\.\*$/, '');
}

function familyPattern(spelling: string): RegExp {
  return new RegExp(`^${spelling.split('*').map(literalPattern).join('(.+?)')}$`, 'is');
}

export function literalPattern(text: string): string {
  return text.replace(/\W/g, '\\$&');
}

function* flatten(
  schema: z.core.$ZodType,
  spellings: string[],
  path: Field['path'],
  optionalAbove: boolean,
  descriptionAbove?: string,
): Generator<Field> {
  const { core, defaultValue, description = descriptionAbove, ...found } = unwrap(schema);
  const optional = optionalAbove || found.optional;
  const below = (names: string[]) =>
    spellings.flatMap((prefix) => names.map((name) => (prefix === '' ? name : `${prefix}.${name}`)));

  const def = core._zod.def;
  if (def.type === 'object') {
    for (const [name, child] of Object.entries(def.shape)) {
      const names = [name, ...unwrap(child).aliases].map(withoutStar);
      yield* flatten(child, below(names), [...path, name], optional);
    }
  } else if (def.type === 'record') {
    yield* flatten(def.valueType, below(['*']), [...path, MEMBER], true, description);
  } else {
    yield { key: spellings[0], spellings, path, type: valueTypeOf(schema), optional, defaultValue, description };
  }
}
