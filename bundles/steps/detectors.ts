// What `mask` can find in a text. No detector matches a NUL or looks across one, and each takes linear time.
import { isIPv6 } from 'node:net';
import { findCards } from 'keelson/event';

/** Tells where each find starts and ends. */
export type Finder = (text: string, onFind: (start: number, end: number) => void) => void;

export interface Detector {
  find: Finder;
  /** One spelling for all that mean the same, so that they get the same pseudonym. */
  normal?(this: void, found: string): string;
}

const { raw } = String;

/** Finds the matches of a pattern. `span` gives the part that counts, if that is not the whole, or nothing for none. */
export function matchesOf(
  pattern: RegExp,
  span?: (match: RegExpExecArray, text: string) => [number, number] | false,
): Finder {
  const everywhere = new RegExp(pattern, `${pattern.flags}g`);
  return (text, onFind) => {
    everywhere.lastIndex = 0;
    for (let match; (match = everywhere.exec(text));) {
      if (match[0] === '') {
        everywhere.lastIndex += everywhere.unicode && text.codePointAt(match.index)! > 0xffff ? 2 : 1;
        continue;
      }
      if (!span) onFind(match.index, everywhere.lastIndex);
      else {
        const found = span(match, text);
        if (!found || found[0] >= found[1]) continue;
        onFind(found[0], found[1]);
        everywhere.lastIndex = Math.max(everywhere.lastIndex, found[1]);
      }
    }
  };
}

/** For a pattern that ends in what is to be replaced: the last group that took part. */
function lastGroup(match: RegExpExecArray): [number, number] {
  const end = match.index + match[0].length;
  return [end - match.findLast((group) => group !== undefined)!.length, end];
}

