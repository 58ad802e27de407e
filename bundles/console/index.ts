import { defineBundle, defineComponent, httpKeys, serverTls, setting, z } from 'keelson';

const schema = z.object({
  port: setting.port().default(8181).describe('The port to listen on.'),
  ...httpKeys,
  token: setting
    .secret()
    .regex(/^[!-~]{16,}$/, 'a token needs at least 16 letters, digits or signs, and no blanks')
    .optional()
    .describe('What a browser must show. Default: a random one, kept under data/.'),
  'read.only': z.boolean().default(false).describe('Refuses replays, which are all that the console can change.'),
});

export type ConsoleSettings = z.output<typeof schema>;

export default defineBundle({
  name: 'console',
  description: 'The web console.',
  components: [
    defineComponent({
      pid: 'console',
      description: 'Shows the pipeline, events, audit trail, dead letters and bundles in a browser.',
      limits: {
        'Taps, tails, previews, replays and exports at one time': '16',
        'Events or dead letters on a page': '50',
        'Events in a live tail': 'the last 200',
        'Events in an export': '100,000',
        'Events that completion draws on': 'the newest 500',
        'Top values of a field': '10; of the newest 10,000 matches if a count of all passes its limit',
        'Rows of a count': '1,000',
        'A preview': '100 records within a minute, and 64 KB of settings',
        'A tap': '10 records a second',
        'A record in a tap or among the dead letters': 'past 16,384 characters, the first 400 of each of 200 fields',
      },
      schema,
      wiring: () => ({}),
      check: (ctx) => serverTls(ctx, ctx.config),
      start: async (ctx) => (await import('./console.js')).startConsole(ctx),
    }),
  ],
});
