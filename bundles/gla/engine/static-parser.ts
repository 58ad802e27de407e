import { isValueMap, toText, z, type Value, type ValueMap } from 'keelson';
import { toValue } from 'keelson/records';
import { valueAt } from '../cbe/object.js';
import { FIXED_FIELDS, shapeOf, type CommonBaseEvent, type DataShape, type ExtendedData } from '../cbe/cbe.js';
import { classNamed, parserService, type StaticParser } from '../adapter/classes.js';
import type { Draft, RecordParser } from './record-parser.js';
import type { Times } from './times.js';

type Datum = { shape: DataShape; value: string };

const ASSOCIATIONS = z.array(
  z.object({
    resolvedEvents: z.string(),
    associationEngine: z.string().optional(),
    associationEngineInfo: z.record(z.string(), z.string()).optional(),
  }),
);

/** Runs the function that a bundle registered under a parser class's name. */
export function staticParser(className: string, properties: Record<string, string>, times: Times): RecordParser {
  return {
    tokens: {},
    parse({ text }) {
      const result: unknown = classNamed<StaticParser>(parserService(className))(text, properties);
      if (result instanceof Promise) {
        result.catch(() => {});
        return `${className} returned a promise, and must be synchronous`;
      }
      const events = [toValue(result) ?? []].flat();
      if (!events.every(isValueMap)) return `${className} returned something other than events`;
      return events.map((event) => draftOf(event, times));
    },
  };
}

/** Whatever can throw on a malformed event does so here, before an entry is begun. */
function draftOf(event: ValueMap, times: Times): Draft {
  const { creationTime, situation, extendedDataElements = [], contextDataElements = [] } = event as CommonBaseEvent;
  const micros = creationTime === undefined ? undefined : times.readXml(toText(creationTime));
  const kind = situation?.situationType?.type ?? situation?.categoryName;
  const fields = FIXED_FIELDS.flatMap(({ name, path, situation: only }): { name: string; cell: Value }[] => {
    const value = name === 'CreationTime' || (only && only !== kind) ? undefined : valueAt(event, path);
    if (value === undefined || value === null) return [];
    if (name === 'associatedEvents') return [{ name, cell: ASSOCIATIONS.parse(value) }];
    return [{ name, cell: name.endsWith('Tokens') ? [value].flat().map(toText) : toText(value) }];
  });
  const data = [
    ...extendedDataElements.flatMap((element) => flattened(element, [])),
    ...contextDataElements.map(({ name, type = 'string', contextValue, contextId = '' }) => ({
      shape: shapeOf(contextValue === undefined ? 'contextId' : 'contextValue', [toText(name)], toText(type)),
      value: toText(contextValue ?? contextId),
    })),
  ];
  return (entry) => {
    for (const { name, cell } of fields) entry.fill(name, cell);
    entry.fill('situation.CategoryName', kind && toText(kind));
    for (const { shape, value } of data) entry.addData(shape, value);
    if (Number.isNaN(micros)) return 'the creationTime is no time such as 2004-03-14T15:25:21Z';
    entry.fill('CreationTime', micros);
    return undefined;
  };
}

function flattened(
  { name, type = 'string', values = [], children = [] }: ExtendedData,
  parentPath: readonly string[],
): Datum[] {
  if (typeof name !== 'string') throw new TypeError('extended data needs a name');
  const shape = shapeOf('extended', [...parentPath, name], toText(type));
  return [
    ...[values].flat().map((value) => ({ shape, value: toText(value) })),
    ...children.flatMap((child) => flattened(child, shape.path)),
  ];
}
