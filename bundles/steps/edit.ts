import { setting, templateSetting, z, type Batch } from 'keelson';
import { fieldPath, onlyFields, takeField } from 'keelson/event';
import { withField } from './adding.js';
import { defineStep } from './step.js';

export const edit = defineStep({
  kind: 'edit',
  pure: true,
  description: 'A route that renames, sets and removes fields, in that order.',
  schema: z
    .object({
      'rename.*': setting.family(
        setting.field(),
        'rename.OLD = NEW moves a field, in the order of the file. Values from several items of a list become a list. A short form such as message counts only if the record has no field of that name.',
      ),
      'set.*': setting.family(
        templateSetting(),
        'set.NAME = TEMPLATE sets a field to a text, in the order of the file.',
      ),
      remove: setting
        .fields()
        .min(1)
        .optional()
        .describe('The fields to remove, from the top level, logSource and customInfo.'),
      only: setting
        .fields()
        .min(1)
        .optional()
        .describe("The fields to keep. All others are removed, also the event's own."),
    })
    .refine(
      (config) => config.remove ?? config.only ?? Object.keys({ ...config['rename.*'], ...config['set.*'] }).length > 0,
      'set one of rename.OLD, set.NAME, remove and only',
    )
    .superRefine((config, context) => {
      for (const family of ['rename.*', 'set.*'] as const)
        for (const name of Object.keys(config[family]).filter((each) => each.includes('*')))
          context.addIssue({ code: 'custom', path: [family, name], message: "a field's name has no wildcards" });
    }),
  open({ config }) {
    const edits: ((batch: Batch) => Batch)[] = [];
    for (const [from, to] of Object.entries(config['rename.*'])) {
      const { own, short } = placesOf(from);
      const groups = [...own, ...short].map((place) => [place]);
      edits.push((records) => {
        const { batch, values } = takeField(records, groups);
        return values ? withField(batch, to, values) : batch;
      });
    }
    for (const [name, template] of Object.entries(config['set.*']))
      edits.push((batch) => withField(batch, name, template.column(batch)));
    for (const { own, short } of config.remove?.map(placesOf) ?? [])
      edits.push((batch) => takeField(batch, [own, short]).batch);
    const kept = config.only?.flatMap((name) => fieldPath(name).places.flat());
    if (kept) edits.push((batch) => onlyFields(batch, kept));
    return (batch) => edits.reduce((edited, next) => next(edited), batch);
  },
});

/** A field of that very name comes before a short form here, or `rename.message = logMessage` would do nothing. */
function placesOf(name: string): { own: string[]; short: string[] } {
  const own = fieldPath(name, { shortForms: false }).places.flat();
  const all = fieldPath(name).places.flat();
  return { own, short: all.filter((place) => !own.includes(place)) };
}
