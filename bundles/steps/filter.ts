import { conditionSetting, z } from 'keelson';
import { matchingRows } from 'keelson/event';
import { defineStep } from './step.js';

export const filter = defineStep({
  kind: 'filter',
  pure: true,
  description: 'A route that drops records by a condition.',
  schema: z
    .object({
      keep: conditionSetting().optional().describe('The records that pass. All others are dropped.'),
      drop: conditionSetting().optional().describe('The records that are dropped.'),
    })
    .refine(({ keep, drop }) => !keep !== !drop, 'set either keep or drop'),
  open({ config: { keep, drop } }) {
    return (batch, call) => {
      const matches = matchingRows((keep ?? drop)!, batch, { reject: call.reject });
      if (drop) return matches.forEach((row) => call.drop(row));
      for (let row = 0, next = 0; row < batch.length; row++) {
        if (next < matches.length && matches[next] === row) next++;
        else call.drop(row);
      }
    };
  },
});
