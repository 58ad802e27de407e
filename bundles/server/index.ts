import { defineBundle, defineComponent } from 'keelson';
import { VERIFY_OPTIONS } from 'keelson/audit';
import { serverSchema, serverStorage, serverWiring } from './settings.js';

export default defineBundle({
  name: 'server',
  description: 'Stores events in SQLite or PostgreSQL, and searches them',
  components: [
    defineComponent({
      pid: 'org.talend.eventlogging.server',
      description: 'Takes events at eventlogcollector and eventlogserver, and stores each once.',
      schema: serverSchema,
      wiring: serverWiring,
      storage: serverStorage,
      start: async (ctx) => (await import('./server.js')).startServer(ctx),
    }),
  ],
  verbs: [
    {
      name: 'verify',
      description: 'Checks the audit trail in a database, read-only and without a container.',
      options: [
        { usage: '--db <url>', description: "A database's URL, or a SQLite file. Default: the one under data/." },
        ...VERIFY_OPTIONS,
      ],
      lists: true,
      run: async (call) => (await import('./audit/verify.js')).verifyDatabase(call),
    },
  ],
});
