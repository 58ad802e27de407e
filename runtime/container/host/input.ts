import { z } from 'zod';
import { settlesWithin } from '../../common/promises.js';
import { setting, withKeys } from '../../config/settings.js';
import { mapFieldNames } from '../../event/field-names.js';
import { Batch } from '../../records/batch.js';
import type { Itinerary } from '../../routing/itinerary.js';
import type { Resends } from '../../routing/route.js';
import type { Context } from '../context.js';
import { activationOf } from './create-context.js';
import type { Component, Endpoint } from '../definition.js';
import { listen, type Inbox, type Listener, type Listening } from './listening.js';
import { InputWindow, LastIntake, WINDOW_BYTES, WINDOW_KEY } from './input-window.js';
import { dispatcher } from './route-kinds.js';

const inputSettings = z.object({
  via: setting.routes().optional().describe('Routes that are applied to each record, in order.'),
  to: setting.routes().optional().describe('Routes that each get every record. Default: eventloggingagent.'),
  category: setting.name().optional().describe('The category of records that bring none.'),
  audit: z.boolean().default(false).describe('Makes every record an audit event.'),
  'keep.raw': z.boolean().default(false).describe('Adds the original text as the field raw.'),
  'map.fields': z
    .boolean()
    .optional()
    .describe('Moves usual fields, such as msg and level, to their places in the event. Default: false.'),
});

const noRaw = z
  .boolean()
  .refine((keeps) => !keeps, 'the records of this input come as fields, so there is no original text to keep')
  .default(false)
  .describe('Must be false, since these records have no original text.');

/** The values of the keys that every input has. */
export type InputSettings = z.output<typeof inputSettings>;

/** The context of an input, which can also listen. */
export interface InputContext<Config = unknown> extends Context<Config & InputSettings> {
  /** Aborted when the input is to end: at a reload, and at the very start of a shutdown. */
  readonly signal: AbortSignal;
  /** Keeps a listener and its connections across reloads, for as long as versions ask for the same key. */
  listen<Item, Made extends Listener>(
    this: void,
    key: string,
    create: (inbox: Inbox<Item>) => Made | Promise<Made>,
  ): Promise<Listening<Item, Made>>;
}

/** What an input yields. */
export type Intake = Batch | readonly object[] | AcknowledgedIntake;

/** Records from a source that is told when they are safe. */
export interface AcknowledgedIntake {
  /** May be empty, to get an acknowledgement for all that came before. */
  batch: Batch;
  /** Called when these records, and all that the input yielded before them, are safe. Also after a reload. */
  ack?(this: void): unknown;
  /** Sends these records elsewhere than `to` says. They pass the input's `via` first. */
  itinerary?: Itinerary;
  /** In place of `itinerary`: a dispatcher of the input that gets the records at once, and applies `via` itself. */
  entry?: string;
}

/** What `defineInput` takes. */
export interface Input<Schema extends z.ZodObject = z.ZodObject> {
  pid: string;
  description?: string;
  /** Its own keys. `via`, `to`, `category`, `audit`, `keep.raw` and `map.fields` are added, unless it has them. */
  schema: Schema;
  /** False for an input that is configured by `PID.cfg` alone. */
  instances?: boolean;
  formatKeys?: readonly string[];
  /** False if its records come as fields, with no text of their own. `keep.raw = true` is then refused. */
  hasRaw?: boolean;
  /** Its source, by which its checkpoints follow a renamed cfg file. */
  endpoint?: Endpoint<z.output<Schema>>;
  /** How much may be on its way and not yet safe. Default 4 MiB. */
  windowBytes?: number;
  /** Where records go, if not as for any input. */
  itinerary?(config: z.output<Schema> & InputSettings): Itinerary;
  /** The routes that single intakes may name besides. */
  alsoSendsTo?(config: z.output<Schema> & InputSettings): readonly string[];
  /**
   * Gets ready, and returns what the input yields. A throw here leaves the previous version running. The container
   * starts to iterate once that version has ended, and pulls only while there is room downstream. The iteration must
   * end soon after `ctx.signal` is aborted.
   */
  open(ctx: InputContext<z.output<Schema>>): AsyncIterable<Intake> | Promise<AsyncIterable<Intake>>;
  /** For `keelson check`, which does not open it: throws what `open` would, and touches nothing. */
  check?(ctx: Context<z.output<Schema> & InputSettings>): unknown;
  /** For `keelson try`: reads one file as this input would, and stores and moves nothing. */
  read?(ctx: Context<z.output<Schema> & InputSettings>, path: string): AsyncIterable<Batch | readonly object[]>;
}

export interface InputComponent extends Component {
  input: Input;
}

export function isInput(component: Component): component is InputComponent {
  return 'input' in component;
}

