import { networkInterfaces } from 'node:os';
import { crc32 } from 'node:zlib';
import { formatTime } from 'keelson/time';
import { atLine, type SubstitutionRule } from '../adapter/adapter.js';
import { YEAR_EXTENSION, classNamed, extensionService, type SubstitutionExtension } from '../adapter/classes.js';
import { ANY_REST, translatePattern, type TranslatedPattern } from '../adapter/java-regex.js';
import type { LogRecord, Tokens } from './log-record.js';
import type { TimeReader, Times } from './times.js';

/** What the rules of one context share. */
export interface RuleSetting {
  tokens: Tokens;
  times: Times;
}

/** Text, or for `creationTime` microseconds. */
export type Parsed = string | number;

const JOINT = '@@';
const SYSLOG_TIME = 'MMM d HH:mm:ss';

/** One SubstitutionRule: pick the positions, match, substitute, and read the result as a time. */
export class Substitution {
  /** Numbers and names of pieces. None stands for the whole record. */
  private readonly positions: (number | string)[];
  private readonly pattern: RegExp | undefined;
  private readonly oneLinePattern: RegExp | undefined;
  /** Fixed texts and group numbers. */
  private readonly parts: (number | string)[];
  /** The result, if it takes nothing from the text. */
  private readonly constant: string | undefined;
  private readonly builtIn: ((record: LogRecord) => string) | undefined;
  /** The service of its substitutionExtensionClass. */
  private readonly extension: string | undefined;
  private readonly readTime: TimeReader | undefined;
  private readonly givesMicros: boolean;

  constructor(rule: SubstitutionRule, attribute: string, { tokens, times }: RuleSetting) {
    const { line, match, substitute, extensionClass } = rule;
    this.positions = atLine(line, 'positions', () => positionsOf(rule.positions, tokens));
    const translated = match === '' ? undefined : atLine(line, 'match', () => translatePattern(match));
    if (substitute === '') this.parts = [0];
    else this.parts = translated ? atLine(line, 'substitute', () => partsOf(substitute, translated)) : [substitute];
    // Rules often end in `.*`, which reads the rest of the record and changes only the whole match.
    const compile = (source: string) => new RegExp(this.parts.includes(0) ? source : source.replace(ANY_REST, ''), 'u');
    this.pattern = translated && compile(translated.source);
    this.oneLinePattern = translated && compile(translated.oneLineSource);
    const isConstant = rule.builtIn || this.parts.every((part) => typeof part === 'string');
    this.constant = isConstant ? this.parts.join('').trim() : undefined;
    this.builtIn = rule.builtIn ? atLine(line, 'useBuiltInFunction', () => builtInFor(attribute)) : undefined;
    const suppliesYear = YEAR_EXTENSION.test(extensionClass);
    this.extension = extensionClass === '' || suppliesYear ? undefined : extensionService(extensionClass);
    const timeFormat = rule.builtIn ? '' : rule.timeFormat || (suppliesYear ? SYSLOG_TIME : '');
    this.givesMicros = isCreationTime(attribute);
    if (timeFormat !== '')
      this.readTime = atLine(line, 'timeFormat', () => times.reader(timeFormat, attribute.toLowerCase()));
    else this.readTime = this.givesMicros ? times.readXml : undefined;
  }

  /** `undefined`: the rule does not apply to this record. */
  apply(record: LogRecord): Parsed | undefined {
    let text = this.positions.length === 0 ? record.text : this.pick(record);
    if (text !== undefined) text = this.substitute(text, record.isOneLine ? this.oneLinePattern : this.pattern);
    if (text !== undefined && this.builtIn) text = this.builtIn(record);
    if (text !== undefined && this.extension)
      text = classNamed<SubstitutionExtension>(this.extension)(text)?.toString();
    if (text === undefined || !this.readTime) return text;
    const micros = this.readTime(text);
    if (Number.isNaN(micros)) return undefined;
    return this.givesMicros ? micros : formatTime(micros);
  }

  private pick(record: LogRecord): string | undefined {
    let joined: string | undefined;
    for (const position of this.positions) {
      const piece = typeof position === 'number' ? record.piece(position) : record.named(position);
      if (piece === undefined) return undefined;
      joined = joined === undefined ? piece : joined + JOINT + piece;
    }
    return joined;
  }

  private substitute(text: string, pattern: RegExp | undefined): string | undefined {
    if (this.constant !== undefined) return !pattern || pattern.test(text) ? this.constant : undefined;
    const groups = pattern ? pattern.exec(text) : [text];
    if (!groups) return undefined;
    let result = '';
    for (const part of this.parts) result += typeof part === 'string' ? part : (groups[part] ?? '');
    return result.trim();
  }
}

export function isCreationTime(attribute: string): boolean {
  return attribute.toLowerCase() === 'creationtime';
}

function positionsOf(text: string, { designation }: Tokens): (number | string)[] {
  if (text === '') return [];
  return text.split(JOINT).map((position) => {
    if (/^\s*[1-9]\d*\s*$/.test(position)) return Number(position);
    const name = /^\s*\$h\((['"])(.*)\1\)\s*$/.exec(position)?.[2];
    if (name === undefined) throw new Error(`"${position}" is neither a number from 1 nor $h('name')`);
    if (!designation) throw new Error(`${position} needs a designationToken in the Parser`);
    return name;
  });
}

/** Reads a replacement as Java does: `$1`, `${name}`, and a backslash before any character that is to stay. */
function partsOf(substitute: string, { groups, names }: TranslatedPattern): (number | string)[] {
  return Array.from(substitute.matchAll(/\\(.)|\$(\d+)|\$\{(\w+)\}|.[^\\$]*/gs)).flatMap(
    ([whole, escaped, digits, name]) => {
      if (digits === undefined && name === undefined) return [escaped ?? whole];
      let length = 1;
      while (length < digits?.length && Number(digits.slice(0, length + 1)) < groups.length) length++;
      const group = groups[(name === undefined ? Number(digits.slice(0, length)) : names.get(name)) ?? -1];
      if (group === undefined) throw new Error(`${whole} names a group that match does not have`);
      return length < digits?.length ? [group, digits.slice(length)] : [group];
    },
  );
}

/** An address that others can reach, if there is one, and IPv4 before IPv6. */
const host = Object.values(networkInterfaces())
  .flatMap((addresses) => addresses ?? [])
  .toSorted((a, b) => Number(a.internal) - Number(b.internal) || a.family.localeCompare(b.family))
  .at(0);
const location = host?.address ?? 'Unknown Host';
const locationType = host?.family.toUpperCase() ?? 'None';

const BUILT_INS: Record<string, (record: LogRecord) => string> = {
  globalInstanceId: ({ id }) => id,
  localInstanceId: ({ text }) => `${location}${Date.now()}${crc32(text)}`,
  location: () => location,
  locationType: () => locationType,
  creationTime: () => new Date().toISOString(),
  sequenceNumber: ({ position }) => String(position),
};

/** What `useBuiltInFunction` means depends on the attribute that it stands in. */
function builtInFor(attribute: string): (record: LogRecord) => string {
  const names = Object.keys(BUILT_INS);
  const name = names.find((known) => known.toLowerCase() === attribute.toLowerCase());
  if (name === undefined) throw new Error(`${attribute} has none; ${names.join(', ')} have one`);
  return BUILT_INS[name];
}
