import { defineBundle, defineHttpOutput, setting, z } from 'keelson';

const schema = z.object({
  url: z
    .array(setting.url())
    .min(1, 'expected a URL')
    .describe(
      "The HTTP port. Settings in its query win over Keelson's own: ?async_insert=1&wait_for_async_insert=1 " +
        'lets the server join the small inserts of many agents.',
    ),
  table: z
    .string()
    .regex(/^[\p{L}\p{N}_-]+(\.[\p{L}\p{N}_-]+)?$/u, 'expected TABLE or DATABASE.TABLE, without quotes')
    .describe('TABLE or DATABASE.TABLE. Each column is filled from the field of the same name.'),
});

export type Settings = z.output<typeof schema>;

export default defineBundle({
  name: 'clickhouse',
  description: 'An output to ClickHouse.',
  components: [
    defineHttpOutput({
      pid: 'clickhouse.output',
      description: 'Inserts a row for each record into a ClickHouse table.',
      schema,
      shape: 'flat',
      // Each insert makes a part on the server's disk, so they should be few and large.
      ordered: true,
      defaults: { 'request.records': 100_000, 'request.max': '8MB' },
      open: async ({ config }) => (await import('./inserts.js')).insertConnector(config),
    }),
  ],
});
