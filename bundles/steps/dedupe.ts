import { z } from 'keelson';
import { fieldsSetting, grouperFor, windowSetting } from './keys.js';
import { defineStep } from './step.js';

export const dedupe = defineStep({
  kind: 'dedupe',
  description: 'A route that drops repeats.',
  schema: z.object({
    by: fieldsSetting()
      .min(1, 'expected at least one field')
      .default(['host', 'app', 'message'])
      .describe('Up to 16 fields in which a repeat is the same. A record that has none of them passes.'),
    window: windowSetting().describe('For how long after a record has passed its repeats are dropped, up to 366d.'),
  }),
  open(ctx) {
    const groupsOf = grouperFor(ctx.config.by);
    const seen = ctx.state<true>('seen');

    return (batch, call) => {
      const groups = groupsOf(batch);
      const windowEnd = Date.now() + ctx.config.window;
      for (let row = 0; row < batch.length; row++) {
        const group = groups.groupOf[row];
        if (groups.isBlank(group)) continue;
        const key = groups.firstRows[group] === row && groups.keyOf(group);
        if (key && !seen.has(key)) seen.set(key, true, windowEnd);
        else call.drop(row);
      }
      // If later records got ahead while the first of a key is not safe, a crash could leave neither it nor its repeat.
      return seen.settled();
    };
  },
});
