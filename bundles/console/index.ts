import { defineBundle, defineComponent, httpKeys, serverTls, setting, z } from 'keelson';

const schema = z.object({
  port: setting.port().default(8181).describe('The port to listen on.'),
  ...httpKeys,
  token: setting
    .secret()
    .regex(/^[!-~]{16,}$/, 'a token needs at least 16 letters, digits or signs, and no blanks')
    .optional()
    .describe('What a browser must show. Default: a random one, kept under data/.'),
});

export type ConsoleSettings = z.output<typeof schema>;

export default defineBundle({
  name: 'console',
  description: 'The read-only web console.',
  components: [
    defineComponent({
      pid: 'console',
      description: 'Shows the pipeline, events, audit trail, dead letters and bundles in a browser.',
      schema,
      wiring: () => ({}),
      check: (ctx) => serverTls(ctx, ctx.config),
      start: async (ctx) => (await import('./console.js')).startConsole(ctx),
    }),
  ],
});
