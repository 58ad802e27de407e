import type { ValueMap } from '../records/value.js';
import { rewriteRecord } from './replace-text.js';

/** An underscore, a blank or a dash, also as word processors write them, or a few of those. */
const GAP = String.raw`[_ \u00a0\u2009\u202f\u2010-\u2015-]{1,3}`;
/** Dots must part all the groups, or two decimals side by side would pass for a card. */
const DIGITS = String.raw`\d{4}(?:\d{9,15}|(?:\.\d{3,6}){2,4}|(?:${GAP}\d{3,6}){1,4}${GAP}\d{1,7})(?!\d)`;
/** Digits begin a number unless they go on from other digits or are a fraction. Those of `%20` and `\u0022` do not count. */
const START = String.raw`(?:(?<!\d\.?)|(?<=%[\dA-Fa-f]\d|\\u[\dA-Fa-f]{3}\d))`;
const HAS_DIGITS = new RegExp(DIGITS);
const CANDIDATE = new RegExp(START + DIGITS, 'g');
const LAST_GROUP = /(?:^|\D+)\d+$/;

/** No issuer's numbers begin as a count since 1970 or a date does. Fifteen digits from 35 are a phone's IMEI. */
const ISSUED = /^(?=\d{13,19}$)(?!35\d{13}$)(?:[3-6]|(?:2[2-7]|8[12]|9792)(?=\d{12}))/;
/** UUIDs, and span IDs, trace IDs and hashes in hex. */
const HEX_ID =
  /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?<![\da-z])(?!\d+(?![\da-f]))(?:[\da-f]{24,}|[\da-f]{16})(?![\da-z])/gi;
const LONGEST_ID = 128;

type Replacement = string | ((card: string) => string);

/**
 * Replaces payment card numbers wherever `replaceText` looks: 13 to 19 digits, in one run or in groups, that begin as an
 * issuer's do and end in the right check digit. Timestamps, fractions and hex IDs stay, but one in ten other numbers of
 * that length that begin with 3 to 6 looks like a card, and is replaced too.
 */
export function replaceCards(record: ValueMap, replacement: Replacement): void {
  rewriteRecord(record, mayHoldCard, (text) => withoutCards(text, replacement));
}

function mayHoldCard(text: string): boolean {
  return text.length >= 13 && HAS_DIGITS.test(text);
}

function withoutCards(text: string, replacement: Replacement): string {
  let [result, copied] = ['', 0];
  findCards(text, (start, end) => {
    result +=
      text.slice(copied, start) + (typeof replacement === 'string' ? replacement : replacement(text.slice(start, end)));
    copied = end;
  });
  return result + text.slice(copied);
}

/** Tells where each card number that `replaceCards` would replace stands in a text, from left to right. */
export function findCards(text: string, onCard: (start: number, end: number) => void): void {
  for (let from = mayHoldCard(text) ? 0 : text.length; ;) {
    CANDIDATE.lastIndex = from;
    const found = CANDIDATE.exec(text);
    if (!found) return;
    // An expiry date or another number may follow the last group, or stand before the first.
    let card = found[0];
    while (card !== '' && !isCardNumber(card.replace(/\D/g, ''))) card = card.replace(LAST_GROUP, '');
    const [start, end] = [found.index, found.index + card.length];
    from = start + 1;
    if (card === '' || liesInId(text, start, end)) continue;
    onCard(start, end);
    from = end;
  }
}

/** Luhn's check: with every second digit from the right doubled, the digits add up to a multiple of ten. */
function isCardNumber(digits: string): boolean {
  if (!ISSUED.test(digits)) return false;
  let sum = 0;
  for (let place = 0; place < digits.length; place++) {
    const digit = (digits.charCodeAt(digits.length - 1 - place) - 0x30) << (place % 2);
    sum += digit > 9 ? digit - 9 : digit;
  }
  return sum % 10 === 0;
}

function liesInId(text: string, start: number, end: number): boolean {
  if (!/[\da-f-]/i.test(text.charAt(start - 1) + text.charAt(end))) return false;
  const from = Math.max(start - LONGEST_ID, 0);
  const ids = [...text.slice(from, end + LONGEST_ID).matchAll(HEX_ID)];
  return ids.some((id) => from + id.index <= start && end <= from + id.index + id[0].length);
}
