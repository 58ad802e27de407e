// `${key}`, `${env:NAME}`, either with `:-default`, and `$${` for a literal `${`.
import { MAX_CONFIG_BYTES } from './config-file.js';
import { ValueError } from './diagnostic.js';

export const MAX_NESTING = 32;

/** A placeholder that cannot be resolved. Its message quotes part of the value, so it is not shown for a secret. */
export class PlaceholderError extends ValueError {}

export interface Variables {
  key(name: string): string | undefined;
  env: NodeJS.ProcessEnv;
}

/** What comes out of a variable is not searched for placeholders again. */
export function substitute(text: string, variables: Variables, depth = 0): string {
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
    result += text.slice(position, open) + resolve(name, fallback, variables, depth + 1);
    position = end;
    if (result.length > MAX_CONFIG_BYTES) throw new ValueError('the value grows past 1 MiB when it is substituted');
  }
  return result + text.slice(position);
}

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

function resolve(writtenName: string, fallback: string | undefined, variables: Variables, depth: number): string {
  const name = substitute(writtenName, variables, depth).trim();
  const envName = /^env:(.*)/is.exec(name)?.[1];
  const found: unknown = envName === undefined ? variables.key(name) : variables.env[envName];
  const value = typeof found === 'string' ? found : undefined;
  if (!value && fallback !== undefined) return substitute(fallback, variables, depth);
  if (value !== undefined) return value;
  throw new PlaceholderError(
    envName === undefined
      ? `\${${writtenName}} is not a key of this file; write \${env:NAME} for the environment, or $\${ for a literal \${`
      : `the environment variable ${writtenName.trim().replace(/^env:/i, '')} is not set`,
  );
}

/** The keys that a text may refer to, those in defaults included. */
export function referencedKeys(text: string): string[] {
  return [...text.matchAll(/(?<!\$)\$\{([^${}:]+)(?=\}|:-)/g)].map((match) => match[1].trim());
}
