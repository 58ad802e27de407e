import { isValueMap, toText, z, type Value, type ValueMap } from 'keelson';
import { toValue } from 'keelson/records';
import type { Parser } from '../adapter/adapter.js';
import { classNamed, parserService, type StaticParser } from '../adapter/classes.js';
import { FIXED_FIELDS, shapeOf, type CommonBaseEvent, type DataShape, type ExtendedData } from '../cbe/cbe.js';
import { valueAt } from '../cbe/object.js';
import type { EntryWriter } from './entry-writer.js';
import { Formatter } from './formatter.js';
import { tokensOf, type LogRecord, type Tokens } from './log-record.js';
import { RuleTree, type Previous } from './rule-tree.js';
import type { Times } from './times.js';

/** One event of a record, ready to be written to the present entry. It returns what is wrong with it, if anything. */
export type Draft = (entry: EntryWriter) => string | undefined;

export interface RecordParser {
  readonly tokens: Tokens;
  /** The record's events, or why it has none. It may be cut short at any point and called again. */
  parse(record: LogRecord, previous: Previous): Draft[] | string;
}

/** Each root RuleElement is one layout of a record, and the first that has its required parts is taken. */
export function ruleParser(parser: Parser, times: Times): RecordParser {
  const tokens = tokensOf(parser);
  const layouts = parser.roots.map((root) => {
    const tree = new RuleTree(root, { tokens, times });
    const formatter = new Formatter(root, tree);
    return {
      tree,
      formatter,
      needsTime: formatter.expects.has('creationTime'),
      needsMessage: formatter.expects.has('msg'),
    };
  });
  return {
    tokens,
    parse(record, previous) {
      let lack: string | undefined;
      for (const { tree, formatter, needsTime, needsMessage } of layouts) {
        const values = tree.evaluate(record, previous);
        if (typeof values === 'string') {
          lack ??= values;
          continue;
        }
        const draft: Draft = (entry) => {
          formatter.write(values, entry);
          if (needsTime && entry.get('CreationTime') === undefined) return 'no rule gave a creationTime';
          return needsMessage && entry.get('Message') === undefined ? 'no rule gave a msg' : undefined;
        };
        return [draft];
      }
      return `no rule gave the required ${lack}`;
    },
  };
}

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
