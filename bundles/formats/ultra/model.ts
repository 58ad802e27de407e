// Ultra definitions as they are parsed. A `Token` is kept wherever a later step may have to name the line.
import type { Token } from './tokens.js';

export type Operand = number | string;

/** The record that is being read or written, as an expression sees it. */
export interface Scope {
  valueOf(field: ExternalField): Operand;
  sizeOf(field: ExternalField): number;
  countOf(field: ExternalField): number;
  has(field: ExternalField): boolean;
  readonly udrSize: number;
  readonly remainingSize: number;
  readonly caseSize: number;
}

export interface FieldReference {
  name: Token;
  /** Set once the whole record is parsed. */
  field: ExternalField;
}

export interface Expression {
  evaluate(scope: Scope): Operand;
  references: FieldReference[];
  /** It is nothing but the name of a field. */
  isPlainField?: boolean;
}

export interface Sized {
  staticSize?: number;
  dynamicSize?: Expression;
  terminator?: number;
}

export type FieldKind = 'text' | 'bcd' | 'integer' | 'float' | 'bytes' | 'record';

export interface ExternalField extends Sized {
  name: Token;
  /** Its place among all the fields of the record. */
  index: number;
  kind: FieldKind;
  typeName: Token;
  /** For the kind `record`. */
  record?: External;
  isList: boolean;
  /** It stands in a case of a `switched_set`. */
  isInCase: boolean;
  /** It has no value of its own in the internal record. */
  isExternalOnly: boolean;
  /** Of text. */
  charset: string;
  /** Text that is a number. */
  radix?: 10 | 16;
  /** For integers and floats the low byte comes first, and for BCD the low half of a byte. */
  isLittleEndian: boolean;
  isSigned: boolean;
  padding?: number;
  alignment?: 'left' | 'right';
  presentIf?: Expression;
  /** The record may end before it. */
  isTrailingOptional: boolean;
  elementCount?: Expression;
  encodeValue?: Expression;
}

export interface SetCase {
  /** None for the default. */
  key: number | undefined;
  includesPrefix: boolean;
  fields: ExternalField[];
}

/** Type-length-value entries, which fill the rest of the record. */
export interface SwitchedSet {
  selector: ExternalField;
  prefix: ExternalField[];
  cases: Map<number | undefined, SetCase>;
}

export interface External extends Sized {
  name: Token;
  /** Those that follow each other. */
  fields: ExternalField[];
  set?: SwitchedSet;
  /** With those of the set. */
  allFields: ExternalField[];
  identifiedBy?: Expression;
  /** `terminated_by(EOF)`. */
  runsToEnd: boolean;
  /** It is one line of text. */
  isLine: boolean;
}

export interface InternalField {
  name: string;
  /** Of the elements, if it is a list. */
  type: Token;
  isList: boolean;
  optional: boolean;
}

export interface Internal {
  name: Token;
  base?: Token;
  fields: InternalField[];
}

/** An `in_map` or an `out_map`, or what `automatic { }` says about one nested record. */
export interface MapDefinition {
  name: Token;
  external: Token;
  internal?: Token;
  targetInternal?: Token;
  discardsOutput: boolean;
  isAutomatic: boolean;
  pairs: { external: Token; internal: Token; using?: Token }[];
  nested: Map<string, MapDefinition>;
}

/** A `decoder` or an `encoder`. */
export interface CoderDefinition {
  name: Token;
  maps: Token[];
  block?: { size: number; filler: number };
}

export interface Definitions {
  external: Map<string, External>;
  internal: Map<string, Internal>;
  in_map: Map<string, MapDefinition>;
  out_map: Map<string, MapDefinition>;
  decoder: Map<string, CoderDefinition>;
  encoder: Map<string, CoderDefinition>;
}
