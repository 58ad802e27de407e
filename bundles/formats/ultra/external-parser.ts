import { charsetSetting } from 'keelson/codec';
import { EBCDIC, toEbcdicByte } from './ebcdic.js';
import { parseExpression } from './expression.js';
import type { Expression, External, ExternalField, FieldKind, SetCase, Sized, SwitchedSet } from './model.js';
import { faultAt, notImplemented, type Token, type Tokens } from './tokens.js';

/** The kind of each type, and its size if the field states none. */
const TYPES = new Map<string, [FieldKind, number?]>([
  ['ascii', ['text']],
  ['ebcdic', ['text']],
  ['bcd', ['bcd']],
  ['bytearray', ['bytes']],
  ['byte', ['integer', 1]],
  ['short', ['integer', 2]],
  ['int', ['integer', 4]],
  ['long', ['integer', 8]],
  ['bigint', ['integer']],
  ['float', ['float', 4]],
  ['double', ['float', 8]],
]);
const MISSING_MEMBERS = new Set(['bit_block', 'set', 'asn_length', 'msp_length']);
const MAX_STATIC_SIZE = 2 ** 28;

/** Reads an `external` block from after its name. */
export function parseExternal(tokens: Tokens, name: Token): External {
  const external: External = { name, fields: [], allFields: [], runsToEnd: false, isLine: false };
  tokens.accept('sequential');
  if (tokens.current.kind === 'name')
    throw notImplemented(tokens.current, `an external of the kind ${tokens.current.text}`);
  tokens.options((option) => {
    if (option.text === 'identified_by') external.identifiedBy = expressionArgument(tokens);
    else if (option.text !== 'terminated_by') return readSize(tokens, option, external);
    else
      tokens.inParentheses(() =>
        tokens.accept('EOF') ? (external.runsToEnd = true) : (external.terminator = tokens.byte()),
      );
    return true;
  });
  tokens.block(() => {
    if (external.set)
      throw faultAt(tokens.current, 'nothing can follow a switched_set, which fills the rest of the record');
    if (tokens.accept('switched_set')) external.set = parseSwitchedSet(tokens, external);
    else external.fields.push(parseField(tokens, external));
  });
  return external;
}

function parseSwitchedSet(tokens: Tokens, external: External): SwitchedSet {
  const selectorName = tokens.inParentheses(() => tokens.take('name', 'a field'));
  const prefix: ExternalField[] = [];
  const cases = new Map<number | undefined, SetCase>();
  tokens.options(() => false);
  tokens.block(() => {
    if (!tokens.sees('case') && !tokens.sees('default')) {
      prefix.push(Object.assign(parseField(tokens, external), { isExternalOnly: true }));
      return;
    }
    const word = tokens.next();
    const key = word.text === 'case' ? tokens.inParentheses(() => Number(tokens.take('number').text)) : undefined;
    if (cases.has(key)) throw faultAt(word, 'the set has this case twice');
    const entry: SetCase = { key, includesPrefix: false, fields: [] };
    cases.set(key, entry);
    tokens.options((option) => (entry.includesPrefix = option.text === 'include_prefix'));
    tokens.block(() => entry.fields.push(Object.assign(parseField(tokens, external), { isInCase: true })));
  });
  const selector = prefix.find(({ name }) => name.text === selectorName.text);
  if (!selector) throw faultAt(selectorName, `the set has no field ${selectorName.text} before its cases`);
  return { selector, prefix, cases };
}

