// Random records, and random conditions that come as their text and as a plain function of one record. The functions
// follow docs/conditions.md and share no code with the product.
import fc from 'fast-check';
import { Decimal } from 'keelson';

export interface Case {
  text: string;
  holds(record): boolean;
}

const WORDS = ['web1', 'WEB2', 'db1', 'Zoë', 'ZOË web', 'a b', 'a*b', 'x,y', '100%', 'a_b', 'say "hi"', 'c:\\tmp', ''];
const NUMERALS = ['200', '404', '-1', '2.5', '0500', '1e3', '9007199254740993'];
const LEVELS = { emerg: 8, fatal: 6, error: 5, err: 5, warn: 4, warning: 4, notice: 3, info: 2, debug: 1 };
const SEVERITIES = ['FATAL', 'ERROR', 'WARN', 'INFO', 'DEBUG', 'warning', 'Notice', 'emerg', 'loud'];
const TIMES = ['2026-01-01T00:00:00.000Z', '2026-01-01T10:30:00.250Z', '2026-01-02T01:00:00+02:00', '2020-05-05'];
const NETWORKS = {
  '10.0.0.0/8': ['10.0.0.1', '10.255.3.4', '::ffff:10.0.0.9'],
  '10.0.0.77/24': ['10.0.0.1', '::ffff:10.0.0.9'],
  '192.168.1.7': ['192.168.1.7'],
  '2001:db8::/32': ['2001:DB8::1'],
};
const ADDRESSES = [...new Set(Object.values(NETWORKS).flat()), '11.0.0.1', '2001:db9::1', '10.0.0.256', '10.0.0'];
const NAMES = ['status', 'STATUS', 'zone', 'a.b', 'a', 'a.b.c', 'customInfo.zone', 'logSource.zone', 'customInfo'];
const OWN_NAMES = ['severity', 'host', 'app', 'agent', 'message', 'logTimestamp', 'logSource.host.name', 'absent'];

const pick = (list) => fc.constantFrom(...list);
const scalar = fc.oneof(
  ...[WORDS, NUMERALS, SEVERITIES, TIMES, ADDRESSES].map(pick),
  pick([200, 404, 500, 2.5, -1, 9007199254740993n, new Decimal('0.12345678901234567890'), true, false, null]),
);
const some = (model) => fc.record(model, { requiredKeys: [], noNullPrototype: true });
const inner = some({ b: fc.oneof(scalar, some({ c: scalar })), 'b.c': scalar });
const value = fc.oneof(
  { weight: 4, arbitrary: scalar },
  fc.array(fc.oneof(scalar, inner, fc.array(scalar, { maxLength: 2 })), { maxLength: 3 }),
  inner,
);
const entries = { status: value, Zone: value, a: value, 'a.b': value, host: scalar };

/** Top-level names that are not the event's own, which a server moves, come only with `isLoose`. */
export function recordsOf({ isLoose }) {
  return some({
    ...(isLoose && entries),
    logMessage: fc.array(pick([...WORDS, ...NUMERALS]), { maxLength: 3 }).map((words) => words.join(' ')),
    severity: pick(SEVERITIES),
    agentId: pick(WORDS),
    logTimestamp: pick(TIMES.slice(0, 3)),
    logSource: some({ 'host.name': pick(WORDS), 'app.name': pick(WORDS), zone: scalar }),
    customInfo: some(entries),
  }).map((record) => Object.fromEntries(Object.entries(record).filter(([name, held]) => !isEmptyMap(name, held))));
}

const isMap = (held) => held?.constructor === Object;
const isEmptyMap = (name, held) => /^(logSource|customInfo)$/.test(name) && Object.keys(held).length === 0;

/** Every value in a record, with its whole dotted path. */
function* placesIn(held, path = '') {
  if (Array.isArray(held)) for (const item of held) yield* placesIn(item, path);
  if (!isMap(held)) return;
  for (const [key, child] of Object.entries(held)) {
    yield [path + key.toLowerCase(), child];
    yield* placesIn(child, `${path}${key.toLowerCase()}.`);
  }
}

const SHORT = { host: 'logsource.host.name', app: 'logsource.app.name', agent: 'agentid', message: 'logmessage' };

function valuesOf(record, given) {
  const name = given.toLowerCase();
  const places = [...placesIn(record)];
  const at = (...paths) => places.filter(([path]) => paths.includes(path)).map(([, held]) => held);
  const tried = [at(SHORT[name]), at(name), at(`logsource.${name}`, `custominfo.${name}`)];
  return tried.find(({ length }) => length > 0) ?? [];
}

const onTexts = (text, name, test): Case => ({
  text,
  holds: (record) =>
    valuesOf(record, name)
      .flat(Infinity)
      .some((item) => !isMap(item) && test(String(item))),
});

