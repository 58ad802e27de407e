import fc from 'fast-check';
import { Batch, BatchBuilder } from 'keelson';

export const SEEDED = { seed: 20270102, numRuns: 100 };

export const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 30 }),
  fc.string({
    unit: fc.constantFrom('a', 'b', ' ', '"', '\\', '\n', '\0', '\x7f', 'é', '€', '😀'),
    maxLength: 200,
    size: 'max',
  }),
);
const name = fc.oneof(
  fc.constantFrom('a', 'b', 'logMessage', '__proto__', 'constructor', 'x"y'),
  fc.string({ maxLength: 3 }),
);
const scalar = fc.oneof(
  text,
  fc.integer(),
  fc.boolean(),
  fc.constant(null),
  fc.integer().map((n) => n / 8),
);
const mapOf = (values, minLength = 0) =>
  fc.array(fc.tuple(name, values), { maxLength: 5, minLength }).map(Object.fromEntries);
const value = fc.oneof(
  { arbitrary: scalar, weight: 6 },
  { arbitrary: fc.array(scalar, { maxLength: 3 }), weight: 1 },
  { arbitrary: mapOf(scalar), weight: 1 },
);

const record = fc
  .tuple(mapOf(value), fc.option(mapOf(value, 1), { freq: 2 }), fc.option(mapOf(text, 1), { freq: 2 }))
  .map(([top, customInfo, logSource]) => ({
    ...top,
    ...(customInfo && { customInfo }),
    ...(logSource && { logSource }),
  }));
const regular = fc.record({ logMessage: text, a: fc.integer(), b: fc.boolean(), logSource: fc.record({ host: text }) });
const records = fc.oneof(...[record, regular].map((item) => fc.array(item, { maxLength: 70, size: 'max' })));

/** The records as a decoder would deliver them: every text is a span over one buffer. */
export function overBytes(list) {
  const cells = list.flatMap((item, row) =>
    Object.entries(item).flatMap(([key, content]) =>
      key === 'customInfo' || key === 'logSource'
        ? Object.entries(content).map(([entry, cell]) => [row, [key, entry], cell])
        : [[row, key, content]],
    ),
  );
  const bytes = Buffer.from(cells.map(([, , cell]) => (typeof cell === 'string' ? cell : '')).join(''));
  const builder = new BatchBuilder(bytes, 4);
  let at = 0;
  for (const [row, field, cell] of cells) {
    if (typeof cell === 'string') builder.span(row, field, at, (at += Buffer.byteLength(cell)));
    else builder.set(row, field, cell);
  }
  return builder.build(list.length);
}

/** Plain records, and a batch of them made in either way. */
export const recordsAndBatch = fc
  .tuple(records, fc.boolean())
  .map(([list, spans]) => ({ list, batch: spans ? overBytes(list) : Batch.from(list) }));

/** Comparable whatever the order of keys, and with `__proto__` as an ordinary key. */
export function canonical(list) {
  const sorted = (item) => {
    if (Array.isArray(item)) return item.map(sorted);
    if (typeof item !== 'object' || item === null) return item;
    return {
      entries: Object.entries(item)
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .map(sorted),
    };
  };
  return JSON.stringify(sorted(list));
}
