import { resolve } from 'node:path';
import { defineBundle, defineInput } from 'keelson';
import { listCommand } from './running.js';
import { tailSchema } from './settings.js';

const tail = defineInput({
  pid: 'file.tail',
  description: 'Follows log files through rotation, and turns their lines into records',
  schema: tailSchema,
  formatKeys: ['decoder'],
  endpoint: ({ path }, home) => path.map((glob) => resolve(home, glob)),
  open: async (ctx) => (await import('./tail.js')).openTail(ctx),
  async *read(ctx, path) {
    yield* (await import('./tail.js')).readFile(ctx, path);
  },
});

export default defineBundle({
  name: 'file',
  description: 'Follows log files',
  components: [tail],
  start: (ctx) => ctx.command(listCommand),
});
