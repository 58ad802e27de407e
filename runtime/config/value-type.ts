// Looks through a zod schema's wrappers for what a file must say to satisfy it.
import { z } from 'zod';
import { marks, type SettingKind } from './settings.js';

/** `word` is text that another schema goes on to parse, so that remarks and quotes are no part of it. */
type PlainKind = 'text' | 'word' | 'number' | 'bigint' | 'boolean' | 'date';

export type ValueType =
  | { kind: PlainKind | SettingKind; label?: string }
  | { kind: 'choice'; choices: unknown[] }
  | { kind: 'list'; item: ValueType }
  | { kind: 'union'; options: { type: ValueType; schema: z.core.$ZodType }[] };

export interface Unwrapped {
  /** The innermost schema, which meets the input first. */
  core: z.core.$ZodTypes;
  /** The schema that the core's result is piped into. */
  pipedTo?: z.core.$ZodType;
  kind?: SettingKind;
  aliases: string[];
  description?: string;
  optional: boolean;
  defaultValue?: unknown;
}

export function unwrap(schema: z.core.$ZodType): Unwrapped {
  const found: Unwrapped = { core: schema as z.core.$ZodTypes, aliases: [], optional: false };
  for (;;) {
    const mark = marks.get(found.core);
    found.kind ??= mark?.kind;
    found.aliases.push(...(mark?.aliases ?? []));
    found.description ??= z.globalRegistry.get(found.core)?.description;

    const def = found.core._zod.def;
    if (def.type === 'default' || def.type === 'prefault') found.defaultValue ??= def.defaultValue;
    found.optional ||= ['optional', 'default', 'prefault', 'catch'].includes(def.type);
    if (def.type === 'pipe') found.pipedTo = def.out;

    const inner = def.type === 'pipe' ? def.in : 'innerType' in def ? def.innerType : undefined;
    if (!inner) return found;
    found.core = inner as z.core.$ZodTypes;
  }
}

export function valueTypeOf(schema: z.core.$ZodType): ValueType {
  const { core, kind, pipedTo } = unwrap(schema);
  if (kind) return { kind };
  const def = core._zod.def;
  switch (def.type) {
    case 'number':
    case 'bigint':
    case 'boolean':
    case 'date':
      return { kind: def.type };
    case 'enum':
    case 'literal':
      return { kind: 'choice', choices: [...(core._zod.values ?? [])] };
    case 'array':
      return { kind: 'list', item: valueTypeOf(def.element) };
    case 'union':
      return { kind: 'union', options: def.options.map((option) => ({ type: valueTypeOf(option), schema: option })) };
    default: {
      const target = pipedTo && valueTypeOf(pipedTo);
      if (target?.kind === 'choice' && target.choices.every((choice) => typeof choice === 'string')) return target;
      if (target && !isVerbatim(target)) return { kind: 'word', label: typeName(target) };
      return { kind: 'format' in def ? 'word' : 'text' };
    }
  }
}

/** Whether `#` and quotes belong to a value of this type. */
export function isVerbatim(type: ValueType): boolean {
  if (type.kind === 'list') return type.item.kind !== 'text' && isVerbatim(type.item);
  return ['text', 'secret', 'regex', 'condition'].includes(type.kind);
}

export function holdsKind(type: ValueType, kind: ValueType['kind']): boolean {
  if (type.kind === 'list') return holdsKind(type.item, kind);
  if (type.kind === 'union') return type.options.some((option) => holdsKind(option.type, kind));
  return type.kind === kind;
}

/** The words that a type accepts, where they can be counted. */
export function choicesOf(type: ValueType): string[] {
  if (type.kind === 'choice') return type.choices.map(String);
  if (type.kind === 'list') return choicesOf(type.item);
  if (type.kind === 'union') return type.options.flatMap((option) => choicesOf(option.type));
  return typeName(type) === 'boolean' ? ['true', 'false'] : [];
}

export function typeName(type: ValueType): string {
  switch (type.kind) {
    case 'list':
      return `list of ${typeName(type.item)}`;
    case 'union':
      return [...new Set(type.options.map((option) => typeName(option.type)))].join(' or ');
    case 'word':
      return type.label ?? 'text';
    case 'bigint':
      return 'number';
    default:
      return type.kind;
  }
}
