// `${key}`, `${env:NAME}` and `${file:PATH}`, each with `:-default`, and `$${` for a literal `${`.
import { MAX_CONFIG_BYTES, type ConfigEntry, type ConfigFile } from './config-file.js';
import { unquote } from './convert.js';
import { ValueError } from './diagnostic.js';
import type { Fields } from './fields.js';
import type { SecretFiles } from './secret-files.js';
import { isVerbatim } from './value-type.js';

/** @limit Configuration | What the placeholders of a file expand to | {bytes} | The file is refused. */
const MAX_SUBSTITUTED_TOTAL = 16 * 1024 * 1024;
const MAX_GROUP_LENGTH = 200;
/** @limit Configuration | Nesting of placeholders | {count} levels | The file is refused. */
export const MAX_NESTING = 32;

/** The substituted values of one file. */
export class Values {
  /** The last entry for each key, which is the one that counts. */
  private readonly entries = new Map<string, ConfigEntry>();
  private readonly groupLines = new Map<string, number>();
  private readonly variables = new Set<string>();
  private readonly known = new Map<string, string>();
  private readonly resolving: string[] = [];
  private total = 0;

  constructor(
    file: ConfigFile,
    private readonly fields: Fields,
    readonly files: SecretFiles,
    private readonly env: NodeJS.ProcessEnv = process.env,
  ) {
    for (const entry of file.entries) {
      this.entries.set(fields.identify(entry.key), entry);
      for (const { index } of entry.key.slice(0, MAX_GROUP_LENGTH).matchAll(/\./g)) {
        const group = entry.key.slice(0, index).toLowerCase();
        if (!this.groupLines.has(group)) this.groupLines.set(group, entry.line);
      }
      for (const key of referencedKeys(entry.value)) this.variables.add(fields.identify(key));
    }
  }

  entry(key: string): ConfigEntry | undefined {
    return this.entries.get(this.fields.identify(key));
  }

  /** The line of the first key that starts with `group.`. */
  firstLineOfGroup(group: string): number | undefined {
    return this.groupLines.get(group.toLowerCase());
  }

  /** Whether some value refers to this key. */
  isVariable(key: string): boolean {
    return this.variables.has(this.fields.identify(key));
  }

  /** Throws a ValueError if a placeholder cannot be resolved. */
  read(entry: ConfigEntry, verbatim: boolean): string {
    const id = this.fields.identify(entry.key);
    const cacheKey = `${verbatim}:${id}`;
    const known = this.known.get(cacheKey);
    if (known !== undefined) return known;
    if (this.resolving.includes(id)) {
      throw new PlaceholderError(`the placeholders form a cycle: ${[...this.resolving, id].join(' → ')}`);
    }
    if (this.resolving.length > MAX_NESTING) {
      throw new ValueError(`placeholders lead through more than ${MAX_NESTING} keys`);
    }

    this.resolving.push(id);
    try {
      const value = this.substitute(verbatim ? entry.value : asWord(entry), verbatim);
      this.total += value.length;
      if (this.total > MAX_SUBSTITUTED_TOTAL) throw new ValueError('the file grows past 16 MiB when substituted');
      this.known.set(cacheKey, value);
      return value;
    } finally {
      this.resolving.pop();
    }
  }

  /** The texts that `read` has given for a key. */
  readSoFar(key: string): string[] {
    return [true, false].flatMap((verbatim) => this.known.get(`${verbatim}:${this.fields.identify(key)}`) ?? []);
  }

  /** Substitutes a value or a schema's default. What comes out of a variable is not searched for placeholders again. */
  substitute(text: string, verbatim = false, depth = 0): string {
    if (depth > MAX_NESTING) throw new ValueError(`placeholders are nested more than ${MAX_NESTING} deep`);
    let result = '';
    let position = 0;
    for (let open = text.indexOf('${'); open >= 0; open = text.indexOf('${', position)) {
      if (text[open - 1] === '$') {
        result += `${text.slice(position, open)}{`;
        position = open + 2;
        continue;
      }
      const { name, fallback, end } = readPlaceholder(text, open);
      result += text.slice(position, open) + this.resolve(name, fallback, verbatim, depth + 1);
      position = end;
      if (result.length > MAX_CONFIG_BYTES) throw new ValueError('the value grows past 1 MiB when it is substituted');
    }
    return result + text.slice(position);
  }

  private resolve(writtenName: string, fallback: string | undefined, verbatim: boolean, depth: number): string {
    const name = this.substitute(writtenName, verbatim, depth).trim();
    const path = /^file:(.*)/is.exec(name)?.[1].trim();
    if (path !== undefined)
      return this.files.read(path, fallback !== undefined) || this.substitute(fallback ?? '', verbatim, depth);
    const envName = /^env:(.*)/is.exec(name)?.[1];
    const found: unknown = envName === undefined ? this.variable(name, verbatim) : this.env[envName];
    const value = typeof found === 'string' ? found : undefined;
    if (!value && fallback !== undefined) return this.substitute(fallback, verbatim, depth);
    if (value !== undefined) return value;
    throw new PlaceholderError(
      envName === undefined
        ? `\${${writtenName}} is not a key of this file; write \${env:NAME} for the environment, or $\${ for a literal \${`
        : `the environment variable ${writtenName.trim().replace(/^env:/i, '')} is not set`,
    );
  }

  /** A setting is read as its own type has it, and a mere variable as the value that uses it. */
  private variable(name: string, verbatim: boolean): string | undefined {
    this.variables.add(this.fields.identify(name));
    const field = this.fields.match(name)?.field;
    const entry = this.entry(name);
    const value = entry && this.read(entry, field ? isVerbatim(field.type) : verbatim);
    if (value || !field || (entry && isVerbatim(field.type))) return value;
    return defaultText(field.defaultValue) ?? value;
  }
}

/** The value without its remark and its quotes. */
export function asWord({ value, source }: ConfigEntry): string {
  const text = source?.remark?.valueBefore ?? value;
  return source?.written.value.startsWith('\\') ? text : unquote(text);
}

/** A schema's default, as a file would say it. */
export function defaultText(value: unknown): string | undefined {
  if (Array.isArray(value)) return value.map(defaultText).join(', ');
  if (value instanceof RegExp) return value.source;
  if (value instanceof Date) return value.toISOString();
  if (typeof value === 'number' || typeof value === 'boolean' || typeof value === 'bigint') return String(value);
  return typeof value === 'string' ? value : undefined;
}

/** A placeholder that cannot be resolved. Its message quotes part of the value, so it is not shown for a secret. */
export class PlaceholderError extends ValueError {}

function readPlaceholder(text: string, open: number): { name: string; fallback?: string; end: number } {
  const start = open + 2;
  let split = -1;
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    if (text[at] === '{') depth++;
    else if (depth === 0 && split < 0 && text.startsWith(':-', at)) split = at;
    else if (text[at] === '}' && depth-- === 0) {
      if (split < 0) return { name: text.slice(start, at), end: at + 1 };
      return { name: text.slice(start, split), fallback: text.slice(split + 2, at), end: at + 1 };
    }
  }
  throw new PlaceholderError('a ${ has no closing }; write $${ for a literal ${');
}

/** The keys that a text may refer to, those in defaults included. */
export function referencedKeys(text: string): string[] {
  return [...text.matchAll(/(?<!\$)\$\{([^${}:]+)(?=\}|:-)/g)].map((match) => match[1].trim());
}
