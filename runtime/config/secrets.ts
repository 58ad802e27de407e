import type { ConfigEntry, ConfigFile } from './config-file.js';
import { literalPattern, type Fields } from './fields.js';
import { referencedKeys, type Values } from './values.js';
import { holdsKind } from './value-type.js';

export const MASK = '********';

const SECRET_KEY =
  /passw(or)?d|passphrase|(?<![a-z])(pass|pwd?)(?![a-z])|(store|key)pass|secret|token|credential|authorization|(api|access|private|shared)[._-]?key/i;

// The password runs to the last @, since people do not encode an @ or a / in it.
const USER_INFO = /(:\/\/[^\s:/@]*:)(?!\d+(?:[/,?]|$))((?:(?!:\/\/).)+)(?=@)|(:\/\/)([^\s:/@]+)(?=@)/gs;
const SCHEMELESS_PASSWORD = /^([\w.-]+:)(?!\/\/)(\S+)(?=@)/;
const SECRET_PARAMETER = /([?&;][\w.-]{0,40}(?:password|passwd|pwd|secret|token|api_?key)=)([^&;]+)/gi;
/** HTTP has no login without a password, so what stands there alone is a token. */
const HTTP_TOKEN = /(https?:\/\/)([^\s:/@?]+)(?=@)/gi;
/** In a text, a query ends with its URL. In a setting that holds only URLs, it ends where the next one begins. */
const QUERY_IN_TEXT = /(:\/\/[^\s?]*)(\?(?:(?!,[a-z][\w+.-]{0,20}:\/\/)\S)+)?/gi;
const QUERY_IN_URLS = /()(\?(?:(?!,\s{0,20}[a-z][\w+.-]{0,20}:\/\/).)+)/gis;
const LONG_VALUE = /(?<==)[^&]{12,}/g;

export function looksSecret(key: string): boolean {
  return SECRET_KEY.test(key);
}

interface UrlMasking {
  /** Whether the text is nothing but URLs, or a part of one. */
  isUrl?: boolean;
  /** Gets each password and query, and the long values of a query. Its short ones are mostly everyday words. */
  onSecret?: (secret: string) => void;
}

/** Hides the passwords in the URLs of a text, and every value in their queries. */
export function maskUrls(text: string, { isUrl = false, onSecret = () => {} }: UrlMasking = {}): string {
  const hide = (_: string, lead: string, secret: string) => {
    onSecret(secret);
    return lead + MASK;
  };
  const withoutLogins = text
    .replace(USER_INFO, (whole, lead: string | undefined, password: string, _, user: string) => {
      if (lead !== undefined) return hide(whole, lead, password);
      // A lone user name is no secret, but a variable in its place may hold `user:password`.
      referencedKeys(user).forEach((key) => onSecret(`\${${key}}`));
      return whole;
    })
    .replace(HTTP_TOKEN, hide)
    .replace(SCHEMELESS_PASSWORD, hide);
  const queries = isUrl ? QUERY_IN_URLS : QUERY_IN_TEXT;
  for (const [, , query = ''] of withoutLogins.matchAll(queries) as Iterable<(string | undefined)[]>) {
    if (query) [query, ...(query.match(LONG_VALUE) ?? [])].forEach((secret) => onSecret(secret));
  }
  return withoutLogins
    .replace(SECRET_PARAMETER, hide)
    .replace(queries, (_, lead: string, query: string | undefined) => lead + (query ? maskQuery(query) : ''));
}

/** The names stay. A part without a value may be a token itself, also one that is padded with `=`. */
function maskQuery(query: string): string {
  const parts = query.slice(1).split('&');
  return `?${parts.map((part) => part && (/^[\w.[\]-]+=(?=[^=])/.exec(part)?.[0] ?? '') + MASK).join('&')}`;
}

/** Knows which values of a file may be shown: only those that the schema knows, and knows not to be secret. */
export class Secrets {
  private readonly secret = new Set<string>();
  /** The keys of the schema, and the variables that they use. */
  private readonly known = new Set<string>();
  private readonly urls = new Set<string>();
  private readonly shownPlaceholders = new Set<string>();
  private texts: string[] | undefined;

