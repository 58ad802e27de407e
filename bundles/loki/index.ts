import { defineBundle, defineHttpOutput, setting, templateSetting, z } from 'keelson';

/** Loki refuses a value of over 2,048 bytes. */
const MAX_LABEL_CHARACTERS = 512;

const label = templateSetting((text) => text.slice(0, MAX_LABEL_CHARACTERS).toWellFormed());

const schema = z.object({
  'label.*': setting.family(
    label,
    "The labels of the stream, as templates. A record's text is cut at 512 characters. Without any, the label " +
      'is job = keelson.',
  ),
  line: templateSetting()
    .optional()
    .describe(
      'The line as a template, such as {message}. The eventUUID then travels as the structured metadata ' +
        'event_id, which Loki allows by default from release 3. Default: the record as JSON.',
    ),
  tenant: z
    .string()
    .regex(/^[\w!.*'()-]+$/, "expected letters, digits and any of ! - _ . * ' ( )")
    .optional()
    .describe('The tenant, which is sent as X-Scope-OrgID.'),
});

export type Settings = z.output<typeof schema>;

export default defineBundle({
  name: 'loki',
  description: 'An output to Grafana Loki.',
  components: [
    defineHttpOutput({
      pid: 'loki.output',
      description: 'Pushes a line for each record to Grafana Loki.',
      schema,
      // Loki keeps only one of two entries that are alike, and refuses those that come too far behind their stream.
      needsId: true,
      ordered: true,
      ownPath: /\/loki\/api\/v1\/push$/,
      open: async ({ config }) => (await import('./push.js')).pushConnector(config),
    }),
  ],
});
