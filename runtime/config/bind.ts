import type { z } from 'zod';
import type { ConfigEntry, ConfigFile } from './config-file.js';
import { convert, type Reading } from './convert.js';
import { ConfigError, ValueError, type Diagnostic } from './diagnostic.js';
import { findDoubt, judgeUnknownKey, type Finding } from './doubts.js';
import { Fields, keyAt, type FieldMatch } from './fields.js';
import { placeIn } from './properties.js';
import { formsOf, SecretFiles } from './secret-files.js';
import { MASK, maskUrls, Secrets } from './secrets.js';
import { PlaceholderError, Values } from './values.js';
import { unwrap, valueTypeOf, type ValueType } from './value-type.js';

export interface BindOptions {
  /** Where relative paths start. */
  home: string;
  env?: NodeJS.ProcessEnv;
  /** Gets each secret that the settings resolve to, also if the file is then refused. */
  onSecret?: (secret: string) => void;
}

/** Reads a file as its schema has it. Throws a ConfigError that lists every error. */
export function bindConfig<S extends z.ZodObject>(
  file: ConfigFile,
  schema: S,
  options: BindOptions,
): { config: z.output<S>; input: unknown; warnings: Diagnostic[] } {
  const binding = new Binding(file, schema, options);
  try {
    return binding.bind(schema);
  } finally {
    if (options.onSecret) binding.secrets().forEach(options.onSecret);
  }
}

/** One value by itself: substituted, and without its remark and quotes. Throws a ConfigError. */
export function lookUp(file: ConfigFile, key: string, options: BindOptions, schema?: z.ZodObject): string | undefined {
  return new Binding(file, schema, options).lookUp(key);
}

/** The paths that a file's `${file:PATH}` lead to, whether or not they can be read. */
export function secretFilesOf(file: ConfigFile, schema: z.ZodObject, options: BindOptions): string[] {
  return file.entries.some(({ value }) => /file:/i.test(value)) ? new Binding(file, schema, options).secretFiles() : [];
}

const MAX_QUOTED = 80;

type Place = Pick<Diagnostic, 'line' | 'column'>;

class Binding {
  private readonly home: string;
  private readonly fields: Fields;
  private readonly values: Values;
  private readonly secrecy: Secrets;
  private readonly input = new SchemaInput();
  private readonly errors: Diagnostic[] = [];
  private readonly warnings: Diagnostic[] = [];
  /** One error for each entry is enough. */
  private readonly refused = new Set<ConfigEntry>();

  constructor(
    private readonly file: ConfigFile,
    schema: z.ZodObject | undefined,
    { home, env }: BindOptions,
  ) {
    this.home = home;
    this.fields = new Fields(schema);
    this.values = new Values(file, this.fields, new SecretFiles(home), env);
    this.secrecy = new Secrets(file, this.fields);
  }

  lookUp(key: string): string | undefined {
    const entry = this.values.entry(key);
    const value = entry && this.attempt(entry, () => this.values.read(entry, false).trim());
    if (this.errors.length > 0) throw new ConfigError(this.errors);
    return value;
  }

  secrets(): string[] {
    const ofKeys = this.readAll().flatMap(({ key, text }) => this.secrecy.textsIn(key, text.trim()));
    return [...ofKeys, ...this.values.files.texts.flatMap(formsOf)];
  }

  secretFiles(): string[] {
    this.readAll();
    return this.values.files.paths;
  }

  bind<S extends z.ZodObject>(schema: S): { config: z.output<S>; input: unknown; warnings: Diagnostic[] } {
    const { entries } = this.file;
    const matches = entries.map(({ key }) => this.fields.match(key));
    entries.forEach((entry, index) => {
      const winner = this.values.entry(entry.key)!;
      if (winner !== entry) this.noteDuplicate(entry, winner);
      else if (matches[index]) this.take(entry, matches[index]);
    });
    // Only now are all variables known, since a placeholder's name may itself be substituted.
    entries.forEach((entry, index) => {
      if (matches[index] || this.values.isVariable(entry.key)) return;
      const finding = judgeUnknownKey(entry, entries[index - 1], this.fields, this.secrecy);
      this.report(entry, finding, { unknownKey: true });
    });

    const result = this.parse(schema);
    for (const issue of result?.error?.issues ?? []) this.reportIssue(issue);
    if (!result?.success || this.errors.length > 0) throw new ConfigError(byLine(this.errors));
    return { config: result.data, input: this.input.root, warnings: byLine(this.warnings) };
  }

