import { messageOf } from '../common/errors.js';

/** A regular expression that a user wrote. What it throws does not repeat the pattern. */
export function compilePattern(source: string, flags = ''): RegExp {
  // Patterns come from Java, where flags lead the pattern and \p{L} needs no flag.
  const [inline = '', inlineFlags = ''] = /^\(\?([ims]+)\)/.exec(source) ?? [];
  const escapes = source.replaceAll('\\\\', '');
  const foreign = /\\[AZzQEhHRG]|\[:[a-z]+:\]/.exec(escapes);
  if (foreign) throw new Error(`${foreign[0]} has no meaning in a JavaScript regular expression`);
  const allFlags = new Set(flags + inlineFlags + (/\\p\{/i.test(escapes) ? 'u' : ''));
  try {
    return new RegExp(source.slice(inline.length), [...allFlags].join(''));
  } catch (error) {
    const hint = source.startsWith('*') ? '; where a shell has *, write .*' : '';
    throw new Error(`not a regular expression: ${messageOf(error).split(': ').at(-1)}${hint}`);
  }
}
