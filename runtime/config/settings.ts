import { isIP } from 'node:net';
import { z } from 'zod';
import { messageOf } from '../common/errors.js';
import { PatternError, compilePattern } from './patterns.js';

// Numbers with a unit.

const BYTE_UNITS = units([
  [1, 'b byte bytes'],
  [2 ** 10, 'k kb kib'],
  [2 ** 20, 'm mb mib'],
  [2 ** 30, 'g gb gib'],
  [2 ** 40, 't tb tib'],
]).set('', 1);

const TIME_UNITS = units([
  [1, 'ms msec millis millisecond milliseconds'],
  [1000, 's sec secs second seconds'],
  [60_000, 'm min mins minute minutes'],
  [3_600_000, 'h hr hrs hour hours'],
  [86_400_000, 'd day days'],
  [604_800_000, 'w week weeks'],
]);

function units(table: [factor: number, names: string][]): Map<string, number> {
  return new Map(table.flatMap(([factor, names]) => names.split(' ').map((name) => [name, factor] as const)));
}

/** `1.000` is a thousand in half of the world, so a number of that form is never guessed at. */
export const AMBIGUOUS_NUMBER = /^[+-]?[1-9]\d{0,2}\.\d{3}$/;

/** In bytes. */
const readSize = (text: string) => readQuantity(text, BYTE_UNITS);

/** In milliseconds. */
export const readDuration = (text: string) => readQuantity(text, TIME_UNITS);

function readQuantity(text: string, factors: Map<string, number>): number | undefined {
  if (text === '0') return 0;
  const [, amount = '', unit = ''] = /^(\d+(?:\.\d+)?)\s*([a-z]*)$/.exec(text.toLowerCase()) ?? [];
  const result = Math.round(Number.parseFloat(amount) * (factors.get(unit) ?? NaN));
  return Number.isSafeInteger(result) && !AMBIGUOUS_NUMBER.test(amount) ? result : undefined;
}

export type SettingKind =
  | 'port'
  | 'host'
  | 'name'
  | 'field'
  | 'path'
  | 'bytes'
  | 'duration'
  | 'secret'
  | 'url'
  | 'regex'
  | 'condition'
  | 'time zone';

/** What zod's own types cannot say about a key. A mark survives `.describe()`, `.refine()` and the like. */
export const marks = z.registry<{ kind?: SettingKind; aliases?: string[] }>();

function mark<S extends z.ZodType>(kind: SettingKind, schema: S): S {
  marks.add(schema, { kind });
  return schema;
}

/** The least and the most that a key takes, as a file would write them. */
type Range = [least: string, most: string] | [];

/** A number with a unit. Code, unlike a file, may also give the bare number of bytes or milliseconds. */
function quantity(read: (text: string) => number | undefined, what: string, hint: string, [least, most]: Range) {
  const schema = z.union([z.string(), z.number()]).transform((input, context) => {
    const result = typeof input === 'number' ? input : read(input);
    if (result !== undefined) return result;
    context.addIssue(`expected ${what} ${hint}`);
    return z.NEVER;
  });
  if (!least || !most) return schema;
  return schema.refine(
    (amount) => amount >= read(least)! && amount <= read(most)!,
    `expected ${what} from ${least} to ${most}`,
  );
}

function isHost(text: string): boolean {
  return isIP(text) !== 0 || (/^[\p{L}\p{N}_.-]+$/u.test(text) && !/^[\d.]+$|^\.|\.\./.test(text));
}

function toRegExp(source: string, context: z.RefinementCtx): RegExp {
  try {
    return compilePattern(source);
  } catch (error) {
    const params = error instanceof PatternError ? { offset: error.offset } : {};
    context.addIssue({ code: 'custom', message: messageOf(error), params });
    return z.NEVER;
  }
}