/** An input only yields batches. Routing, back-pressure, ordered acknowledgements and counting happen here. */
export function defineInput<Schema extends z.ZodObject>(definition: Input<Schema>): InputComponent {
  const input = definition as Input;
  return {
    input,
    pid: input.pid,
    description: input.description,
    instances: input.instances ?? true,
    formatKeys: input.formatKeys,
    endpoint: input.endpoint,
    schema: withKeys(input.schema, { ...inputSettings.shape, ...(input.hasRaw === false && { 'keep.raw': noRaw }) }),
    wiring(config) {
      const others = input.alsoSendsTo?.(config as InputSettings) ?? [];
      return { paths: [itineraryOf(input, config as InputSettings), ...others.map((id) => ({ via: [], to: [id] }))] };
    },
    check: (ctx) => input.check?.(ctx as Context<InputSettings>),
    start: (ctx) => host(input, ctx as Context<InputSettings>),
  };
}

export function itineraryOf(input: Input, config: InputSettings): Itinerary {
  const itinerary = input.itinerary?.(config) ?? { via: config.via ?? [], to: config.to ?? ['eventloggingagent'] };
  if (itinerary.to.length === 0) throw new Error('`to` names no route, so every record would be lost');
  return itinerary;
}

export function applyInputSettings(records: Batch, { category, audit, 'map.fields': maps }: InputSettings): Batch {
  const batch = maps ? mapFieldNames(records) : records;
  const categorised = category === undefined ? batch : batch.fill('category', category);
  return audit ? categorised.with('audit', true) : categorised;
}

async function host(input: Input, ctx: Context<InputSettings>): Promise<void> {
  const activation = activationOf(ctx);
  const { router, deadlines, unsafeRecords } = activation.kernel;
  const { config } = ctx;
  const itinerary = itineraryOf(input, config);
  const entry: Itinerary = { via: [], to: [`input:${ctx.id}`] };
  const sendsTo = [...itinerary.via, ...itinerary.to, ...(input.alsoSendsTo?.(config) ?? [])];
  const gate = dispatcher(activation, entry.to[0], (batch) => [[batch, itinerary]], sendsTo);
  activation.routes.push({ ...gate, takesLazy: true });
  const records = ctx.counter('input_records_total', 'Records that an input has taken in.');
  const window = ctx.keep(WINDOW_KEY, () => new InputWindow());
  const last = new LastIntake(activation.kernel, window);
  const intakes = await input.open({
    ...ctx,
    signal: activation.sourceSignal,
    listen: (key, create) => listen(ctx, key, create, window, last),
  });

  const addUnsafe = (count: number) => void unsafeRecords.set(ctx.id, (unsafeRecords.get(ctx.id) ?? 0) + count);
  /** It gets the count alone, since a closure over the batch would keep its bytes. The window reports failures. */
  const countUntilSafe = (count: number, safe: Promise<void>) => {
    addUnsafe(count);
    safe.then(
      () => addUnsafe(-count),
      () => {},
    );
  };

  ctx.source(async (signal) => {
    window.maxBytes = input.windowBytes ?? WINDOW_BYTES;
    for await (const yielded of intakes) {
      const intake = normalised(yielded);
      const batch = applyInputSettings(intake.batch, config);
      const resends = intake === yielded ? resendsOf(intake) : undefined;
      records.add(batch.length);
      const way = wayOf(intake, itinerary.via);
      if (last.overflows && !way) {
        const parked = last.park(batch, { dispatcher: gate.id, itinerary }, intake.ack);
        if (!resends) countUntilSafe(batch.length, parked);
        continue;
      }
      const sent = router.send(batch, way ?? entry, { sender: activation.label, resends });
      if (!resends) countUntilSafe(batch.length, sent);
      window.add(sent, batch.byteSize, intake.ack);
      // A version that is ending hands in the little that it still has, whatever the state downstream.
      await window.room(signal);
      if (activation.phase === 'retired') break;
    }
    last.end();
  });
  // Before what the input keeps is closed, its acknowledgements get their chance.
  activation.undos.push(() => settlesWithin(window.acknowledged(), deadlines.drain));
}

/** A batch with an origin may have its acknowledgement in a later intake. */
function resendsOf({ batch, ack }: AcknowledgedIntake): Resends | undefined {
  return batch.origin ? 'with origin' : ack && 'anew';
}

function wayOf({ itinerary, entry }: AcknowledgedIntake, via: readonly string[]): Itinerary | undefined {
  if (entry !== undefined) return { via: [], to: [entry] };
  return itinerary && { via: [...new Set([...via, ...itinerary.via])], to: itinerary.to };
}

function normalised(intake: Intake): AcknowledgedIntake {
  if (intake instanceof Batch) return { batch: intake };
  if (Array.isArray(intake)) return { batch: Batch.from(intake) };
  if ('batch' in intake && intake.batch instanceof Batch) return intake;
  throw new TypeError('an input yields a Batch, a list of records, or { batch, ack }');
}
