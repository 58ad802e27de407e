import type { Parser } from '../adapter/adapter.js';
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