function parseField(tokens: Tokens, external: External): ExternalField {
  const isList = tokens.accept('list');
  if (isList) tokens.expect('<');
  const typeName = tokens.take('name', 'a type or }');
  if (MISSING_MEMBERS.has(typeName.text)) throw notImplemented(typeName);
  if (typeName.text === 'list') throw notImplemented(typeName, 'a list of lists');
  const [kind, naturalSize] = TYPES.get(typeName.text) ?? ['record'];
  const isLittleEndian = tokens.sees('(') && tokens.inParentheses(() => readOrder(tokens, kind));
  if (isList) tokens.expect('>');
  const field: ExternalField = {
    name: tokens.take('name', "the field's name"),
    index: external.allFields.length,
    kind,
    typeName,
    isList,
    isLittleEndian,
    charset: typeName.text === 'ebcdic' ? EBCDIC : 'latin1',
    isInCase: false,
    isExternalOnly: false,
    isSigned: false,
    isTrailingOptional: false,
    // Every field has every property, so that the loops that read records see one shape.
    staticSize: undefined,
    dynamicSize: undefined,
    terminator: undefined,
    record: undefined,
    radix: undefined,

    padding: undefined,
    alignment: undefined,
    presentIf: undefined,
    elementCount: undefined,
    encodeValue: undefined,
  };
  tokens.options((option) => readSize(tokens, option, field) || readFieldOption(tokens, option, field));
  tokens.expect(';');
  if (field.dynamicSize === undefined && field.terminator === undefined) field.staticSize ??= naturalSize;
  external.allFields.push(field);
  return field;
}

/** Whether the low end comes first. */
function readOrder(tokens: Tokens, kind: FieldKind): boolean {
  const [high, low] = kind === 'bcd' ? ['msn_fd', 'lsn_fd'] : ['big_endian', 'little_endian'];
  if (kind !== 'bcd' && kind !== 'integer' && kind !== 'float') throw tokens.unexpected('no argument for this type');
  if (!tokens.sees(high) && !tokens.sees(low)) throw tokens.unexpected(`${high} or ${low}`);
  return tokens.next().text === low;
}

function readSize(tokens: Tokens, option: Token, sized: Sized): boolean {
  if (option.text === 'dynamic_size') sized.dynamicSize = expressionArgument(tokens);
  else if (option.text !== 'static_size') return false;
  else sized.staticSize = tokens.inParentheses(() => Number(tokens.take('number').text));
  if ((sized.staticSize ?? 0) > MAX_STATIC_SIZE) throw faultAt(option, 'a size may be 256 MiB at most');
  return true;
}

function readFieldOption(tokens: Tokens, option: Token, field: ExternalField): boolean {
  const choice = <Choice extends string>(...choices: Choice[]) =>
    tokens.inParentheses(() => {
      const chosen = choices.find((word) => tokens.accept(word));
      if (chosen === undefined) throw tokens.unexpected(choices.join(' or '));
      return chosen;
    });
  const byte = () =>
    tokens.inParentheses(() => {
      const isCharacter = tokens.current.kind !== 'number';
      return isCharacter && field.charset === EBCDIC ? toEbcdicByte(tokens.byte()) : tokens.byte();
    });
  switch (option.text) {
    case 'terminated_by':
      field.terminator = byte();
      return true;
    case 'padded_with':
      field.padding = byte();
      return true;
    case 'align':
      field.alignment = choice('left', 'right');
      return true;
    case 'byte':
    case 'short':
    case 'int':
    case 'long':
    case 'bigint':
      field.radix = choice('base10', 'base16') === 'base10' ? 10 : 16;
      return field.kind === 'text' || (field.kind === 'bcd' && field.radix === 10);
    case 'signed':
    case 'unsigned':
      field.isSigned = option.text === 'signed';
      return field.kind === 'integer';
    case 'character_encoding':
      field.charset = tokens.inParentheses(() => tokens.take('string').text);
      if (!charsetSetting().safeParse(field.charset).success)
        throw faultAt(option, `the charset ${field.charset} is unknown`);
      return field.kind === 'text';
    case 'external_only':
      return (field.isExternalOnly = true);
    case 'trailing_optional':
      return (field.isTrailingOptional = true);
    case 'present':
      tokens.expect('if');
      field.presentIf = expressionArgument(tokens);
      return true;
    case 'element_count':
      field.elementCount = expressionArgument(tokens);
      return field.isList;
    case 'encode_value':
      field.encodeValue = expressionArgument(tokens);
      return true;
    default:
      return false;
  }
}

function expressionArgument(tokens: Tokens): Expression {
  return tokens.inParentheses(() => parseExpression(tokens));
}