  /** Both readings of each entry that counts, as far as they can be resolved. */
  private readAll(): { key: string; text: string }[] {
    return this.file.entries.flatMap(({ key }) => {
      const entry = this.values.entry(key)!;
      const readings = [true, false].map((verbatim) => this.attempt(entry, () => this.values.read(entry, verbatim)));
      return readings.flatMap((text) => (text ? { key, text } : []));
    });
  }

  private take(entry: ConfigEntry, { field, path }: FieldMatch): void {
    const { type } = field;
    const doubt = findDoubt(entry, type, this.fields);
    if (doubt) this.report(entry, doubt);
    const read: Reading = (verbatim) => {
      const text = this.values.read(entry, verbatim);
      return verbatim || type.kind === 'path' ? text : text.replace(/^ +|(?<! ) +$/g, '');
    };
    const value = this.attempt(entry, () => {
      if (path.includes('__proto__')) throw new ValueError('__proto__ cannot be used as a name');
      const isEmpty =
        type.kind !== 'text' &&
        type.kind !== 'secret' &&
        read(type.kind === 'regex' || type.kind === 'condition') === '';
      // An empty key has its default. One like `rename.OLD` has none, and asks for something by being there.
      const isRequest = type.kind === 'field' && field.key.endsWith('*');
      if (isEmpty && field.optional && !isRequest) return undefined;
      if (isEmpty) throw new ValueError('a value is required');
      return convert(type, read, this.home);
    });
    // No schema takes NaN, which keeps refinements from judging a file of which a part is unknown.
    if (this.refused.has(entry)) this.input.set(path, NaN);
    else if (value !== undefined) this.input.set(path, value);
  }

  private parse<S extends z.ZodObject>(schema: S): z.ZodSafeParseResult<z.output<S>> | undefined {
    try {
      const read: ReadText = (type, text) => convert(type, () => this.values.substitute(text), this.home);
      const input = complete(schema, this.input.root, read);
      return schema.safeParse(input, { error: plainMessage, reportInput: true, jitless: true });
    } catch (error) {
      // A schema's own transform threw.
      const message = this.scrub(error instanceof Error ? error.message : String(error));
      this.errors.push({ file: this.file.label, message: `the settings cannot be read: ${message}` });
      return undefined;
    }
  }

