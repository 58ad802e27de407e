/** Something wrong or doubtful in a file that an operator wrote. */
export interface Diagnostic {
  file: string;
  line?: number;
  column?: number;
  message: string;
  /** Set on a warning about a line that the schema has no key for. */
  unknownKey?: true;
}

/** `etc/x.cfg:3: cause`, or `etc/x.cfg:3:14: cause`. Control characters from the file are shown, so that a terminal does not obey them. */
export function formatDiagnostic({ file, line, column, message }: Diagnostic): string {
  const place = [file, line, column].filter((part) => part !== undefined).join(':');
  return `${place}: ${message}`.replace(/\p{Cc}/gu, escapeCharacter);
}

const SHORT_ESCAPES: Record<string, string> = { '\t': '\\t', '\n': '\\n', '\r': '\\r', '\f': '\\f' };

/** The properties escape that stands for one character. */
export function escapeCharacter(character: string): string {
  return SHORT_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** A refused configuration, with every cause that was found. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';

  constructor(readonly diagnostics: Diagnostic[]) {
    super(diagnostics.map(formatDiagnostic).join('\n'));
  }
}

/** What is wrong with one value. Whoever knows its file and line turns it into a diagnostic. */
export class ValueError extends Error {}