const quote = (text) => `"${text.replace(/["\\]/g, '\\$&')}"`;
const spell = (text) => (/^[\p{L}\d_%.:+-]+$/u.test(text) ? text : quote(text));
const literally = (text) => text.replace(/[^\p{L}\d ,%_":-]/gu, '\\$&');
const name = pick([...NAMES, ...OWN_NAMES]);
const blank = pick(['', ' ']);
const negated = ({ holds }, text): Case => ({ text, holds: (record) => !holds(record) });

const NOT_SEARCHED = /^(event(Type|UUID)|category|agentId|severity|audit|(log|agent|server)Timestamp)$/;
const leavesOf = (held) =>
  held === null || isMap(held) || Array.isArray(held) ? Object.values(held ?? {}).flatMap(leavesOf) : [String(held)];
const words = pick([...WORDS.filter(Boolean), ...NUMERALS, 'EB', 'oë', '10.0.0', 'true', 'null', 'warn', 'zone']).map(
  (word): Case => ({
    text: spell(word),
    holds: (record) =>
      Object.keys(record)
        .flatMap((key) => (NOT_SEARCHED.test(key) ? [] : leavesOf(record[key])))
        .some((leaf) => leaf.toLowerCase().includes(word.toLowerCase())),
  }),
);

const glob = fc.oneof(
  scalar.map((whole) => [String(whole).toUpperCase()]),
  pick(['web|', '|1', '|E|', 'z|ë|', 'a |', '|0|0|', '2|', 'web1|1', '|"hi"']).map((text) => text.split('|')),
);
const equalities = fc
  .tuple(name, blank, pick(['=', '=', '!=']), fc.array(glob, { minLength: 1, maxLength: 15, size: 'medium' }))
  .map(([field, gap, operator, globs]) => {
    const spelt = globs.map((pieces) =>
      pieces.length > 1 ? pieces.map((one) => one && spell(one)) : [spell(pieces[0])],
    );
    const text = [field, operator, spelt.map((pieces) => pieces.join('*')).join(`,${gap}`)].join(gap);
    const pattern = new RegExp(`^(${globs.map((pieces) => pieces.map(literally).join('.*')).join('|')})$`, 'i');
    const equal = onTexts(text, field, (held) => pattern.test(held));
    return operator === '=' ? equal : negated(equal, text);
  });

const presences = name.map((field) => ({
  text: `${field} = *`,
  holds: (record) => valuesOf(record, field).length > 0,
}));

const numberOf = (text) => (/^ *-?\d+ *$/.test(text) ? BigInt(text) : text.trim() === '' ? NaN : Number(text));
const timeOf = (text) => (/^\d{4}-/.test(text) ? Date.parse(text) : NaN);
const OPERATORS = { '<': (a, b) => a < b, '<=': (a, b) => a <= b, '>': (a, b) => a > b, '>=': (a, b) => a >= b };
const scale = fc.oneof(
  pick([...NUMERALS, '9007199254740992']).map((bound) => [bound, numberOf]),
  pick(Object.keys(LEVELS)).map((bound) => [bound, (text) => LEVELS[text.toLowerCase()]]),
  pick(TIMES).map((bound) => [bound, timeOf]),
);
const comparisons = fc
  .tuple(name, blank, pick(Object.keys(OPERATORS)), scale)
  .map(([field, gap, operator, [bound, read]]) =>
    onTexts([field, operator, bound].join(gap), field, (held) => OPERATORS[operator](read(held), read(bound))),
  );

const patterns = fc
  .tuple(name, pick([/^web\d$/i, /WEB/, /\d{3}/, /[/ ]b|^$/, /ë/]))
  .map(([field, pattern]) => onTexts(`${field} ~ ${pattern}`, field, (held) => pattern.test(held)));

const memberships = fc
  .tuple(name, fc.subarray(Object.keys(NETWORKS), { minLength: 1 }))
  .map(([field, networks]) =>
    onTexts(`${field} in ${networks.join()}`, field, (held) => networks.some((one) => NETWORKS[one].includes(held))),
  );

const term = fc.oneof(words, equalities, equalities, presences, comparisons, comparisons, patterns, memberships);

function joined(part, spellings, method): fc.Arbitrary<Case> {
  return fc.tuple(fc.array<Case>(part, { minLength: 1, maxLength: 3 }), pick(spellings)).map(([parts, word]) => ({
    text: parts.map(({ text }) => text).join(word),
    holds: (record) => parts[method](({ holds }) => holds(record)),
  }));
}

/** Brackets stand only where they are needed, so the order of `not`, `and` and `or` is tested too. */
function conditionOf(depth): fc.Arbitrary<Case> {
  const bracketed = depth > 0 && conditionOf(depth - 1).map(({ text, holds }) => ({ text: `(${text})`, holds }));
  const atom = bracketed ? fc.oneof({ weight: 3, arbitrary: term }, bracketed) : term;
  const operand = fc.oneof(
    { weight: 3, arbitrary: atom },
    atom.map((one) => negated(one, `not ${one.text}`)),
  );
  return joined(joined(operand, [' ', ' and ', ' AND '], 'every'), [' or ', ' Or '], 'some');
}

export const conditions: fc.Arbitrary<Case> = fc.oneof(term, conditionOf(0), conditionOf(2));