function toTimeZone(name: string, context: z.RefinementCtx): string {
  if (/^(utc|gmt|z)$/i.test(name)) return 'UTC';
  try {
    // Intl takes abbreviations too, but reads BST as Bangladesh and EST as a zone without summer time.
    if (name.includes('/')) {
      const known = new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions().timeZone;
      return known.toLowerCase() === name.toLowerCase() ? known : name;
    }
  } catch {
    // Reported below.
  }
  context.addIssue('expected a time zone such as UTC or Europe/Paris');
  return z.NEVER;
}

/** A schema with further keys, apart from those that it has itself. */
export function withKeys(schema: z.ZodObject, keys: z.ZodRawShape = {}): z.ZodObject {
  const added = Object.entries(keys).filter(([key]) => !(key in schema.shape));
  return added.length > 0 ? schema.safeExtend(Object.fromEntries(added)) : schema;
}

const PORT = 'expected a port from 0 to 65535';

/** Kinds of setting that plain zod has no word for. Each is an ordinary schema, open to `.optional()` and the rest. */
export const setting = {
  /** 0 asks for any free port. */
  port: () => mark('port', z.int(PORT).min(0, PORT).max(65_535, PORT)),

  /** A host name or address, by default the loopback address. `.unwrap()` gives one without a default. */
  host: () =>
    mark('host', z.string().refine(isHost, 'expected a host name or an IP address, without a port')).default(
      '127.0.0.1',
    ),

  /** One word: a route ID, a category, an agent ID, a queue name. */
  name: () =>
    mark('name', z.string().regex(/^[^\s\p{C},;"“”]+$/u, 'expected one word, without blanks, commas or semicolons')),

  /** Route IDs, separated by commas. */
  routes: () => z.array(setting.name()),

  /** The name of a field. One with blanks goes in quotes. */
  field: () => mark('field', z.string().min(1)),

  /** Names of fields, separated by commas. One with blanks goes in quotes. */
  fields: () => z.array(mark('field', z.string())),

  /** Texts, separated by commas. */
  list: () => z.array(z.string()),

  /** Binds to an absolute path. A relative one, in the file or in the default, starts at the home folder. */
  path: () => mark('path', z.string()),

  /** `1GB`, `64k` or `1 MiB`, all in powers of 1024. With limits and a default: `bytes('1k', '2GB').prefault('1GB')`. */
  bytes: (...range: Range) => mark('bytes', quantity(readSize, 'a size', 'such as 4096, 64k, 1.5MB or 1GB', range)),

  /** `500ms`, `30s` or `7d`, bound as milliseconds. With limits and a default: `duration('1s', '1h').prefault('30s')`. */
  duration: (...range: Range) =>
    mark('duration', quantity(readDuration, 'a time', 'with its unit, such as 500ms, 30s, 5m or 7d', range)),

  /** Text that no listing or message shows. */
  secret: () => mark('secret', z.string()),

  /** Binds to the text of a URL. Listings and messages hide its password and the values of its query. */
  url: () =>
    mark(
      'url',
      z
        .string()
        .regex(/^[a-z][\w+.-]*:(?!\d+$)\P{Cc}+$/iu, 'expected a URL that starts with a scheme, such as https://'),
    ),

  /** Binds to a RegExp. Give a default as `.prefault('.*')`. */
  regex: () => mark('regex', z.string().transform(toRegExp)),

  /** `UTC` or an IANA name. */
  timeZone: () => mark('time zone', z.string().transform(toTimeZone)),

  /** For a key that ends in `.*`: the values by what stands in the place of the star. None need be set. */
  family: <Value extends z.ZodType>(value: Value, description = '') =>
    z.record(z.string(), value).default({}).describe(description),

  /** Lets a key be written under other names too: `agentid: setting.alias(setting.name(), 'agent.id')`. */
  alias<S extends z.ZodType>(schema: S, ...aliases: string[]): S {
    const copy = schema.clone();
    marks.add(copy, { aliases });
    return copy;
  },
};
