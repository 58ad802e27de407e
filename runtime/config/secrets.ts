import type { ConfigEntry, ConfigFile } from './config-file.js';
import { literalPattern, type Fields } from './fields.js';
import { referencedKeys } from './substitute.js';
import { holdsKind } from './value-type.js';
import type { Values } from './values.js';

export const MASK = '********';

const SECRET_KEY =
  /passw(or)?d|passphrase|(?<![a-z])(pass|pwd?)(?![a-z])|(store|key)pass|secret|token|credential|authorization|(api|access|private|shared)[._-]?key/i;

// The password runs to the last @, since people do not encode an @ or a / in it.
const USER_INFO = /(:\/\/[^\s:/@]*:)(?!\d+(?:[/,?]|$))((?:(?!:\/\/).)+)(?=@)|(:\/\/)([^\s:/@]+)(?=@)/gs;
const SCHEMELESS_PASSWORD = /^([\w.-]+:)(?!\/\/)(\S+)(?=@)/;
const SECRET_PARAMETER = /([?&;][\w.-]{0,40}(?:password|passwd|pwd|secret|token|api_?key)=)([^&;]+)/gi;

export function looksSecret(key: string): boolean {
  return SECRET_KEY.test(key);
}

/** Hides passwords in the URLs of a text, and tells `onSecret` of each. */
export function maskUrls(text: string, onSecret: (secret: string) => void = () => {}): string {
  const hide = (lead: string, secret: string) => {
    onSecret(secret);
    return lead + MASK;
  };
  return text
    .replace(USER_INFO, (whole, lead: string | undefined, password: string, _, user: string) => {
      if (lead !== undefined) return hide(lead, password);
      // A lone user name is no secret, but a variable in its place may hold `user:password`.
      referencedKeys(user).forEach((key) => onSecret(`\${${key}}`));
      return whole;
    })
    .replace(SCHEMELESS_PASSWORD, (_, lead: string, secret: string) => hide(lead, secret))
    .replace(SECRET_PARAMETER, (_, lead: string, secret: string) => hide(lead, secret));
}

/** Knows which values of a file must not be shown. */
export class Secrets {
  readonly #fields: Fields;
  readonly #hidden = new Set<string>();
  readonly #shownPlaceholders = new Set<string>();
  #texts: string[] | undefined;

  constructor(file: ConfigFile, fields: Fields) {
    this.#fields = fields;
    const references = new Map<string, string[]>();
    const hideReferences = (text: string) => referencedKeys(text).forEach((key) => this.#hide(key));
    for (const { key, value } of file.entries) {
      if (isSecretKey(key, fields)) this.#hide(key);
      maskUrls(value, hideReferences);
      const id = fields.identify(key);
      if (!references.has(id)) references.set(id, []);
      references.get(id)!.push(value);
    }
    // A Set's iterator also visits what is added on the way, so this follows chains of variables.
    for (const id of this.#hidden) references.get(id)?.forEach(hideReferences);
    for (const entry of file.entries) {
      for (const key of referencedKeys(this.shown(entry))) this.#shownPlaceholders.add(`\${${key}}`);
    }
  }

  showsPlaceholder(placeholder: string): boolean {
    return this.#shownPlaceholders.has(placeholder);
  }

  hides(key: string): boolean {
    return this.#hidden.has(this.#fields.identify(key));
  }

  /** Whether an entry's key may really be the secret above it, wrapped onto a line of its own. */
  mayContinue(previous: ConfigEntry | undefined, { key, value, line, source }: ConfigEntry): boolean {
    if (previous?.line !== line - 1 || !this.hides(previous.key) || this.#fields.match(key)) return false;
    return /^=*$/.test(value) && !/\s=/.test(source?.written.separator ?? '');
  }

  /** The entry's value as it may be shown, with its placeholders unresolved. */
  shown({ key, value }: ConfigEntry): string {
    return value !== '' && this.hides(key) ? MASK : maskUrls(value);
  }

  /** Takes the secrets that have been read out of a message that we did not word. */
  scrub(message: string, values: Values): string {
    this.#texts ??= [...new Set([...this.#hidden].flatMap((id) => values.readSoFar(id)))]
      .filter((secret) => secret !== '')
      .sort((a, b) => b.length - a.length);
    return this.#texts.reduce((text, secret) => (text.includes(secret) ? maskText(text, secret) : text), message);
  }

  #hide(key: string): void {
    this.#hidden.add(this.#fields.identify(key));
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
