// The search as the address holds it, and pieces of the condition language.
import { addressWith } from '../place.js';

const PLAIN = /^(?!(and|or|not|in)$)[\w.@:-]+$/i;

/** A name or value as it has to be written to mean just itself. */
export const literal = (text: string) => (PLAIN.test(text) ? text : quoted(text));
const quoted = (text: string) => `"${text.replace(/["\\]/g, '\\$&')}"`;

export const equals = (name: string, value: string) => `${literal(name)} = ${literal(value)}`;

export function allOf(...conditions: string[]): string {
  const parts = [...new Set(conditions.map((condition) => condition.trim()).filter(Boolean))];
  return parts.map((part) => (parts.length > 1 && /\bor\b/i.test(part) ? `(${part})` : part)).join(' and ');
}

/** A link may also give a phrase as `text` and pairs as `field`, as the REST search takes them. */
export function conditionIn(query: URLSearchParams): string {
  const pairs = query
    .getAll('field')
    .map((pair) => pair.replace(/^([^=]+)=(.*)$/s, (_, name, value) => equals(name, value)));
  return allOf(...query.getAll('text').map(quoted), ...query.getAll('where'), ...pairs);
}

/** What selects the events, as the container takes it. */
export function filterIn(query: URLSearchParams): URLSearchParams {
  const filter = new URLSearchParams([...query].filter(([name]) => ['audit', 'since', 'until'].includes(name)));
  const level = query.get('level');
  for (const where of [conditionIn(query), level && `severity >= ${literal(level)}`])
    if (where) filter.append('where', where);
  return filter;
}

/** The address of a changed search, from its first page and from the present. */
export function searchWith(changes: Parameters<typeof addressWith>[0]): string {
  const folded = { where: conditionIn(new URLSearchParams(location.search)), text: undefined, field: undefined };
  return addressWith({
    ...folded,
    page: undefined,
    event: undefined,
    around: undefined,
    at: undefined,
    last: undefined,
    ...changes,
  });
}

export function narrowedTo(term: string): string {
  return searchWith({ where: allOf(conditionIn(new URLSearchParams(location.search)), term) });
}
