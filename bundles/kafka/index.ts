import { defineBundle, defineInput, defineOutput } from 'keelson';
import { inputSchema, outputSchema, type ClusterSettings } from './settings.js';

const addresses = ({ brokers }: ClusterSettings) => brokers.map(({ host, port }) => `${host}:${port}`);

// Neither connects before its version is live, so opening them also serves `keelson check`.

const output = defineOutput({
  pid: 'kafka.output',
  description: 'Sends records to a Kafka topic.',
  schema: outputSchema,
  formatKeys: ['format'],
  endpoint: (config) => [...addresses(config), `topic ${config.topic.text}`],
  open: async (ctx) => (await import('./output.js')).openOutput(ctx),
  check: async (ctx) => (await import('./output.js')).openOutput(ctx),
});

const input = defineInput({
  pid: 'kafka.input',
  description: 'Takes records from Kafka topics, as a member of a consumer group.',
  schema: inputSchema,
  formatKeys: ['decoder'],
  endpoint: (config) => [...addresses(config), `group ${config.group}`],
  open: async (ctx) => (await import('./input.js')).openInput(ctx),
  check: async (ctx) => (await import('./input.js')).openInput(ctx),
  async *read(ctx, path) {
    yield* (await import('./decoding.js')).readLines(ctx, path);
  },
});

export default defineBundle({
  name: 'kafka',
  description: 'Kafka: an idempotent producer, and a consumer that commits what is safe.',
  components: [output, input],
});
