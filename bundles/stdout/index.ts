import { defineBundle, defineOutput, setting, z } from 'keelson';

const schema = z.object({
  format: setting.name().default('json').describe('json, rfc5424, fields, or any other format that writes lines.'),
});

export type Settings = z.output<typeof schema>;

export default defineBundle({
  name: 'stdout',
  description: 'An output to standard output.',
  components: [
    defineOutput({
      pid: 'stdout.output',
      description: 'Prints a line for each record on the standard output of keelson run.',
      schema,
      formatKeys: ['format'],
      endpoint: () => 'standard output',
      open: async (ctx) => (await import('./printer.js')).openPrinter(ctx),
      check: async (ctx) => (await import('./printer.js')).openPrinter(ctx),
    }),
  ],
});
