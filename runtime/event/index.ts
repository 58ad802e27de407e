// Conditions and field paths, as the public API has them.
export { clueFor, type Clue } from './clues.js';
export type { Condition, ParsedCondition } from './condition.js';
export { ConditionError, parseCondition } from './condition-parser.js';
export { columnAt, fieldPath, type FieldPath } from './field-path.js';
export { fold, foldBeyondAscii } from './fold.js';
export { PatternTooSlow, matchingRecords, matchingRows, type MatchOptions } from './matching.js';
export { readMoment, timeOf } from './moments.js';