  private attempt<T>(entry: ConfigEntry, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
      const quotesSecret = error instanceof PlaceholderError && this.mayQuoteSecret(error.message);
      this.refuse(entry, quotesSecret ? 'a ${…} in it cannot be resolved; write $${ for a literal ${' : error.message);
      return undefined;
    }
  }

  /** In a password, `${abc}` may be just a part of the password. `${env:NAME}` never is. */
  private mayQuoteSecret(message: string): boolean {
    const quoted = /^\$\{.*?\}/s.exec(message)?.[0];
    return quoted !== undefined && !this.secrecy.showsPlaceholder(quoted);
  }

  private noteDuplicate(entry: ConfigEntry, winner: ConfigEntry): void {
    if (entry.value === winner.value) return;
    const message = `${winner.key} is set on line ${entry.line} and again on line ${winner.line}; the last one counts`;
    this.report(winner, { message, fatal: false });
  }

  private reportIssue(issue: z.core.$ZodIssue): void {
    const key = keyAt(issue.path);
    const message = issue.code === 'invalid_key' ? issue.issues[0].message : issue.message;
    const isMissing = issue.input === undefined && issue.code !== 'custom';
    const cause = isMissing ? 'a value is required' : this.scrub(message);
    const entry = this.values.entry(key);
    if (entry) return this.refuse(entry, cause, this.placeOf(issue, entry));
    // An issue about a group of keys, or about a key that the group lacks, points at the group's first line.
    const group = keyAt(isMissing ? issue.path.slice(0, -1) : issue.path);
    const line = this.values.firstLineOfGroup(group);
    this.errors.push({
      file: this.file.label,
      ...(line !== undefined && { line }),
      message: key === '' ? cause : isMissing ? `${key} is required` : `${key}: ${cause}`,
    });
  }

  /** An issue may name an `offset` in its value. One that lies in what placeholders put in points at the first of them. */
  private placeOf(issue: z.core.$ZodIssue, entry: ConfigEntry): Place | undefined {
    const offset: unknown = issue.code === 'custom' && issue.params?.offset;
    if (typeof offset !== 'number' || !entry.source) return undefined;
    const [firstPlaceholder, rest] = [entry.value.indexOf('${'), this.values.read(entry, true).slice(offset)];
    if (offset < firstPlaceholder || firstPlaceholder < 0) return placeIn(entry.source, offset);
    return placeIn(entry.source, entry.value.endsWith(rest) ? entry.value.length - rest.length : firstPlaceholder);
  }

  private refuse(entry: ConfigEntry, cause: string, place?: Place): void {
    if (this.refused.has(entry)) return;
    const shown = this.secrecy.shown(entry);
    const value = shown.length > MAX_QUOTED ? `${shown.slice(0, MAX_QUOTED)}…` : shown;
    const subject = value === '' || value === MASK ? entry.key : `${entry.key} = ${value}`;
    this.report(entry, { message: `${subject}: ${cause}`, fatal: true }, place);
  }

  private report(
    entry: ConfigEntry,
    { message, fatal }: Finding,
    marks?: Place | Pick<Diagnostic, 'unknownKey'>,
  ): void {
    if (fatal) this.refused.add(entry);
    (fatal ? this.errors : this.warnings).push({ file: this.file.label, line: entry.line, message, ...marks });
  }

  /** A schema's own messages may quote any value. */
  private scrub(message: string): string {
    return this.secrecy.scrub(maskUrls(message), this.values);
  }
}

/** Rewords zod's messages where they speak of JavaScript rather than of a file. */
function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_type' && issue.expected === 'int') return 'expected a whole number';
  if (issue.code !== 'too_small' && issue.code !== 'too_big') return undefined;
  const [limit, within, beyond] =
    issue.code === 'too_small' ? [issue.minimum, 'at least', 'more than'] : [issue.maximum, 'at most', 'less than'];
  const unit = issue.origin === 'string' ? ' character' : issue.origin === 'array' ? ' item' : '';
  return `expected ${issue.inclusive === false ? beyond : within} ${limit}${unit}${unit && limit !== 1 ? 's' : ''}`;
}

function byLine(diagnostics: Diagnostic[]): Diagnostic[] {
  return diagnostics.toSorted((a, b) => (a.line ?? Number.MAX_VALUE) - (b.line ?? Number.MAX_VALUE));
}

type Tree = Record<string, unknown>;
type ReadText = (type: ValueType, text: string) => unknown;

/** Gathers converted values into the nested object that a schema parses. */
class SchemaInput {
  readonly root: Tree = Object.create(null);
  /** The first spelling of each path, so that `peer.A.host` and `peer.a.port` describe one peer. */
  private readonly spellings = new Map<string, string>();

  set(path: readonly string[], value: unknown): void {
    const steps = path.map((step, index) => {
      const id = JSON.stringify(path.slice(0, index + 1)).toLowerCase();
      if (!this.spellings.has(id)) this.spellings.set(id, step);
      return this.spellings.get(id)!;
    });
    const last = steps.pop()!;
    steps.reduce((tree, step) => (tree[step] ??= Object.create(null)) as Tree, this.root)[last] = value;
  }
}

/** The input, with what the file left out filled in where zod alone would not do it. */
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
