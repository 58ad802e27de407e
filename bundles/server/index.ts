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
      limits: {
        'A search text or field value': '4,096 characters',
        'Fields and conditions in one search': '32',
        'Names in `--fields`': '256',
        'Names in `--by`': '8',
        'A page of a search, `--around`, and what `--follow` shows first': '10,000 events, or 16 MB',
        'A count': '1,000,000 groups with 64 MB of values, and 100,000 rows after `--top`',
        "A block's summary": 'the 128 smallest fields whose different values take under 128 KB each',
      },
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
