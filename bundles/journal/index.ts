import { resolve } from 'node:path';
import { defineBundle, defineInput, setting, z } from 'keelson';

const schema = z.object({
  units: z
    .array(setting.name().regex(/^[^*?[]+$/, 'expected whole names, since a pattern would miss units that start later'))
    .optional()
    .describe(
      "Only these units' entries, and what systemd says of them. Names are whole, without *. Default: all " +
        'entries.',
    ),
  directory: setting
    .path()
    .optional()
    .describe(
      "A folder of journal files, such as a host's /var/log/journal. Each has its own cursor. Default: this " +
        "machine's journal, with what others have sent to /var/log/journal/remote.",
    ),
  from: z
    .enum(['beginning', 'end'])
    .default('beginning')
    .describe('Where to start when the journal is first read. Later starts go on from the last entry that was safe.'),
  'max.field': setting
    .bytes('1k', '16MB')
    .prefault('1MB')
    .describe('A longer value is cut, and its record gets a decodingError.'),
});

export type JournalSettings = z.output<typeof schema>;

export default defineBundle({
  name: 'journal',
  description: "systemd's journal",
  components: [
    defineInput({
      pid: 'journal.input',
      description: "Follows systemd's journal",
      schema,
      hasRaw: false,
      endpoint: ({ directory, units = [] }, home) => [directory ? resolve(home, directory) : '/', ...units],
      open: async (ctx) => (await import('./input.js')).openInput(ctx),
      async *read(ctx, path) {
        yield* (await import('./input.js')).readFile(ctx, path);
      },
    }),
  ],
});
