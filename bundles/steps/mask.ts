import { hash } from 'node:crypto';
import { Batch, setting, z } from 'keelson';
import { tookTooLong } from 'keelson/codec';
import { changeFields, fieldPath, rewriteBatch, rewriteColumn, type Rewriter } from 'keelson/event';
import { forEachWithin } from 'keelson/tasks';
import type { Detector } from './detectors.js';
import { defineStep, patternTimeoutKey, type Step } from './step.js';

const KINDS = ['card', 'email', 'ipv4', 'ipv6', 'iban', 'jwt', 'secret'] as const;
const SMALLEST_CARD = 1e12;
const BLOCK_BYTES = 64;
const PSEUDONYM_DIGITS = 32;
const REMEMBERED_PSEUDONYMS = 16_384;
const LONGEST_REMEMBERED = 128;
/** Syslog's `origin@32473.region` is no e-mail address, but `ann@163.com` is one. */
const STRUCTURED_DATA_NAME = /^[\w-]+@\d+\.(?!.*\b(?:com|net|org|cn)$)[\w.-]+$/i;

const schema = z
  .object({
    detect: z
      .array(z.enum(KINDS))
      .min(1)
      .optional()
      .describe('What to look for. Default: all of these, unless pattern or fields is set.'),
    pattern: setting
      .regex()
      // As a condition writes it, a pattern would match nothing, and no record would show that.
      .refine(
        ({ source }) => !/^\\\/.*\\\/[gimsu]*$/.test(source),
        'write the pattern without / around it, and (?i) at its start for any case; a slash that is meant is [/]',
      )
      .optional()
      .describe('Each match of it is replaced too. It has no slashes around it.'),
    'pattern.timeout': patternTimeoutKey,
    fields: setting
      .fields()
      .min(1)
      .optional()
      .describe(
        "Where to look. Default: in every text, number and key, and in raw, but not in the event's UUID, times, number and seal. Without detect and pattern, their whole values are replaced.",
      ),
    with: z
      .string()
      .regex(/^\P{Cc}*$/u, 'expected a text without control characters')
      .optional()
      .describe('The text that takes the place of each find. Default: ****.'),
    'hash.key': setting
      .secret()
      .min(1)
      .optional()
      .describe(
        'In place of with: each find becomes the first 32 hex digits of its HMAC-SHA256. Cards and IBANs are hashed without gaps, IBANs in capitals, and e-mail and IPv6 addresses in lower case.',
      ),
  })
  .refine((config) => config.with === undefined || config['hash.key'] === undefined, {
    path: ['with'],
    message: 'cannot be used together with hash.key',
  });

type Settings = z.output<typeof schema>;

export const mask = defineStep({
  kind: 'mask',
  pure: true,
  description: 'A route that replaces or pseudonymises what must not be seen.',
  schema,
  async open({ config, signal }) {
    const { DETECTORS, isSecretName, matchesOf } = await import('./detectors.js');
    const { pattern, fields, detect = pattern || fields ? [] : KINDS } = config;
    const detectors: Detector[] = detect.map((kind) => DETECTORS[kind]);
    if (pattern) detectors.push({ find: matchesOf(pattern) });
    const whole: Detector[] = [{ find: matchesOf(/[^\0]+/) }];
    const isWhole = lastAnswerOf((key) => detectors.length === 0 || (detect.includes('secret') && isSecretName(key)));
    const butEmail = detectors.filter((detector) => detector !== DETECTORS.email);
    const detectorsFor = (text: string, key?: string) => {
      if (key === undefined) return STRUCTURED_DATA_NAME.test(text) ? butEmail : detectors;
      return isWhole(key) ? whole : detectors;
    };
    const replace = replacerOf(config);
    const rewriter: Rewriter = {
      rewrite: (text, key) => masked(text, detectorsFor(text, key), replace),
      takesJoined: !pattern,
      mayChange: (number, key) => pattern !== undefined || Math.abs(number) >= SMALLEST_CARD || isWhole(key),
      coversEntries: isWhole,
    };
    const apply = fields ? inFields(fields) : rewriteBatch;
    return pattern ? withinDeadline(apply, rewriter, config, signal) : (batch) => apply(batch, rewriter);
  },
});