/** A search for the rare @ is far quicker than one for what stands before it. */
const EMAIL =
  /(?:@|%40)(?<=([\p{L}\p{N}._%+'-]{1,64})(?:@|%40))(?:[\p{L}\p{N}-]{1,63}\.){1,16}\p{L}[\p{L}\p{N}-]{1,62}/u;

function emailSpan({ index, 0: domain, 1: name }: RegExpExecArray, text: string): [number, number] {
  const start = index - name.length;
  // A quote or an escape such as \n or %20 before the address is no part of it.
  const lead = (
    text[start - 1] === '\\' ? /^(?:[nrt]|u[\da-f]{4})(?=.)/i : /^(?:.*%(?:2[02]|3[acd])|['.]+)(?=.)/i
  ).exec(name);
  return [start + (lead?.[0].length ?? 0), index + domain.length];
}

const OCTET = raw`(?:25[0-5]|2[0-4]\d|[01]?\d?\d)`;
/** Not a part of a longer dotted number, such as an OID, but tcpdump's `.port` may follow. `%20` is no digit. */
const IPV4 = new RegExp(
  raw`\.(?=\d{1,3}\.\d{1,3}\.\d)(?<=(?:(?<!\d\.?)|(?<=%[\dA-Fa-f]\d|\\u[\dA-Fa-f]{3}\d))(${OCTET})\.)` +
    raw`${OCTET}\.${OCTET}\.${OCTET}(?!\d|\.\d+\.\d)`,
);

/** Six colons or a double one, which no time of day has. */
const IPV6 =
  /:(?=:|(?:[\da-f]{1,4}:){5})(?<=(?:(?<!\w)|(?<=\\[nrt]))((?:[\da-f]{1,4}:){0,6}?[\da-f]{1,4}|(?=::)):)[\da-f:.]{1,60}/i;
const BYTE_PAIRS = /^(?:[\da-f]{2}:){8}/i;

function ipv6Span({ index, 0: rest, 1: lead }: RegExpExecArray, text: string): [number, number] | false {
  let start = index - lead.length;
  // Groups before a double colon.
  for (
    let group;
    (group = /(?:(?<!\w)|(?<=\\[nrt]))[\da-f]{1,4}:$/i.exec(text.slice(Math.max(start - 7, 0), start))) &&
    index - start < 35;
  )
    start -= group[0].length;
  let address = text.slice(start, index + rest.length);
  if (BYTE_PAIRS.test(address)) return false;
  if (/\w/.test(text.charAt(index + rest.length))) address = address.replace(/[^:.]*$/, '');
  // A port or the end of a sentence may follow.
  while (address.length > 2 && !isIPv6(address)) address = address.replace(/(?:[:.]|[^:.]+)$/, '');
  // Without a digit it is more likely a name in C++, such as Face::add.
  return /\d/.test(address) && isIPv6(address) && [start, start + address.length];
}

/** The countries whose IBANs have each length. */
const IBAN_COUNTRIES = {
  15: 'NO',
  16: 'BE',
  18: 'DK FI FK FO GL NL SD',
  19: 'MK SI',
  20: 'AT BA EE KZ LT LU MN XK',
  21: 'CH HR LI LV',
  22: 'BG BH CR DE GB GE IE ME RS VA',
  23: 'AE GI IL IQ OM SO TL',
  24: 'AD CZ ES MD PK RO SA SE SK TN VG',
  25: 'LY PT ST',
  26: 'IS TR',
  27: 'BI DJ FR GR IT MC MR SM',
  28: 'AL AZ BY CY DO GT HN HU LB NI PL SV',
  29: 'BR EG PS QA UA',
  30: 'JO KW MU YE',
  31: 'MT SC',
  32: 'LC',
  33: 'RU',
};
const IBAN_FORMS = Object.entries(IBAN_COUNTRIES).map(
  ([length, countries]) => raw`(?:${countries.replaceAll(' ', '|')})\d\d(?:[ \u00a0-]?[a-z\d]){${Number(length) - 4}}`,
);
const IBAN = new RegExp(raw`(?:\b|(?<=_|\\[nrt]))(?=[a-z]{2}\d\d)(?:${IBAN_FORMS.join('|')})(?![a-z\d])`, 'i');
const HAS_IBAN_START = /[a-z]{2}\d\d[ \u00a0-]?[a-z\d]{4}/i;

const lettersAndDigits = (text: string) => text.replace(/[^a-z\d]/gi, '').toUpperCase();

/** With its first four characters moved to the end, and letters counted from 10, it leaves 1 when divided by 97. */
function ibanSpan({ index, 0: written }: RegExpExecArray): [number, number] | false {
  const iban = lettersAndDigits(written);
  let remainder = 0;
  for (const character of iban.slice(4) + iban.slice(0, 4)) {
    const value = Number.parseInt(character, 36);
    remainder = (remainder * (value > 9 ? 100 : 10) + value) % 97;
  }
  return remainder === 1 && [index, index + written.length];
}

/** `eyJ` is the start of a JSON object in base64. A signed token has three parts, and an encrypted one five. */
const JWT = /eyJ[\w-]{8,}(\.[\w-]*\.[\w-]*(?:\.[\w-]+\.[\w-]+)?)?/;

const SECRET_WORD = raw`(?:pass(?:word|wd|phrase)|pwd|secret|token|(?:api|access|secret|private)[_.-]?key|authorization|cookie)`;
const SECRET_NAME = new RegExp(`${SECRET_WORD}$`, 'i');

/** Whether a field of this name is a secret as a whole. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

const SECRET_VALUES = [
  raw`"([^"\\\0]*(?:\\[^\0][^"\\\0]*)*)`,
  // JSON inside a JSON string.
  raw`\\"([^\\\0]*(?:\\(?:\\\\?)?[^"\\\0][^\\\0]*|\\\\\\[\\"][^\\\0]*)*)`,
  raw`'([^'\0]*)`,
  // A header's value runs to the end of its line or string, past the quotes of a parameter such as nonce="…".
  raw`(?<=(?:cookie|authorization): +)([^\r\n"'\0]+(?:(?<==\\?)"[\w/+%-][^"\r\n\0]*"[^\r\n"'\0]*)*)`,
  raw`(?!(?:null|true|false)\b|[{[]|(?<=pwd=)/)((?:(?:bearer|basic) )?[^\s&"'\0]*[^\s&"'\0,;})\]])`,
];
const ASSIGNED = raw`\\?["']?[ \t]{0,8}(?:=>?|:)[ \t]{0,8}`;
const AFTER_SECRET_NAME = [
  raw`${ASSIGNED}(?:${SECRET_VALUES.join('|')})`,
  // A query within a query, an XML element, and a command's option.
  raw`%3D((?:(?!%26)[^\s&"'\0])+)`,
  raw`(?=[ >])(?<=<[\w:.-]{1,64})(?: [^<>\0]{0,256})?>([^<\0]+)(?=</)`,
  raw`(?= )(?<=--[\w-]{1,64}) (?:"([^"\0]*)|'([^'\0]*)|([^\s"'\0-][^\s"'\0]*))`,
];
const SECRET_PAIR = new RegExp(`${SECRET_WORD}(?:${AFTER_SECRET_NAME.join('|')}|${ASSIGNED}[{[])`, 'i');
const SECRET_FORMS = [
  raw`://[^\s/:@\0]{0,128}:([^\s/\0]{1,256})(?=@)`,
  raw`[Bb]earer ([\w.~+/=-]{16,})`,
  raw`(A[KS]IA[A-Z\d]{16}\b|(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[rs]k_live_)[\w-]{16,})`,
  raw`(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[^\0]*?(?:-----END [A-Z ]{0,40}-----|(?=\0)|$))`,
];

/** A pair in which no group takes part has a list or a map for its value. */
function pairSpan(match: RegExpExecArray, text: string): [number, number] {
  if (match.findLastIndex((group) => group !== undefined) > 0) return lastGroup(match);
  const start = match.index + match[0].length;
  const end = closingBracket(text, start);
  // With its outer quotes, a list of texts stays valid JSON.
  return text[start] === '"' && text[end - 1] === '"' && text[end] === ']' ? [start + 1, end - 1] : [start, end];
}

/** Where the bracket before `start` is closed, or else the text ends. */
function closingBracket(text: string, start: number): number {
  let at = start;
  for (let depth = 1, isQuoted = false; at < text.length && text[at] !== '\0'; at++) {
    const character = text[at];
    if (character === '\\' && text[at + 1] !== '\0') at++;
    else if (character === '"') isQuoted = !isQuoted;
    else if (isQuoted) continue;
    else if (character === '[' || character === '{') depth++;
    else if ((character === ']' || character === '}') && --depth === 0) break;
  }
  return Math.min(at, text.length);
}

const findPairs = matchesOf(SECRET_PAIR, pairSpan);
const findForms = matchesOf(new RegExp(SECRET_FORMS.join('|')), lastGroup);
const findIbans = matchesOf(IBAN, ibanSpan);

export const DETECTORS = {
  card: { find: findCards, normal: lettersAndDigits },
  email: { find: matchesOf(EMAIL, emailSpan), normal: (address) => address.toLowerCase().replace('%40', '@') },
  ipv4: { find: matchesOf(IPV4, ({ index, 0: rest, 1: first }) => [index - first.length, index + rest.length]) },
  ipv6: { find: matchesOf(IPV6, ipv6Span), normal: (address) => address.toLowerCase() },
  iban: { find: (text, onFind) => HAS_IBAN_START.test(text) && findIbans(text, onFind), normal: lettersAndDigits },
  jwt: { find: matchesOf(JWT, ({ index, 0: token, 1: rest }) => rest !== undefined && [index, index + token.length]) },
  secret: {
    find(text, onFind) {
      findPairs(text, onFind);
      findForms(text, onFind);
    },
  },
} satisfies Record<string, Detector>;
