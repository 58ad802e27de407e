// Lines that can be read in two ways. None is taken one way in silence.
import type { ConfigEntry } from './config-file.js';
import type { Fields } from './fields.js';
import { isQuoted } from './properties.js';
import type { Finding } from './unknown-key.js';
import { holdsKind, isVerbatim, type ValueType } from './value-type.js';

export function findDoubt({ key, value, source }: ConfigEntry, type: ValueType, fields: Fields): Finding | undefined {
  if (!source) return undefined;
  const refuse = (message: string) => ({ message: `${key}: ${message}`, fatal: true });
  const warn = (message: string) => ({ message: `${key}: ${message}`, fatal: false });
  const { lines, remark, written } = source;

  for (const [index, { text, number }] of lines.slice(1).entries()) {
    const swallowed = /^([\w.-]+)\s*=/.exec(text)?.[1];
    if (swallowed && fields.match(swallowed) && !/[?&;]\\$/.test(lines[index].text.slice(-2))) {
      return refuse(`a final backslash makes line ${number} part of this value; remove it, or double it to keep it`);
    }
  }
  if (/\$\[(env|prop|secret):/.test(value)) return refuse('$[…] is not substituted; write ${env:NAME} or ${key}');
  if (/^=\s/.test(written.value) && written.separator.endsWith('=')) return refuse('there is one = too many');

  if (holdsKind(type, 'path') && remark && /^\s+#[^\s#]/.test(remark.text)) {
    return refuse('is the # part of the path? Write \\# if so, and a blank after it if it starts a remark');
  }
  if (type.kind === 'condition' && isQuoted(written.value) && /[=<>~]/.test(value)) {
    return refuse(
      'in quotes, all of this is one text to search for; remove them, or put ( ) around them if that is meant',
    );
  }
  if (!isVerbatim(type) || type.kind === 'condition') return undefined;
  if (remark && remark.valueBefore !== '') {
    return warn('the # and what follows are part of this value; move a remark to its own line, or write \\#');
  }
  if (isQuoted(written.value)) {
    return warn('the quotes are part of this value; remove them, or write the first as \\u0022 if they belong to it');
  }
  if (type.kind === 'regex' && written.trailingBlanks !== '' && !/[$*]$/.test(value)) {
    return warn('the blank after this pattern is ignored; remove it, or write [ ] if it belongs to the pattern');
  }
  return undefined;
}