/** A column asks the same for each of its cells. */
function lastAnswerOf(test: (key: string) => boolean): (key: string) => boolean {
  let [lastKey, answer]: [string | undefined, boolean] = [undefined, false];
  return (key) => (key === lastKey ? answer : (answer = test((lastKey = key))));
}

/** All detectors see the text as it came, so none spoils another's find. Finds that overlap become one. */
function masked(
  text: string,
  detectors: readonly Detector[],
  replace: (found: string, by: Detector) => string,
): string {
  const finds: { start: number; end: number; by: Detector }[] = [];
  for (const by of detectors) by.find(text, (start, end) => finds.push({ start, end, by }));
  if (finds.length === 0) return text;
  finds.sort((a, b) => a.start - b.start || b.end - a.end);
  let [result, copied] = ['', 0];
  for (let index = 0; index < finds.length;) {
    const { start, by } = finds[index];
    let { end } = finds[index];
    while (++index < finds.length && finds[index].start < end) end = Math.max(end, finds[index].end);
    result += text.slice(copied, start) + replace(text.slice(start, end), by);
    copied = end;
  }
  return result + text.slice(copied);
}

function replacerOf({ with: text = '****', 'hash.key': key }: Settings): (found: string, by: Detector) => string {
  if (key === undefined) return () => text;
  const [hmac, known] = [hmacWith(key), new Map<string, string>()];
  return (found, { normal }) => {
    const value = normal?.(found) ?? found;
    let pseudonym = known.get(value);
    if (pseudonym !== undefined) return pseudonym;
    pseudonym = hmac(value).slice(0, PSEUDONYM_DIGITS);
    if (known.size === REMEMBERED_PSEUDONYMS) known.clear();
    // A copy, because a slice would keep the text of its whole column alive.
    if (value.length <= LONGEST_REMEMBERED) known.set(Buffer.from(value).toString(), pseudonym);
    return pseudonym;
  };
}

/** HMAC-SHA256 in hexadecimal, by RFC 2104. Two calls of `hash` take half the time of making one `Hmac` object. */
function hmacWith(key: string): (value: string) => string {
  const block = Buffer.alloc(BLOCK_BYTES);
  block.set(Buffer.byteLength(key) > BLOCK_BYTES ? hash('sha256', key, 'buffer') : Buffer.from(key));
  const innerPad = block.map((byte) => byte ^ 0x36);
  const outer = Buffer.concat([block.map((byte) => byte ^ 0x5c)], BLOCK_BYTES + 32);
  return (value) => {
    outer.write(hash('sha256', Buffer.concat([innerPad, Buffer.from(value)]), 'binary'), BLOCK_BYTES, 'binary');
    return hash('sha256', outer);
  };
}

/** Covers every place that a name can mean, and not only the first in which a record has something. */
function inFields(names: readonly string[]): typeof rewriteBatch {
  const places = names.flatMap((name) => fieldPath(name).places.flat());
  return (batch, rewriter) => changeFields(batch, places, (values, key) => rewriteColumn(values, key, rewriter));
}

/**
 * A user's pattern may be broken off at any point, which work on columns would not survive. So the texts are gathered,
 * rewritten under the deadline, and put back in the same order. A record with a text that takes too long is rejected.
 */
function withinDeadline(apply: typeof rewriteBatch, rewriter: Rewriter, config: Settings, signal: AbortSignal): Step {
  const textsIn = (batch: Batch) => {
    const [texts, keys]: [string[], (string | undefined)[]] = [[], []];
    const rewrite = (text: string, key?: string) => {
      texts.push(text);
      keys.push(key);
      return text;
    };
    apply(batch, { ...rewriter, rewrite });
    return { texts, keys };
  };
  return async (batch, call) => {
    const { texts, keys } = textsIn(batch);
    const results = texts.slice();
    const slow = new Set<string>();
    await forEachWithin(texts.length, (index) => (results[index] = rewriter.rewrite(texts[index], keys[index])), {
      milliseconds: config['pattern.timeout'],
      onOverrun: (index) => slow.add(texts[index]),
      signal,
    });
    for (let row = 0; row < batch.length && slow.size > 0; row++) {
      const own = textsIn(Batch.from([batch.record(row)])).texts;
      if (own.some((text) => slow.has(text))) call.reject(row, new Error(tookTooLong('pattern', config)));
    }
    let next = 0;
    return apply(batch, { ...rewriter, rewrite: () => results[next++] });
  };
}
