import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';

/** One line about anything that was thrown, with its causes. */
export function messageOf(error: unknown, depth = 0): string {
  if (!(error instanceof Error)) return typeof error === 'string' ? error : inspect(error, { breakLength: Infinity });
  if (depth > 4) return error.message;
  if (error instanceof AggregateError && !error.message) {
    return (error.errors as unknown[]).map((part) => messageOf(part, depth + 1)).join('; ');
  }
  const cause = error.cause instanceof Error ? messageOf(error.cause, depth + 1) : '';
  return error.message.includes(cause) ? error.message || error.name : `${error.message}: ${cause}`;
}

/** The system's code for a failure, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

const OWN_URL = new URL('../../', import.meta.url).href;
/** A frame names an ES module by its URL, and a CommonJS module by its path. */
const OWN_CODE = [OWN_URL, fileURLToPath(OWN_URL)];
const NOT_USERS = /[ (]node:|[\\/]node_modules[\\/]/;

/** The frames of a stack trace that lie in users' code, innermost first. */
export function userFramesOf(error: unknown): string[] {
  const lines = error instanceof Error ? (error.stack?.split('\n') ?? []) : [];
  return lines
    .filter(
      (line) =>
        /^\s+at .*:\d+:\d+\)?$/.test(line) && !OWN_CODE.some((own) => line.includes(own)) && !NOT_USERS.test(line),
    )
    .map((line) => line.trim());
}

/** A route ID, service or command has an owner already, or routes would form a cycle. */
export class Conflict extends Error {}
