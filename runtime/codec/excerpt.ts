import { isUtf8 } from 'node:buffer';

const NAME_LENGTH = 40;
/** How much of a bad record is shown before its fault, and from there on. */
const [BYTES_BEFORE, BYTES_AFTER] = [80, 120];
const HEX_BYTES = 48;

/** Text as a terminal may show it: short, quoted and without control characters. */
export function excerpt(text: string): string {
  return printable(JSON.stringify(text.length > NAME_LENGTH ? `${text.slice(0, NAME_LENGTH)}…` : text));
}

/** The part of a record that lies around the byte `at`: as text, or in hexadecimal if a binary format has none there. */
export function excerptAround(record: Buffer, at: number, isBinary: boolean): string {
  const [start, end] = [Math.max(at - BYTES_BEFORE, 0), at + BYTES_AFTER];
  const part = record.subarray(start, end);
  if (isBinary && (!isUtf8(part) || /[\0-\x08\x0e-\x1f]/.test(part.toString())))
    return `${record.toString('hex', at, at + HEX_BYTES)}${record.length > at + HEX_BYTES ? '…' : ''} in hexadecimal`;
  return `${start > 0 ? '…' : ''}${printable(part.toString().replace(/\s*[\r\n]\s*/g, ' '))}${end < record.length ? '…' : ''}`;
}

function printable(text: string): string {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(/(?!\t)[\p{Cc}\p{Cf}\u00a0]/gu, escaped);
}
