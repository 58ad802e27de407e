// `keelson/event`: the event's fields and severities, field paths, conditions and templates.
export {
  RESERVED_CATEGORIES,
  isAuditFlag,
  lookUp,
  CategorySplit,
  type CategoryTable,
  type EventKind,
  type Way,
} from '../event/categories.js';
export { findCards } from '../event/card-numbers.js';
export { clueFor, type Clue } from '../event/conditions/clues.js';
export type { Condition, ParsedCondition } from '../event/conditions/condition.js';
export { PatternTooSlow, matchingRecords, matchingRows, type MatchOptions } from '../event/conditions/matching.js';
export { readMoment, timeOf } from '../event/conditions/moments.js';
export { ConditionError, parseCondition } from '../event/conditions/parser.js';
export { addAside, shapeEvents, setAside } from '../event/event-shape.js';
export { EVENT_FIELDS, TIME_FIELDS } from '../event/event.js';
export { changeFields, onlyFields, takeField, type FieldChange } from '../event/field-changes.js';
export { mapFieldNames, moveField } from '../event/field-names.js';
export { columnAt, fieldPath, valuesAt, type FieldPath } from '../event/field-path.js';
export { fold, foldBeyondAscii } from '../event/fold.js';
export { rewriteBatch, rewriteColumn, type Rewriter } from '../event/replace-text.js';
export { SEVERITIES, SEVERITY_BY_LEVEL, severityLevel, severityNamed, type Severity } from '../event/event.js';
export type { Shape } from '../event/shapes.js';
export type { TemplatePlace } from '../event/template-places.js';
export { Template, TemplateError, templateIn, timesOf } from '../event/template.js';
export { idsOf, isDerivedUuid, uuidsFor } from '../event/uuids.js';
export { WHERE_OPTION, conditionFrom, whereOf } from '../shell/where.js';
