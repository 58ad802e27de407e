// Works out which external field goes with which internal one. Both directions use the same result.
import { isTypeName, type TypeName } from '../field-types.js';
import type { Definitions, External, ExternalField, InternalField, MapDefinition } from './model.js';
import { faultAt, notImplemented, type Token } from './tokens.js';

export interface Link {
  /** In the internal record. */
  name: string;
  field: ExternalField;
  /** Of the value, or of each element of a list. `any` takes what the external field gives. */
  type: TypeName;
  optional: boolean;
  /** Of a nested record. */
  nested?: Mapping;
}

export interface Mapping {
  external: External;
  typeName: string;
  discardsOutput: boolean;
  links: Link[];
}

type Direction = 'in_map' | 'out_map';

const TYPE_ALIASES = new Map<string, TypeName>([
  ['bigdec', 'decimal'],
  ['char', 'string'],
  ['drudr', 'map'],
]);

export class Mapper {
  constructor(private readonly definitions: Definitions) {}

  mapping(direction: Direction, name: Token): Mapping {
    return this.resolve(direction, this.find(direction, name));
  }

  /** With those that it inherits. */
  internalFields(name: Token, subtypes: readonly string[] = []): InternalField[] {
    const generator = this.definitions.internal.has(name.text) ? undefined : this.generatorOf(name);
    if (subtypes.includes(name.text) || subtypes.length > 64) throw faultAt(name, `${name.text} is based on itself`);
    const inherited = (base: Token | undefined) => (base ? this.internalFields(base, [...subtypes, name.text]) : []);
    if (!generator) {
      const { base, fields } = this.find('internal', name);
      return [...inherited(base), ...fields];
    }
    const declared = inherited(generator.internal);
    const generated = this.pairsOf(generator, declared)
      .filter(([internalName]) => !declared.some((field) => field.name === internalName))
      .map(([internalName, field]) => generatedField(internalName, field));
    return [...declared, ...generated];
  }

  /** An internal record counts as a map. */
  typeOf({ type }: InternalField): TypeName {
    const known = TYPE_ALIASES.get(type.text) ?? type.text;
    if (isTypeName(known)) return known;
    if (this.isInternal(type)) return 'map';
    throw known === 'bitset' ? notImplemented(type) : faultAt(type, `${type.text} is neither a type nor an internal`);
  }

  private resolve(direction: Direction, map: MapDefinition): Mapping {
    const declared = map.internal ? this.internalFields(map.internal) : [];
    const links = this.pairsOf(map, declared).map(([name, field, using]): Link => {
      const internal = declared.find((each) => each.name === name) ?? generatedField(name, field);
      const type = this.typeOf(internal);
      const isLoose = type === 'any' && !internal.isList;
      if (!isLoose && (internal.isList !== field.isList || !canHold(type, field))) {
        throw faultAt(map.name, `the external field ${field.name.text} does not fit the internal field ${name}`);
      }
      const nested = field.record && this.resolve(direction, this.nestedMap(direction, map, field, internal, using));
      return { name, field, type, optional: internal.optional, nested };
    });
    if (links.length === 0 && !map.discardsOutput) throw faultAt(map.name, `${map.name.text} maps no field`);
    const typeName = (map.targetInternal ?? map.internal ?? map.name).text;
    return { external: this.find('external', map.external), typeName, discardsOutput: map.discardsOutput, links };
  }

  /** In the order of the external fields. */
  private pairsOf(map: MapDefinition, declared: readonly InternalField[]): [string, ExternalField, Token?][] {
    const { allFields, name: externalName } = this.find('external', map.external);
    const isKnown = (name: string) => map.targetInternal !== undefined || declared.some((field) => field.name === name);
    for (const { external, internal } of map.pairs) {
      if (!allFields.some(({ name }) => name.text === external.text)) {
        throw faultAt(external, `${externalName.text} has no field ${external.text}`);
      }
      if (!isKnown(internal.text)) throw faultAt(internal, `${map.internal?.text} has no field ${internal.text}`);
    }
    return allFields.flatMap((field): [string, ExternalField, Token?][] => {
      const name = field.name.text;
      const stated = map.pairs.filter(({ external }) => external.text === name);
      if (stated.length > 0) return stated.map(({ internal, using }) => [internal.text, field, using]);
      const isTaken = map.pairs.some(({ internal }) => internal.text === name);
      return map.isAutomatic && !field.isExternalOnly && !isTaken && isKnown(name) ? [[name, field]] : [];
    });
  }

  private nestedMap(
    direction: Direction,
    parent: MapDefinition,
    field: ExternalField,
    { type }: InternalField,
    using?: Token,
  ) {
    const external = field.typeName;
    const stated = using ? this.find(direction, using) : parent.nested.get(external.text);
    if (stated && stated.external.text !== external.text)
      throw faultAt(using!, `${stated.name.text} is no map of ${external.text}`);
    const types = this.isInternal(type) ? { internal: type } : { targetInternal: external };
    return (
      stated ?? {
        name: parent.name,
        external,
        ...types,
        discardsOutput: false,
        isAutomatic: true,
        pairs: [],
        nested: parent.nested,
      }
    );
  }

  private isInternal(name: Token): boolean {
    return this.definitions.internal.has(name.text) || this.generatorOf(name) !== undefined;
  }

  /** The map whose `target_internal` has that name. */
  private generatorOf({ text }: Token): MapDefinition | undefined {
    const maps = [...this.definitions.in_map.values()].flatMap((map) => [map, ...map.nested.values()]);
    return maps.find(({ targetInternal }) => targetInternal?.text === text);
  }

  private find<Kind extends keyof Definitions>(kind: Kind, name: Token) {
    const block = this.definitions[kind].get(name.text);
    if (!block) throw faultAt(name, `there is no ${kind} ${name.text}`);
    return block as NonNullable<ReturnType<Definitions[Kind]['get']>>;
  }
}

function generatedField(name: string, field: ExternalField): InternalField {
  const optional = field.isInCase || field.isTrailingOptional || field.presentIf !== undefined;
  return { name, type: { ...field.name, text: 'any' }, isList: field.isList, optional };
}

function canHold(type: TypeName, { kind }: ExternalField): boolean {
  if (type === 'any') return true;
  if (kind === 'record' || type === 'map') return kind === 'record' && type === 'map';
  if (kind === 'bytes' || type === 'bytearray')
    return kind === 'bytes' && (type === 'bytearray' || type === 'ipaddress');
  return type !== 'list';
}
