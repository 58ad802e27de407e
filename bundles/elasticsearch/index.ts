import { defineBundle, defineHttpOutput, setting, templateSetting, z } from 'keelson';

/** What an index name cannot hold. A leading dot would name one of the cluster's own indexes. */
const NOT_IN_NAMES = /^\.|[\\/*?"<>|,#:\s\p{C}]/gu;

const index = templateSetting((text) => text.toLowerCase().replace(NOT_IN_NAMES, '_')).refine(
  ({ fixedText }) => !/[\p{Lu}\\/*?"<>|,#:\s{}]/u.test(fixedText),
  'the name of an index is in lower case, without blanks or any of \\ / * ? " < > | , # : { }',
);

const schema = z.object({
  index: index
    .prefault('keelson-{time:yyyy.MM.dd}')
    .describe(
      "The index, alias or data stream, as a template. A record's text is made lower case, with _ for a leading " +
        'dot and for what a name cannot hold.',
    ),
  pipeline: setting.name().optional().describe('An ingest pipeline that the documents go through.'),
  'api.key': setting.secret().optional().describe('An API key in its encoded form, instead of username and password.'),
});

export type Settings = z.output<typeof schema>;

export default defineBundle({
  name: 'elasticsearch',
  description: 'An output to Elasticsearch and OpenSearch.',
  components: [
    defineHttpOutput({
      pid: 'elasticsearch.output',
      description: 'Creates a document for each record in Elasticsearch or OpenSearch, once.',
      schema,
      shape: 'ecs',
      needsId: true,
      defaults: { compression: 'gzip' },
      ownPath: /\/_bulk$/,
      login: { key: 'api.key', scheme: 'ApiKey' },
      open: async ({ config }) => (await import('./bulk.js')).bulkConnector(config),
    }),
  ],
});
