import { counted, z, type Itinerary, type ValueMap } from 'keelson';
import { fieldsSetting, windowSetting } from './keys.js';
import { defineStep } from './step.js';
import { Windows, recordOf, type Report } from './windows.js';

// A window's numbers.
const PASSED = 0;
const DROPPED = 1;

export const throttle = defineStep({
  kind: 'throttle',
  description: 'A route that drops the records past a limit, and then says how many.',
  schema: z.object({
    by: fieldsSetting()
      .default([])
      .describe('Up to 16 fields whose values each have a limit of their own. A record that has none of them passes.'),
    limit: z.int().min(1).describe('How many records of a key pass in one window.'),
    window: windowSetting().describe("How long a window lasts, from a key's first record. At most 366d."),
  }),
  open(ctx) {
    const { by, limit, window } = ctx.config;
    const windows = new Windows(ctx, { by, window, numbers: ['passed', 'dropped'] }, report);

    async function report(ended: readonly Report[]): Promise<void> {
      const notices = new Map<Itinerary, ValueMap[]>();
      for (const one of ended) {
        const [{ ahead }, dropped] = [one.layout, one.numbers[DROPPED]];
        if (dropped === 0 || !ahead) continue;
        const notice = recordOf(one, `${ctx.name} dropped ${counted(dropped, 'record')}`);
        if (!notices.has(ahead)) notices.set(ahead, []);
        notices.get(ahead)!.push({ severity: 'WARN', ...notice, dropped });
      }
      await Promise.all([...notices].map(([ahead, records]) => ctx.send(ahead, records)));
    }

    return (batch, call) => {
      const { groups, ended } = windows.load(batch, call.ahead);
      for (let row = 0; row < batch.length; row++) {
        const group = groups.groupOf[row];
        const passes = windows.get(group, PASSED) < limit || (by.length > 0 && groups.isBlank(group));
        windows.add(group, passes ? PASSED : DROPPED, 1);
        if (!passes) call.drop(row);
      }
      windows.save(groups);
      return ended.length > 0 ? report(ended) : undefined;
    };
  },
});
