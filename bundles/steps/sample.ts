import { z, type Context } from 'keelson';
import { fieldsSetting, grouperFor } from './keys.js';
import { defineStep, type Step } from './step.js';

export const sample = defineStep({
  kind: 'sample',
  description: 'A route that keeps one record in N.',
  schema: z.object({
    'one.in': z.int().min(1).max(1e9).describe('The first of every so many records is kept.'),
    by: fieldsSetting()
      .default([])
      .describe('Up to 16 fields whose values decide instead: a key keeps all its records or none.'),
  }),
  open(ctx) {
    const { 'one.in': oneIn, by } = ctx.config;
    return by.length > 0 ? byKey(oneIn, by) : inTurn(oneIn, ctx);
  },
});

function inTurn(oneIn: number, ctx: Context): Step {
  // Not worth a write for each batch: after a restart, the next record is kept.
  const turn = ctx.keep('turn', () => ({ next: 0 }));
  return (batch, call) => {
    let next = turn.next % oneIn;
    for (let row = 0; row < batch.length; row++) {
      if (next > 0) call.drop(row);
      if (++next === oneIn) next = 0;
    }
    turn.next = next;
  };
}

function byKey(oneIn: number, by: readonly string[]): Step {
  // Without a salt, every step and every machine keeps the same keys.
  const groupsOf = grouperFor(by, '');
  return (batch, call) => {
    const groups = groupsOf(batch);
    const isDropped = groups.firstRows.map((_, group) => !groups.isBlank(group) && groups.hashOf(group) % oneIn !== 0);
    for (let row = 0; row < batch.length; row++) if (isDropped[groups.groupOf[row]]) call.drop(row);
  };
}
