// What all steps share: the file's name as the route ID, `when`, and the counting of what they drop.
import { conditionSetting, defineComponent, setting } from 'keelson';
import { matchingRows } from 'keelson/event';
import { withRows } from 'keelson/records';
import type { Batch, BatchRouteCall, Component, Context, z } from 'keelson';
import type { ParsedCondition } from 'keelson/event';

export interface StepCall extends BatchRouteCall {
  /** Discards a row, and counts it under the step's `dropReason`. */
  drop(this: void, row: number): void;
}

/**
 * Gets the records that `when` selects. It returns nothing, or the same rows with other fields: the rows that it drops
 * or rejects are taken out afterwards.
 */
export type Step = (batch: Batch, call: StepCall) => Batch | void | Promise<Batch | void>;

export interface StepDefinition<Schema extends z.ZodObject> {
  /** The KIND of `route.KIND-NAME.cfg`. */
  kind: string;
  description: string;
  /** Its own keys. `when` is added. */
  schema: Schema;
  formatKeys?: readonly string[];
  /** It remembers nothing and reads no file: see `Component.pure`. */
  pure?: boolean;
  /** The `reason` under which `keelson_dropped_records_total` counts its drops. Default: the kind. */
  dropReason?: string;
  /** The routes to which it sends records of its own. */
  sendsTo?(config: z.output<Schema>): readonly string[];
  open(ctx: Context<z.output<Schema>>): Step | Promise<Step>;
}

/** The key `pattern.timeout`. */
export const patternTimeoutKey = setting
  .duration('10ms', '60s')
  .prefault('100ms')
  .describe('How long pattern may take on one text.');

const when = conditionSetting().optional().describe('The records that the step works on. Others pass untouched.');

/** A step declares no wiring, so that `keelson check` and `keelson try` run it as they run a user's route. */
export function defineStep<Schema extends z.ZodObject>(definition: StepDefinition<Schema>): Component {
  const { kind, description, formatKeys, pure, dropReason = kind } = definition;
  return defineComponent<z.ZodObject>({
    pid: `route.${kind}`,
    description,
    instances: true,
    formatKeys,
    pure,
    schema: (definition.schema as z.ZodObject).safeExtend({ when }),
    async start(context) {
      const ctx = context as Context<z.output<Schema> & { when?: ParsedCondition }>;
      const step = await definition.open(ctx);
      const run = (batch: Batch, call: BatchRouteCall) =>
        runStep(step, ctx.config.when, batch, call, (count) => ctx.dropped(dropReason, count));
      ctx.batchRoute(ctx.name, run, { sendsTo: definition.sendsTo?.(ctx.config) });
    },
  });
}

const DROPPED = 1;
const REJECTED = 2;

function runStep(
  step: Step,
  condition: ParsedCondition | undefined,
  batch: Batch,
  call: BatchRouteCall,
  countDropped: (count: number) => void,
): Batch | Promise<Batch> {
  const fates = new Uint8Array(batch.length);
  const reject = (row: number, error: unknown) => {
    fates[row] = REJECTED;
    call.reject(row, error);
  };
  const matches = condition && matchingRows(condition, batch, { reject });
  const rows = matches?.length === batch.length ? undefined : matches;
  const selected = rows ? batch.select(rows) : batch;

  const finish = (result: Batch | void) => {
    const changed = result ?? selected;
    const whole = rows ? withRows(batch, rows, selected, changed) : changed;
    if (!fates.includes(DROPPED) && !fates.includes(REJECTED)) return whole;
    const kept: number[] = [];
    let dropped = 0;
    for (let row = 0; row < fates.length; row++) {
      if (fates[row] === 0) kept.push(row);
      else if (fates[row] === DROPPED) dropped++;
    }
    countDropped(dropped);
    return whole.select(kept);
  };
  if (selected.length === 0) return finish();
  const result = step(selected, {
    ahead: call.ahead,
    drop: (row) => void (fates[rows ? rows[row] : row] ||= DROPPED),
    reject: (row, error) => reject(rows ? rows[row] : row, error),
  });
  return result instanceof Promise ? result.then(finish) : finish(result);
}
