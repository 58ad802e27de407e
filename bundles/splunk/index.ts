import { defineBundle, defineHttpOutput, setting, templateSetting, z } from 'keelson';

const schema = z.object({
  token: setting.secret().describe('The token of the HTTP Event Collector.'),
  index: templateSetting().optional().describe("The index, as a template. Default: the token's."),
  sourcetype: templateSetting().optional().describe("The source type, as a template. Default: the token's."),
  source: templateSetting().optional().describe("The source, as a template. Default: the token's."),
  host: templateSetting().prefault('{host}').describe('The host that an event is filed under, as a template.'),
  acknowledge: z
    .boolean()
    .optional()
    .describe('Waits until the records are indexed. Default: if the token has indexer acknowledgement.'),
  'acknowledge.timeout': setting.duration().prefault('5m').describe('How long to wait for that before sending again.'),
});

export type Settings = z.output<typeof schema>;

export default defineBundle({
  name: 'splunk',
  description: 'An output to Splunk.',
  components: [
    defineHttpOutput({
      pid: 'splunk.output',
      description: "Sends each record as an event to Splunk's HTTP Event Collector.",
      schema,
      ownPath: /\/services\/collector(\/event)?(\/1\.0)?$/,
      login: { key: 'token', scheme: 'Splunk' },
      open: async ({ config }) => (await import('./collector.js')).collectorConnector(config),
    }),
  ],
});
