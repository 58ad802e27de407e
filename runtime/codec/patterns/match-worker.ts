// The other thread of `SlowMatches`.
import { forEachWithinSync } from '../../workers/time-limit.js';
import { RecordPattern } from './record-pattern.js';
import type { MatchTask, SlowMatch } from './slow-matches.js';

export default () => match;

function match({ pattern, multiline, milliseconds, texts }: MatchTask): SlowMatch[] {
  const forRecords = multiline === undefined ? undefined : new RecordPattern(pattern, multiline);
  const results: SlowMatch[] = texts.map(() => undefined);
  const matchOne = (text: string): SlowMatch => {
    if (!forRecords) return pattern.test(text);
    const places = new Int32Array(2 * forRecords.groups.length);
    return forRecords.locate(text, places) && { places, beyond: forRecords.beyond };
  };
  forEachWithinSync(texts.length, (index) => (results[index] = matchOne(texts[index])), {
    milliseconds,
    onOverrun() {},
  });
  return results;
}
