import type { z } from 'zod';
import { unwrap, valueTypeOf, type ValueType } from './value-type.js';

type Tree = Record<string, unknown>;
type ReadText = (type: ValueType, text: string) => unknown;

/** Gathers converted values into the nested object that a schema parses. */
export class SchemaInput {
  readonly #root: Tree = Object.create(null);
  /** The first spelling of each path, so that `peer.A.host` and `peer.a.port` describe one peer. */
  readonly #spellings = new Map<string, string>();

  set(path: readonly string[], value: unknown): void {
    const steps = path.map((step, index) => {
      const id = JSON.stringify(path.slice(0, index + 1)).toLowerCase();
      if (!this.#spellings.has(id)) this.#spellings.set(id, step);
      return this.#spellings.get(id)!;
    });
    const last = steps.pop()!;
    steps.reduce((tree, step) => (tree[step] ??= Object.create(null)) as Tree, this.#root)[last] = value;
  }

  /** The input, with what the file left out filled in where zod alone would not do it. */
  complete(schema: z.core.$ZodType, read: ReadText): unknown {
    return complete(schema, this.#root, read);
  }
}

function complete(schema: z.core.$ZodType, given: unknown, read: ReadText): unknown {
  const { core, optional, defaultValue } = unwrap(schema);
  const def = core._zod.def;
  if (def.type !== 'object' && def.type !== 'record')
    return given ?? readDefault(valueTypeOf(schema), defaultValue, read);
  if (given === undefined && optional && !isEmptyObject(defaultValue)) return undefined;

  const tree = (given ?? Object.create(null)) as Tree;
  const children =
    def.type === 'object' ? Object.entries(def.shape) : Object.keys(tree).map((name) => [name, def.valueType] as const);
  for (const [name, child] of children) {
    const value = complete(child, tree[name], read);
    if (value !== undefined) tree[name] = value;
  }
  return tree;
}

function isEmptyObject(value: unknown): boolean {
  return typeof value === 'object' && value !== null && Object.keys(value).length === 0;
}

/** zod hands a default back unparsed, which would leave `data/x` relative, `1GB` a string and `${key}` in place. */
function readDefault(type: ValueType, value: unknown, read: ReadText): unknown {
  if (type.kind === 'list' && Array.isArray(value)) {
    const items = value.map((item) => readDefault(type.item, item, read));
    return items.length > 0 && !items.includes(undefined) ? items : undefined;
  }
  if (typeof value !== 'string' || !['name', 'path', 'bytes', 'duration', 'regex'].includes(type.kind))
    return undefined;
  return value === '' ? undefined : read(type, value);
}