  constructor(
    file: ConfigFile,
    private readonly fields: Fields,
  ) {
    const variablesOf = (text: string) => referencedKeys(text).map((key) => fields.identify(key));
    const variables = new Map<string, string[]>();
    for (const entry of file.entries) {
      const [id, type] = [fields.identify(entry.key), fields.match(entry.key)?.field.type];
      if (isSecretKey(entry.key, fields) || this.swallowsSecret(entry)) this.secret.add(id);
      if (type) this.known.add(id);
      if (type && holdsKind(type, 'url')) this.urls.add(id);
      if (!variables.has(id)) variables.set(id, []);
      for (const variable of variablesOf(entry.value)) variables.get(id)!.push(variable);
    }
    // A Set's iterator also visits what is added on the way, so this follows chains of variables.
    const spread = (ids: Set<string>) => ids.forEach((id) => variables.get(id)?.forEach((next) => ids.add(next)));
    spread(this.known);
    spread(this.urls);
    const onSecret = (text: string) => variablesOf(text).forEach((id) => this.secret.add(id));
    for (const { key, value } of file.entries) this.maskUrls(key, value, onSecret);
    spread(this.secret);
    for (const entry of file.entries) {
      for (const key of referencedKeys(this.shown(entry))) this.shownPlaceholders.add(`\${${key}}`);
    }
  }

  showsPlaceholder(placeholder: string): boolean {
    return this.shownPlaceholders.has(placeholder);
  }

  /** Whether an entry's key may really be what is hidden above it, wrapped onto a line of its own. */
  mayContinue(previous: ConfigEntry | undefined, { key, value, line, source }: ConfigEntry): boolean {
    if (previous?.line !== line - 1 || this.fields.match(key)) return false;
    if (!/^=*$/.test(value) || /\s=/.test(source?.written.separator ?? '')) return false;
    return this.hides(previous.key) || this.shown(previous).endsWith(MASK);
  }

  /** The entry's value as it may be shown, with its placeholders unresolved. */
  shown({ key, value }: ConfigEntry): string {
    return value !== '' && this.hides(key) ? MASK : this.maskUrls(key, value);
  }

  /** The texts to keep out of the log. That of a key which is merely unknown may be any word, and nothing reads it. */
  textsIn(key: string, resolved: string): string[] {
    const id = this.fields.identify(key);
    // The value of a query's variable is as everyday as one that is written there.
    if (this.secret.has(id) && (!this.urls.has(id) || isSecretKey(key, this.fields))) return [resolved];
    const texts: string[] = [];
    this.maskUrls(key, resolved, (text) => texts.push(text));
    return texts;
  }

  /** Takes the secrets that have been read out of a message that we did not word. */
  scrub(message: string, values: Values): string {
    // A parser's message may quote any one word of a file's text.
    const ofFiles = () => values.files.texts.flatMap((text) => [text, ...(text.match(/[\p{L}\p{N}_]{2,}/gu) ?? [])]);
    this.texts ??= [...new Set([...[...this.secret].flatMap((id) => values.readSoFar(id)), ...ofFiles()])]
      .filter((secret) => secret !== '')
      .sort((a, b) => b.length - a.length);
    return this.texts.reduce((text, secret) => (text.includes(secret) ? maskText(text, secret) : text), message);
  }

  private hides(key: string): boolean {
    const id = this.fields.identify(key);
    return this.secret.has(id) || !this.known.has(id);
  }

  private maskUrls(key: string, text: string, onSecret?: UrlMasking['onSecret']): string {
    return maskUrls(text, { isUrl: this.urls.has(this.fields.identify(key)), onSecret });
  }

  /** A stray final backslash makes the next line a part of this value. */
  private swallowsSecret({ source }: ConfigEntry): boolean {
    const keys = source?.lines.slice(1).flatMap(({ text }) => /^([\w.-]+)\s*=/.exec(text)?.[1] ?? []) ?? [];
    return keys.some((key) => this.fields.match(key) && isSecretKey(key, this.fields));
  }
}

/** A name such as `token.file` or `token.required` hides nothing when the schema says that it is a path or a switch. */
export function isSecretKey(key: string, fields: Fields): boolean {
  const type = fields.match(key)?.field.type;
  if (!type) return looksSecret(key);
  const mayBeSecret = (['text', 'word', 'name'] as const).some((kind) => holdsKind(type, kind));
  return holdsKind(type, 'secret') || (mayBeSecret && looksSecret(key));
}

/** A very short secret counts only as a whole word, or its mask would riddle the message. */
function maskText(text: string, secret: string): string {
  return text.replaceAll(
    secret.length < 4 ? new RegExp(`(?<!\\w)${literalPattern(secret)}(?!\\w)`, 'g') : secret,
    MASK,
  );
}
