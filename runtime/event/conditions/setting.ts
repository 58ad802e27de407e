import { z } from 'zod';
import { marks } from '../../config/settings.js';
import { ConditionError, parseCondition } from './parser.js';

/** A key that holds a condition, such as `when`. A mistake in it is reported with its line and column. */
export function conditionSetting() {
  const schema = z.string().transform((text, context) => {
    try {
      return parseCondition(text);
    } catch (error) {
      if (!(error instanceof ConditionError)) throw error;
      context.addIssue({ code: 'custom', message: error.reason, params: { offset: error.offset } });
      return z.NEVER;
    }
  });
  marks.add(schema, { kind: 'condition' });
  return schema;
}
