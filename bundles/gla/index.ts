import { defineBundle, defineInput, setting, z, type InputSettings } from 'keelson';
import { CBE_TO_EVENT, cbeToEvent, itineraryOf } from './cbe/to-event.js';

const schema = z.object({
  configFile: setting.path().describe('The adapter file. Editing it reloads the connector.'),
  mode: z
    .enum(['send', 'iterate'])
    .default('send')
    .describe('With iterate, the connector sends nothing, and a bundle loops over its entries.'),
  'multiline.timeout': setting
    .duration()
    .prefault('1s')
    .describe('How long the last record of a followed file waits for more lines, unless it has an endPattern.'),
});

export type ConnectorSettings = z.output<typeof schema> & InputSettings;

const implementation = () => import('./connector.js');

const connector = defineInput({
  pid: 'gla.connector',
  description: 'Turns a log file into Common Base Events, as a Generic Log Adapter file describes.',
  schema,
  itinerary: itineraryOf,
  endpoint: ({ configFile }) => configFile,
  check: async (ctx) => (await implementation()).claim(ctx),
  open: async (ctx) => (await implementation()).open(ctx),
  async *read(ctx, path) {
    yield* (await implementation()).read(ctx, path);
  },
});

export default defineBundle({
  name: 'gla',
  description: 'The Generic Log Adapter connector',
  components: [
    {
      ...connector,
      wiring: (config, name) => ({
        ...(config.mode === 'send' && connector.wiring?.(config, name)),
        services: [`gla.connector.${name}`],
      }),
    },
  ],
  start: (ctx) => ctx.batchRoute(CBE_TO_EVENT, cbeToEvent),
});
