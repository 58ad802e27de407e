import { linkExternals } from './linker.js';
import { parseExternal } from './external-parser.js';
import type { CoderDefinition, Definitions, Internal, MapDefinition } from './model.js';
import { Tokens, faultAt, notImplemented, type Token } from './tokens.js';

const FOREIGN_BLOCKS = new Map([
  ['asn_block', 'ASN.1 (asn_block)'],
  ['xml_schema', 'XML Schema (xml_schema)'],
  ['gpb_block', 'Protocol Buffers (gpb_block)'],
  ['avro_block', 'Avro (avro_block)'],
  ['session', 'an aggregation session'],
  ['event', 'an event type'],
]);

/** Throws an error that names the file, the line and the cause. */
export function parseUltra(text: string, path: string): Definitions {
  const tokens = new Tokens(text, path);
  const definitions: Definitions = {
    external: new Map(),
    internal: new Map(),
    in_map: new Map(),
    out_map: new Map(),
    decoder: new Map(),
    encoder: new Map(),
  };
  const define = <Block>(blocks: Map<string, Block>, parse: (name: Token) => Block) => {
    const name = tokens.take('name');
    if (blocks.has(name.text)) throw faultAt(name, `${name.text} is defined twice`);
    blocks.set(name.text, parse(name));
  };
  while (tokens.current.kind !== 'end') {
    const { current } = tokens;
    if (FOREIGN_BLOCKS.has(current.text)) throw notImplemented(current, FOREIGN_BLOCKS.get(current.text));
    if (tokens.sees('import')) throw faultAt(current, 'import is not implemented; put the definitions into one file');
    if (tokens.accept('external')) define(definitions.external, (name) => parseExternal(tokens, name));
    else if (tokens.accept('internal')) define(definitions.internal, (name) => parseInternal(tokens, name));
    else if (tokens.accept('in_map')) define(definitions.in_map, (name) => parseMap(tokens, name, 'in_map'));
    else if (tokens.accept('out_map')) define(definitions.out_map, (name) => parseMap(tokens, name, 'out_map'));
    else if (tokens.accept('decoder')) define(definitions.decoder, (name) => parseCoder(tokens, name, 'in_map'));
    else if (tokens.accept('encoder')) define(definitions.encoder, (name) => parseCoder(tokens, name, 'out_map'));
    else throw tokens.unexpected('external, internal, in_map, out_map, decoder or encoder');
  }
  linkExternals(definitions.external);
  return definitions;
}

const nameArgument = (tokens: Tokens) => tokens.inParentheses(() => tokens.take('name'));

function parseInternal(tokens: Tokens, name: Token): Internal {
  const internal: Internal = { name, fields: [] };
  tokens.options((option) => option.text === 'extends' && Boolean((internal.base = nameArgument(tokens))));
  tokens.block(() => {
    const outer = tokens.take('name', 'a type or }');
    const isList = outer.text === 'list';
    const parameters = readTypeParameters(tokens);
    if (isList && parameters.length === 0) throw tokens.unexpected('<');
    const field = { type: isList ? parameters[0] : outer, isList, name: tokens.take('name').text, optional: false };
    if (internal.fields.some((other) => other.name === field.name))
      throw faultAt(outer, `${field.name} is defined twice`);
    tokens.options((option) => (field.optional = option.text === 'optional'));
    tokens.expect(';');
    internal.fields.push(field);
  });
  return internal;
}

/** The names in `<string, list<int>>`. */
function readTypeParameters(tokens: Tokens): Token[] {
  const names: Token[] = [];
  for (let depth = Number(tokens.accept('<')); depth > 0;) {
    if (tokens.accept('<')) depth++;
    else if (tokens.accept('>')) depth--;
    else if (!tokens.accept(',')) names.push(tokens.take('name', 'a type or >'));
  }
  return names;
}

function parseMap(tokens: Tokens, name: Token, keyword: 'in_map' | 'out_map'): MapDefinition {
  const map = parseMapOptions(tokens, name, keyword);
  tokens.block(() => {
    if (tokens.accept('automatic')) parseAutomatic(tokens, map, keyword);
    else map.pairs.push(parsePair(tokens, keyword));
  });
  return map;
}

function parseMapOptions(tokens: Tokens, name: Token, keyword: string, external?: Token): MapDefinition {
  const map: Partial<MapDefinition> = { external };
  tokens.options(({ text }) => {
    if (text === 'external' || text === 'internal') map[text] = nameArgument(tokens);
    else if (text === 'target_internal' && keyword === 'in_map') map.targetInternal = nameArgument(tokens);
    else if (text === 'discard_output' && keyword === 'in_map') map.discardsOutput = true;
    else return false;
    return true;
  });
  if (!map.external || !(map.internal ?? map.targetInternal ?? map.discardsOutput)) {
    throw faultAt(
      name,
      `the ${keyword} needs external(NAME) and internal(NAME)${keyword === 'in_map' ? ' or target_internal(NAME)' : ''}`,
    );
  }
  return {
    name,
    discardsOutput: false,
    isAutomatic: false,
    pairs: [],
    nested: new Map(),
    ...map,
    external: map.external,
  };
}

function parseAutomatic(tokens: Tokens, map: MapDefinition, keyword: string): void {
  map.isAutomatic = true;
  tokens.options(() => false);
  if (!tokens.sees('{')) return tokens.expect(';');
  tokens.block(() => {
    const external = tokens.take('name', 'an external or }');
    const nested = parseMapOptions(tokens, external, keyword, external);
    map.nested.set(external.text, { ...nested, isAutomatic: true, nested: map.nested });
    tokens.expect(';');
  });
}

/** `e:name and i:name`, in either order. */
function parsePair(tokens: Tokens, keyword: string): MapDefinition['pairs'][number] {
  if (!tokens.sees('e') && !tokens.sees('i')) throw tokens.unexpected('automatic, or e:FIELD and i:FIELD');
  const side = (letter: string) => {
    tokens.expect(letter);
    tokens.expect(':');
    return tokens.take('name');
  };
  const externalFirst = tokens.sees('e');
  const first = side(externalFirst ? 'e' : 'i');
  tokens.expect('and');
  const second = side(externalFirst ? 'i' : 'e');
  let using: Token | undefined;
  if (tokens.accept('using')) {
    tokens.expect(keyword);
    using = tokens.take('name');
  }
  tokens.expect(';');
  return externalFirst ? { external: first, internal: second, using } : { external: second, internal: first, using };
}

function parseCoder(tokens: Tokens, name: Token, keyword: string): CoderDefinition {
  if (tokens.sees('{')) throw notImplemented(name, 'a constructed decoder');
  const maps: Token[] = [];
  let size: number | undefined;
  let filler: number | undefined;
  tokens.options(({ text }) => {
    if (text === keyword) maps.push(nameArgument(tokens));
    else if (text === 'block_size') size = tokens.inParentheses(() => Number(tokens.take('number').text));
    else if (text === 'terminated_by') filler = tokens.inParentheses(() => tokens.byte());
    else return false;
    return true;
  });
  tokens.expect(';');
  if (maps.length === 0) throw faultAt(name, `${name.text} needs at least one ${keyword}(NAME)`);
  if (size === undefined && filler === undefined) return { name, maps };
  if (!size || size > 2 ** 24 || filler === undefined) {
    throw faultAt(name, 'blocks need both a block_size from 1 byte to 16 MiB and terminated_by');
  }
  return { name, maps, block: { size, filler } };
}
